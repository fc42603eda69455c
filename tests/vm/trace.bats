# Traces of the whole machine, and beside a tracer at the top level.
# guest-programs: unshare
# guest-files: tests/e2e/trace.bash
# guest-workload: traced traced.c

load ../e2e/common
load ../e2e/trace

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	echo 1 >/sys/devices/system/cpu/cpu1/online
}

top_level_state() {
	in_tracefs 'cat tracing_on trace_clock set_event set_event_pid buffer_size_kb trace_options &&
		grep -v "^#" trace'
}

@test "-a sees every task on both CPUs in time order, and a top-level tracer sees no change" {
	local before tracer
	in_tracefs "echo $CALL >set_event && echo 1 >options/stacktrace && echo kept >trace_marker &&
		echo 0 >tracing_on"
	before=$(top_level_state)
	start "$KTALLY" trace -e "$SCHED,$CALL" -a -o t.txt -o "$GUEST_OUT/machine.pftrace" --stats s.json
	tracer=$!
	eventually is_recording "$tracer"
	taskset 1 traced calls 40
	taskset 2 traced calls 20 threads 1
	kill "$tracer"
	wait "$tracer"
	[ "$(top_level_state)" = "$before" ]
	in_tracefs 'echo >set_event && echo 0 >options/stacktrace && echo >trace && echo 1 >tracing_on'
	[ "$(lines "traced .*\[000\].*$CALL" t.txt)" = 40 ]
	[ "$(lines "(traced|worker) .*\[001\].*$CALL" t.txt)" = 30 ]
	[ "$(lines sched_switch t.txt) 0" = "$(jq -r '"\(.switches) \(.lost_events)"' s.json)" ]
	in_time_order t.txt
	[ -z "$(instances_of "$tracer")" ]
}

# bats test_tags=not_on_6_12
@test "tracing its own system calls, a run still ends on time" {
	timeout 60 "$KTALLY" trace -e raw_syscalls -a -d 0.3 -o t.txt
	grep -q '^ *ktally .*raw_syscalls:sys_enter' t.txt
}

@test "a CPU that comes online during the trace is read" {
	local tracer
	echo 0 >/sys/devices/system/cpu/cpu1/online
	start "$KTALLY" trace -e "$CALL" -a -o t.txt
	tracer=$!
	eventually is_recording "$tracer"
	echo 1 >/sys/devices/system/cpu/cpu1/online
	taskset 2 traced calls 25
	kill "$tracer"
	wait "$tracer"
	[ "$(lines "traced .*\[001\]" t.txt)" = 25 ]
}

@test "a command in a PID namespace is traced and sampled on this kernel" {
	unshare -pf --mount-proc "$KTALLY" trace -e "$CALL" -F 500 -o t.txt -o t.folded -- \
		traced calls 30 naps 2 work 200
	[ "$(lines "$CALL" t.txt) $(lines ftrace:print t.txt)" = '30 4' ]
	(($(count inner <t.folded) > 20))
}
