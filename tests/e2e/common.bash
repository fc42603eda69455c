# Shared by all end-to-end tests. KTALLY names the binary under test.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
KTALLY=${KTALLY:-$ROOT/build/ktally}
WORKLOADS=$ROOT/tests/workloads
export ROOT KTALLY WORKLOADS
unset DEBUGINFOD_URLS

# The tests make a thousand queries, and jq 1.6 takes ten times as long to start.
jq() {
	gojq "$@"
}

# Skips the test and says why; in CI, fails it.
missing() {
	if [ "${CI:-}" = true ]; then
		echo "missing: $*" >&2
		return 1
	fi
	skip "$*"
}

need_root() {
	[ "$(id -u)" = 0 ] || missing "needs root"
}

need_tools() {
	local tool
	for tool; do
		command -v "$tool" >/dev/null || missing "needs $tool"
	done
}

# build_workload OUTPUT SOURCE [FLAG...]: optimized and without frame pointers, as distributions do.
build_workload() {
	local output=$1 source=$2
	shift 2
	"${WORKLOAD_CC:-gcc}" -O2 -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls \
		-pthread -o "$output" "$WORKLOADS/$source" "$@"
}

# within VALUE LOW HIGH
within() {
	awk -v value="$1" -v low="$2" -v high="$3" \
		'BEGIN { exit !(value != "" && value + 0 >= low && value + 0 <= high) }' && return
	echo "expected $2 to $3, got '$1'" >&2
	return 1
}

# eventually COMMAND...: waits up to 20 s, or $PATIENCE, for it to succeed.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-20}))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "never happened: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# stacks PROFILE [PPROF_FLAG...]: as Go's pprof reads them, "root;...;leaf COUNT" on each line.
stacks() {
	local profile=$1
	shift
	go tool pprof -symbolize=none -sample_index=0 -traces "$@" "$profile" | awk '
		function flush() { if (stack != "") print stack, count; stack = "" }
		/^-----------\+/ { flush(); body = 1; next }
		!body || /^ *[^ ]+:  / { next }
		{ sub(/ \(inline\)$/, "") }
		stack == "" { count = $1; sub(/^ *[^ ]+ +/, ""); stack = $0; next }
		{ sub(/^ +/, ""); stack = $0 ";" stack }
		END { flush() }'
}

# count PATTERN < STACKS: the samples whose stack matches an extended regular expression.
count() {
	PATTERN=$1 awk '{ n = $NF; sub(/ [^ ]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += n }
		END { print sum + 0 }'
}

# share PATTERN [OF_PATTERN] < STACKS: the same in percent, of all samples or of those that match.
share() {
	PATTERN=$1 OF=${2:-.} awk '{ n = $NF; sub(/ [^ ]+$/, "") } $0 !~ ENVIRON["OF"] { next }
		{ all += n } $0 ~ ENVIRON["PATTERN"] { sum += n }
		END { if (all) printf "%.2f\n", 100 * sum / all }'
}
