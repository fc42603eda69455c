# ktally record -e GROUP:NAME, on a workload that makes a known number of calls.

load common
load record
load waits

recorder=''

WHOLE='^_start;.*;main;make_calls;[^;]*getppid;.*do_syscall_64'

setup_file() {
	export WAITS=$BATS_FILE_TMPDIR/waits
	build_workload "$WAITS" waits.c
}

setup() {
	need_root
	need_tools gojq
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[ -z "${GROUP:-}" ] || eventually rmdir "$GROUP"
}

start_bystander() {
	start sh -c "while :; do '$WAITS' calls 10 naps 10 >/dev/null; done"
}

@test "500 calls count exactly 500, with whole stacks and no bystander" {
	need_tools go
	start_bystander
	run -0 "$KTALLY" record -e "$CALL" --stats stats.json -o out.folded -o out.pb.gz -o out.txt \
		-o out.html -- "$WAITS" calls 500
	[[ $output =~ 100.0%\ +500\ \ make_calls ]]
	accounts_add_up
	[ "$(total "$WHOLE") $(total .)" = '500 500' ]
	[ "$(stacks out.pb.gz -sample_index="$CALL" | count "$WHOLE")" = 500 ]
	grep -qx "Total $CALL/count: 500" out.txt
	grep -q make_calls out.html
}

@test "perf.data and Perfetto traces hold each hit of each thread" {
	need_tools perf
	record -e "$CALL" -o out.data -o out.pftrace -- "$WAITS" callers 4
	accounts_add_up
	[ "$(total 'start_thread;caller;make_calls;')" = 500 ]
	[ "$(perf script -i out.data -G -F tid,event | grep "$CALL" | sort | uniq -c |
		awk '{ print $1 }' | xargs)" = '125 125 125 125' ]
	grep -aq make_calls out.pftrace
}

@test "300,000 calls count exactly, and -c takes one in so many" {
	record -e "$CALL" -- "$WAITS" naps 1 calls 300000
	accounts_add_up
	[ "$(total .)" = 300000 ]
	record -e "$CALL" -c 100 -o out.txt -- taskset -c "$(cut -d" " -f39 /proc/self/stat)" "$WAITS" calls 5000
	[ "$(total "$WHOLE")" = 50 ]
	grep -qx "Total $CALL/count: 5000" out.txt
}

@test "several events have a sample type each, and perf still sees its hits" {
	need_tools go perf unshare
	# perf would mount tracefs for everyone.
	record -e "cpu-clock,$CALL" -e ' Syscalls:SYS_exit_clock_nano*' -o out.pb.gz -- \
		unshare -m perf stat -x, -o counted -e "$CALL" "$WAITS" calls 70 naps 9
	[ "$(stacks out.pb.gz -sample_index="$CALL" | count "$WHOLE")" = 70 ]
	[ "$(stacks out.pb.gz -sample_index=syscalls:sys_exit_clock_nanosleep | count ';short_naps;')" = 9 ]
	grep -q "^70,,$CALL" counted
}

@test "-p and --cgroup count their targets' calls alone" {
	local target
	GROUP=$(new_cgroup)
	mkfifo go
	start_bystander
	start "$WAITS" calls 7 await go calls 250 callers 2
	target=$!
	echo "$target" >"$GROUP/cgroup.procs"
	eventually is_blocked "$target"
	mkdir by_pid by_cgroup
	cd by_cgroup
	start_recording -e "$CALL" --cgroup "$GROUP"
	local of_cgroup=$recorder
	cd ../by_pid
	start_recording -e "$CALL" -p "$target"
	: >../go
	wait "$recorder"
	kill "$of_cgroup"
	wait "$of_cgroup"
	[ "$(total ';make_calls;') $(total .)" = '500 500' ]
	cd ../by_cgroup
	[ "$(total ';make_calls;') $(total .)" = '500 500' ]
}

@test "an event that never happens gives an empty profile, and -F is said to do nothing" {
	run -0 "$KTALLY" record -e "$CALL" -F 99 -o out.folded -- "$WAITS" calls 0
	[[ $output = *'-F has no effect'*'0 samples'* && $output != *'-F 999'* ]]
	[ ! -s out.folded ]
}

@test "an unknown event is named with the nearest, before the command runs" {
	run -2 record -e syscalls:sys_enter_getpppid -- touch ran
	[[ $output = *"'syscalls:sys_enter_getpppid'; the nearest are $CALL,"* ]]
	run -2 record -e shed:sched_switch -- touch ran
	[[ $output = *'the nearest are sched:sched_switch,'* ]]
	run -2 record -e ../events/sched:sched_switch -- touch ran
	[[ $output = *'unknown event'* ]]
	run -2 record -e 'sched:sched_wak*' -- touch ran
	[[ $output = *'name one'* ]]
	run -2 record -e "$CALL,$CALL" -- touch ran
	run -2 record -e sched_switch -- touch ran
	[[ $output = *GROUP:NAME* ]]
	run -2 record -e ftrace:print -- touch ran
	[[ $output = *'ktally trace'* ]]
	[ ! -e ran ]
	[ ! -e out.folded ]
}

# bats test_tags=long
@test "2,000 different stacks are each recorded once, frame for frame" {
	build_workload new_stacks new_stacks.c
	# The ring holds all of them, even if no table comes in time.
	record -e syscalls:sys_enter_getppid --ring-kb 65536 -- sh -c './new_stacks 2000 2000 print >made'
	accounts_add_up
	sed -En 's/^_start;.*;main;(go_on;)?(step_.*);[^;]*getppid;.* 1$/\2/p' out.folded |
		sed 's/;go_on//g' | sort >seen
	[ "$(wc -l <made)" = 2000 ]
	sort made | cmp - seen
}
