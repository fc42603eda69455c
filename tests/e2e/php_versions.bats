#!/usr/bin/env bats
# Each version and form of PHP, against its own debug_backtrace().
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load script
load php

setup() {
	script_setup
}

teardown() {
	script_teardown
}

# version_is_right [VERSION]: with OPcache and without, and from the timer's interrupt.
version_is_right() {
	use_php "$@"
	every_scene_is_right
	PHP+=("${OPCACHE[@]}")
	play cpu-clock spin generators callbacks
	backtraces_match
	loops_hold_the_frames
}

# jit_is_right [VERSION]: for both of OPcache's JITs.
jit_is_right() {
	local mode
	use_php "$@"
	for mode in function tracing; do
		record_gated -e "$CALL" -- "${PHP[@]}" "${OPCACHE[@]}" "${JIT[@]}" -d opcache.jit=$mode \
			"$SCENES" getppid methods generators callbacks
		counts_match
		[ "$(count '^_start;' <out.folded)" = "$(wc -l <expected)" ]

		record -F 999 -o out.pb.gz -- "${PHP[@]}" "${OPCACHE[@]}" "${JIT[@]}" \
			-d opcache.jit=$mode "$WORKLOADS/php/loops.php" 0.3
		# The JIT's code does not say where it is, but its callers do.
		within "$(stacks out.pb.gz -lines | share ';generate [^;]*:27;count_up [^;:]*$' ';count_up [^;]*$')" \
			80 100
		within "$(count ';count_up$' <out.folded)" 30 450
		# No sample of this loop is in the interpreter, and yet its stack is whole.
		within "$(share '^_start;.*;zend_execute;.main.;generate;count_up$' ';count_up$' <out.folded)" \
			80 100
		within "$(share '^_start;.*;generate;array_map;.*;zend_call_function;call_often' \
			';call_often' <out.folded)" 80 100
	done
}

# bats test_tags=long
@test "7.4" { version_is_right 7.4; }
# bats test_tags=long
@test "8.0" { version_is_right 8.0; }
# bats test_tags=long
@test "8.1" { version_is_right 8.1; }
@test "Debian's 8.2" { version_is_right; }
# bats test_tags=long
@test "8.5" { version_is_right 8.5; }

# bats test_tags=long
@test "the JIT of 8.0" { jit_is_right 8.0; }
# bats test_tags=long
@test "the JIT of 8.1" { jit_is_right 8.1; }
@test "the JIT of Debian's 8.2" { jit_is_right; }
# bats test_tags=long
@test "the JIT of 8.5" { jit_is_right 8.5; }

# bats test_tags=long
@test "the baseline build, for kernels before 6.1" {
	use_php
	KTALLY_WITHOUT=bpf_loop every_scene_is_right
}

# bats test_tags=long
@test "a later version keeps its native stacks, is counted, and gets one warning" {
	use_php
	LC_ALL=C sed 's|X-Powered-By: PHP/8\.2|X-Powered-By: PHP/9.2|' "$(type -P php8.2)" >later
	chmod +x later
	PHP[0]=./later
	play "$CALL" getppid methods
	[ "$(count '^_start;.*;execute_ex;.*getppid' <out.folded)" = "$(wc -l <expected)" ]
	[ -z "$(backtraces)" ]
	[ "$(incomplete unknown_version)" = "$(wc -l <expected)" ]
	warned_once ' php 9\.2\.'
	doctor_says '^ *no +frames of php 9\.2\.' "${PHP[@]}" "$SCENES" getppid
}
