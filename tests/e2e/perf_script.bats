#!/usr/bin/env bats
# The text of the real `perf script`, against ktally's reading of the perf.data that it came from.
# tests/unit/perf_script_test.c has what this version of perf cannot print.

load common
load convert

setup_file() {
	can_record || return 0
	local program="$BATS_FILE_TMPDIR/my apps (x86)/shop 2"
	export CHAINS=$BATS_FILE_TMPDIR/chains.data FLAT=$BATS_FILE_TMPDIR/flat.data
	export EVENTS=$BATS_FILE_TMPDIR/events.data PROGRAM=$program
	mkdir "${program%/*}"
	g++ -O1 -g -fno-omit-frame-pointer -pthread -o "$program" "$WORKLOADS/awkward_names.cc"
	perf_record "$CHAINS" -g --sample-cpu --switch-events -- "$program"
	perf_record "$FLAT" -I -d -W -- "$program"
	perf_record "$EVENTS" -e page-faults/period=1/ -g -d -- "$program"
}

setup() {
	need_root
	need_tools perf g++ gojq
	cd "$BATS_TEST_TMPDIR" || return
}

# groups KEY INPUT [FLAG...]: the samples and self cost of each process, thread or binary. The
# text does not have the samples that the kernel reports as lost.
groups() {
	"$KTALLY" report --json --ignore '[lost]' --by "$@" |
		jq -c '[.samples, .filtered_total, (.groups | map(select(.self > 0) | [.name, .self]) | sort)]'
}

# in_cart INPUT: the samples whose leaf is in Cart, all of which perf and ktally both can name.
in_cart() {
	"$KTALLY" convert "$1" --format folded -o - | count '(^|;)Cart::[^;]*$'
}

@test "threads, processes, periods and binaries are those of the recording" {
	local data key
	for data in "$CHAINS" "$FLAT"; do
		perf script -i "$data" -F +pid --ns >text
		for key in thread cpu binary; do
			[[ $key = cpu && $data = "$FLAT" ]] && continue
			diff <(groups "$key" "$data") <(groups "$key" text)
		done
		groups thread text | grep -F '"pool: 12 [3] 4 ('
		groups process text | grep -F '"dd ('
		# The recording also spans the records before the first sample and after the last.
		within "$("$KTALLY" report --json text | jq .duration_ns)" 6e7 \
			"$("$KTALLY" report --json "$data" | jq .duration_ns)"
	done
}

@test "stacks are those of the recording" {
	perf script -i "$CHAINS" --no-demangle --no-inline >text
	# Each finds its own name among a library's aliases, so only the program's frames compare.
	own() {
		"$KTALLY" report "$1" --no-lines --hide '[kernel]|[vdso]|\.so' --format folded |
			grep -F 'Cart::operator()(void (*)(int), long) const ' | sort
	}
	diff <(own "$CHAINS") <(own text)
	within "$(own text | total)" 50 1000
}

@test "every list of fields gives the same samples" {
	local data fields expected
	for data in "$CHAINS" "$FLAT"; do
		expected="$(perf_samples "$data") $(in_cart "$data")"
		for fields in ip,sym ip,sym,symoff,dso comm,ip,sym comm,tid,ip,sym comm,period,ip,sym \
			event,ip,sym comm,event,ip,sym,dso comm,pid,tid,period,event,ip,sym \
			comm,time,ip,sym time,period,ip,sym +misc,+insn -period -event; do
			echo "$data -F $fields"
			perf script -i "$data" -F "$fields" >text
			run -0 --separate-stderr "$KTALLY" report --json text
			[ -z "$stderr" ]
			[ "$(jq .samples <<<"$output") $(in_cart text)" = "$expected" ]
			[[ $fields != comm* ]] || groups thread_comm text | grep -F '"pool: 12 [3] 4",'
		done
	done
}

