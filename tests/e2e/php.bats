#!/usr/bin/env bats
# PHP's frames in each kind of process and event.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load script
load php

recorder=''

setup() {
	script_setup
	use_php
}

teardown() {
	local fpm
	# FPM removes the file as it ends, so it is read only once.
	if fpm=$(cat fpm.pid 2>/dev/null); then
		kill "$fpm" 2>/dev/null || true
		wait "$fpm" || true
	fi
	script_teardown
}

# serve_jobs REQUESTS_PER_WORKER FPM_OPTION...: records FPM while it runs 12 scripts twice. They
# differ in only a name, a file and a line.
serve_jobs() {
	local fpm job
	need_tools php-fpm8.2 cgi-fcgi pgrep
	cat >fpm.conf <<-EOF
		pid = $PWD/fpm.pid
		error_log = $PWD/fpm.log
		[shop]
		listen = $PWD/socket
		pm = static
		pm.max_children = 1
		pm.max_requests = $1
	EOF
	for job in {10..21}; do
		printf "<?php const ACTION = 'getppid'; require '%s';%${job}s class Job%d { static function run_%d() { act(); } } Job%d::run_%d();" \
			"$WORKLOADS/php/act.php" '' "$job" "$job" "$job" "$job" |
			sed ':a; s/  /\n /; ta' >"job_$job.php"
	done
	start php-fpm8.2 -nFRy fpm.conf -p "$PWD" -d extension=posix "${@:2}"
	fpm=$!
	eventually grep -qs 'ready to handle' fpm.log
	# Later workers are read from their first sample, because this one has had frames.
	start_recording -e "$CALL" -o out.pb.gz -p "$fpm,$(pgrep -P "$fpm")"
	for job in {10..21} {10..21}; do
		env -i SCRIPT_FILENAME="$PWD/job_$job.php" REQUEST_METHOD=GET \
			cgi-fcgi -bind -connect socket </dev/null >/dev/null
	done
	kill -INT "$recorder"
	wait "$recorder"
	[ "$(wc -l <expected)" = 24 ]
}

# bats test_tags=long
@test "FPM without OPcache, which frees its functions after each request" {
	serve_jobs 0
	counts_match
	loops_hold_the_frames
}

@test "FPM with OPcache, whose workers run code that others have compiled" {
	serve_jobs 5 -d zend_extension=opcache "${OPCACHE[@]}"
	counts_match
	loops_hold_the_frames
}

# bats test_tags=long
@test "a loop that calls nothing is on its own line" {
	record -F 999 -o out.pb.gz -- "${PHP[@]}" "$WORKLOADS/php/loops.php" 0.5
	accounts_add_up
	line=$(grep -n 'the hot line' "$WORKLOADS/php/loops.php" | cut -d : -f 1)
	stacks out.pb.gz -lines >lines
	within "$(count ';count_up ' <lines)" 60 750
	within "$(share ";count_up [^;]*:$line(;|\$)" ';count_up ' <lines)" 90 100
	# Short calls are often sampled on their way in or out, and still give possible stacks.
	within "$(share ';generate;(count_up|array_map;(.*;)?call_often);mix(;|$)' ';mix(;|$)' <out.folded)" \
		100 100
	within "$(incomplete)" 0 "$(($(stat_of .taken) / 20))"
}

# bats test_tags=long
@test "scripts that live for 20 ms, once one process of the same program has had frames" {
	# shellcheck disable=SC2016
	record_gated -F 999 -- "${PHP[@]}" -r '
		[$script, $argv[1]] = [$argv[1], 0.05];
		echo "ready\n";
		fgets(STDIN);
		require $script;
		system("for i in \$(seq 15); do " . PHP_BINARY . " -n $script 0.02; done");' \
		"$WORKLOADS/php/loops.php"
	accounts_add_up
	within "$(count '^_start;.*;execute_ex;.main.;generate(;|$)' <out.folded)" 150 1500
}

# bats test_tags=long
@test "off-CPU: sleeps, and a process that was blocked before the recording began" {
	play off-cpu sleep generators callbacks fibers
	backtraces_match
	record_blocked 1 "${PHP[@]}" "$SCENES" block callbacks
	backtraces_match
	loops_hold_the_frames
}

# bats test_tags=long
@test "a program that has libphp inside, and its own copy of PHP's globals" {
	library=/usr/lib/libphp8.2.so
	[ -e $library ] || missing "needs libphp8.2-embed"
	build_workload shop php/embedder.c -fno-pie -no-pie $library
	readelf -rW shop | grep 'COPY.*executor_globals'
	PHP=(./shop)
	play "$CALL" getppid methods callbacks fibers
	counts_match
	loops_hold_the_frames
}

# bats test_tags=long
@test "in a container" {
	use_php 8.5
	record_in_container -e "$CALL" -- /opt/bin/php -n "$SCENES" getppid methods forks
	counts_match
}

# bats test_tags=long
@test "trace, doctor and --frames script" {
	trace_gated "${PHP[@]}" "$SCENES" spin callbacks
	backtraces_match
	within "$(count ';Shop.callbacks;array_map;.*;usort;.*;act;hash_pbkdf2' <perfetto.folded)" 5 120
	"$KTALLY" convert out.pb.gz --frames script -o script.folded
	grep -F '{main};Shop\callbacks;array_map;Shop\{closure};usort;Shop\{closure};act;' script.folded
	doctor_says '^ *yes +frames of php 8\.2\.' "${PHP[@]}" "$SCENES" getppid
}

# bats test_tags=long
@test "a stack that is too deep keeps its innermost frames" {
	play "$CALL" getppid too_deep
	[ "$(incomplete too_deep)" = 1 ]
	[ "$(grep -o ';Shop.descend' out.folded | wc -l)" = 1022 ]
	grep -q '^\[truncated\];.*descend;act;posix_getppid;' out.folded
}

@test "damaged frames are counted, and never named" {
	record -e "$CALL" -- "${PHP[@]}" -d extension=ffi "$WORKLOADS/php/damage.php"
	accounts_add_up
	[ "$(stat_of .taken)" = 6 ]
	# A name without an end still has its NUL.
	[ "$(count '^_start;.*;.main.;damaged;posix_getppid;' <out.folded)" = 2 ]
	[ "$(incomplete too_deep) $(incomplete bad_frame) $(incomplete unnamed)" = '1 2 1' ]
}
