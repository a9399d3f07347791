# Prepares a terminal, and runs the best shell between two marks. A custom
# command is $1, never part of the text. The words between @ signs are filled
# in, and the lines are joined with semicolons.
#
# terminal-find.sh and directories.sh find this script by the next line.
printf '\033]7717;start;@MARK@\007'
# The mark is random, and is no credential.
export TERM=xterm-256color COLORTERM=truecolor PORTHOLE_TERMINAL=@MARK@
# The size can reach the runtime after the process starts, hence `stty`.
# Until then GNU's prints zeros, and busybox's nothing.
case $(stty size 2>/dev/null) in ''|'0 0') stty rows @ROWS@ cols @COLS@ 2>/dev/null; esac
s=$(command -v bash) || s=$0
# The traps keep a signal from ending the script before its child, which
# would stay a zombie wherever the container's first process reaps nothing.
trap : INT QUIT
trap 'exit 129' HUP
"$s" ${1+-c} "$@"
c=$?
printf '\033]7717;end;@MARK@\007'
exit $c
