#!/usr/bin/env bats
# Time ranges. The made-up recordings start at 1900000000, which is 2030-03-17 17:46:40 UTC. They
# have a sample every 10 ms for 3 s, all in `calm`, except for 20 in `spike` from 1.1 s to 1.3 s.

load common
load report

SELVES='[.functions[] | select(.self > 0) | "\(.name) \(.self)"] | sort'

# script_text [SECONDS_LATER]
script_text() {
	echo '# reference time: 2030-03-17 17:46:40.000000 = 1900000000.000000 (TOD) = 500.000000000 (monotonic)'
	awk -v start=$((500 + ${1:-0})) 'BEGIN { for (i = 0; i < 300; i++)
		printf "app 7/7 %d.%02d0000: cpu-clock:\n\t10 %s (/app)\n\t20 main (/app)\n\n",
			start + i / 100, i % 100, (i >= 110 && i < 130 ? "spike" : "calm") }'
}

# trace PYTHON_EXPRESSION: writes a list of packets.
trace() {
	(cd "$ROOT/tests/perfetto" && python3 -Bc "import sys
from test_native_heap import *
from test_packets import tick
sys.stdout.buffer.write(b''.join($1))")
}

setup_file() {
	need_tools gojq python3
	cd "$BATS_FILE_TMPDIR" || return
	script_text >script.txt
	"$KTALLY" convert script.txt --labels pid,timestamp_ns -o timeline.pb.gz
	"$KTALLY" convert script.txt -o plain.pb.gz
	"$KTALLY" convert script.txt -o plain.folded
	# The samples are on a clock that only the last packet explains.
	trace '[define({1: "main;calm", 2: "main;spike"})] +
		[tick(1 + (110 <= i < 130), time=10**9 + i * 10**7, clock=MONOTONIC) for i in range(300)] +
		[snapshot({MONOTONIC: 5 * 10**9, BOOT: 9 * 10**9, 1: 1900000004 * 10**9})]' >trace.pftrace
	mkdir timed untimed
	for window in 0 1 2; do
		name=ktally-000000000$window-20300317T17464$((3 * window))Z-0a0b0c0d.pb.gz
		script_text $((3 * window)) | "$KTALLY" convert - --labels timestamp_ns -o "timed/$name"
		script_text $((3 * window)) | "$KTALLY" convert - -o "untimed/$name"
	done
}

setup() {
	export TZ=UTC
	cp -r "$BATS_FILE_TMPDIR"/{script.txt,timeline.pb.gz,plain.*,trace.pftrace,timed,untimed} "$BATS_TEST_TMPDIR"
	cd "$BATS_TEST_TMPDIR" || return
}

@test "offsets and times of day cut every kind of input alike" {
	for input in script.txt timeline.pb.gz trace.pftrace timed; do
		query "$SELVES" $input --from 1.1s --to 1300ms | is '["spike 20"]'
		query "$SELVES" $input --from 1.09 --to 1.301 | is '["calm 2","spike 20"]'
		query "$SELVES" $input --to 1.15s | is '["calm 110","spike 5"]'
		query "$SELVES" $input --since @1900000001.1 --until '2030-03-17 17:46:41.3' | is '["spike 20"]'
		query "$SELVES" $input --since 2030-03-17T18:46:41.25+01:00 --to 1.4s | is '["calm 10","spike 5"]'
		query '[.time_ns, .duration_ns, .total]' $input --from 1.1s --to 1.3s |
			is '[1900000001100000000,200000000,20]'
	done
	gzip <script.txt | query '[.samples, .duration_ns]' - --from 2s --to 1h | is '[100,990000000]'
	query .samples timeline.pb.gz --from 1s --to 2s --pid 7 | is 100
}

@test "offsets count from the start of each input, and the base has its own" {
	script_text 60 >later.txt
	query "$SELVES" script.txt later.txt timed --from 1.1s --to 1.3s | is '["spike 60"]'
	query '[.functions[0:2][] | [.name, .self_change]]' timeline.pb.gz --from 1.1s --to 1.3s \
		--diff timeline.pb.gz --diff-from 2s --diff-to 2.1s | is '[["spike",20],["calm",-10]]'
}

@test "a part can be saved, and cut again" {
	"$KTALLY" convert timeline.pb.gz --from 0.995s --to 2s -o part.pb.gz
	query "$SELVES" part.pb.gz --from 105ms --to 305ms | is '["spike 20"]'
	query "$SELVES" part.pb.gz --since @1900000001.1 --until @1900000001.3 | is '["spike 20"]'
}

@test "a folder is cut within its windows if they have times, and between them if not" {
	query "$SELVES" timed --from 4.2s --to 7.2s | is '["calm 280","spike 20"]'
	run -0 --separate-stderr "$KTALLY" report untimed --from 3s --to 6s
	[[ $output = *'300 samples'* && -z $stderr ]]
	# The first window reaches into this range by 10 ms.
	query .samples untimed --from 2.98s | is 600
	query .samples untimed/* --since @1900000004 | is 600
	refused 0 'which adds 2.79s outside the time range' untimed --from 4.1s --to 4.3s
	mv timed/*0-2* timed/z.pb.gz
	query "$SELVES" timed --to 1.2s | is '["calm 110","spike 10"]'
}

@test "an input without times says so" {
	for input in plain.pb.gz plain.folded; do
		for range in --from=1s --to=1h --since=@1900000001; do
			refused 1 "$input: its samples have no times" $input $range
			[[ $output = *--timeline* ]]
		done
	done
	query .samples plain.pb.gz --since @1899999999 | is 300
	tail -n +2 script.txt >undated.txt
	refused 1 'with --from and --to' undated.txt --since 1h
	trace '[define({1: "main"}), tick()]' >untimed.pftrace
	refused 1 'no times' untimed.pftrace --from 1s
}

@test "a range that misses the recording is told where that is" {
	for input in script.txt timeline.pb.gz trace.pftrace; do
		for range in --from=3s --since=@1900000003 --until=@1900000000; do
			refused 1 'it lasts 2.99s, from 2030-03-17 17:46:40.000 to 17:46:42.990 UTC' $input $range
		done
	done
	refused 1 'none of the 3 profiles' timed --from 1m
	refused 2 'must start before it ends' absent --from 2s --to 1s
	refused 2 'must start before it ends' absent --to 0
	refused 2 'is not an offset' absent --from 06:07
	refused 2 'go with --diff' absent --diff-from 1s
}

@test "lost samples, which have no time, are not dropped in silence" {
	echo 'app 7/7 502.000000: PERF_RECORD_LOST lost 9' >>script.txt
	refused 0 'left out 9 samples without a time' script.txt --from 1s
}

@test "a range chooses among heap dumps" {
	trace GROWING >heap.pftrace
	"$KTALLY" report heap.pftrace --from 150ns | diff - <("$KTALLY" report heap.pftrace --timestamps 200)
	refused 1 'no dump was taken within the time range' heap.pftrace --from 1s
}

# samples_between FROM TO < PERF_SCRIPT_TIMES, in seconds from the first sample.
samples_between() {
	awk -F '[.:]' -v from="$1" -v to="$2" 'NR == 1 { s = $1; n = $2 }
		{ at = ($1 - s) * 1e9 + $2 - n; count += at >= from * 1e9 && at < to * 1e9 } END { print count }'
}

@test "perf's recording is cut where perf script has its samples" {
	need_root
	need_tools perf
	build_workload shares shares.c
	perf record -q -N -e cpu-clock -F 999 -o perf.data -- ./shares 0.3
	perf script --ns -F time -i perf.data >stamps
	query .samples perf.data --from 62.5ms --to 250ms | is "$(samples_between 0.0625 0.25 <stamps)"
	"$KTALLY" convert perf.data --to 125ms -o part.data
	perf script -F time -i part.data | wc -l | is "$(samples_between 0 0.125 <stamps)"
	touch -d @1900000000 perf.data
	refused 0 'taken to end when the file was last written' perf.data --since @1899999000
	query '[.time_ns, .duration_ns]' perf.data --since @1899999999.875 | is '[1899999999875000000,125000000]'
	refused 1 'with --from and --to' - --since 1h < <(cat perf.data)
	perf record -q -N -e cpu-clock -c 1000000 --per-thread --no-timestamp -o untimed.data -- ./shares 0.05
	refused 1 'untimed.data: its samples have no times' untimed.data --from 1ms
}

# bats test_tags=long
@test "the outputs of one timeline agree on its parts" {
	need_root
	build_workload shares shares.c
	"$KTALLY" record -q -F 999 --timeline -o out.pb.gz -o out.data -o out.pftrace -- ./shares 0.3
	before=$(query .samples out.pb.gz --to 150ms)
	after=$(query .samples out.pb.gz --from 150ms)
	query .samples out.pb.gz | is $((before + after))
	middle=$(query '.time_ns + 150000000' out.pb.gz | sed -E 's/.{9}$/.&/')
	for input in out.pb.gz out.data out.pftrace; do
		query .samples $input --from 150ms | is "$after"
		query .samples $input --since "@$middle" | is "$after"
	done
}

@test "a wait counts as far as it lies within the range" {
	need_root
	"$KTALLY" record -q -e cpu-clock,off-cpu --timeline -o out.pb.gz -o out.data -- sleep 0.3
	end=$(query '.groups[0].name | tonumber' out.pb.gz --focus nanosleep --by timestamp_ns)
	start=$(zcat out.pb.gz | grep -aoP 'starts at timestamp_ns \K[0-9]+')
	range=(--from "$((end - start - 101000000))ns" --to "$((end - start - 1000000))ns")
	query '[.type, .total]' out.pb.gz "${range[@]}" | is '["wall",100000000]'
	query .total out.pb.gz --sample-type off_cpu "${range[@]}" | is 100000000
	query .total out.data --sample-type off-cpu_event "${range[@]}" | is 100000000
}
