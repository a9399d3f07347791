# Prepares a terminal, and runs the best shell between two marks. A custom
# command is $1, never part of the text. The words between @ signs are filled
# in, and the lines are joined with semicolons. Its variables have a prefix, so
# that they overwrite none of the container's.
#
# terminal-find.sh and directories.sh find this script by the next line.
printf '\033]7717;start;@MARK@\007'
# The mark is random, and is no credential.
export TERM=xterm-256color COLORTERM=truecolor PORTHOLE_TERMINAL=@MARK@
# The size can reach the runtime after the process starts, hence `stty`.
# Until then GNU's prints zeros, and busybox's nothing.
case $(stty size 2>/dev/null) in ''|'0 0') stty rows @ROWS@ cols @COLS@ 2>/dev/null; esac
# The terminal speaks UTF-8. This tells the kernel, which edits lines for dash and `read`.
stty iutf8 2>/dev/null
# And this tells the programs, unless the image has chosen. musl and busybox need
# no files for C.UTF-8. An old glibc lacks it, and another locale then gives only
# its character set.
[ -n "$LC_ALL$LC_CTYPE$LANG" ] || case $(locale -a 2>/dev/null) in ''|*C.[Uu][Tt][Ff]*) export LANG=C.UTF-8;; *en_US.utf8*) export LC_CTYPE=en_US.utf8; esac
# A bash that still counts bytes gets first-prompt.sh.
# shellcheck disable=SC2016,SC2089,SC2090 # bash expands them.
_ph_s=$(command -v bash) && [ $# = 0 ] && "$_ph_s" -pc 'u=$(printf "\303\274"); [ ${#u} = 2 ]' 2>/dev/null && export PROMPT_COMMAND="${PROMPT_COMMAND:+$PROMPT_COMMAND$(printf '\n ')}"'eval "${_ph_p-}" 2>/dev/null' _ph_p='@FIRST_PROMPT@'
# The traps keep a signal from ending the script before its child, which
# would stay a zombie wherever the container's first process reaps nothing.
trap : INT QUIT
trap 'exit 129' HUP
"${_ph_s:-$0}" ${1+-c} "$@"
_ph_s=$?
printf '\033]7717;end;@MARK@\007'
exit $_ph_s
