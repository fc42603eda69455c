# ktally convert on recordings by perf, checked against perf and pprof.

load common
load convert

MAJOR='main;nest;nest;nest;nest;nest;nest;nest;nest;major'

setup_file() {
	export FIXTURES=$BATS_FILE_TMPDIR
	export ONE=$FIXTURES/one.data TWO=$FIXTURES/two.data
	can_record || return 0
	cd "$FIXTURES" || return
	build_workload framed shares.c -g -fno-omit-frame-pointer
	build_workload bare shares.c
	perf_record "$ONE" -g --sample-cpu -- ./framed 0.4
	perf_record "$TWO" -- sh -c './framed 0.1; ./bare 0.1'
}

setup() {
	need_recordings
}

@test "samples, weights and stacks are those that perf reads" {
	run -0 "$KTALLY" convert "$ONE" -o out.pb.gz
	[ "$output" = "" ]
	stacks out.pb.gz >found
	[ "$(total <found)" = "$(perf_samples "$ONE")" ]
	[ "$(count ';major(;spin|;cpu_seconds)*$' <found)" = "$(perf script -i "$ONE" -G -F ip,sym | grep -cw major)" ]
	within "$(share "$MAJOR" <found)" 40 60
	# Most periods are 500,000 ns, but the kernel lengthens one after a slow interrupt.
	[ "$(stacks out.pb.gz -sample_index=1 | total)" = \
		"$(perf script -i "$ONE" -G -F period | awk '{ sum += $1 } END { printf "%.0f", sum }')" ]
}

@test "types, time, duration, comments and the main binary are set" {
	"$KTALLY" convert "$ONE" -o out.pb.gz
	raw out.pb.gz >text
	grep -q '^cpu-clock_sample/count cpu-clock_event/count\[dflt\]' text
	grep -q '^Comment: perf-command:.*framed 0.4' text
	grep -q "^1: .* $FIXTURES/framed $(readelf -n "$FIXTURES/framed" | awk '/Build ID/ { print $3 }')" text
	within $(($(date -r "$ONE" +%s) - $(date -d "$(sed -n 's/^Time: \(.*\) [^ ]*$/\1/p' text)" +%s))) 0 60
	grep -q '^Duration: [0-9]' text
}

@test "labels come on request, and agree with perf" {
	"$KTALLY" convert "$ONE" -o plain.pb.gz -o page.html
	[ "$(label_keys plain.pb.gz)" = "" ]
	grep -q framed page.html
	"$KTALLY" convert "$ONE" --labels 'pid, TID,comm' --labels thread_comm,cpu,execution_mode -o out.pb.gz
	[ "$(label_keys out.pb.gz)" = "comm cpu execution_mode pid thread_comm tid" ]
	[ "$(stacks out.pb.gz -tagfocus=thread_comm=helper | total)" = "$(perf_samples "$ONE" -c helper)" ]
	"$KTALLY" convert "$ONE" --labels timestamp_ns -o times.pb.gz
	diff <(raw times.pb.gz | grep -oP 'timestamp_ns:\[\K\d+' | sort -nu) \
		<(perf script -i "$ONE" -G --ns -F time | tr -d ' .:' | sort -nu)
}

@test "a pipe gives the same stacks as a file" {
	perf_record - -g -- "$FIXTURES/framed" 0.1 | tee pipe.data | "$KTALLY" convert - --format folded -o - >found
	[ "$(total <found)" = "$(perf_samples - <pipe.data)" ]
	within "$(share "$MAJOR" <found)" 35 65
}

@test "a compressed folder from --threads is read whole" {
	perf_record threads.data --threads -z -g -F 10000 -- \
		sh -c "$FIXTURES/framed 0.1 & $FIXTURES/framed 0.1; wait"
	"$KTALLY" convert threads.data -o out.folded
	[ "$(total <out.folded)" = "$(perf_samples threads.data)" ]
	within "$(share "$MAJOR" <out.folded)" 35 65
	mkdir alone && cp threads.data/data alone
	run -1 "$KTALLY" convert alone -o none.folded
	[[ $output = *"only the header"* ]]
	printf '\11\0\0\0\0\0\100\0' >threads.data/data.9000
	run -0 "$KTALLY" convert threads.data -o cut.folded
	[[ $output = *"data.9000 is cut short at offset 0"* ]]
	[ "$(total <cut.folded)" = "$(total <out.folded)" ]
	printf '\11\0\0\0\0\0\10\0' >threads.data/data.9000
	run -1 "$KTALLY" convert threads.data -o none.folded
	[[ $output = *"data.9000 is damaged at offset 0"* ]]
}

