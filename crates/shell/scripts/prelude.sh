# What every script has: `say` for a line to the gateway, `fail`, and `guard`.
# The mark is put together here, so that `ps` does not print it.
#
# A shell that calls `guard` collects its children before a signal ends it,
# which many a process 1 would not. Traps are not inherited, so every subshell
# that starts a process must call it too.
_ph_m=$1; shift
say() { printf '\001%s:%s\n' "$_ph_m" "$*"; }
fail() { printf '%s\n' "$*" >&2; exit 1; }
guard() { trap 'trap "" TERM PIPE; wait; exit 143' TERM PIPE; }
guard
say start
