# Reads exactly the file's bytes, since v4 cannot end stdin, and says their
# checksum. Only when the gateway agrees does the file get its name. A link is
# followed step by step, since `readlink -f` would lead out of `/proc/<pid>/`.
#
# `dd` writes 8 MiB at a time, and each part is read back for the checksum
# while the next arrives. Busybox's `head` and `wc` go byte by byte, so they
# are only the fallback. That `head` also reads ahead, so it takes the file in
# one part, and hides why a write failed, so `cat` writes for it.
f=$1 size=$2 overwrite=$3
[ -z "$4" ] || mkdir -p "${f%/*}/" || exit
[ -d "$f" ] && fail "$f is a folder."
# shellcheck disable=SC2154 # in-other-root.sh sets it, having followed the link.
taken() {
  [ -z "$overwrite" ] || return
  if [ -e "$f" ]; then say exists "$(stat -L -c %h "$f" 2>/dev/null)"
  else { [ -L "$f" ] || [ -n "$porthole_was_link" ]; } && say exists 0; fi
}
taken && exit
n=0
while [ -L "$f" ]; do
  # shellcheck disable=SC2015 # The last part is for either failure.
  to=$(readlink "$f" && echo .) && [ $((n += 1)) -le 40 ] || fail "The link $1 cannot be followed."
  case $to in /*) f=${to%??};; *) f=${f%/*}/${to%??};; esac
done
[ -e "$f" ] && ! [ -f "$f" ] && fail "$f is not a regular file."
# shellcheck disable=SC2154 # prelude.sh sets the mark.
t=${f%/*}/.porthole-$_ph_m
trap 'rm -f "$t" 2>/dev/null' EXIT; trap 'exit 1' HUP INT TERM PIPE
[ -e "$f" ] && umask 077
why=$({ true >"$t"; } 2>&1) || fail "Cannot write in ${f%/*}/: ${why##*: }"
dd='dd iflag=fullblock status=none'
if { $dd count=0 && stat -c %s "$t"; } </dev/null >/dev/null 2>&1; then
  step=8388608
  blocks() { [ "$1" = 0 ] || [ "$2" = 0 ] || $dd count="$1" bs="$2"; }
  take() { blocks $(($1 / 65536)) 65536 && blocks 1 $(($1 % 65536)); }
  length() { stat -c %s "$t"; }
else
  step=$size
  take() { head -c "$1" | cat; }
  length() { wc -c <"$t"; }
fi
receive() {
  at=0
  while [ $at != "$size" ]; do
    n=$((size - at < step ? size - at : step)); at=$((at + n))
    # shellcheck disable=SC2015,SC2046 # The last part is for either failure. Some wc pad the length.
    take $n >>"$t" && [ $(length) = $at ] || { echo failed >&6; break; }
    if [ -n "$sum" ]; then wait; cat <&5 & fi
  done
  wait
}
# shellcheck disable=SC2086 # No tool, no word.
say ready $sum
s=$(exec 5<"$t" 6>&1; receive | ${sum:-cat})
case $s in *failed*) fail 'The file could not be written.';; esac
say "$s"
read -r answer && [ "$answer" = "keep" ] || exit
taken && exit
if [ -e "$f" ]; then
  chown "$(stat -c %u:%g "$f")" "$t" 2>/dev/null || chgrp "$(stat -c %g "$f")" "$t" 2>/dev/null
  mode=$(stat -c %a "$f") && chmod "$mode" "$t" || exit
fi
mv -f "$t" "$f"
