# Stops the script if stdin ends without a line, as when the gateway has gone.
#
# Runtimes make each exec the leader of a process group. It is signalled
# twice, because a process that is just being forked can miss a signal.
exec 3<&0 </dev/null
{ trap '' TERM; read -r _ <&3 || { kill -TERM -$$; sleep 1; kill -TERM -$$; }; } >/dev/null 2>&1 &
exec 3<&-
