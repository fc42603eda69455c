# Ruby's frames on the older kernels, whose verifiers and helpers differ.
# guest-programs: ruby3.1
# guest-files: tests/e2e/record.bash tests/e2e/script.bash tests/e2e/ruby.bash
# guest-files: tests/workloads/ruby/scenes.rb

load ../e2e/common
load ../e2e/record
load ../e2e/ruby

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
}

# bats test_tags=not_on_6_12
@test "Ruby's frames are in samples, and in threads that were blocked before the recording began" {
	record_gated -e "$CALL" -- ruby3.1 --disable-gems "$SCENES" getppid names threads fibers forks
	cat log out.folded
	[ "$(stat_of .script_stacks.whole) $(stat_of .whole)" = '8 8' ]
	[ "$(count ";$OPEN.*;Shop::Item#price;Object#act;" <out.folded)" = 3 ]
	[ "$(count "^_start;.*;$LOOP;block in <main>;Object#names;Größe#計算;" <out.folded)" = 1 ]

	: >expected
	start ruby3.1 --disable-gems "$SCENES" block names </dev/null
	gated=$!
	eventually all_threads_sleep 1
	record -e off-cpu -e cpu-clock -d 0.2 -p "$gated"
	# Linux 5.10 cannot read the memory of a thread that is not running.
	[ "$GUEST_KERNEL" = 5.10 ] || grep '^_start;.*;Größe#計算;Object#act;.*;Kernel#sleep;' out.folded
}
