# Puts the keeper in a folder of its own, whose name is $1, in the first place
# where this user may write and run a file. That is never /dev/shm: a container
# that forbids it everywhere else means to. $2 is the user's command, which is
# here only so that the cluster's audit log has it.
# shellcheck disable=SC2154 # find-sum-tool.sh sets it.
name=$1 d=''
fits() {
  case $1 in /dev|/dev/*|/proc|/proc/*|/sys|/sys/*|[!/]*|'') return 1; esac
  mkdir -m 700 "${1%/}/$name" || return
  d=${1%/}/$name
  # Busybox's `test -x` does not see a mount's `noexec`.
  true >"$d/porthole-keeper" && chmod 700 "$d/porthole-keeper" && "$d/porthole-keeper" && return
  remove; d=''; return 1
} 2>/dev/null
remove() { rm -f "$d/porthole-keeper"; rmdir "$d"; } 2>/dev/null
# A keeper that has started has a socket, and removes its folder itself.
has_started() { set -- "$d"/link-*; [ -e "$1" ]; }
for place in "${TMPDIR-}" /tmp /var/tmp /run "${HOME-}"; do fits "$place" && break; done
[ -n "$d" ] || while read -r _ place _ options _; do
  case $options in rw*) fits "$place" </dev/null && break; esac
done </proc/mounts
[ -n "$d" ] || fail 'the container has no folder in which this user may both write and run a program'
trap 'has_started || remove' EXIT; trap 'exit 1' HUP INT TERM PIPE
say "$(uname -m) $sum"
read -r size || exit
head -c "$size" | cat >"$d/porthole-keeper" || fail "the keeper could not be written in $d"
say "$([ -z "$sum" ] || $sum <"$d/porthole-keeper")"
say "$d"
shell=$(command -v bash || command -v sh)
case $shell in /*) say "$shell";; *) say /bin/sh; esac
read -r _
# What a keeper left when it was killed with its container, in a volume that stayed.
has_started && for other in "${d%/*}"/porthole-keeper-*; do
  [ "$other" = "$d" ] || "$d/porthole-keeper" sweep "$other/porthole-keeper" 2>/dev/null
done
