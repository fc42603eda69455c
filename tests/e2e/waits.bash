# Shared by the tests of off-CPU and tracepoint profiles, on the host and in the guests.
# shellcheck shell=bash

CALL=syscalls:sys_enter_getppid
export CALL

# near VALUE EXPECTED [PERCENT]: within 5%, unless told otherwise.
near() {
	local margin=$(($2 * ${3:-5} / 100))
	within "$1" $(($2 - margin)) $(($2 + margin))
}

# measured FUNCTION: the nanoseconds that the workload itself found, from its output in `measured`.
measured() {
	awk -v name="$1" '$1 == name { sum += $2 } END { printf "%.0f\n", sum }' measured
}

# blocks FUNCTION: how often it blocked, from the same file.
blocks() {
	awk -v name="$1" '$1 == name { print $3 }' measured
}

# total PATTERN [FILE]: as `count` of out.folded, for sums that awk would print rounded.
total() {
	PATTERN=$1 awk '{ n = $NF; sub(/ [^ ]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += n }
		END { printf "%.0f\n", sum }' "${2:-out.folded}"
}

# is_blocked PID [THREADS]: whether it is the workload, and all its threads are asleep.
is_blocked() {
	[ "$(cat /proc/"$1"/task/*/stat | grep -c '(waits) S')" = "${2:-1}" ]
}
