# Recordings by perf, for the tests of convert and of the library.
# shellcheck shell=bash

can_record() {
	[ "$(id -u)" = 0 ] && command -v perf >/dev/null
}

need_recordings() {
	need_root
	need_tools perf go
	cd "$BATS_TEST_TMPDIR" || return
}

# perf_record OUTPUT ARGUMENT...: leaves the build-id cache alone, and follows no BPF programs,
# whose watcher takes a second to end. Its rings hold all of a recording, so that nothing is lost
# while perf waits for a CPU.
perf_record() {
	local output=$1
	shift
	perf record -q -N --no-bpf-event -m 8M -e cpu-clock -F 2000 -o "$output" "$@"
}

# perf_samples RECORDING [PERF_SCRIPT_FLAG...]
perf_samples() {
	local recording=$1
	shift
	perf script -i "$recording" -G -F tid "$@" | wc -l
}

raw() {
	go tool pprof -symbolize=none -raw "$@"
}

# total < STACKS: as perf_samples counts them. The kernel may report losses however large the rings.
total() {
	grep -v '^\[lost\] ' | count ''
}

# label_keys PROFILE
label_keys() {
	go tool pprof -symbolize=none -tags "$1" 2>/dev/null |
		awk -F: '/: Total/ { gsub(/ /, "", $1); print $1 }' | sort | xargs
}
