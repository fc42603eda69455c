# Shared by the tests of `ktally trace`.
# shellcheck shell=bash

CALL=syscalls:sys_enter_getppid
SCHED=sched:sched_switch,sched:sched_waking
export CALL SCHED

# in_tracefs SCRIPT: runs it in a tracefs that no other process sees.
in_tracefs() {
	unshare -m sh -c "mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null
		cd /sys/kernel/tracing/instances && cd .. && $1"
}

# instances_of PID
instances_of() {
	in_tracefs 'ls instances' | grep "^ktally-$1-" || true
}

# is_recording PID
is_recording() {
	[ "$(in_tracefs "cat instances/ktally-$1-*/events/task/task_rename/enable \
		instances/ktally-$1-*/tracing_on" 2>/dev/null)" = $'1\n1' ]
}

# is_filtered PID TID: whether that run has put the task into its filter.
is_filtered() {
	in_tracefs "cat instances/ktally-$1-*/set_event_pid" 2>/dev/null | grep -qx "$2"
}

# start COMMAND...: in the background until stop_started. Its pid is in $!.
start() {
	"$@" 3>&- &
	STARTED+=($!)
}

stop_started() {
	local pid
	for pid in "${STARTED[@]}"; do
		if jobs -p | grep -qx "$pid"; then
			kill "$pid" 2>/dev/null || true
			kill -CONT "$pid" 2>/dev/null || true
			wait "$pid" || true
		fi
	done
}

# lines PATTERN FILE: how many match.
lines() {
	grep -cE "$1" "$2" || true
}

# in_time_order FILE
in_time_order() {
	sed -n 's/^[^]]*\] \([0-9.]*\): .*/\1/p' "$1" | sort -cn
}
