#!/usr/bin/env bats
# Ruby's frames in each kind of process, event and output.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load ruby

CHURN=$WORKLOADS/ruby/churn.rb

setup() {
	ruby_setup
}

teardown() {
	script_teardown
}

# follows CALLERS CALLEE: wherever out.folded has the callee, only native frames part it from those.
follows() {
	stacks out.pb.gz -show='^\[ruby\]$' | grep -E "(^|;)$2[; ]" >callers
	! grep -vE "(^|;)$1;$2[; ]" callers
}

@test "a command needs no flag, and its stacks are whole through YJIT's code" {
	use_ruby 4.0
	record_from_start -F 999 -o out.txt -- "${RUBY[@]}" --yjit "$CHURN" calls 0.5
	accounts_add_up
	within "$(count ';Object#calls;' <out.folded)" 100 1500
	within "$(share '^_start;.*;<main>;Object#work;' ';Object#calls;' <out.folded)" 95 100
	within "$(share '\[anon' ';Object#middle;' <out.folded)" 50 100
	follows 'Integer#times;block in Object#calls;Object#outer' 'Object#middle'
	follows 'Object#middle;Enumerable#each_entry;Array#each' 'block in Object#middle'
	grep 'Object#middle' out.txt
	no_warnings

	"$KTALLY" convert --frames script out.pb.gz -o script.folded
	[ "$(count "($LOOP|\[anon).*;Object#middle[; ]" <script.folded)" = 0 ]
	[ "$(count 'Object#middle' <script.folded)" = "$(count 'Object#middle' <out.folded)" ]
}

# bats test_tags=long
@test "the timer finds every kind of stack" {
	play cpu-clock "$SCENES" spin methods_of_all_kinds clauses names threads fibers forks
	backtraces_match
}

# bats test_tags=long
@test "a switch of fibers never puts one's frames on another's stack" {
	use_ruby 4.0
	record_gated -F 2999 -- "${RUBY[@]}" "$CHURN" fibers 0.3
	within "$(count '^fiber_entry;.*;Object#produce[; ]' <out.folded)" 30 2000
	[ "$(count '_start;.*main;.*Object#produce|fiber_entry;.*Object#consume' <out.folded)" = 0 ]
}

# bats test_tags=long
@test "a sample in the middle of a compaction has the right names, or none" {
	record_gated -F 2999 -- "${RUBY[@]}" "$CHURN" compact 0.2
	stacks out.pb.gz -show='^\[ruby\]$' | sed -n '/;.*;.*;/s/ [0-9]*$//p' | tr ';' '\n' |
		sort -u >names
	grep -x 'block in Mover#move' names
	run ! grep -vxE '\[unknown\]|<main>|Object#(work|compact)|(block in )?Mover#move|GC\.[a-z_]+|'\
'Enumerable#each_entry|Array#each|Class#new|BasicObject#initialize|'\
'Comparable#<|String#<=>' names
}

# bats test_tags=long
@test "threads that have released the lock, in zlib" {
	play cpu-clock "$SCENES" compress threads
	backtraces_match
	within "$(share ';Zlib\.deflate;' ';deflate[; ]' <out.folded)" 100 100
}

@test "off-CPU: sleeps have their Ruby frames" {
	play off-cpu "$SCENES" sleep callback threads fibers
	backtraces_match
}

@test "off-CPU: so have threads that were blocked before the recording began" {
	for version in debian 4.0; do
		use_ruby "$version"
		record_blocked 2 "${RUBY[@]}" "${YJIT[@]}" "$SCENES" block threads
		backtraces_match
		[ "$(count '^\[truncated\]' <out.folded)" = 0 ]
	done
}

# bats test_tags=long
@test "frame pointers alone keep Ruby's frames, and a stack that is too deep its innermost" {
	record_gated -e "$CALL" --unwind fp -- "${RUBY[@]}" "$SCENES" getppid names threads
	counts_match
	play "$CALL" "$SCENES" getppid too_deep
	[ "$(incomplete too_deep) $(grep -o 'Object#descend' out.folded | wc -l)" = '1 1021' ]
}

# bats test_tags=long
@test "an interpreter in a container" {
	use_ruby 4.0
	record_in_container -e "$CALL" -- /opt/bin/ruby --disable-gems "$SCENES" getppid names threads forks
	counts_match
}

@test "trace samples Ruby's frames too" {
	trace_gated "${RUBY[@]}" "$SCENES" spin names
	within "$(count ';Object#names;Größe#計算;Object#act;' <perfetto.folded)" 5 200
	backtraces_match
}

@test "damaged frames keep the native stack, give no wrong name, and are counted" {
	broken=(wild_env kernel_env odd_kind between_frames)
	no_block=(wild_iseq method_for_iseq circle_of_moves circle_of_envs wild_label huge_path)
	no_method=(wild_owner wild_definition)
	build_workload vandal.so ruby/vandal.c -shared -fPIC
	play "$CALL" "$WORKLOADS/ruby/damage.rb" "${broken[@]}" "${no_block[@]}" "${no_method[@]}" \
		wild_frame wild_pc wild_lines sound
	accounts_add_up
	for damage in "${broken[@]}" wild_frame; do
		[ "$(count "^_start;[^#]*;$damage;" <out.folded)" = 1 ]
	done
	for damage in "${no_block[@]}"; do
		[ "$(count "^_start;.*;Object#harm;.*;\[unknown\];Kernel#$damage;" <out.folded)" = 1 ]
	done
	for damage in "${no_method[@]}"; do
		[ "$(count ";block in Object#harm;\[unknown\];.*;$damage;" <out.folded)" = 1 ]
	done
	stacks out.pb.gz -lines >with_lines
	[ "$(count 'in Object#harm [^;]*damage.rb;Kernel#wild_(pc|lines)[ ;]' <with_lines)" = 2 ]
	[ "$(count 'in Object#harm [^;]*damage.rb:7;Kernel#sound[ ;]' <with_lines)" = 1 ]
	[ "$(incomplete bad_frame)" = ${#broken[@]} ]
	[ "$(incomplete unnamed)" = $((${#no_block[@]} + ${#no_method[@]})) ]
}

@test "doctor -p says which version it sees, and whether it can read it" {
	doctor_says '^ *yes +frames of ruby 3\.1\.[0-9]+' "${RUBY[@]}" "$SCENES" getppid
	pretend_future
	doctor_says '^ *no +frames of ruby 9\.1\.[0-9]+,' "${RUBY[@]}" "$SCENES" getppid
}
