#!/bin/bash
set -euo pipefail

node "$(dirname "$0")/../workloads/shop_profile.js" >"$1/shop.pb"
node "$(dirname "$0")/../workloads/script_profile.js" >"$1/script.pb"
"$KTALLY" convert "$1/shop.pb" -o "$1/own.pb.gz" -o "$1/own.pb"
echo 'main;a_[i];b_[k] 2' | "$KTALLY" convert - -o "$1/small.pb"
printf 'app 7/7 %d.000000: 1000 cpu-clock: 10 main (/app)\n' 1 2 4 |
	"$KTALLY" convert - --labels timestamp_ns -o "$1/timed.pb"