@test "Ctrl-C ends the recorder in a pipe, and its samples are still converted" {
	perf_record - -- "$FIXTURES/framed" 0.05 >pipe.data
	mkfifo input
	env --default-signal=INT "$KTALLY" convert input -o out.folded 2>log 3>&- &
	local converter=$!
	{
		head -c 1000 pipe.data
		kill -INT "$converter"
		eventually grep -q 'Ctrl-C again' log
		tail -c +1001 pipe.data
	} >input
	wait "$converter"
	[ "$(total <out.folded)" = "$(perf_samples - <pipe.data)" ]
}

@test "DWARF recordings are unwound as far as perf unwinds them" {
	perf_record dwarf.data --call-graph dwarf -F 1000 -- \
		sh -c "$FIXTURES/bare 0.1; /usr/bin/python3 -c 'sorted(map(str, range(400000)))'"
	"$KTALLY" convert dwarf.data -o out.folded
	perf script -i dwarf.data --no-inline -F ip,sym >by-perf
	within "$(count "^_start;.*;$MAJOR" <out.folded)" 30 1000
	within "$(count '(^|;)Py_BytesMain(;|$)' <out.folded)" "$(grep -cw Py_BytesMain by-perf)" 100000
	within "$(count '^_start(;|$)' <out.folded)" "$(grep -cw _start by-perf)" 100000
}

@test "a stack that outgrows its copy is marked" {
	perf_record short.data --call-graph dwarf,64 -- "$FIXTURES/bare" 0.05
	"$KTALLY" convert short.data -o out.folded
	[ "$(share '^\[truncated\];' major <out.folded)" = 100.00 ]
	# From major itself, 64 bytes always reach its caller. From the functions that it calls, they need not.
	[ "$(share '^\[truncated\];(nest;)+major$' 'major$' <out.folded)" = 100.00 ]
}

@test "--split writes a profile for each process, and --pid picks one" {
	local pid file
	pid=$(perf script -i "$TWO" -c bare -F pid | awk 'END { print $1 }')
	"$KTALLY" convert "$TWO" --split --fail-on-main-mapping-mismatch -o parts
	file=$(find parts -name "profile.*.pid.$pid.pb.gz" | sort -V | tail -1)
	raw "$file" | grep -q "^1: .* $FIXTURES/bare "
	[ "$(for file in parts/*; do stacks "$file"; done | total)" = "$(perf_samples "$TWO")" ]
	"$KTALLY" convert "$TWO" --pid "$pid" -o one.folded
	[ "$(total <one.folded)" = "$(perf_samples "$TWO" --pid "$pid")" ]
	"$KTALLY" convert "$TWO" --labels pid -o labelled.pb.gz
	"$KTALLY" convert labelled.pb.gz --split --format folded -o again
	[ "$(cat again/*.pid."$pid".folded | total)" = "$(total <one.folded)" ]
}

@test "without names, pprof can add them later" {
	"$KTALLY" convert "$ONE" --no-symbolize -o out.pb.gz
	[ "$(stacks out.pb.gz | count major)" = 0 ]
	within "$(stacks out.pb.gz -symbolize=local | share 'nest;major')" 40 60
	"$KTALLY" convert out.pb.gz -o later.folded
	within "$(share 'nest;major' <later.folded)" 40 60
}

@test "--no-lines keeps functions and drops files" {
	"$KTALLY" convert "$ONE" -o lines.pb.gz
	raw lines.pb.gz | grep -q 'major .*shares.c:[1-9]'
	"$KTALLY" convert "$ONE" --no-lines -o none.pb.gz
	raw none.pb.gz | grep -q 'major :0'
}

@test "a binary that has moved is found by --symfs or in perf's cache, if its build-id matches" {
	cp "$FIXTURES/framed" moved
	perf_record moved.data -- ./moved 0.05
	mkdir -p "root$PWD"
	mv moved "root$PWD"
	"$KTALLY" convert moved.data -o missing.folded
	"$KTALLY" convert moved.data --symfs root -o found.folded
	"$KTALLY" convert moved.data --symfs root --build-id "$PWD/moved=00C0FFEE" -o wrong.pb.gz
	perf buildid-cache -a "root$PWD/moved"
	"$KTALLY" convert moved.data -o cached.folded
	rm -r ~/.debug
	cmp cached.folded found.folded
	[ "$(count major <missing.folded)" = 0 ]
	within "$(share major <found.folded)" 30 70
	[ "$(stacks wrong.pb.gz | count major)" = 0 ]
	raw wrong.pb.gz | grep -q "/moved 00c0ffee"
}

