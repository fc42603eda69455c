#!/usr/bin/env bats
# Choosing runtimes, and asking which one a process has.

load common
load record

PYTHON=/usr/bin/python3

setup() {
	need_root
	need_tools "$PYTHON"
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
}

@test "help and completion name every runtime that has a walker" {
	# shellcheck source=/dev/null
	. "$ROOT/tools/packaging/completion.bash"
	wanted=$(basename -s .bpf.c auto none "$ROOT"/bpf/runtimes/*/*.bpf.c | sort)
	for command in record trace; do
		COMP_WORDS=(ktally "$command" --runtimes '') COMP_CWORD=3
		_ktally "$KTALLY" '' --runtimes
		[ "$(printf '%s\n' "${COMPREPLY[@]}" | sort)" = "$wanted" ]
	done
}

@test "--runtimes chooses whose frames are read" {
	local choice
	for choice in auto python ' Python, '; do
		record -F 999 --runtimes "$choice" -- "$PYTHON" "$WORKLOADS/interpreter.py" 0.2
		within "$(count ';<module>;main;delegate;' <out.folded)" 160 260
	done
	record -F 999 --runtimes NONE -- "$PYTHON" "$WORKLOADS/interpreter.py" 0.2
	[ "$(count '<module>' <out.folded)" = 0 ]
	stat_of '.script_stacks | .whole == 0 and (.incomplete_by_cause | add) == 0'
	for choice in cobol '' python,none; do
		run -2 "$KTALLY" record --runtimes "$choice" -- true
		[[ $output = *'is not a runtime: give auto, none, or a list of python'* ]]
	done
	run -2 "$KTALLY" trace -e sched_switch --runtimes cobol -- true
}

@test "the walkers are loaded only for an interpreter, and stay within the verifier's budget" {
	KTALLY_DEBUG=1 record -- true 2>log
	run -1 grep '^ktally: walker' log
	KTALLY_DEBUG=1 record -- sh -c ': python3 build.py' 2>log
	grep -q '^ktally: walker' log
	printf '#!/usr/bin/env %s\n' "$PYTHON" >script
	chmod +x script
	KTALLY_DEBUG=1 record -e cpu-clock,off-cpu -- ./script 2>log
	sed -n 's/^ktally: walker /# /p' log >&3
	awk '/^ktally: walker / { programs++; if ($4 < 1 || $4 > 500000) bad++ }
		END { exit bad || programs != 2 }' log
}

@test "a command that only starts an interpreter has its frames from the first sample" {
	printf '#!/bin/sh\nexec %s "$@"\n' "$PYTHON" >python3
	cat >script <<-'EOF'
		#!/usr/bin/env python3
		import time
		def work(end):
		    while time.thread_time() < end:
		        sum(range(5000))
		work(time.thread_time() + 0.1)
	EOF
	chmod +x python3 script
	for command in 'python3 script' ./script; do
		# shellcheck disable=SC2086
		PATH=$PWD:$PATH record -F 999 -- $command
		within "$(count ';<module>;work' <out.folded)" 75 130
	done
}

@test "doctor -p says which runtime a process has, and that it can be read" {
	start "$PYTHON" -c 'import time; print(flush=True); time.sleep(600)' >ready
	local target=$! version
	eventually test -s ready
	version=$("$PYTHON" -c 'import platform; print(platform.python_version())')
	run -0 "$KTALLY" doctor -p "$target"
	[[ $output = *"yes  frames of python $version, in $(realpath "$PYTHON")"* ]]
	start sleep 600
	"$KTALLY" doctor --json -p $! | jq -e ".process == {pid: $!, runtimes: []}"
	run -1 "$KTALLY" doctor -p 4194305
	[[ $output = *'there is no process 4194305'* ]]
}
