# Finds the launch script by the mark in its command line, and signals the
# processes of its session, which are those that a closing terminal reaches:
# not a daemon, nor the panes of a tmux. Where the script does not lead its
# session, each process must carry the mark as well. They are stopped first,
# so that none forks a child unseen.
#
# It needs only the shell's builtins. But `read`, which skips NUL bytes, takes
# a byte at a time, so `grep` narrows each search where there is one.
m=$1 v=$2 sid='' leader=''
exec 2>/dev/null
narrow() { grep -lF -e "$@"; }
has() { while read -r l || [ -n "$l" ]; do case $l in *"$2"*) return 0;; esac; done <"$1"; return 1; }
look() {
  p=${1#/proc/}; p=${p%/*}; l=; read -r l <"/proc/$p/stat"
  set -f
  # shellcheck disable=SC2086 # Split into the fields of stat.
  set -- ${l##*) }
  set +f; state=$1 session=$4
}
list() {
  found=
  for f in $(narrow " $sid " /proc/[0-9]*/stat); do
    look "$f"
    # shellcheck disable=SC2015 # The last part is for either failure.
    [ "$session" = "$sid" ] && [ "$state" != Z ] || continue
    [ "$sid" = "$leader" ] || [ "$p" = "$leader" ] || has "/proc/$p/environ" "$v=$m" || continue
    found="$found $p"
  done
  [ -n "$found" ]
}
[ -r /proc/self/stat ] || { echo "$m:blind"; exit; }
scripts=$(narrow "$m" /proc/[0-9]*/cmdline)
# This command holds the mark too, so a grep that works has found something.
[ -n "$scripts" ] || { narrow() { shift; echo "$@"; }; scripts='/proc/[0-9]*/cmdline'; }
for f in $scripts; do
  # shellcheck disable=SC2015 # The last part is for either failure.
  [ "$f" != /proc/$$/cmdline ] && has "$f" "7717;start;$m\\" || continue
  look "$f"
  [ -n "$session" ] || continue
  sid=$session leader=$p
  [ "$sid" = "$leader" ] && break
done
if [ -n "$sid" ]; then
  frozen=
  for n in 1 2 3 4; do
    # shellcheck disable=SC2015 # The last part is for either failure.
    list && [ "$found" != "$frozen" ] || break
    # shellcheck disable=SC2086 # A list of ids.
    kill -STOP $found; frozen=$found
  done
  # shellcheck disable=SC2086 # A list of ids.
  [ -z "$found" ] || { kill -HUP $found; kill -CONT $found; }
  for pause in 0.05 0.2 1 1 ''; do
    list || break
    [ -n "$pause" ] || { echo "$m:left"; exit; }
    sleep $pause || { n=0; while [ $((n+=1)) -lt 50000 ]; do :; done; }
  done
fi
echo "$m:gone"
