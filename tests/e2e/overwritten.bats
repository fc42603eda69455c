#!/usr/bin/env bats
# A program that was overwritten during a recording, when the recording is read later.

load common
load record

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

build_both() {
	build_workload v1 rewritten.c -DNAME=first -Wl,--build-id="$1"
	build_workload v2 rewritten.c -DNAME=other -Wl,--build-id="${2:-$1}"
}

only_the_second_run_is_other() {
	"$KTALLY" convert "$1" -o later.folded
	is_one_run "$(count ';other' <later.folded)"
	is_one_run "$(count 'app\+0x|;first' <later.folded)"
}

@test "no output lends the first run the second's names" {
	for build_id in 0x1234567812345678 none; do
		build_both $build_id
		record -F 999 -o out.pb.gz -o out.data -o out.pftrace -- \
			sh -c 'cp v1 app; ./app; cp v2 app; ./app'
		for output in out.pb.gz out.data out.pftrace; do
			only_the_second_run_is_other $output
		done
	done
}

@test "a first run with a build-id of its own can be named later" {
	build_both 0x1111111111111111 0x2222222222222222
	record -F 999 -o out.pb.gz -o out.data -- sh -c 'cp v1 app; ./app; cp v2 app; ./app'
	mkdir kept
	cp v1 kept/app
	for output in out.pb.gz out.data; do
		"$KTALLY" convert --symfs kept $output -o later.folded
		is_one_run "$(count ';first' <later.folded)"
		is_one_run "$(count ';other' <later.folded)"
	done
}

@test "perf's own recording, which has the second's build-id for both runs" {
	need_tools perf
	build_both 0x1111111111111111 0x2222222222222222
	perf record -q -N -k mono -e cpu-clock -F 999 --call-graph fp -o perf.data -- \
		sh -c 'cp v1 app; ./app; cp v2 app; ./app'
	"$KTALLY" convert perf.data -o later.folded
	is_one_run "$(count '(^|;)other' <later.folded)"
}

@test "a program that is copied again after the recording keeps its names" {
	build_workload v1 rewritten.c -DNAME=first
	record -F 999 -o out.data -- sh -c 'cp v1 app; ./app'
	sleep 0.1 # File times are coarse.
	cp v1 app
	"$KTALLY" convert out.data -o later.folded
	is_one_run "$(count ';first' <later.folded)"
}
