#!/usr/bin/env bats
# The binary server: the drain never waits for it, and it answers only for the bytes that ran.

load common
load record

gated=''

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/burn" burn.c
	build_workload "$BATS_FILE_TMPDIR/slow.so" slow_server.c -shared -fPIC
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR/burn" .
}

teardown() {
	stop_started
}

# record_held_up SCRIPT ARGUMENT...: the server reads nothing until the script has ended.
record_held_up() {
	LD_PRELOAD=$BATS_FILE_TMPDIR/slow.so ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 \
		record "${@:2}" -- sh -c "$1; : >finished"
	accounts_add_up
}

@test "samples wait for their tables, and a file that is deleted meanwhile keeps its names" {
	# These stacks come to more than the ring holds, and the run lasts for more than one drain.
	record_held_up './burn deep 1.5 400; rm burn' -F 999 --ring-kb 8192 -o out.pftrace -o perf.data
	stat_of '.lost == 0 and .truncated_by_cause.queue_full == 0 and .deferred > 1400'
	within "$(share '^_start;.*;main;(descend;)+bottom' ';bottom' <out.folded)" 100 100
	within "$(count ';bottom' <out.folded)" "$(stat_of '.taken - 50')" "$(stat_of .taken)"
	need_tools perf
	perf buildid-list -i perf.data >ids
	grep -q "^$(readelf -n "$BATS_FILE_TMPDIR/burn" | awk '/Build ID/ { print $3 }') " ids
}

@test "a target on ktally's CPU gets no extra samples while they wait" {
	taskset -cp "$(cut -d' ' -f39 /proc/self/stat)" "$BASHPID"
	record_held_up './burn deep 1' -F 999
	stat_of '.deferred > 900'
	# Were ktally woken by each of them, there would be about 1,200.
	within "$(count ';bottom' <out.folded)" 900 1130
}

@test "samples that find the queue full keep their leaf, and are counted" {
	record_held_up './burn paths 2' -F 999 --ring-kb 256
	stat_of '.truncated_by_cause.queue_full > 500 and .whole > 100'
	within "$(count '^\[truncated\];(even|odd|left|right)' <out.folded)" 500 2200
}

@test "a program that is overwritten between two runs never lends the first run its names" {
	local build_id copy
	for build_id in sha1 0x1234567812345678 none; do
		build_workload v1 rewritten.c -DNAME=first -Wl,--build-id=$build_id
		build_workload v2 rewritten.c -DNAME=other -Wl,--build-id=$build_id
		touch -r v1 v2
		for copy in cp 'cp -p'; do
			record -F 999 -- sh -c "$copy v1 app; ./app; $copy v2 app; ./app" 2>log
			is_one_run "$(count ';other' <out.folded)"
			is_one_run "$(count ';app\+0x' <out.folded)"
			grep -q 'no names for .*/app: the file .*\(overwritten\|not the one that ran\)' log
		done
	done
}

@test "a library that is rewritten under a running process gives no names" {
	build_workload libwork.so rewritten.c -DLIBRARY -DNAME=first -shared -fPIC
	build_workload v2 rewritten.c -DLIBRARY -DNAME=other -shared -fPIC
	build_workload caller rewritten.c -DCALLER -L. -lwork -Wl,-rpath,"$PWD"
	start_gated "$KTALLY" record -q -F 999 -o out.folded -- ./caller 2>log
	eventually grep -qs called gated.out
	dd if=v2 of=libwork.so conv=notrunc status=none
	open_gate
	wait "$gated"
	[ "$(count ';(first|other)' <out.folded)" = 0 ]
	within "$(count ';main;libwork.so\+0x' <out.folded)" 350 600
	grep -q 'no names for .*/libwork.so: the file was overwritten' log
}

@test "touching, renaming and linking a program keep its names" {
	build_workload app rewritten.c
	record -F 999 -- sh -c './app; touch app; chmod 700 app; ln app link; mv app moved'
	is_one_run "$(count ';main;enter;first' <out.folded)"
}
