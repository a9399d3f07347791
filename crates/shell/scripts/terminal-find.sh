# Finds a terminal's processes: those in the Unix session of the launch script
# whose command line has the mark. They are the ones that a closing terminal
# reaches: not a daemon, nor the panes of a tmux. Where the script does not lead
# its session, each process must carry the mark as well.
#
# It needs only the shell's builtins. But `read`, which skips NUL bytes, takes
# a byte at a time, so `grep` narrows each search where there is one.
# shellcheck disable=SC2034 # The parts that follow read what this one sets.
m=$1
exec 2>/dev/null
narrow() { grep -lF -e "$@"; }
has() { while read -r l || [ -n "$l" ]; do case $l in *"$2"*) return 0;; esac; done <"$1"; return 1; }
among() { case " $2 " in *" $1 "*) return 0;; esac; return 1; }
look() {
  p=${1#/proc/}; p=${p%/*}; l=; read -r l <"/proc/$p/stat"
  comm=${l#*\(}; comm=${comm%\)*}
  set -f
  # shellcheck disable=SC2086 # Split into the fields of stat.
  set -- ${l##*) }
  set +f; state=$1 parent=$2 group=$3 session=$4 front=$6 ignored=${31}
}
# Says a word, and the command line of a process.
say() {
  l=; [ -z "$2" ] || l=$(tr '\0\n' '  ' <"/proc/$2/cmdline") || read -r l <"/proc/$2/comm"
  printf '%s:%s %.200s\n' "$m" "$1" "$l"
}
# Sets `scripts` to the launch script's processes, and `sid` to their session.
locate() {
  scripts='' sid='' files=$(narrow "$m" /proc/[0-9]*/cmdline)
  # This command holds the mark too, so a grep that works has found it. Busybox's
  # sees only a command's first word, which is where a keeper has the mark.
  # shellcheck disable=SC2317,SC2329 # Later searches call it.
  case $files in */$$/*) ;; *) narrow() { shift; echo "$@"; }; files='/proc/[0-9]*/cmdline'; esac
  for f in $files; do
    [ "$f" = /proc/$$/cmdline ] && continue
    has "$f" "7717;start;$m\\" || continue
    look "$f"
    [ -z "$session" ] || scripts="$scripts $p" sid=$session
  done
}
# Sets `found` to the session's processes, `shell` to the one that the script
# started, and `others` to the rest but for the script's own.
list() {
  found='' shell='' others=''
  [ -n "$sid" ] || return
  for f in $(narrow " $sid " /proc/[0-9]*/stat); do
    look "$f"
    case $session:$state in "$sid":[!Z]) ;; *) continue; esac
    if ! among "$p" "$scripts"; then
      among "$sid" "$scripts" || has "/proc/$p/environ" "PORTHOLE_TERMINAL=$m" || continue
      if among "$parent" "$scripts"; then shell=$p; else others="$others $p"; fi
    fi
    found="$found $p"
  done
  [ -n "$found" ]
}
[ -r /proc/self/stat ] || { say blind; exit; }
