# shellcheck shell=bash
# Run once by a bash that counts bytes, not characters. It would take those of `ü`
# for Meta keys, one of which recalls an old command. This needs no file, which
# the container may have no place for. It is put in single quotes, so it has none.
unset _ph_p
bind "set convert-meta off"
bind "set input-meta on"
bind "set output-meta on"
# The locale that is set may not exist. This one is not exported.
[ -n "$LC_CTYPE" ] || LC_CTYPE=C.UTF-8
# With no UTF-8 locale at all, Backspace would leave half a character. A function
# takes it over, once a line has needed that. On a terminal that it has no
# description of, bash starts a new row before such a function.
_ph_row() { [[ $(bind -v; compgen -G "/*/terminfo/x/$TERM"; compgen -G "/usr/*/terminfo/x/$TERM") =~ paste.on|terminfo ]] || printf "\e[A\r\e[K"; }
_ph_put() { READLINE_LINE=$1${READLINE_LINE:READLINE_POINT} READLINE_POINT=${#1}; _ph_row; }
_ph_erase() { local h=${READLINE_LINE:0:READLINE_POINT} t; printf -v t "[\200-\277]"; while [[ $h == *$t ]]; do h=${h%?}; done; _ph_put "${h%?}"; }
_ph_wide() { local k; for k in 3{0..6}{0..7}; do bind "\"\\$k\":self-insert"; done; bind "set bind-tty-special-chars off"; bind -x "\"\C-?\":_ph_erase"; printf -v k %b "\\0$1"; _ph_put "${READLINE_LINE:0:READLINE_POINT}$k"; }
printf -v _ph_k "\303\274"
[ ${#_ph_k} = 1 ] || for _ph_k in 3{0..6}{0..7}; do bind -x "\"\\$_ph_k\":_ph_wide $_ph_k"; done
