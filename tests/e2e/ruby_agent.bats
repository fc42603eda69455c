#!/usr/bin/env bats
# Ruby's frames in the agent's windows.

load common
load agent
load script

setup() {
	agent_setup
	need_tools /usr/bin/ruby
}

teardown() {
	agent_teardown
}

# bats test_tags=long
@test "an interpreter that starts later is named, in window after window" {
	agent_names 'Object#outer;Object#middle;Enumerable#each_entry' /usr/bin/ruby --disable-gems \
		"$WORKLOADS/ruby/churn.rb" calls 300
	[ "$(count '^_start;.*;<main>;Object#work;Object#calls;' <out.folded)" -gt 0 ]
	[ "$(count '\[unknown\]' <out.folded)" = 0 ]
}
