# Sets `$sum` to a tool that gives the right sum of nothing, or to nothing. The
# sums find damage, not forgery, so the cheapest come first.
for sum in cksum crc32 sha256sum ''; do
  [ -z "$sum" ] || case $(guard; $sum </dev/null 2>/dev/null) in 4294967295*|00000000*|e3b0c442*) break;; esac
done
