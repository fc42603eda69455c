#!/bin/bash
# The reader's seeds, one of them gzipped, and copies of real stacks if perf may record here.
set -euo pipefail

"$(dirname "$0")/perf_read_seeds.sh" "$1"
seeds=("$1"/*)
gzip -k "${seeds[0]}"
perf record -q -N --no-bpf-event -e cpu-clock:u -c 200000 --call-graph dwarf,256 -o - -- true \
	>"$1/dwarf" || rm "$1/dwarf"
