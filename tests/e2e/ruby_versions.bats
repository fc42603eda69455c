#!/usr/bin/env bats
# Each version and form of Ruby, against its own caller_locations.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load ruby

ALL_SCENES=(methods_of_all_kinds anonymous clauses evaluated callback names threads fibers forks deep
	remade compacted ractors)

setup() {
	ruby_setup
}

teardown() {
	script_teardown
}

# Up to 3.3, backtraces have no classes. These names are those that later versions give.
classes_are_right() {
	stacks out.pb.gz -show='^\[ruby\]$' | sed 's/ [0-9]*$//' | tr ';' '\n' | sort -u >names
	printf '%s\n' Shop.open Shop::Cart.open 'Shop::Cart#total' 'Shop::Discount#price' \
		'block (2 levels) in Shop::Cart#total' 'block in <class:Cart>' 'Shop::Cart#match' \
		'Shop::Named#late' 'Größe#計算' 'Enumerable#each_entry' 'Hash#each_pair' Process.ppid \
		'Kernel#call_back' 'Made001#run2' nameless inner single | sort | comm -23 - names | diff /dev/null -
}

# A tracepoint makes one sample of each action, so that none may be missing or wrong.
every_scene_is_right() {
	# YJIT maps each block of code anew. For `long`, that could overflow the records of a starved ktally.
	local more=()
	(($#)) || more=(long)
	play "$CALL" "$@" "$SCENES" getppid "${more[@]}" "${ALL_SCENES[@]}"
	counts_match
	classes_are_right
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	[ "$(count '^\[truncated\]' <out.folded)" = 0 ]
	accounts_add_up
	no_warnings
}

version_is_right() {
	use_ruby "$1"
	every_scene_is_right
	[ "$1" = 3.2 ] || every_scene_is_right "${YJIT[@]}" # conda-forge's 3.2 has none
}

stripped_is_right() {
	use_ruby "$1"
	use_changed_library strip
	every_scene_is_right "${YJIT[@]}"
}

@test "Debian's 3.1, which is stripped" { version_is_right debian; }
@test "3.1" { version_is_right 3.1; }
@test "3.2" { version_is_right 3.2; }
@test "3.3" { version_is_right 3.3; }
@test "3.4" { version_is_right 3.4; }
# bats test_tags=long
@test "4.0" { version_is_right 4.0; }
@test "3.3, stripped" { stripped_is_right 3.3; }
@test "3.4, stripped" { stripped_is_right 3.4; }
# bats test_tags=long
@test "4.0, stripped" { stripped_is_right 4.0; }

is_refused() {
	play "$CALL" "$SCENES" getppid callback
	[ "$(count "^_start;.*;$LOOP;.*;relay;.*getppid" <out.folded)" = 1 ]
	[ "$(count '<main>' <out.folded) $(incomplete unknown_version)" = '0 1' ]
	warned_once " ruby $1"
}

@test "2.7 keeps its native stacks, is counted, and gets one warning" {
	use_ruby 2.7
	is_refused '2\.7\.[0-9]'
}

@test "so does a future version" {
	pretend_future
	is_refused '9\.1\.'
}

# bats test_tags=long
@test "the baseline build, for kernels before 6.1" {
	KTALLY_WITHOUT=bpf_loop every_scene_is_right
}
