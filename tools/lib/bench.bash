# Shared by the benchmarks. Sets ROOT, KTALLY and WORK, a folder that is removed at exit.
# A series is a named list of figures, one for each round. Measure the rivals in turn within each
# round, so that a ratio compares neighbours in time:
#
#	for _ in $(seq "$ROUNDS"); do
#		measure ours "$KTALLY" ...
#		measure theirs perf ...
#	done
#	figure 'CPU time, against perf' "$(ratio ours.cpu theirs.cpu)" '0.1 or less'
# shellcheck shell=bash

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
KTALLY=${KTALLY:-$ROOT/build/ktally}
ROUNDS=${ROUNDS:-3}
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
export LC_NUMERIC=C

need_tools() {
	local tool
	for tool; do
		if ! type -P "$tool" >/dev/null; then
			echo "needs $tool: run 'sudo tools/bootstrap bench'" >&2
			exit 1
		fi
	done
}

# add SERIES VALUE
add() {
	echo "$2" >>"$WORK/$1.series"
}

# measure NAME COMMAND...: adds to NAME.wall and NAME.cpu (seconds; user and system time, with
# the children that it waited for) and to NAME.mb (peak resident memory of the largest process).
measure() {
	local name=$1 TIMEFORMAT='%3R %3U %3S' wall user system
	shift
	need_tools time
	{ time command time -f %M -o "$WORK/peak" "$@" 2>&3; } 3>&2 2>"$WORK/times" || return
	read -r wall user system <"$WORK/times"
	add "$name.wall" "$wall"
	add "$name.cpu" "$(awk "BEGIN { print $user + $system }")"
	add "$name.mb" "$(awk '{ print $1 / 1024 }' "$WORK/peak")"
}

median_and_range() {
	sort -g | awk 'function show(x) { return sprintf(x >= 100 ? "%.0f" : "%.3g", x) }
		{ v[NR] = $1 }
		END {
			if (!NR) exit 1
			median = (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2
			print show(median) (NR > 1 ? " (" show(v[1]) " to " show(v[NR]) ")" : "")
		}'
}

# spread SERIES: "MEDIAN (LOWEST to HIGHEST)"
spread() {
	median_and_range <"$WORK/$1.series"
}

# ratio SERIES OTHER_SERIES: the same, of their quotient in each round.
ratio() {
	paste "$WORK/$1.series" "$WORK/$2.series" | awk '$2 > 0 { print $1 / $2 }' | median_and_range
}

# figure WHAT VALUE [TARGET]: one line of the result.
figure() {
	printf '%-52s %-26s %s\n' "$1" "$2" "${3:+target: $3}"
}

# build_workload OUTPUT SOURCE [FLAG...]: in $WORK, from tests/workloads, without frame pointers.
build_workload() {
	need_tools gcc
	gcc -O2 -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls -pthread \
		-o "$WORK/$1" "$ROOT/tests/workloads/$2" "${@:3}"
}

# apart COMMAND...: starts it, but not as a child, whose CPU time `measure` would count. Prints its pid.
apart() {
	"$@" >/dev/null &
	echo $!
}
