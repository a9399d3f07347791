# Prints a regular file.
[ -e "$1" ] || fail "There is no file $1"
[ -f "$1" ] || fail "$1 is not a regular file."
cat <"$1"
