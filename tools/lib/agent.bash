# For tools/soak and the agent's benchmark: the helpers of the tests, outside bats.
# shellcheck shell=bash

# shellcheck source=tools/lib/bench.bash
. "$(dirname "${BASH_SOURCE[0]}")/bench.bash"
# shellcheck source=tests/e2e/agent.bash
. "$ROOT/tests/e2e/agent.bash"
# shellcheck source=tests/e2e/otlp.bash
. "$ROOT/tests/e2e/otlp.bash"

WORKLOADS=$ROOT/tests/workloads
KTALLY=$(realpath "$KTALLY")

missing() {
	echo "$*" >&2
	exit 1
}

eventually() {
	local deadline=$((SECONDS + 90))
	until "$@"; do
		((SECONDS < deadline)) || missing "never happened: $*"
		sleep 0.2
	done
}

empty_cgroup() {
	echo 1 >"$CGROUP/cgroup.kill"
	eventually grep -q 'populated 0' "$CGROUP/cgroup.events"
}

# Adds to the series NAME.mb (resident memory of both processes, and BPF maps) and NAME.fds.
measure_agent() {
	curl -fsS "$URL/metrics" | awk -v to="$WORK/$1" '
		$1 ~ /^(process_resident_memory|ktally_server_memory|ktally_bpf_map)_bytes$/ { bytes += $2 }
		$1 == "process_open_fds" { print $2 >> (to ".fds.series") }
		END { print bytes / 2^20 >> (to ".mb.series") }'
}

# Prints the time now, and the CPU seconds that the agent has used in its processes and in BPF.
agent_time() {
	curl -fsS "$URL/metrics" | awk -v now="$EPOCHREALTIME" '{ value[$1] = $2 }
		END { print now, value["process_cpu_seconds_total"] + value["ktally_server_cpu_seconds_total"],
			value["ktally_bpf_seconds_total"] }'
}

# share_of_machine BEFORE AFTER: "SUM (PROCESS + BPF)" in percent, from two results of agent_time.
share_of_machine() {
	echo "$1 $2" | awk -v cpus="$(nproc)" '{
		all = ($4 - $1) * cpus / 100
		printf "%.3f (%.3f + %.3f)\n", ($5 - $2 + $6 - $3) / all, ($5 - $2) / all, ($6 - $3) / all }'
}

# peak SERIES [QUARTER]: the greatest value, of all or in quarter 1 to 4.
peak() {
	awk -v quarter="${2:-0}" '{ v[NR] = $1 } END {
		for (i = 1; i <= NR; i++)
			if ((!quarter || int(4 * (i - 1) / NR) + 1 == quarter) && v[i] > most) most = v[i]
		printf "%.1f\n", most }' "$WORK/$1.series"
}

# by_quarter SERIES
by_quarter() {
	echo "$(peak "$1" 1), $(peak "$1" 2), $(peak "$1" 3), $(peak "$1" 4)"
}

finish() {
	local pid
	for pid in $(jobs -pr); do
		kill -9 "$pid"
	done
	[ -z "${CGROUP:-}" ] || { empty_cgroup && eventually remove_cgroup; }
	rm -rf "$WORK"
} 2>/dev/null

((EUID == 0)) || missing "needs root"
need_tools gcc curl jq /usr/bin/python3
CGROUP=
trap finish EXIT
cd "$WORK" || exit
make_cgroup
build_workload binary_churn binary_churn.c -Wl,--build-id=sha1
mkdir jobs
