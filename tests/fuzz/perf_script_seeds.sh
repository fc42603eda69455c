#!/bin/bash
set -euo pipefail

frames() {
	printf '\t%16s %s\n' ffffffff81001000 'read_zero+0x4 ([kernel.kallsyms])' \
		1200 'add+0x10 (inlined)' 1200 '_ZN4Cart3addEi+0x10 (/my app (deleted))' \
		7f00 '[unknown] (/tmp/perf-7.map)' 0 '[unknown] ([unknown])'
}

{
	printf '# perf version : 6.1\n# event : name = cycles:P, id = 1\n'
	printf 'pool 1     7/8     [001] U        5.000001:       1000 cycles:P: \n'
	frames
	printf '  cart.cc:12 (inlined)\n\napp     7/7 5.100000: PERF_RECORD_LOST lost 3\n'
	printf 'app     7/7 5.200000: sched:sched_switch: prev_comm=app\n'
	frames
} >"$1/chains"
printf '%16s %5d %10d cycles:  %16s main (/app) ABI:2 AX:0x0\r\n' 'a: b' 7 9 401000 >"$1/flat"
{ frames && echo && frames; } >"$1/bare"
gzip <"$1/chains" >"$1/chains.gz"