@test "perf.data can be written again, with unwound stacks that perf reads" {
	perf_record dwarf.data --call-graph dwarf -- "$FIXTURES/bare" 0.05
	"$KTALLY" convert dwarf.data -o small.data -o out.folded
	[ "$(perf_samples small.data)" = "$(total <out.folded)" ]
	[ "$(perf script -i small.data --no-inline -F ip,sym | grep -cw main)" = "$(count ';main(;|$)' <out.folded)" ]
	run -1 "$KTALLY" convert out.folded -o back.data
	[[ $output = *"only from one perf.data file"* && ! -e back.data ]]
}

@test "perf reads what ktally records, without a warning" {
	local command
	"$KTALLY" record -q -F 2000 -o perf.data -o live.folded -- \
		sh -c "$FIXTURES/bare 0.2; head -c 300M /dev/zero >/dev/null"
	for command in 'report --stdio' 'report --header-only' script buildid-list; do
		# shellcheck disable=SC2086
		perf $command >"${command##* }.txt" 2>warnings
		diff /dev/null warnings
	done
	grep -q "^$(readelf -n "$FIXTURES/bare" | awk '/Build ID/ { print $3 }') $FIXTURES/bare$" buildid-list.txt
	grep -qF '[kernel.kallsyms]' buildid-list.txt
	[ "$(perf script -G -F ip,sym | grep -cw major)" = "$(count ';major$' <live.folded)" ]
	"$KTALLY" convert perf.data -o again.folded
	[ "$(total <again.folded)" = "$(total <live.folded)" ]
	diff <(grep major live.folded | grep -vF '_[k]' | sort) <(grep major again.folded | grep -vF '_[k]' | sort)
}

@test "several inputs are merged" {
	"$KTALLY" convert "$TWO" -o two.pb.gz
	gzip <"$ONE" | "$KTALLY" convert - two.pb.gz "$TWO" -o sum.pb.gz
	[ "$(stacks sum.pb.gz | total)" = $(($(perf_samples "$ONE") + 2 * $(perf_samples "$TWO"))) ]
	echo 'a;b 1' >other.folded
	"$KTALLY" convert "$ONE" other.folded -o sum.pb.gz
	[ "$(stacks sum.pb.gz | total)" = $(($(perf_samples "$ONE") + 1)) ]
	perf_record both.data -e page-faults -- true
	run -1 "$KTALLY" convert both.data other.folded -o sum.pb.gz
	[[ $output = *other.folded*"sample type"* ]]
}

@test "--pid takes its process from the windows that have it" {
	local pid
	pid=$(perf script -i "$TWO" -c bare -F pid | awk 'END { print $1 }')
	mkdir windows
	"$KTALLY" convert "$ONE" --labels pid -o windows/1.pb.gz
	"$KTALLY" convert "$TWO" --labels pid -o windows/2.pb.gz
	"$KTALLY" convert windows --pid "$pid" -o one.folded
	[ "$(total <one.folded)" = "$(perf_samples "$TWO" --pid "$pid")" ]
	run -1 "$KTALLY" convert windows --pid 4999999 --split -o parts
	[[ $output = *'no samples of process 4999999'* ]]
	"$KTALLY" convert "$TWO" -o windows/3.pb.gz
	run -1 "$KTALLY" convert windows --pid "$pid" -o one.folded
	[[ $output = *'3.pb.gz has no pid labels'* ]]
}

@test "a folder's sum is not put among its windows" {
	mkdir windows
	cd windows
	"$KTALLY" convert "$ONE" -o 1.pb.gz
	run -2 "$KTALLY" convert . -o sum.pb.gz
	[[ $output = *'name an output outside it'* ]]
	run -2 "$KTALLY" convert . --split -o ../windows
	"$KTALLY" convert . -o sum.folded
	[ "$(echo *)" = '1.pb.gz sum.folded' ]
}

@test "a bad first line of folded stacks is named" {
	echo 'main;work 1.5s' >bad.folded
	run -1 "$KTALLY" convert bad.folded -o out.txt
	[[ $output = *'bad.folded: line 1 '* ]]
}

@test "a folder's windows are chosen by time" {
	local hour
	mkdir spool
	for hour in 1 2 3; do
		cp "$TWO" window.data
		touch -d "2030-01-01T0$hour:30:00Z" window.data
		"$KTALLY" convert window.data -o "spool/ktally-000000000$hour-20300101T0${hour}2900Z-0a0b0c0d.pb.gz"
	done
	echo junk | tee spool/.partial.pb.gz spool/list.txt spool/ktally-0000000004-20300101T050000Z-0a0b0c0d.pb.gz
	"$KTALLY" convert spool --since 2030-01-01T02:00Z --until '2030-01-01 04:00 UTC' -o out.folded
	[ "$(total <out.folded)" = $((2 * $(perf_samples "$TWO"))) ]
	run -1 "$KTALLY" convert spool --until 2029-01-01 -o none.folded
	[[ $output = *"none of the 4 profiles"* ]]
}

