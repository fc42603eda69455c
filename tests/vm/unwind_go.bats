# Go's stacks on arm64. For x86-64, the end-to-end tests check these on the host.
# shellcheck disable=SC2034 # unwind.bash reads them
# guest-cpus: arm64
# guest-programs: nice taskset
# guest-workload: goroutines unwind/goroutines.go

load ../e2e/common
load ../e2e/unwind

@test "Go: frameless leaves, the system stack, the vDSO and growing stacks" {
	local main='^runtime.goexit;runtime.main;main.main;main.repeat;'
	cd "$BATS_TEST_TMPDIR"
	WAYS='kernel deferred'
	SAMPLING='-F 499' RING_KB=131072 MOST_DEFERRED=70 profile goroutines 2
	grep -hE "$CUT" kernel.folded deferred.folded | sed -E 's/;el0t_.* / /' | show_heaviest
	nearly_all 'main.leaf$' "${main}main.inPlain;main.middle;main.leaf" 95
	nearly_all 'time.now' "${main}main.inClock;time.Now;time.now" 95
	nearly_all 'runtime.callers.func1' \
		"${main}main.inCallers;.*runtime.systemstack;runtime.callers.func1" 95
	nearly_all 'runtime.copystack' '^runtime.goexit;.*;runtime.morestack;runtime.newstack' 95
	whole 98
}
