# The checksum of the start of a file that has grown.
# shellcheck disable=SC2154 # find-sum-tool.sh sets it.
head -c "$2" <"$1" | $sum
