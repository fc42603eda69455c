#!/bin/bash
set -euo pipefail

node "$(dirname "$0")/../workloads/shop_profile.js" >"$1/shop.pb"
"$KTALLY" convert "$1/shop.pb" -o "$1/own.pb.gz" -o "$1/own.pb"
echo 'main;a_[i];b_[k] 2' | "$KTALLY" convert - -o "$1/small.pb"
