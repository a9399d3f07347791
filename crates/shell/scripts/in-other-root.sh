# Takes the links out of a path under `/proc/<pid>/root`, as that process
# would. The kernel would follow an absolute one from the script's own root.
root=${1%%/root*}/root; rest=${1#"$root"} f='' n=0
while [ -n "$rest" ]; do
  rest=${rest#/}; part=${rest%%/*}; rest=${rest#"$part"}
  case $part in ''|.) continue;; ..) f=${f%/*}; continue;; esac
  [ -L "$root$f/$part" ] || { f=$f/$part; continue; }
  # shellcheck disable=SC2015 # The last part is for either failure.
  to=$(guard; readlink "$root$f/$part" && echo .) && [ $((n += 1)) -le 40 ] ||
    fail "The link $root$f/$part cannot be followed."
  # shellcheck disable=SC2034 # upload.sh reads it.
  [ -n "$rest" ] || porthole_was_link=yes
  case $to in /*) f=;; esac
  rest=/${to%??}$rest
done
shift; set -- "$root$f" "$@"
