# dash drops variables with names like `app.mode`, and bash keeps them. Only the
# runtime can give them to bash: `env` would show their values in its arguments.
# So this names bash and ends, to be started again under it.
# shellcheck disable=SC3028 # It is unset in every other shell.
[ -z "$BASH" ] && _ph_b=$(command -v bash) && { tr '\0\n' '\n ' </proc/$$/environ | LC_ALL=C grep -qv '^[A-Za-z_][A-Za-z0-9_]*='; } 2>/dev/null && printf '\033]7717;use;%s\007' "$_ph_b" && exit 1
