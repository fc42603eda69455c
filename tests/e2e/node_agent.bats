#!/usr/bin/env bats
# Node's frames in the agent's windows.

load common
load agent
load script

setup() {
	agent_setup
}

teardown() {
	agent_teardown
}

# bats test_tags=long
@test "a program that starts later is named, in window after window" {
	use_runtime node 26
	agent_names ';main;serve;.*order;settle' "$RUNTIME/bin/node" "$WORKLOADS/node/busy.js" 600
	grep -q '^_start;.*;main;serve;.*order;settle' out.folded
}
