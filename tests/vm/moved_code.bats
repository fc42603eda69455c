# Moved code on the older kernels, and what needs a setting of the whole machine: huge pages, and
# the limit on the sampling rate.
# guest-files: tests/e2e/record.bash
# guest-workload: burn burn.c
# guest-workload: moved_code moved_code.c -DSECONDS=0.5
# guest-workload: alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
# guest-workload: omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048
# guest-workload: aligned.so twin.c -shared -fPIC -Wl,-z,max-page-size=0x200000

load ../e2e/common
load ../e2e/record
load samples

gated='' recorder=''

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	moved=(moved_code "$(which alpha.so)" "$(which omega.so)")
	rate=$(cat /proc/sys/kernel/perf_event_max_sample_rate)
}

teardown() {
	tail -n 40 log out.folded 2>/dev/null || true
	stop_started
	echo 0 >/proc/sys/vm/nr_hugepages
	echo "$rate" >/proc/sys/kernel/perf_event_max_sample_rate
	[ ! -d /sys/fs/cgroup/moved ] || eventually rmdir /sys/fs/cgroup/moved
}

seen() {
	took "^_start;.*$1" 500
}

# record_while_running STEP...: the process stays until the recording has ended.
record_while_running() {
	start_ready "${moved[@]}" "$@" wait
	end_recording
	open_gate
	wait "$gated"
}

# bats test_tags=on_5_10
@test "mremap of code is followed, and so is a process that returns to the cgroup" {
	mkdir /sys/fs/cgroup/moved
	enter=join=/sys/fs/cgroup/moved/cgroup.procs
	start_recording -F 499 --no-lines --cgroup /sys/fs/cgroup/moved
	record_while_running "$enter" exec "$(which moved_code)" "${moved[@]:1}" \
		first join=/sys/fs/cgroup/cgroup.procs reload "$enter" second grow
	seen ';via_first;twin_run;alpha'
	seen ';via_second;twin_run;omega'
	seen ';repeat;untouched'
	record -F 499 --no-lines -- "${moved[@]}" first over away second
	seen ';via_first;twin_run;alpha'
	seen ';via_second;twin_run;omega'
}

# As on RHEL 9, which may have the BPF of Linux 6 without its maple tree.
# bats test_tags=not_on_6_12
@test "the full build follows it with kprobes too" {
	KTALLY_WITHOUT=maple_tree KTALLY_DEBUG=1 record -F 499 --no-lines -- \
		"${moved[@]}" first over away second 2>log
	grep -q '^ktally: program on_move:' log
	seen ';via_first;twin_run;alpha'
	seen ';via_second;twin_run;omega'
}

@test "code that was copied to hugetlbfs keeps its names, whether ktally saw that or came later" {
	grep -q '^Hugepagesize: *2048 kB' /proc/meminfo || skip "the workload needs huge pages of 2 MB"
	echo 2 >/proc/sys/vm/nr_hugepages
	start_ready moved_code "$(which aligned.so)" - copy=huge wait first copy=huge second
	grep -q 'r-xs.*memfd:text' "/proc/$gated/maps"
	record_to_end -F 499 --no-lines
	seen ';via_first;twin_run;alpha'
	seen ';via_second;twin_run;alpha'
}

@test "samples that the kernel withholds by throttling are counted, on threads and on CPUs" {
	for option in -g -C0-1; do
		rm -f log
		echo "$rate" >/proc/sys/kernel/perf_event_max_sample_rate
		start_ready "${moved[@]}" wait own
		start_recording -F 2000 --no-symbolize --unwind fp "$option" -p "$gated"
		echo 250 >/proc/sys/kernel/perf_event_max_sample_rate
		open_gate
		wait "$recorder"
		accounts_add_up
		grep 'withheld by the kernel because it throttled' log
		run -1 grep 'are missed' log
		stat_of '.withheld == .withheld_by_cause.throttled and .withheld > .taken / 2'
		# At least one second of CPU time, and at most the whole recording.
		within "$(stat_of '.taken + .withheld')" 700 "$(stat_of '2000 * .duration_ns / 1e9')"
	done
}
