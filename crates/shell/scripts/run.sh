# The trap makes the command's shell collect its foreground job when stopped.
# The command is no argument, so that `pkill -f` does not end its own shell.
# shellcheck disable=SC2016,SC3028 # The next shell expands it, and only bash sets $BASH.
_ph_a="unset _ph_a; trap 'exit 143' TERM; $1" "${BASH:-sh}" -c 'eval "$_ph_a"'
