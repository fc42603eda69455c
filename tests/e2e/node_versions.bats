#!/usr/bin/env bats
# Each version of Node.js against its own backtraces.
# jobs: 2

load common
load record
load node

setup() {
	node_setup
}

teardown() {
	script_teardown
}

check_version() {
	play "$CALL" call "${ALL_SCENES[@]}"
	counts_match
	no_warnings
	[ "$(incomplete)" = 0 ]
	[ "$(stat_of .truncated)" = 0 ]
	# Builtins are native frames, and the interpreter's own frames give way to its functions.
	[ "$(count ';Cart;Builtins_ArrayMap;mapped;act;' <out.folded)" = 1 ]
	[ "$(count InterpreterEntry <out.folded)" = 0 ]
}

# bats test_tags=long
@test "the baseline build, for kernels before 6.1" {
	use_node "$(known_versions | tail -n 1)"
	KTALLY_WITHOUT=bpf_loop check_version
}

@test "20" {
	use_node 20
	check_version
}

@test "22" {
	use_node 22
	check_version
}

@test "24" {
	use_node 24
	check_version
}

@test "26" {
	use_node 26
	check_version
}
