# Shared by the tests of ktally report.
# shellcheck shell=bash

# is EXPECTED < ACTUAL
is() {
	diff -u <(printf '%s\n' "$1") -
}

# query JQ_FILTER ARGUMENT...
query() {
	"$KTALLY" report --json "${@:2}" | jq -c "$1"
}

# refused STATUS TEXT ARGUMENT...
refused() {
	run "-$1" "$KTALLY" report "${@:3}"
	# shellcheck disable=SC2154 # bats sets it
	[[ $output = *"$2"* ]]
}
