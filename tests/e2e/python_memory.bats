#!/usr/bin/env bats
# A stand-in for CPython, for what no real build at hand offers: musl, 3.15 as a library, and frames
# that are damaged on purpose.
# jobs: 2

load common
load record
load python

SOUND="main;.*$LOOP;outer;inner;sound;[^;]*getppid"
IN_THREAD="in_thread;$LOOP;outer;inner;sound;[^;]*getppid"

setup() {
	python_setup
}

teardown() {
	stop_started
}

# build_stand_in OUTPUT VERSION [FLAG...]
build_stand_in() {
	build_workload "$1" python/stand_in.c "$WORKLOADS/python/exports.c" -DVERSION="$2" "${@:3}"
}

# frames_are_found PROGRAM: in both threads.
frames_are_found() {
	record_gated -e "$CALL" -- "$1" sound
	cat out.folded
	[ "$(count "$SOUND" <out.folded) $(count "$IN_THREAD" <out.folded)" = '1 1' ]
	[ "$(stacks out.pb.gz -lines | count 'outer /stand/in.py:11;inner /stand/in.py:21;')" = 2 ]
}

# each_form_is_read VERSION: inside the program, in a library, and in one that is loaded later.
each_form_is_read() {
	build_stand_in program "$1" "$WORKLOADS/python/embedder.c" -rdynamic
	frames_are_found ./program
	build_stand_in engine.so "$1" -shared -fPIC
	build_workload linked python/embedder.c ./engine.so
	frames_are_found ./linked
	build_workload loader python/embedder.c -DLIBRARY='"./engine.so"'
	frames_are_found ./loader
}

@test "musl: the thread's state is found by its pthread key" {
	need_tools musl-gcc
	WORKLOAD_CC=musl-gcc each_form_is_read 0x030c01f0
}

@test "musl: from 3.15 it is found among the thread-local variables" {
	need_tools musl-gcc
	WORKLOAD_CC=musl-gcc each_form_is_read 0x030f01f0
}

@test "glibc: so it is there, also in a library that is loaded later" {
	each_form_is_read 0x030f01f0
}

@test "3.15 in a stripped program or a library that has many thread-local variables of its own" {
	echo '__thread char buffer[8000] = { 1 };' >buffer.c
	build_stand_in program 0x030f01f0 "$WORKLOADS/python/embedder.c" buffer.c -rdynamic -s
	record_gated -e "$CALL" -- ./program sound
	[ "$(count ';outer;inner;' <out.folded)" = 2 ]

	build_stand_in engine.so 0x030f01f0 buffer.c -shared -fPIC
	build_workload linked python/embedder.c ./engine.so
	frames_are_found ./linked
}

@test "damaged frames keep the native stack, give no wrong name, and are counted" {
	broken=(circle_of_entries no_link wild_link kernel_link wild_code no_code wild_instruction)
	nameless=(wild_name huge_name odd_width)
	build_stand_in program 0x030c01f0 "$WORKLOADS/python/embedder.c" -rdynamic
	record_gated -e "$CALL" -- ./program "${broken[@]}" "${nameless[@]}" huge_lines wild_lines \
		circle sound
	cut -c -300 out.folded
	accounts_add_up
	for damage in "${broken[@]}"; do
		[ "$(count "^_start;.*;$LOOP;$damage;" <out.folded)" = 1 ]
	done
	for damage in "${nameless[@]}"; do
		[ "$(count "^_start;.*;$LOOP;outer;\[unknown\];$damage;" <out.folded)" = 1 ]
	done
	stacks out.pb.gz -lines >with_lines
	[ "$(count 'in.py:11;inner /stand/in.py;(huge|wild)_lines[ ;]' <with_lines)" = 2 ]
	[ "$(count ';circle;' <out.folded) $(count "$SOUND" <out.folded)" = '1 1' ]
	[ "$(incomplete)" = $((${#broken[@]} + ${#nameless[@]} + 1)) ]
	[ "$(incomplete bad_frame)" -ge "${#broken[@]}" ]
}

@test "a future version keeps its native stacks, is counted, and gets one warning" {
	build_stand_in program 0x031000f0 "$WORKLOADS/python/embedder.c" -rdynamic
	record_gated -e "$CALL" -- ./program sound
	[ "$(count "$LOOP;sound;" <out.folded) $(incomplete unknown_version)" = '2 2' ]
	[ "$(grep -c '^ktally: warning' log)" = 1 ]
	grep '^ktally: warning.* 3\.16\.0' log
}
