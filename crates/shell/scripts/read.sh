# Prints a regular file, or says that there is none.
[ -e "$1" ] || { say missing; exit 0; }
[ -f "$1" ] || fail "$1 is not a regular file."
cat <"$1"
