# Shared by all end-to-end tests. KTALLY names the binary under test.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
KTALLY=${KTALLY:-$ROOT/build/ktally}
WORKLOADS=$ROOT/tests/workloads
export ROOT KTALLY WORKLOADS
unset DEBUGINFOD_URLS

# Names that the whole machine sees start with this, so that tools/isolate can tell whose they are.
export TEST_PREFIX=${TEST_PREFIX:-ktally-test}

# perf, Go, Chromium and others write into the home folder, so each file has its own. Go's cache is
# worth keeping, and rustup finds its compilers through the real one.
export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} GOCACHE=$ROOT/build/go-cache
export HOME=${BATS_FILE_TMPDIR:-$HOME}
unset XDG_CACHE_HOME XDG_CONFIG_HOME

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

# Makes an empty cgroup, and prints its folder. The test must remove it.
new_cgroup() {
	local root
	root=$(findmnt -nft cgroup2 -o TARGET) || { echo "needs cgroup v2" >&2 && return 1; }
	mktemp -d "$root/$TEST_PREFIX-XXXXXX"
}

# note_margin VALUE LOW HIGH: for tools/margins, with the lines that lead from the test to the check.
note_margin() {
	local depth lines=''
	for ((depth = 1; depth < ${#FUNCNAME[@]}; depth++)); do
		[ "${FUNCNAME[depth]}" != "$BATS_TEST_NAME" ] || break
		lines=:${BASH_LINENO[depth]}$lines
	done
	echo "${BATS_TEST_FILENAME##*/}$lines $2 $3 $1" >>"$TEST_MARGINS"
}

# within VALUE LOW HIGH
within() {
	[ -z "${TEST_MARGINS:-}" ] || note_margin "$@"
	awk -v value="$1" -v low="$2" -v high="$3" \
		'BEGIN { exit !(value != "" && value + 0 >= low && value + 0 <= high) }' && return
	echo "expected $2 to $3, got '$1'" >&2
	return 1
}

# eventually COMMAND...: waits up to 120 s, or $PATIENCE, for a condition to become true.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-120}))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "never happened: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# --name and -u read the process records of the whole machine, which a flood would make them lose.
# So their tests, and those that flood, call this to take turns. It holds until the test ends.
take_process_records() {
	local lock
	exec {lock}<"$WORKLOADS/lifecycle.c"
	flock "$lock"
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
