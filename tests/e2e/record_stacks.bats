# What ktally record finds in programs whose right profile is known.
load common
load record

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/burn" burn.c
	PATH=$BATS_FILE_TMPDIR:$PATH
}

setup() {
	need_root
	need_tools go perf gojq
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
}

# The samples of `burn paths` whose leaf does not fit the frames above it.
impossible_paths() {
	awk '/^_start;.*;(even|odd)[; ]/ {
		rights = gsub(/;right/, ""); levels = rights + gsub(/;left/, "")
		if (levels != 24 || rights % 2 != /;odd/) wrong += $NF
	} END { print wrong + 0 }' out.folded
}

# bats test_tags=long,sanitized
@test "60, 30 and 10% come out within 3 points, in pprof and in perf" {
	record -F 1999 -o cpu.pb.gz -o perf.data -- burn split 1.5
	accounts_add_up
	stacks cpu.pb.gz >pprof
	perf report -i perf.data --stdio --children --sort symbol -g none >symbols 2>warnings
	[ ! -s warnings ]
	for expected in sixty:60 thirty:30 ten:10; do
		local name=${expected%:*} low=$((${expected#*:} - 3)) high=$((${expected#*:} + 3))
		within "$(share "^_start;.*;main;split;$name" <pprof)" "$low" "$high"
		within "$(awk -v name="$name" '$4 == name { print $1 + 0 }' symbols)" "$low" "$high"
	done
	within "$(count . <pprof)" 2700 3300
}

@test "pprof and perf.data hold the same samples, and perf reads all the records" {
	record -F 999 -o cpu.pb.gz -o perf.data -- sh -c 'burn deep 0.2 2; burn deep 0.2 5'
	perf script -i perf.data -F tid,time,ip,sym --no-inline --ns >samples 2>warnings
	perf script -i perf.data -F tid --show-task-events --show-mmap-events >records 2>>warnings
	perf buildid-list -i perf.data >build-ids 2>>warnings
	[ ! -s warnings ]
	awk -v RS= '{ print gsub(/ descend/, "") }' samples | sort | uniq -c >depths
	stacks cpu.pb.gz >pprof
	[ "$(awk '{ n += $1 } END { print n }' depths)" = "$(count . <pprof)" ]
	[ "$(awk '$2 == 2 { print $1 }' depths)" = "$(count 'main;descend;descend(;[^d]|$)' <pprof)" ]
	[ "$(awk '$2 == 5 { print $1 }' depths)" = "$(count 'descend;descend;descend' <pprof)" ]
	awk -v RS= '{ print $2 }' samples | sort -cn
	for record in 'COMM exec: burn' 'MMAP2 .*/burn' FORK EXIT 'MMAP.*kernel.kallsyms'; do
		grep -q "PERF_RECORD_$record" records
	done
	id=$(readelf -n "$BATS_FILE_TMPDIR/burn" | awk '/Build ID/ { print $3 }')
	grep -q "^$id .*/burn\$" build-ids
	go tool pprof -symbolize=none -raw cpu.pb.gz | grep -q "/burn $id"
}

@test "the profile needs no binaries, and states its period, time and labels" {
	cp "$BATS_FILE_TMPDIR/burn" .
	before=$(date +%s)
	"$KTALLY" record -q -F 1000 --labels pid,comm,execution_mode,cpu -- ./burn deep 0.2
	rm burn
	go tool pprof -raw ktally.pb.gz >raw 2>warnings
	[ ! -s warnings ]
	grep -x 'PeriodType: cpu nanoseconds' raw
	grep -x 'Period: 1000000' raw
	grep -E '^samples/count cpu/nanoseconds' raw
	grep -E '^Duration: [0-9]' raw
	within "$(date -d "$(sed -n 's/^Time: \(.*\) [A-Z]*$/\1/p' raw)" +%s)" "$before" "$(date +%s)"
	grep -qE ' bottom .*' raw
	grep -q 'comm:\[burn\]' raw
	grep -qE 'pid:\[[0-9]+\]' raw
	[ "$(stat -c %a ktally.pb.gz)" = 600 ]
}

# bats test_tags=long,sanitized
@test "99% of Python's samples reach Py_BytesMain" {
	need_tools /usr/bin/python3
	record -F 999 -- /usr/bin/python3 "$WORKLOADS/interpreter.py" 1.5
	accounts_add_up
	# The kernel and the loader run before Python does, for longer on a busy machine.
	within "$(grep -vE 'execve|do_exit|_dl_start' out.folded | share '^_start;.*;Py_BytesMain;')" 99 100
	within "$(stat_of '100 * .deferred / .taken')" 0 50
}

@test "200 processes of 12 ms show their CPU time, with whole and named stacks" {
	cpu=$(record -F 999 -- burn brief 0.012 200)
	within "$(count '^_start;.*;main;descend;descend;descend;bottom' <out.folded)" 2160 2800
	within "$(stat_of ".whole / 999 / $cpu")" 0.9 1.15
}

# bats test_tags=long,sanitized
@test "processes shorter than a period get their fair share" {
	# Each runs for less than a third of a period.
	cpu=$(record -F 199 -- burn brief 0.0005 2000)
	within "$(stat_of ".recorded / 199 / $cpu")" 0.7 1.6
	# A second is 200 samples. Each process is hit or not by chance, which gives or takes 14.
	within "$(count '^_start;.*;bottom' <out.folded)" 125 400
}

@test "a parallel build of this project shows the compiler's stacks" {
	need_tools make gcc
	objects=("$PWD"/user/base/{input,map,text,outfile}.o)
	record -F 999 --labels comm -o cpu.pb.gz -- \
		make -s -j2 -C "$ROOT" CC=gcc BUILD="$PWD" GENERATED= "${objects[@]}"
	stacks cpu.pb.gz -tagfocus=comm=cc1 >compiler
	within "$(count . <compiler)" 100 100000
	within "$(share '^_start;.*;main;toplev::main' <compiler)" 85 100
	within "$(share '^\[truncated\]' <compiler)" 0 1
}

@test "900 frames reach main, and 5,000 are marked as cut" {
	record -F 499 -- burn deep 0.3 900
	within "$(share '^_start;.*;main;descend' bottom <out.folded)" 100 100
	[ "$(awk '/bottom/ { print gsub(/;descend/, "") }' out.folded | sort -u)" = 900 ]
	record -F 499 -- burn deep 0.3 5000
	accounts_add_up
	within "$(share '^\[truncated\];descend;' bottom <out.folded)" 100 100
	within "$(stat_of .truncated_by_cause.too_deep)" 100 200
}

@test "20,000 distinct stacks at 5 kHz lose nothing" {
	record -F 5000 -- burn paths 4.8
	accounts_add_up
	stat_of '.lost == 0'
	within "$(grep -c '^_start;.*;paths;' out.folded)" 20000 30000
	[ "$(impossible_paths)" = 0 ]
}

@test "a system call's kernel frames sit on the right user frames" {
	record -F 999 -- burn syscalls 0.6
	within "$(count ';vfs_read' <out.folded)" 150 400
	within "$(count '_sys_getrandom' <out.folded)" 150 400
	within "$(share '^_start;.*;main;reader;[^;]*read;.*SYSCALL_64.*;vfs_read' \
		';vfs_read.*zero' <out.folded)" 100 100
	within "$(share '^_start;.*;main;drawer;[^;]*getrandom;.*SYSCALL_64' \
		'_sys_getrandom' <out.folded)" 99 100
}

@test "page faults are counted one by one, or by a period" {
	record -e page-faults -- burn faults 0 3000
	[ "$(count '^_start;.*;main;.*touch$' <out.folded)" = 3000 ]
	record -e minor-faults -c 100 -- burn faults 0 30000
	within "$(count ';touch$' <out.folded)" 270 330
}

@test "task-clock and context switches can be sampled together" {
	record -e task-clock,cs -c 1000000 -o cpu.pb.gz -- burn deep 0.3
	within "$(count ';bottom' <out.folded)" 250 350
	record -e context-switches -- sh -c 'for i in 1 2 3 4 5; do sleep 0.1; done'
	[ "$(count ';do_nanosleep;schedule' <out.folded)" = 5 ]
}

@test "--unwind fp follows frame pointers, and marks the stacks of code that has none" {
	build_workload framed burn.c -fno-omit-frame-pointer -static
	record -F 999 --unwind fp -- ./framed deep 0.2 3
	within "$(count 'bottom$' <out.folded)" 120 240
	within "$(share ';main;descend;descend;descend;bottom' 'bottom$' <out.folded)" 99 100
	record -F 999 --unwind fp -- burn deep 0.2 3
	accounts_add_up
	within "$(count 'bottom$' <out.folded)" 120 240
	within "$(share '^\[truncated\];bottom$' 'bottom$' <out.folded)" 100 100
}

@test "a full ring costs counted samples, never wrong ones" {
	start_gated sh -c 'read -r _; exec burn paths 1'
	record_unseen -F 2000 --ring-kb 64 -o perf.data
	accounts_add_up
	within "$(stat_of .taken)" 1800 2200
	within "$(stat_of .lost_by_cause.ring_full)" 500 2200
	[ "$(impossible_paths)" = 0 ]
	grep -E '[0-9]+ lost because the ring was full' log
	perf report -i perf.data --stats 2>&1 | grep -E 'LOST(_SAMPLES)? events: +[1-9]'
}

@test "a full map spills into the ring, and past that its losses are counted" {
	record -F 2000 --map-entries 1 -- sh -c 'burn paths 0.25 && burn split 0.25'
	accounts_add_up
	stat_of '.lost == 0 and .taken > 900'
	[ "$(impossible_paths)" = 0 ]

	start_gated sh -c 'read -r _; exec burn split 1'
	record_unseen -F 2000 --map-entries 1 --ring-kb 8
	accounts_add_up
	within "$(stat_of .taken)" 1800 2200
	stat_of '.lost_by_cause.map_full > 0'
}

@test "tables that do not fit the kernel's pool still give whole stacks" {
	record -F 499 --table-kb 4 -- burn deep 0.4 3
	within "$(share '^_start;.*;main;descend;descend;descend;bottom' bottom <out.folded)" 100 100
	stat_of '.deferred > 0.9 * .taken'
}

@test "the pool grows for large binaries, and tables from before stay right" {
	need_tools gcc g++
	record -- true
	first=$(stat_of .map_bytes)
	# The kernel needs no table for a process that has ended. So the compilers yield their CPU to
	# ktally, and are still there when their tables are ready.
	# shellcheck disable=SC2016
	taskset -c "$(cut -d' ' -f39 /proc/self/stat)" nice -n -20 \
		"$KTALLY" record -q -F 499 --stats stats.json -o out.folded -- nice -n 20 sh -ec '
		burn deep 1.5 3 &
		gcc -O2 -D_GNU_SOURCE -S -o /dev/null "$0/burn.c"
		g++ -O2 -S -o /dev/null "$0/names.cc"
		wait' "$WORKLOADS"
	stat_of ".map_bytes > $first"
	within "$(share '^_start;.*;main;descend;descend;descend;bottom' bottom <out.folded)" 100 100
}