@test "a recording that was cut short gives its whole samples and a warning" {
	head -c $(($(stat -c %s "$ONE") / 2)) "$ONE" >cut.data
	run -0 "$KTALLY" convert cut.data -o out.folded
	[[ $output = *warning* ]]
	within "$(total <out.folded)" 100 "$(perf_samples "$ONE")"
}

@test "what a killed perf leaves gives its samples, their names and a warning" {
	# shellcheck disable=SC2016
	run -137 perf_record killed.data -g -m 2 -- sh -c '"$0" 0.2; kill -KILL $PPID' "$FIXTURES/framed"
	run -0 "$KTALLY" convert killed.data -o out.folded
	[[ $output = *"never finished"* ]]
	within "$(count "$MAJOR" <out.folded)" 20 1000
}

@test "damage is told with its offset" {
	local start
	start=$(perf report --header-only -i "$ONE" | awk '/data offset/ { print $NF }')
	cp "$ONE" damaged.data
	printf '\4\0' | dd of=damaged.data bs=1 seek=$((start + 6)) conv=notrunc status=none
	run -1 "$KTALLY" convert damaged.data -o out.pb.gz
	[[ $output = *"damaged at offset $start: a record has the impossible size 4" && ! -e out.pb.gz ]]
}

@test "bad input fails with its cause, and leaves outputs as they were" {
	local input
	echo before >old.pb.gz
	: >empty
	head -c 5000 "$FIXTURES/bare" >program
	mkdir folder
	for input in missing empty program folder; do
		run -1 "$KTALLY" convert "$input" -o old.pb.gz -o new.html
		[[ $output = "ktally: "*"$input"* ]]
		run -1 "$KTALLY" convert "$input" --split -o parts
	done
	run -1 "$KTALLY" convert "$ONE" -o new.html -o nowhere/out.pb.gz
	run -1 "$KTALLY" convert "$ONE" --pid 4999999 -o new.html
	[[ $(<old.pb.gz) = before && ! -e new.html && ! -e parts ]]
}

@test "wrong usage exits with 2 and says what is wrong" {
	local words complaint
	cp "$TWO" in.data
	while IFS='|' read -r words complaint; do
		# shellcheck disable=SC2086
		run -2 "$KTALLY" convert $words </dev/null
		[[ $output = *"$complaint"* ]]
	done <<-'END'
		-o a.txt|name an input
		in.data|name an output
		in.data -o a.svg|does not tell its format
		in.data -o ./in.data|is an input too
		in.data -o a.txt --labels pids|unknown label 'pids'
		in.data -o a.txt --build-id /bin/sh|PATH=HEX
		in.data -o a.txt --build-id /bin/sh=abc|not a build-id
		in.data -o a.txt --mode cpu|heap, java-heap or perf
		in.data -o a.txt --timestamps 1,x|not 'x'
		in.data -o a.txt --symfs nowhere|takes a folder
		in.data -o a.txt --since 1m --until 2m|earlier than
		in.data -o a.txt --fail-on-main-mapping-mismatch|goes with --split
		- - -o a.txt|only once
		in.data -o a.txt --pid 0|one process id
		in.data -o|needs a value
	END
	cmp "$TWO" in.data
}

@test "progress shows on a terminal, where no binary goes" {
	need_tools script
	# Progress shows only once reading has taken a while, so the input trickles until it does.
	slowly() {
		head -c 20000
		for _ in {1..500}; do
			! grep -q 'ktally: read' screen || break
			sleep 0.1
			head -c 100
		done
		cat
	}
	export -f slowly
	SHELL=$BASH script -qefc "slowly <'$ONE' | '$KTALLY' convert - -o out.pb.gz" screen </dev/null
	grep -q 'ktally: read 0 MB' screen
	run -2 script -qec "'$KTALLY' convert '$ONE' -o -" /dev/null </dev/null
	[[ $output = *"not for a terminal"* ]]
}

@test "perf_to_profile has that tool's flags and statuses" {
	local tool=${KTALLY%/*}/perf_to_profile
	"$tool" -i "$ONE" -o out.pb -j
	[ "$(stacks out.pb | total)" = "$(perf_samples "$ONE")" ]
	run -1 gzip -t <out.pb
	run -1 "$tool" -i "$TWO" -o out.pb
	[[ $output = *"add -f"* ]]
	run -1 "$tool" -i missing -o out.pb -f
	run -1 "$tool" -i "$ONE"
	run -1 "$tool" -i out.pb -o ./out.pb -f
	[ "$(stacks out.pb | total)" = "$(perf_samples "$ONE")" ]
	"$tool" -i "$TWO" -o out.pb -f
	[ "$(stacks out.pb | total)" = "$(perf_samples "$TWO")" ]
}
