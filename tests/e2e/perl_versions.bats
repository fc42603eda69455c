#!/usr/bin/env bats
# Each version and form of Perl, against its own caller().
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2034,SC2153

load common
load record
load script
load perl

setup() {
	script_setup
}

teardown() {
	script_teardown
}

# build_is_right SCENE...: also from the timer's interrupt.
build_is_right() {
	every_scene_is_right
	play cpu-clock spin files "$@"
	backtraces_match
}

version_is_right() {
	use_perl "$1"
	build_is_right threads
}

# bats test_tags=long
@test "5.32" { version_is_right 5.32; }
@test "Debian's 5.36" { build_is_right threads; }
# bats test_tags=long
@test "the baseline build, for kernels before 6.1" { KTALLY_WITHOUT=bpf_loop every_scene_is_right; }
# bats test_tags=long
@test "5.44" { version_is_right 5.44; }

# bats test_tags=long
@test "5.36 without threads, as a program and as a library" {
	use_runtime perl unthreaded
	ALL_SCENES=(methods callbacks files names remade forks ending)
	for program in perl perl-shared; do
		PERL=("$RUNTIME/bin/$program" -I "$RUNTIME/lib")
		build_is_right
	done
	record_blocked 1 "${PERL[@]}" "$SCENES" block names
	backtraces_match
}

# bats test_tags=long
@test "the children of a Perl in a library are read before ktally has heard of them" {
	use_runtime perl unthreaded
	start_ready "$RUNTIME/bin/perl-shared" -I "$RUNTIME/lib" "$SCENES" getppid methods forks
	record_unseen -e "$CALL" -o out.pb.gz
	counts_match
}

# bats test_tags=long
@test "5.30 keeps its native stacks, is counted, and gets one warning" {
	use_perl 5.30
	play "$CALL" getppid methods
	[ "$(count '^_start;.*;Perl_runops_standard;.*getppid' <out.folded)" = "$(wc -l <expected)" ]
	[ -z "$(backtraces)" ]
	[ "$(incomplete unknown_version)" = "$(wc -l <expected)" ]
	warned_once ' perl 5\.30\.'
	doctor_says '^ *no +frames of perl 5\.30\.' "${PERL[@]}" "$SCENES" getppid
}
