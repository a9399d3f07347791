# Hangs a terminal up with SIGHUP and SIGCONT, as the kernel would. Nothing is
# stopped first, because an exiting bash sends SIGTERM to its stopped jobs.
# shellcheck disable=SC2154 # terminal-find.sh sets them.
end() {
  locate; list; look "/proc/$shell/stat"
  # These shells pass the signal on to the jobs that were not disowned. For the
  # rest, which have no such thing, it goes to every process.
  only=
  case $comm:$front in bash:[1-9]*|zsh:[1-9]*) only=$front; esac
  # Each is before its child, so that it starts nothing when that ends.
  next="$scripts $shell" sent=''
  for pause in 0.02 0.05 0.2 1 1 ''; do
    [ -n "$found" ] || break
    ending=
    for q in $found; do
      look "/proc/$q/stat"
      [ $((ignored & 1)) = 0 ] && ending=$q
      among "$q" "$sent $next" || [ "${only:-$group}" != "$group" ] || next="$next $q"
    done
    # shellcheck disable=SC2086 # Lists of ids.
    [ -z "$next" ] || { kill -HUP $next; kill -CONT $next; }
    # shellcheck disable=SC2086 # A list of ids.
    case $pause:$ending in :*|*:) set -- $others $found; say left "$1"; return; esac
    sent="$sent $next" next=''
    sleep $pause || { n=0; while [ $((n+=1)) -lt 50000 ]; do :; done; }
    list
  done
  say gone
}
