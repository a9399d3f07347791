# Says what kind of thing it is, its size and the checksum tool; prints it;
# and says its checksum. A file that the kernel makes up has no size or sum to
# go by. The files of a ConfigMap or Secret volume are links, so there `tar`
# follows links. GNU's exits with 1 when a file changed as it was read. After any
# other complaint the archive is `partial`, and the gateway judges the reasons.
exec 4>&1
if [ -d "$1" ]; then
  command -v tar >/dev/null || fail 'The container has no tar, so download the files one by one.'
  h=; [ -L "$1/..data" ] && h=h
  cd "$1" && n=./${PWD##*/} && cd .. || exit
  [ -L "$n" ] && n=$n/.
  { tee /proc/self/fd/4 </dev/null; } 2>/dev/null || sum=
  # shellcheck disable=SC2086 # No tool, no word.
  say folder - $sum
  pack() {
    LC_ALL=C tar -c"$h"f - "$n" && return
    case $?:$(guard; tar --version 2>&1) in
      1:*GNU*) printf 'changed ' >&5;;
      [12]:*) printf 'partial ' >&5;;
      *) false;;
    esac
  }
  part() { guard; "$@" || echo failed >&5; }
  s=$(guard; exec 5>&1; if [ -n "$sum" ]; then part pack | part tee /proc/self/fd/4 | $sum; else part pack >&4; fi)
  case $s in *failed*) exit 1;; esac
else
  [ -e "$1" ] || fail "There is no file $1"
  [ -f "$1" ] || fail "$1 is not a regular file."
  exec 5<"$1" 6<"$1"
  size=$(guard; stat -L -c %s "$1" 2>/dev/null || wc -c <"$1") || exit
  case $size:$(guard; stat -f -c %T "$1" 2>/dev/null) in 0:*|*:proc|*:sysfs) size=- sum=;; esac
  # shellcheck disable=SC2086 # Some wc pad the size. No tool, no word.
  say file $size $sum
  s=$(guard; if [ -n "$sum" ]; then $sum <&5 & fi; cat <&6 >&4; c=$?; wait; exit $c) || exit
fi
say "$s"
