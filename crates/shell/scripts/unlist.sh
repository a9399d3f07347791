# Moves a script, its mark and its one argument off the command line, where
# `pgrep -f` would find them. They stay in the exec's address, and so in the
# API server's audit log.
export _ph_m="$1" _ph_a="$2"
# shellcheck disable=SC2016 # The next shell expands it.
export _ph_s='set -- "$_ph_m" "$_ph_a"; unset _ph_s _ph_m _ph_a;'"$0"
# shellcheck disable=SC2016,SC3028 # The next shell expands it, and only bash sets $BASH.
exec "${BASH:-sh}" -c 'eval "$_ph_s"'
