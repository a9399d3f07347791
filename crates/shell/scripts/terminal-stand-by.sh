# Takes orders on stdin, for a gateway whose token may be too old for another exec.
# shellcheck disable=SC2154 # The other parts set them.
say ready
while read -r order; do
  case $order in check|end_idle|end) $order;; *) exit; esac
done
# The gateway has gone. The shell is hung up once it has not run for $2 seconds.
exec >/dev/null
while locate; list; do
  count_runs; untouched=$runs n=0
  while [ $((n+=2)) -le $(($2+2)) ]; do
    sleep 2 || exit
    [ -d "/proc/$shell" ] || exit
  done
  count_runs
  [ "$runs" != "$untouched" ] || end_idle
done
