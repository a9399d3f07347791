# Prints the folder's path and a NUL, then records that end in `/`, which no
# name holds. The shell finds the entries; `stat`, if any, adds to them.
# For a regular file it prints nothing.
most=$2 n=0
[ -f "$1" ] && exit
[ -z "$1" ] || [ -d "$1" ] || fail "There is no folder $1"
[ -z "$1" ] || cd "$1" || exit
[ -r . ] || fail "The container’s user may not read $PWD"
printf '%s\000' "$PWD"
details() { [ $# = 0 ] || stat -L -c 's %s %Y %n/' "$@" 2>/dev/null; }
set --
for f in .* *; do
  case $f in .|..) continue;; esac
  l=-; [ -L "./$f" ] && l=l
  if [ -d "./$f" ]; then k=d; elif [ -f "./$f" ]; then k=f
  elif [ -e "./$f" ] || [ $l = l ]; then k=o; else continue; fi
  n=$((n + 1)); [ $n -le "$most" ] || { printf more/; break; }
  printf 'e %s %s %s/' "$k" "$l" "$f"
  set -- "$@" "./$f"; [ $# -lt 200 ] || { details "$@"; set --; }
done
details "$@"; exit 0
