#!/bin/bash
set -euo pipefail

node "$(dirname "$0")/../workloads/shop_profile.js" | "$KTALLY" convert - -o "$1/shop.folded"
printf '\xef\xbb\xbf# note\r\n\r\nmain;run_[j];a b_[i];read_[k]\t4611686018427387900.0\r\nmain 1' >"$1/messy"
gzip <"$1/messy" >"$1/messy.gz"
printf 'main;Worker 1 0.25 1.5e3\nmain;gone 7 0\n' >"$1/difference"
