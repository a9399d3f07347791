#!/bin/sh
# Fills a folder with all that the image holds: the gateway, the libraries that
# it links to, and the public certificate authorities. The Dockerfile and
# `cargo xtask dist` both run it.
set -eu

binary=${1:?usage: rootfs.sh BINARY FOLDER}
root=${2:?usage: rootfs.sh BINARY FOLDER}

install -D "$binary" "$root/porthole"
install -m 644 "$(dirname "$0")/../LICENSE" "$root/LICENSE"
libraries=$(ldd "$binary")
libraries=$(echo "$libraries" | grep -o '/[^ ]*')
for file in $libraries; do
  install -D "$file" "$root$file"
done

mkdir -p "$root/etc/ssl/certs"
echo 'porthole:x:65532:65532::/nonexistent:/nonexistent' >"$root/etc/passwd"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

# The system's own bundle also has the authorities that were added to this machine.
public=/usr/share/ca-certificates/mozilla
bundle=/etc/ssl/certs/ca-certificates.crt
if [ -d $public ]; then
  awk 1 $public/*.crt >"$root$bundle"
else
  cat $bundle >"$root$bundle"
fi

# Scanners learn from these which packages the files came from.
command -v dpkg-query >/dev/null || exit 0
install -m 644 /etc/os-release "$root/etc/os-release"
mkdir -p "$root/var/lib/dpkg/status.d"
for file in $libraries $public; do
  # dpkg knows a library by its path with /usr or without, whichever its package has.
  real=$(realpath "$file")
  owner=$(dpkg-query --search "$real" "${real#/usr}" 2>/dev/null | sed -n '/^diversion/d; s/[, ].*//; s/:$//; p; q')
  [ -n "$owner" ] || continue
  dpkg-query --status "$owner" >"$root/var/lib/dpkg/status.d/${owner%:*}"
  notice=/usr/share/doc/${owner%:*}/copyright
  [ ! -f "$notice" ] || install -D -m 644 "$notice" "$root$notice"
done
