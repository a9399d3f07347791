# Finds the terminals by their launch scripts, and prints the directory of
# the process in the foreground of each, with a NUL. One that cannot be read
# is empty. This script finds itself too, but has no terminal. With a mark
# as $1, it finds only that terminal.
for f in $(guard; grep -l "7717;start;$1" /proc/[0-9]*/cmdline 2>/dev/null); do
  read -r l <"${f%/*}/stat" || continue
  # shellcheck disable=SC2086 # Split into the fields of stat.
  set -- ${l##*) }
  [ "$6" = -1 ] && continue
  cd -P "/proc/$6/cwd" 2>/dev/null && printf %s "$PWD"
  printf '\000'
done; exit 0
