# Shared by the tests that name chosen addresses of a binary, without running it.
# shellcheck shell=bash

# name_addresses BINARY [OPTION...] < ADDRESSES: see name_addresses.py for what it prints.
name_addresses() {
	"$ROOT/tests/e2e/name_addresses.py" "$@"
}

# bytes_of BINARY PATTERN: each address in the functions whose symbols match.
bytes_of() {
	local start size
	nm -S "$1" | PATTERN=$2 awk '$3 ~ /^[tTW]$/ && $4 ~ ENVIRON["PATTERN"] { print $1, $2 }' |
		sort -u | while read -r start size; do
		seq $((16#$start)) $((16#$start + 16#$size - 1))
	done | xargs -r printf '%x\n'
}

# address_of BINARY PATTERN: the address of each symbol that matches.
address_of() {
	nm "$1" | PATTERN=$2 awk 'NF == 3 && $3 ~ ENVIRON["PATTERN"] { print $1 }'
}

# functions_in < NAMED: the distinct functions in the output of name_addresses.
functions_in() {
	awk -F '\t' '{ for (i = 2; i <= NF; i += 2) print $i }' | sort -u
}
