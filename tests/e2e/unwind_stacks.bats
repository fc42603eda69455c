#!/usr/bin/env bats
# Walks that go from one stack to another. A deferred one needs a copy of each.
# shellcheck disable=SC2034 # unwind.bash reads WAYS

load common
load record
load unwind

setup() {
	need_root
	need_tools gojq taskset
	cd "$BATS_TEST_TMPDIR" || return
	WAYS='kernel deferred'
}

teardown() {
	stop_started
}

# is_in_pause PID: one of its threads is.
is_in_pause() {
	grep -qs '^34 ' /proc/"$1"/task/*/syscall
}

# blocked_stacks COMMAND...: starts it, and then leaves the stacks of its waits in out.folded.
blocked_stacks() {
	start "$@"
	eventually is_in_pause $!
	record -e off-cpu --no-lines -d 0.1 -p $!
	cat out.folded
}

build_cgo() {
	(cd "$WORKLOADS/unwind/cgo_threads" && GO111MODULE=off \
		CGO_CFLAGS='-O2 -fno-optimize-sibling-calls' go build -buildvcs=false -o "$OLDPWD/mixed" .)
}

@test "a sigaltstack: within the main stack, deep, nested, disarmed, and a thread's" {
	build_workload altstack unwind/altstack.c
	RING_KB=65536 profile ./altstack
	local raised="($FRAME)+handler;"
	below local "$MAIN" "$raised"
	below deep "$MAIN" "${raised}deep;"
	below nested "$MAIN" "${raised}nested;$raised"
	below disarmed "$MAIN" "$raised"
	below thread "$THREAD" "$raised"
	nearly_all ";leaf$END" ';in_[a-z]+;' 100
}

@test "a thread that is blocked on its sigaltstack before the recording starts" {
	build_workload altstack unwind/altstack.c
	blocked_stacks ./altstack block
	grep -qE "${MAIN}in_blocked;($FRAME)+handler;blocked;" out.folded
}

# bats test_tags=long,sanitized
@test "C with thread-local variables under Go, and Go under a thread that C has started" {
	need_tools go
	build_cgo
	RING_KB=65536 profile ./mixed
	nearly_all ";c_spin$END" '^runtime.goexit;.*;main.descend;.*runtime.asmcgocall;.*c_spin' 100
	nearly_all ";main.goSpin$END" "${THREAD}c_thread;.*;runtime.cgocallback;.*main.goSpin" 100
	blocked_stacks ./mixed block
	grep -qE '^runtime.goexit;.*;main.descend;.*runtime.asmcgocall;.*c_block;' out.folded
	stat_of '.truncated == 0'
}
