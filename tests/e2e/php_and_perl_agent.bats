#!/usr/bin/env bats
# PHP's and Perl's frames in the agent's profiles.
# jobs: 2
# bats file_tags=long

load common
load agent
load script

setup() {
	agent_setup
}

teardown() {
	agent_teardown
}

# stays_named STACK COMMAND...
stays_named() {
	need_tools "$2"
	agent_names "$@"
	grep -q "^_start;.*$1" out.folded
}

@test "PHP is named in window after window" {
	stays_named ';generate;count_up' php8.2 -n "$WORKLOADS/php/loops.php" 600
}

@test "and so is Perl" {
	stays_named ';main::generate;main::' perl "$WORKLOADS/perl/loops.pl" 600
}
