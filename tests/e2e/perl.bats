#!/usr/bin/env bats
# Perl's frames in each kind of process and event.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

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

entering_and_leaving_are_right() {
	record -F 2999 -o out.pb.gz -- "${PERL[@]}" "$WORKLOADS/perl/loops.pl" 0.6
	accounts_add_up
	stacks out.pb.gz -lines >lines
	within "$(count ';main::(left|right) ' <lines)" 150 2000
	for pair in west:left east:right; do
		within "$(share ";main::generate [^;]*;main::${pair%:*} /srv/${pair%:*}.pl:1;main::${pair#*:} /srv/leaves.pl:" \
			";main::${pair#*:} " <lines)" 100 100
		within "$(share ";main::${pair%:*} /srv/${pair%:*}.pl:1" ";main::${pair%:*} " <lines)" 100 100
	done
	within "$(incomplete)" 0 "$(($(stat_of .taken) / 20))"
}

# bats test_tags=long
@test "a call that is being entered or left never gives an impossible stack" {
	entering_and_leaving_are_right
}

# bats test_tags=long
@test "nor in 5.32, whose ops lead to their sub in another way" {
	use_perl 5.32
	entering_and_leaving_are_right
}

# 15 runs of at least 20 ms each, once one process of the same program has had frames.
brief_runs_have_frames() {
	# shellcheck disable=SC2016
	record_gated -F 999 -- "${PERL[@]}" -e '
		my $script = splice @ARGV, 0, 1, 0.06;
		syswrite STDOUT, "ready\n";
		<STDIN>;
		do $script;
		system "sh", "-c", q{for i in $(seq 15); do "$@"; done}, "-", $^X, $script, 0.035;' \
		"$WORKLOADS/perl/loops.pl"
	accounts_add_up
	within "$(count '^_start;.*;Perl_runops_standard;\(main\);main::generate(;|$)' <out.folded)" \
		150 1500
}

# bats test_tags=long
@test "scripts that live for 30 ms" {
	brief_runs_have_frames
}

# bats test_tags=long
@test "the same with libperl" {
	use_perl 5.44
	brief_runs_have_frames
}

# bats test_tags=long
@test "off-CPU: sleeps, and threads that were blocked before the recording began" {
	play off-cpu sleep callbacks threads
	backtraces_match
	record_blocked 2 "${PERL[@]}" "$SCENES" block threads
	backtraces_match
	loops_hold_the_frames
}

# bats test_tags=long
@test "in a container" {
	use_perl 5.44
	record_in_container -e "$CALL" -- /opt/bin/perl "$SCENES" getppid methods threads forks
	counts_match
}

# bats test_tags=long
@test "trace, doctor and --frames script" {
	trace_gated "${PERL[@]}" "$SCENES" spin files
	backtraces_match
	within "$(count ';main::files;.require Stock.pm.;main::act' <perfetto.folded)" 5 120
	"$KTALLY" convert out.pb.gz --frames script -o script.folded
	grep -F '(main);main::files;(require Stock.pm);Stock::BEGIN;main::act' script.folded
	doctor_says '^ *yes +frames of perl 5\.36\.' "${PERL[@]}" "$SCENES" getppid
}

# bats test_tags=long
@test "try is only a block, and defer is a frame" {
	# shellcheck disable=SC2016
	record -e "$CALL" -- "${PERL[@]}" -e 'use experimental qw(try defer);
		sub pay { defer { my $unused; getppid } try { getppid } catch ($error) { } } pay();'
	[ "$(count ';Perl_runops_standard;\(main\);main::pay;Perl_pp_getppid;' <out.folded)" = 1 ]
	[ "$(count ';main::pay;.*;Perl_runops_standard;\(defer\);Perl_pp_getppid;' <out.folded)" = 1 ]
}

# bats test_tags=long
@test "a stack that is too deep keeps its innermost frames" {
	play "$CALL" getppid too_deep
	[ "$(incomplete too_deep)" = 1 ]
	[ "$(grep -o ';main::descend' out.folded | wc -l)" = 1023 ]
	grep -q '^\[truncated\];.*descend;main::act;' out.folded
}

@test "damaged frames are counted, and never named" {
	record -e "$CALL" -- "${PERL[@]}" "$WORKLOADS/perl/damage.pl"
	accounts_add_up
	[ "$(stat_of .taken)" = 4 ]
	[ "$(count '^_start;.*;\(main\);main::damaged;' <out.folded)" = 1 ]
	[ "$(incomplete too_deep) $(incomplete bad_frame) $(incomplete unnamed)" = '1 1 1' ]
}
