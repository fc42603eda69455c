#!/usr/bin/env bats
# What happens in the middle of a drain, or while the binary server is behind.

load common
load record

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# record_slowed LIBRARY_SOURCE ARGUMENT...
record_slowed() {
	build_workload slow.so "$1" -shared -fPIC
	LD_PRELOAD=$PWD/slow.so ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 \
		record "${@:2}"
}

@test "a long wait that ends in the middle of a drain keeps its stack" {
	# shellcheck disable=SC2016
	record_slowed slow_waits.c -e off-cpu -- \
		sh -c 'for tenths in 0 2 4 6 8; do sleep 2.$tenths & done; wait'
	stat_of '.truncated_by_cause.unreadable == 0 and .whole >= 5'
}

@test "an interpreter that is recognised only after its end keeps its frames, or is counted" {
	need_tools /usr/bin/python3
	# BPF knows the link as the program that it has seen before, but the server has to read it.
	cp /usr/bin/python3 known
	ln known link
	cp known copy
	cat >runs.py <<-'EOF'
		import os, sys, time
		def spin():
		    while time.process_time() < 0.3:
		        sum(range(1000))
		def in_link(): spin()
		def in_copy(): spin()
		if sys.argv[1:]:
		    globals()["in_" + sys.argv[1]]()
		else:
		    spin()
		    os.system("./link -S runs.py link; ./copy -S runs.py copy; : >finished")
	EOF
	PYTHONHOME=/usr record_slowed slow_server.c -F 499 -- ./known -S runs.py
	accounts_add_up
	[ "$(count ';<module>;.*in_link;spin' <out.folded)" -ge 100 ]
	stat_of '.script_stacks.incomplete_by_cause.not_ready >= 100'
	[ "$(count ';in_copy' <out.folded)" = 0 ]
}

@test "requests that wait for the server do not use up the descriptors" {
	build_workload burn burn.c
	for i in {1..120}; do cp burn "burn$i"; done
	(
		ulimit -n 128
		# shellcheck disable=SC2016
		record_slowed slow_server.c -F 999 -- \
			sh -c 'for i in $(seq 120); do "./burn$i" deep 0.005 3; done; : >finished'
	)
	accounts_add_up
	[ "$(count ';bottom' <out.folded)" -ge 400 ]
	within "$(share '^_start;.*;main;(descend;)+bottom' ';bottom' <out.folded)" 100 100
	[ "$(count 'burn[0-9]+\+0x' <out.folded)" = 0 ]
}
