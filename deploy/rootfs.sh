#!/bin/sh
# Fills a folder with all that the image holds: the gateway, the libraries that
# it links to, and the system's certificate authorities.
set -eu

binary=${1:?usage: rootfs.sh BINARY FOLDER}
root=${2:?usage: rootfs.sh BINARY FOLDER}

install -D "$binary" "$root/porthole"
libraries=$(ldd "$binary")
for file in $(echo "$libraries" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
  install -D "$file" "$root$file"
done
echo 'porthole:x:65532:65532::/nonexistent:/nonexistent' >"$root/etc/passwd"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
