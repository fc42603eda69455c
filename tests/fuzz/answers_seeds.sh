#!/bin/bash
# Each kind of request, without and with a query. Zeroes leave the answer as it is.
set -eu

for first in 00 01 02 80 81 82; do
	printf '%b' "\\x$first" >"$1/sound-$first"
	cat "$1/sound-$first" <(head -c 700 /dev/zero) >"$1/long-$first"
done
# Large values, at one place after another in the identity and its layout.
for at in $(seq 0 4 400); do
	cat <(head -c $((1 + at)) /dev/zero) <(printf '\xf0\xf0\xf0\xf0') >"$1/large-$at"
done
