# The walker of Java's frames, in the programs that only an off-CPU recording of a process needs.
# guest-files: tests/e2e/record.bash tests/e2e/script.bash
# guest-workload: lookalike java/lookalike.c -rdynamic
# shellcheck disable=SC2154

load ../e2e/common
load ../e2e/record
load ../e2e/script

teardown() {
	stop_started
}

# bats test_tags=not_on_arm64
@test "Java's walker loads for threads that wait, and for those that are blocked already" {
	cd "$BATS_TEST_TMPDIR"
	start_ready lookalike
	KTALLY_DEBUG=1 record -e off-cpu -d 0.1 --no-symbolize -p "$gated" 2>log
	no_warnings
	grep '^ktally: walker on_switch' log
	grep '^ktally: walker find_waiting' log
}
