# The targets that are no command, cgroup or machine, for record and trace. Every name and user here
# is one that no other process has. -C with no target is tested in a guest.
load common
load record

gated='' recorder=''

CALL=syscalls:sys_enter_getppid

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload whom whom.c
	build_workload burn burn.c
	export BIN=$PWD PATH=$PWD:$PATH
}

setup() {
	need_root
	need_tools gojq setpriv
	cd "$BATS_TEST_TMPDIR" || return
	take_process_records
	name=kt$(printf %08x $SRANDOM)
	uid=$((1500000000 + SRANDOM % 500000000))
}

teardown() {
	stop_started
}

# calls_were FIRST SECOND THIRD [FILE]: each of the workload's functions calls getppid() 100 times.
calls_were() {
	local function found=()
	for function in first second third; do
		found+=("$(count "^[^[].*;$function;[_a-zA-Z]*getppid" <"${4:-out.folded}")")
	done
	echo "calls: ${found[*]}"
	[ "${found[*]}" = "$1 $2 $3" ]
}

# All ways to count those calls at once. A private C library keeps the uprobe from other processes.
every_kind() {
	cp "$(ldd "$BIN/whom" | awk '/libc.so/ { print $3 }')" .
	KINDS=(-F 999 -e "cpu-clock,$CALL,uprobe:$PWD/libc.so.6:getppid,off-cpu" -o all.pb.gz)
	WHOM=(env "LD_LIBRARY_PATH=$PWD" whom)
}

# of_type TYPE: that part of all.pb.gz, as folded stacks.
of_type() {
	"$KTALLY" report all.pb.gz --sample-type "$1" -o - --format folded
}

# every_kind_has FIRST SECOND THIRD: 1 for a function that is the target's, with its 0.15 s.
every_kind_has() {
	local function
	of_type samples >out.folded
	accounts_add_up >/dev/null
	of_type "$CALL" >hits
	calls_were $(($1 * 100)) $(($2 * 100)) $(($3 * 100)) hits
	of_type "uprobe:$PWD/libc.so.6:getppid" >hits
	calls_were $(($1 * 100)) $(($2 * 100)) $(($3 * 100)) hits
	of_type cpu >running
	of_type off_cpu >waiting
	for function in first second third; do
		# A clock on a CPU that others use too takes 150 samples, give or take 12.
		within "$(count "^[^[].*;$function(;|\$)" <running)" $(($1 * 85000000)) $(($1 * 215000000))
		[ "$1" = 1 ] || [ "$(count ";$function;" <waiting)" = 0 ]
		shift
	done
}

# For a process that enters the target: its uprobes are set once ktally has seen it there.
show_and_run() {
	echo >&4
	eventually grep -q seen gated.out
	eventually is_idle "$recorder"
	open_gate
	wait "$gated"
	end_recording
}

start_tracing() {
	KTALLY_DEBUG=1 start "$KTALLY" trace -e "$CALL" -o trace.txt "$@" 2>log
	recorder=$!
	eventually grep -qs '^ktally: tracing' log
}

traced_calls() {
	grep -c "$CALL" trace.txt || true
}

@test "--descendants takes the children and grandchildren that are there already" {
	every_kind
	start_ready "${WHOM[@]}" family 0.15
	record_to_end "${KINDS[@]}" --descendants
	every_kind_has 1 1 0
	run -1 grep 'children are busy' log
}

# bats test_tags=long
@test "without it, the summary says that they are busy, with a command that takes them" {
	start_ready sh -c 'setpriv --pdeathsig KILL burn deep 120 & echo ready; wait'
	child=$(pgrep -P "$gated")
	has_run_until() { (($(cut -d' ' -f14 "/proc/$child/stat") >= $1)); }
	start_recording -p "$gated" -o "it's here.txt"
	eventually has_run_until $(($(cut -d' ' -f14 "/proc/$child/stat") + 10))
	end_recording
	run -1 grep idle log
	hint=$(grep -A1 'children are busy' log | tail -1)
	rm log "it's here.txt"
	KTALLY_DEBUG=1 start sh -c "exec $hint" 2>log
	pasted=$!
	eventually grep -qs '^ktally: sampling' log
	eventually has_run_until $(($(cut -d' ' -f14 "/proc/$child/stat") + 30))
	kill "$pasted"
	wait "$pasted"
	grep -w bottom "it's here.txt"
	rm log
	start_tracing -p "$gated"
	eventually has_run_until $(($(cut -d' ' -f14 "/proc/$child/stat") + 10))
	end_recording
	grep -A1 'children are busy' log | grep -F "trace --descendants -e $CALL"
}

@test "idle children get no such hint, and --descendants of its own parent leaves ktally out" {
	start_ready whom family 0
	run -0 "$KTALLY" record -d 0.1 -p "$gated" -o out.folded
	[[ $output = *'was idle'* && $output != *children* ]]
	open_gate
	wait "$gated"
	sh -c '"$0" record -q -e off-cpu,page-faults --labels comm -d 0.1 -p $$ --descendants; true' "$KTALLY"
	"$KTALLY" report ktally.pb.gz --sample-type samples --by comm --json | jq -e '[.groups[].name] == ["sh"]'
}

@test "-t takes one thread, and neither its sibling nor its child" {
	every_kind
	start_ready "${WHOM[@]}" pair 0.15
	read -r _ tid _ <gated.out
	start_recording "${KINDS[@]}" -t "$tid"
	run_to_end
	every_kind_has 1 0 0
	[ "$(count 'await_gate' <waiting)" -gt 0 ]
	[ "$(count '^_start' <waiting)" = 0 ]
}

@test "--name takes a process for as long as it has the name" {
	every_kind
	start_ready "${WHOM[@]}" name 0.15 "$name"
	start_recording "${KINDS[@]}" --name "$name"
	grep "no process's name matches '$name' yet" log
	show_and_run
	every_kind_has 0 1 0
}

@test "--name takes running matches, and later ones whose names only a pattern foresaw" {
	for suffix in a b c; do
		cp "$BIN/whom" "$name-$suffix"
	done
	start_ready "./$name-a" pair 0
	start_recording -e "$CALL" --name "^$name-[ab]\$"
	open_gate
	wait "$gated"
	start_ready "./$name-b" pair 0
	eventually is_idle "$recorder"
	open_gate
	wait "$gated"
	# The name is known by now, so this one is sampled even while ktally cannot react.
	kill -STOP "$recorder"
	"./$name-b" pair 0 </dev/null
	"./$name-c" pair 0 </dev/null
	kill -CONT "$recorder"
	end_recording
	calls_were 300 300 300
}

@test "--name has room for new names after thousands have come and gone" {
	cp "$BIN/whom" "$name-new"
	start_recording -e "$CALL" --name "^$name-."
	# shellcheck disable=SC2016
	bash -c 'for ((i = 0; i < 5000; i++)); do printf %s "$0-$i" >/proc/$$/comm; done' "$name"
	eventually is_idle "$recorder"
	start_ready "./$name-new" pair 0
	eventually is_idle "$recorder"
	open_gate
	wait "$gated"
	end_recording
	calls_were 100 100 100
	run -1 grep warning log
}

@test "--name takes a name that is longer than the kernel keeps" {
	cp "$BIN/whom" "$name-and-a-long-tail"
	start_recording -e "$CALL" --name "$name-and-a-long-tail"
	"./$name-and-a-long-tail" pair 0 </dev/null
	end_recording
	calls_were 100 100 100
}

@test "-u takes a process for as long as it is the user's" {
	every_kind
	start_ready "${WHOM[@]}" user 0.15 "$uid"
	start_recording "${KINDS[@]}" -u "$uid"
	show_and_run
	every_kind_has 0 1 0
}

# bats test_tags=long
@test "-u takes running processes, and later ones that are gone before ktally looks" {
	as_user=(setpriv "--reuid=$uid" /proc/self/fd/5)
	start_ready "${as_user[@]}" pair 0 5<"$BIN/whom"
	start_recording -e "$CALL" -u "$uid"
	kill -STOP "$recorder"
	open_gate
	wait "$gated"
	"${as_user[@]}" pair 0 5<"$BIN/whom" </dev/null
	whom pair 0 </dev/null
	kill -CONT "$recorder"
	end_recording
	calls_were 200 200 200
}

# bats test_tags=long
@test "-C narrows a target to some CPUs" {
	taskset -c 0 taskset -c 1 true || missing 'needs CPUs 0 and 1'
	every_kind
	start_ready "${WHOM[@]}" cpus 0.15
	record_to_end "${KINDS[@]}" -C 1
	every_kind_has 0 1 0
	[ "$(count 'await_gate' <waiting)" = 0 ]
	start_ready whom cpus 0
	start_tracing -p "$gated" -C 0
	run_to_end
	[ "$(traced_calls) $(grep -c '\[000\]' trace.txt)" = '100 100' ]
}

# bats test_tags=long
@test "trace takes descendants and threads" {
	start_ready whom family 0
	start_tracing -p "$gated" --descendants
	run_to_end
	[ "$(traced_calls)" = 200 ]
	rm log
	start_ready whom pair 0
	read -r _ tid _ <gated.out
	start_tracing -t "$tid"
	run_to_end
	[ "$(traced_calls) $(grep -c "/$tid " trace.txt)" = '100 100' ]
}

@test "trace takes a name, but not the children that run other programs, and a user" {
	cp /bin/sh "$name"
	start_ready "./$name" -c "echo ready; read -r _; whom pair 0; exec $PWD/$name-2 pair 0"
	cp "$BIN/whom" "$name-2"
	start_tracing --name "$name"
	open_gate
	wait "$gated"
	end_recording
	[ "$(grep -c "^ *$name-2 .*$CALL" trace.txt) $(grep -c '^ *whom ' trace.txt)" = '300 0' ]
	rm log
	start_ready setpriv "--reuid=$uid" /proc/self/fd/5 pair 0 5<"$BIN/whom"
	start_tracing -u "$uid"
	open_gate
	wait "$gated"
	end_recording
	[ "$(traced_calls)" = 300 ]
}

@test "wrong targets are refused with the cure" {
	refuses() {
		run "-$1" "$KTALLY" record "${@:3}"
		[[ $output = *"$2"* ]]
	}
	refuses 2 '--descendants goes with -p' --descendants -- true
	refuses 2 'name one target' -p $$ -t $$
	refuses 2 'name one target' --name "$name" --name "$name"
	refuses 2 'for a name, use --name' -p nginx
	refuses 2 'the pattern is empty' --name ''
	refuses 2 'is no extended regular expression' --name "$name("
	refuses 2 "there is no user '$name'" -u "$name"
	refuses 2 'there is no CPU 8000: this machine has 0' -C 8000 -- true
	for list in '' 1-0 '0,' -1 0-x 99999999999999999999; do
		refuses 2 'is no list of CPUs' -C "$list" -- true
	done
	refuses 2 'leave out --spare-bystanders' --name "$name" --spare-bystanders
	refuses 2 '--call-graph takes dwarf, fp or lbr' --call-graph fast -- true
	refuses 1 'there is no thread 4194305' -t 4194305
	[ ! -e ktally.pb.gz ]
}

# bats test_tags=long
@test "-g and --call-graph are taken as perf's users mean them" {
	record -e "$CALL" -g --call-graph dwarf,16384 -- whom pair 0 </dev/null
	calls_were 100 100 100
	record -e "$CALL" --call-graph fp -- whom pair 0 </dev/null
	calls_were 0 0 0
	[ "$(count getppid <out.folded)" = 300 ]
}

@test "the summary shows each event" {
	"$KTALLY" record -F 999 -e "$CALL,alloc,cpu-clock,off-cpu,emulation-faults" -- whom pair 0.05 </dev/null 2>log
	cat log
	[ "$(sed -n 's/^  \([a-z][^ ]*\): .*/\1/p' log | xargs)" = "$CALL alloc cpu-clock off-cpu emulation-faults" ]
	grep -A4 "^  $CALL: 300\$" log | grep -E '33.3% +100  second$'
	grep -A1 '^  alloc: ' log | grep 'in use at the peak'
	grep -A4 '^  cpu-clock: ' log | grep -E '% .*%  second$'
	grep -x '  emulation-faults: none' log
}