@test "comments, other records and further fields change nothing" {
	perf script -i "$CHAINS" >plain
	perf script -i "$CHAINS" --header -I --show-mmap-events --show-task-events \
		--show-switch-events --show-lost-events >full
	diff <(groups thread plain) <(groups thread full 2>&1)
	# With this option perf does not sort its records by time, and so prints stale names.
	perf script -i "$CHAINS" --show-round-events >rounds
	diff <(groups tid plain) <(groups tid rounds 2>&1)
	perf script -i "$FLAT" >plain
	perf script -i "$FLAT" -F +iregs,+addr,+weight,+data_src,+insnlen >full
	diff <("$KTALLY" report plain) <("$KTALLY" report full 2>&1)
}

@test "each event is a sample type, and the text compares with the recording" {
	local type
	perf script -i "$EVENTS" --header -F +addr >text
	for type in cpu-clock_event cpu-clock_sample page-faults/period=1/_event; do
		diff <(groups thread "$EVENTS" --sample-type "$type") \
			<(groups thread text --sample-type "$type")
	done
	[ "$("$KTALLY" report --json text --diff "$EVENTS" --by thread --ignore '[lost]' |
		jq -c '[.type, ([.groups[].self_change] | unique)]')" = '["cpu-clock_event",[0]]' ]
}

@test "inlined calls and lines are kept" {
	need_tools go
	perf_record dwarf.data -F 200 --call-graph dwarf,4096 -- "$PROGRAM"
	perf script -i dwarf.data -F +srcline --max-stack 2 >text
	"$KTALLY" convert text -o out.pb.gz -o out.folded
	within "$(share 'Cart::operator\(\);Cart::add$' <out.folded)" 50 100
	raw out.pb.gz | grep -E 'Cart::add awkward_names.cc:1[23]'
}

@test "it is read from a pipe, gzipped, with CRLF, and split by process" {
	perf script -i "$CHAINS" -F +pid >text
	"$KTALLY" report text --format folded >expected
	sed 's/$/\r/' text | gzip | "$KTALLY" report - --format folded | diff expected -
	"$KTALLY" convert text --split --format folded -o parts
	diff expected parts/profile.1.pid.*.folded
	perf script -i "$CHAINS" >threads
	run -1 "$KTALLY" convert threads --split -o other
	[[ $output = *"perf script -F +pid"* ]]
	run -1 "$KTALLY" convert text -o back.data
	[[ $output = *"only from one perf.data"* ]]
}

@test "splitting by process does not change the order of the stacks" {
	# Each stack is a sample's frames from the leaf. A split numbers frames anew, by their first use.
	sample() {
		printf 'app 7/7 1.000000: 1 cycles:\n'
		printf '\t1000 %s (/app)\n' "$@"
		echo
	}
	{ sample work start && sample lock clone3 '[truncated]' && sample lock start && sample idle; } >text
	printf '%s 1\n' '[truncated];clone3;lock' idle 'start;lock' 'start;work' >expected
	"$KTALLY" report text --format folded | diff expected -
	"$KTALLY" convert text --split --format folded -o parts
	diff expected parts/profile.1.pid.7.folded
}

@test "a tracepoint's payload is not taken for a frame" {
	unshare -m true || missing "needs a mount namespace"
	# shellcheck disable=SC2016
	unshare -m sh -c 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing &&
		perf record -q -N --no-bpf-event -e syscalls:sys_enter_openat -g -o open.data -- "$1"' \
		- "$PROGRAM"
	perf script -i open.data >text
	diff <(groups binary open.data) <(groups binary text)
	perf script -i open.data -G >flat
	run -0 "$KTALLY" report flat
	[[ $output = *"-F +ip,+sym,+dso"* && $output = *"100.00%"*"[no stack]"* ]]
}

@test "a frame that perf could not name is never named from another binary" {
	mkdir root
	cp "$PROGRAM" root/shop
	printf 'shop 1 1.000000: 1 cycles:\n\t%16s [unknown] (/shop)\n' \
		"$(nm root/shop | awk '$3 == "main" { sub(/^0+/, ""); print $1 }')" >text
	"$KTALLY" convert text --symfs root -o out.pb.gz
	"$KTALLY" report out.pb.gz --symfs root --format folded | grep -x 'shop+0x[0-9a-f]* 1'
}
