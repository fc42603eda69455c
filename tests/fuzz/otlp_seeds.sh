#!/bin/bash
set -euo pipefail

for name in shop script; do
	node "$(dirname "$0")/../workloads/${name}_profile.js" | "$KTALLY" convert - -o "$1/$name.otlp"
done
echo 'main;a_[i];b_[k] 2' | "$KTALLY" convert - -o "$1/small.otlp"
gzip -k -f "$1/small.otlp"
