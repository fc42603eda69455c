#!/usr/bin/env bats
# Node's frames in each kind of recording, and in each kind of build.
# jobs: 2

load common
load record
load node

gated=''

setup() {
	node_setup
}

teardown() {
	script_teardown
}

made_frames() {
	grep -o 'made[0-9]* /made[^;]*' | tr ' ' @
}

kept_frames() {
	grep ';lastRound ' | made_frames | sort
}

# bats test_tags=long
@test "a program that has V8 linked into it" {
	need_tools node
	[[ $(node -v) =~ ^v2[0246]\. ]] || skip "ktally does not know this machine's Node.js"
	NODE=node play "$CALL" call "${TIERS[@]}" callback workers
	counts_match
}

# bats test_tags=long
@test "a stripped library in a container" {
	use_node 20
	library=$(echo "$RUNTIME"/lib/libnode.so.*)
	strip -o stripped "$library"
	CONTAINER_EDIT=".mounts += [bind(\$work + \"/stripped\"; \"/opt/lib/${library##*/}\")]" \
		record_in_container -e "$CALL" -- /opt/bin/node "${SCENES[@]}" call "${TIERS[@]}" workers
	counts_match
}

# bats test_tags=long
@test "the timer finds small functions in their order, wherever it interrupts them" {
	for version in $(known_versions); do
		use_node "$version"
		record_from_start -F 1999 -- "$NODE" "$WORKLOADS/node/busy.js" 0.8
		accounts_add_up
		sed -E 's/;Builtins_[^; ]*//g' out.folded >functions
		within "$(count ';main;serve;order;settle;hash( |;|$)' <functions)" 20 2000
		within "$(share ';main;serve;order;settle[; ]?' ';(settle|hash|mix)(;|$)' <functions)" 98 100
		within "$(share '^_start;.*;node::Start' ';main;serve' <functions)" 98 100
	done
}

@test "functions that are freed, moved and made again never get a wrong name" {
	for version in $(known_versions); do
		use_node "$version"
		record_gated -e "$CALL" -- "$NODE" --compact-on-every-full-gc "${SCENES[@]}" call remade
		# The six that are kept have been printed twice, and some have moved.
		within "$(grep -o 'shared_info: 0x.*made.*' gated.out | sort -u | wc -l)" 7 12
		[ "$(stat_of .taken)" = "$(wc -l <expected)" ]
		stacks out.pb.gz -lines >found
		diff <(kept_frames <expected) <(kept_frames <found)
		# What was collected before ktally came to read it has no name, or no line.
		for frame in $(made_frames <found | sort -u); do
			within "$(count ";${frame/@/ };" <found)" 1 "$(made_frames <expected | grep -cE "^$frame(:|$)")"
		done
	done
}

# bats test_tags=long
@test "a stack that is too deep keeps its innermost frames" {
	use_node 26
	play "$CALL" call tooDeep
	[ "$(incomplete too_deep) $(stat_of .truncated)" = '1 1' ]
	within "$(grep -o ';descend' out.folded | wc -l)" 1000 1024
	grep -q '^\[truncated\];.*;descend;act;.*;getppid' out.folded
}

# bats test_tags=long
@test "off-CPU: threads that were blocked before the recording began" {
	for version in $(known_versions); do
		use_node "$version"
		record_blocked 2 "$NODE" "${SCENES[@]}" sleep sleepers
		backtraces_match
		kill "$gated"
	done
}

# bats test_tags=long
@test "off-CPU: a thread that blocks during the recording" {
	use_node 20
	play off-cpu nap "${TIERS[@]}" callback
	backtraces_match
}

# bats test_tags=long
@test "trace samples Node's frames too" {
	use_node 26
	trace_gated "$NODE" "${SCENES[@]}" spin optimised
	within "$(count ';play;optimised;outer;middle;inner;act;' <perfetto.folded)" 40 2000
}

# bats test_tags=long
@test "--runtimes none leaves the native stacks" {
	use_node 26
	record_gated -e "$CALL" --runtimes none -- "$NODE" "${SCENES[@]}" call ignition
	[ "$(count '^_start;.*;Builtins_InterpreterEntryTrampoline;.*;getppid' <out.folded)" = 2 ]
	[ -z "$(backtraces)" ]
}

@test "an unknown version keeps its native stacks, and is named once" {
	use_node 18
	record_event syscalls:sys_enter_kill "$NODE" -e 'console.log("ready"); fs.readFileSync(0); process.kill(process.pid, 0);
		console.log("done"); setInterval(() => {}, 1e6)'
	[ "$(count '^_start;.*;Builtins_InterpreterEntryTrampoline;.*kill' <out.folded)" = 1 ]
	[ "$(incomplete unknown_version)" = 1 ]
	warned_once 'node 18\.[0-9.]+ \(V8 10\.2\)'
}

# bats test_tags=long
@test "doctor -p says which version it sees" {
	use_node 26
	doctor_says '^ *yes +frames of node 26 \(V8 14\.6\)' "$NODE" -e \
		'console.log("ready"); fs.readFileSync(0)'
}
