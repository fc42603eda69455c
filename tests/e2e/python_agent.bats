#!/usr/bin/env bats
# Python's frames in the agent's windows.
# jobs: 2

load common
load agent
load script

SETTLE='<module>;main;delegate;.*;settle;.*JSONEncoder.encode'

setup() {
	agent_setup
}

teardown() {
	agent_teardown
}

@test "an interpreter that starts later is named, in window after window" {
	agent_names "$SETTLE" /usr/bin/python3 "$WORKLOADS/interpreter.py" 60
	within "$(share '^_start;.*;<module>;main' <out.folded)" 95 100
	[ "$(count '\[unknown\]' <out.folded)" = 0 ]
}

@test "runtimes=none leaves the native stacks" {
	need_tools curl
	make_cgroup
	background in_cgroup /usr/bin/python3 "$WORKLOADS/interpreter.py" 60
	start_agent runtimes=none
	eventually spooled '_PyEval_EvalFrameDefault;.*;_PyEval_EvalFrameDefault'
	stop_agent
	run ! spooled '<module>'
}
