#!/usr/bin/env bats
# Each version and form of CPython, against the interpreter's own tracebacks.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load python

setup() {
	python_setup
}

teardown() {
	stop_started
}

# A tracepoint makes one sample of each action, so that none may be missing or wrong.
every_scene_is_right() {
	play "$CALL" getppid "${ALL_SCENES[@]}" deep
	counts_match
	loops_hold_the_frames
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	accounts_add_up
	no_warnings
}

# version_is_right VERSION: also from the timer's interrupt, in threads that have released the GIL.
version_is_right() {
	use_python "$1"
	every_scene_is_right
	play cpu-clock compress methods threads
	backtraces_match
	loops_hold_the_frames
}

# embed LIBRARY [FLAG...]: sets PYTHON to a program that has that interpreter inside.
embed() {
	build_workload shop python/embedder.c "${@:2}" -Wl,-rpath,"${1%/*}"
	export PYTHONHOME=${1%%/lib/*}
	PYTHON=$PWD/shop
}

@test "3.8" { version_is_right 3.8; }
@test "3.9" { version_is_right 3.9; }
@test "3.10" { version_is_right 3.10; }
@test "3.11" { version_is_right 3.11; }
@test "3.12" { version_is_right 3.12; }
@test "3.13" { version_is_right 3.13; }
@test "3.13, free-threaded" { version_is_right 3.13t; }
@test "3.14" { version_is_right 3.14; }
@test "3.14, free-threaded" { version_is_right 3.14t; }
@test "3.15" { version_is_right 3.15; }

@test "subinterpreters that make their code at the same addresses keep their own names" {
	use_python 3.14
	cat >jobs.py <<-'EOF'
		import _interpreters
		for n in range(10, 40):
		    one = _interpreters.create()
		    _interpreters.run_string(one, f"import posix\ndef job{n}(): posix.getppid()\njob{n}()")
		    _interpreters.destroy(one)
	EOF
	record -e "$CALL" -- "$PYTHON" -S jobs.py
	grep -o ';job[0-9]*;' out.folded | sort | diff - <(printf ';job%d;\n' {10..39})
}

@test "a process that has not touched the page with the name of the type of code" {
	cat >untouched.py <<-'EOF'
		import ctypes, mmap, os, types
		name = ctypes.c_void_p.from_address(id(types.CodeType) + 24).value
		def work():
		    ctypes.CDLL(None).madvise(ctypes.c_void_p(name & -mmap.PAGESIZE), mmap.PAGESIZE, mmap.MADV_DONTNEED)
		    os.getppid()
		work()
	EOF
	record -e "$CALL" -- "$PYTHON" untouched.py
	[ "$(count ';<module>;work;' <out.folded)" = 1 ]
}

@test "Debian's, which is static and stripped, under another name" {
	cp "$PYTHON" accounts
	PYTHON=$PWD/accounts
	play "$CALL" getppid "${ALL_SCENES[@]}" deep
	counts_match
	no_warnings
}

@test "a stripped 3.9, whose frames are paired with those of a loop that has no name" {
	use_python 3.9
	strip -o stripped "$PYTHON"
	PYTHONHOME=$RUNTIME PYTHON=$PWD/stripped play "$CALL" getppid "${ALL_SCENES[@]}"
	counts_match
}

@test "a program that is linked to Debian's libpython" {
	library=$(gcc -print-file-name=libpython3.11.so.1.0 | xargs realpath)
	embed "$library" "$library"
	play "$CALL" getppid "${ALL_SCENES[@]}"
	counts_match
}

@test "a program that loads a renamed libpython" {
	use_python 3.14
	cp "$RUNTIME/lib/libpython3.14.so.1.0" engine.so
	embed "$RUNTIME/lib/" -DLIBRARY='"./engine.so"'
	every_scene_is_right
}

@test "3.7 keeps its native stacks, is counted, and gets one warning" {
	use_python 3.7
	play "$CALL" getppid methods
	[ "$(count "^_start;.*;$LOOP;.*getppid" <out.folded)" = "$(wc -l <expected)" ]
	[ -z "$(backtraces)" ]
	[ "$(incomplete unknown_version)" = "$(wc -l <expected)" ]
	[ "$(grep -c '^ktally: warning' log)" = 1 ]
	grep '^ktally: warning.* 3\.7\.' log
}
