# PHP's and Perl's frames on other kernels, whose verifiers and helpers differ, and on other CPUs.
# guest-programs: php8.2 perl
# guest-files: tests/workloads/php tests/workloads/perl
# guest-files: /usr/lib/php/20220829/posix.so /usr/lib/php/20220829/opcache.so
# guest-files: /usr/share/perl/5.36/strict.pm /usr/share/perl/5.36/warnings.pm
# guest-files: /usr/share/perl/5.36/utf8.pm /usr/share/perl/5.36/feature.pm
# guest-files: /usr/share/perl/5.36/overload.pm /usr/share/perl/5.36/overloading.pm
# guest-files: /usr/share/perl/5.36/warnings/register.pm
# bats file_tags=not_on_6_12

load ../e2e/common
load ../e2e/record
load ../e2e/script

gated=''

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
}

# scenes_are_right STACK COMMAND...: in a tracepoint's samples, where STACK occurs once, and in a
# process that was blocked before the recording began.
scenes_are_right() {
	record_gated -e "$CALL" -- "${@:2}" getppid methods callbacks
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	[ "$(count "^_start;.*;$1;" <out.folded)" = 1 ]
	# Linux 5.10 cannot read another process's memory.
	[ "$GUEST_KERNEL" != 5.10 ] || return 0
	: >expected
	start "${@:2}" block methods </dev/null
	gated=$!
	eventually all_threads_sleep 1
	record -e off-cpu -d 0.5 -p "$gated"
	cat out.folded
	grep '^_start;.*methods;.*act;.*\(nanosleep\|select\)' out.folded
}

@test "PHP's frames" {
	scenes_are_right 'execute_ex;.main.;Shop.callbacks;array_map;.*;usort;.*;act;posix_getppid' \
		php8.2 -n -d extension=posix "$WORKLOADS/php/scenes.php"
}

@test "PHP's JIT" {
	record -F 499 -- php8.2 -n -d zend_extension=opcache -d opcache.enable_cli=1 \
		-d opcache.file_update_protection=0 -d opcache.jit_buffer_size=8M \
		-d opcache.jit=function "$WORKLOADS/php/loops.php" 0.5
	within "$(share '^_start;.*;zend_execute;.main.;generate;count_up$' ';count_up$' <out.folded)" 80 100
}

@test "Perl's frames" {
	scenes_are_right 'Perl_runops_standard;\(main\);main::methods;lexical;main::act' \
		perl "$WORKLOADS/perl/scenes.pl"
}
