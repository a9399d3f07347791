# Makes, renames or deletes the entry $3 of the folder $1. The entry is never
# followed, so a link is renamed or deleted as itself.
cd "$1" || exit
is_there() { [ -e "./$1" ] || [ -L "./$1" ]; }
[ "$2" = make ] || is_there "$3" || fail "There is no $3 in $1"
case $2 in
  make) is_there "$3" && fail "$3 exists already."; mkdir "./$3";;
  rename) is_there "$4" && fail "$4 exists already."; mv "./$3" "./$4";;
  delete) rm -rf "./$3";;
esac
