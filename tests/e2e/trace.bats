# Every trace here has a target of its own. Those of the whole machine are in tests/vm/trace.bats.

load common
load trace

setup_file() {
	export TRACED=$BATS_FILE_TMPDIR/traced
	build_workload "$TRACED" traced.c
}

setup() {
	need_root
	need_tools gojq unshare
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[ -z "${GROUP:-}" ] || eventually rmdir "$GROUP/in/below" "$GROUP/in" "$GROUP/out" "$GROUP"
}

@test "a command's events are counted exactly, with its threads and children and no bystander" {
	start sh -c "while :; do '$TRACED' calls 10; sleep 0.01; done"
	run -0 "$KTALLY" trace -e "$CALL" -o t.txt --stats s.json -- \
		env "$TRACED" calls 500 threads 5
	[ "$(wc -l <t.txt)" = 550 ]
	[ "$(lines "^ +traced +([0-9]+)/\1 +\[[0-9]{3}\] [0-9]+\.[0-9]{9}: $CALL:" t.txt)" = 500 ]
	[ "$(lines '^ +worker ' t.txt)" = 50 ]
	[ "$(awk '{ split($2, id, "/"); print id[1] }' t.txt | sort -u | wc -l)" = 1 ]
	[ "$(jq -c '[.events, .lost_events]' s.json)" = '[550,0]' ]
	[[ $output = *'550 events'* ]]
}

@test "globs choose events, which are decoded and merged by time" {
	run -7 --separate-stderr "$KTALLY" trace -e ' Sched:Sched_Process_*' -e "$SCHED," \
		-e timer/hrtimer_start -- sh -c "'$TRACED' naps 20 & '$TRACED' naps 20; wait; exit 7"
	echo "$output" >t.txt
	in_time_order t.txt
	[ "$(lines 'sched_process_exec: filename=.*/traced pid=' t.txt)" = 2 ]
	[ "$(lines 'ftrace:print: B\|[0-9]+\|nap$' t.txt)" = 40 ]
	grep -qE 'sched_switch: prev_comm=traced prev_pid=[0-9]+ prev_prio=1.. prev_state=S ==> ' t.txt
	[ "$(lines 'hrtimer_start: .*function=hrtimer_wakeup' t.txt)" = 40 ]
	run ! grep task_newtask t.txt
}

@test "a command is traced from its exec on" {
	"$KTALLY" trace -e 'syscalls:sys_*_execve' -o t.txt -- true
	[ "$(wc -l <t.txt)" = 1 ]
	grep -q ' true .*sys_exit_execve' t.txt
}

@test "what a program writes stays on one line, and off the terminal's controls" {
	"$KTALLY" trace -e "$CALL" -o t.txt -- "$TRACED" mark $'one\ntwo\e[2J\xff'
	[ "$(wc -l <t.txt)" = 1 ]
	grep -q 'ftrace:print: one�two�\[2J�$' t.txt
}

@test "recorded and lost events add up when the buffer overruns" {
	run -0 "$KTALLY" trace -e "$CALL" --buffer-size 8K -o t.txt --stats s.json -- \
		"$TRACED" calls 200000
	local lost
	lost=$(jq .lost_events s.json)
	((lost > 0))
	# The exec's own record, which is not shown, may be among the lost.
	within $(($(lines "$CALL" t.txt) + lost)) 200000 200001
	grep -qE '^# CPU [0-9]+ lost ([0-9]+ )?events here$' t.txt
	[[ $output = *"$lost events were lost"*--buffer-size* ]]
}

@test "-p follows processes until they end, beside another run" {
	local first second target
	start "$TRACED" await go calls 30 threads 2
	target=$!
	start "$KTALLY" trace -e "$CALL" -o first.txt -p "$target"
	first=$!
	eventually is_recording "$first"
	start "$KTALLY" trace -e syscalls:sys_exit_getppid --clock boot -o second.txt -p "$target"
	second=$!
	eventually is_recording "$second"
	touch go
	wait "$first"
	wait "$second"
	[ "$(lines "$CALL" first.txt) $(wc -l <first.txt)" = '50 50' ]
	[ "$(lines sys_exit_getppid second.txt) $(wc -l <second.txt)" = '50 50' ]
	[ -z "$(instances_of "$first")$(instances_of "$second")" ]
}

@test "--cgroup follows processes that join and leave, and waits while it is empty" {
	local tracer target
	GROUP=$(new_cgroup)
	mkdir -p "$GROUP/in/below" "$GROUP/out"
	start "$TRACED" calls 7 touch ready await joined calls 30 touch called await left calls 5
	target=$!
	start "$KTALLY" trace -e "$CALL" --cgroup "$GROUP/in" >t.txt
	tracer=$!
	eventually test -e ready
	echo "$target" >"$GROUP/in/below/cgroup.procs"
	eventually is_recording "$tracer"
	touch joined
	eventually test -e called
	echo "$target" >"$GROUP/out/cgroup.procs"
	# Once the run has found one that came later, it has missed the one that left.
	start "$TRACED" await never
	echo $! >"$GROUP/in/cgroup.procs"
	eventually is_filtered "$tracer" $!
	touch left
	wait "$target"
	kill "$tracer"
	wait "$tracer"
	[ "$(lines "$target/$target .*$CALL" t.txt) $(wc -l <t.txt)" = '30 30' ]
}

@test "the instance goes after -d, a signal, a closed pipe and an error" {
	local target signal
	start sh -c "while :; do '$TRACED' calls 2000; sleep 0.02; done"
	target=$!
	for signal in INT TERM HUP; do
		start env --default-signal "$KTALLY" trace -e "$CALL" -o "$signal.txt" -p "$target"
		eventually is_recording $!
		kill -"$signal" $!
		wait $!
		[ -e "$signal.txt" ]
		[ -z "$(instances_of $!)" ]
	done
	start "$KTALLY" trace -e "$CALL" -d 50ms -o d.txt -p "$target"
	wait $!
	[ -z "$(instances_of $!)" ]
	# shellcheck disable=SC2016
	sh -c 'echo $$ >pid; exec "$@"' - "$KTALLY" trace -e "$CALL" -p "$target" | head -n 1
	[ -z "$(instances_of "$(cat pid)")" ]
	# shellcheck disable=SC2016
	run -1 sh -c 'echo $$ >pid; exec "$@"' - "$KTALLY" trace -e "$CALL" -o no.txt -- ./missing
	[ -z "$(instances_of "$(cat pid)")" ]
	[ ! -e no.txt ]
}

@test "a killed run's instance is removed by the next, which leaves other instances and mounts alone" {
	local killed other=ktally-test-$$
	start "$TRACED" await never
	start "$KTALLY" trace -e "$CALL" -o t.txt -p $!
	killed=$!
	eventually is_recording "$killed"
	kill -KILL "$killed"
	wait "$killed" || true
	run ! is_recording "$killed"
	in_tracefs "mkdir instances/$other"
	run unshare -m sh -c 'umount -alt tracefs,debugfs; exec "$@"' - \
		"$KTALLY" trace -e "$CALL" -o t.txt -- grep -c tracefs /proc/self/mounts
	in_tracefs "rmdir instances/$other"
	[ "${lines[0]}" = 0 ]
	[ -z "$(instances_of "$killed")" ]
}

@test "runs that start together do not sweep each other's instances away" {
	local run runs=()
	for run in 1 2 3 4 5 6; do
		start "$KTALLY" trace -q -e "$CALL" -o "$run.txt" -- "$TRACED" calls "$run"
		runs+=("$!")
	done
	for run in 1 2 3 4 5 6; do
		wait "${runs[run - 1]}"
		[ "$(lines "$CALL" "$run.txt")" = "$run" ]
	done
}

@test "in a PID namespace, the same tasks are traced and a run outside is left alone" {
	local outside
	start "$TRACED" await never
	start "$KTALLY" trace -e "$CALL" -o outside.txt -p $!
	outside=$!
	eventually is_recording "$outside"
	run -0 unshare -pf --mount-proc "$KTALLY" trace -e "$CALL" -o t.txt -- \
		"$TRACED" calls 40 threads 3
	[[ $output = *"PID namespace"* ]]
	[ "$(lines '^ +traced ' t.txt) $(lines '^ +worker ' t.txt) $(wc -l <t.txt)" = '40 30 70' ]
	is_recording "$outside"
}

@test "-F samples whole stacks beside the events" {
	"$KTALLY" trace -e "$SCHED" -F 2000 -o t.txt -o t.folded --stats s.json -- "$TRACED" naps 50
	in_time_order t.txt
	within "$(share ';main;.*outer;inner' inner <t.folded)" 100 100
	within "$(count inner <t.folded)" 50 200
	[ "$(count . <t.folded)" = "$(jq .samples s.json)" ]
}

@test "-F in a PID namespace names the stacks of children that are long gone" {
	unshare -pf --mount-proc "$KTALLY" trace -e "$SCHED" -F 2000 -o t.folded -- \
		"$TRACED" children 30
	# 30 children work for 3 ms each.
	within "$(count 'run_child;outer;inner' <t.folded)" 140 260
}

@test "a reader of the pipe sees events while the trace goes on" {
	start "$TRACED" await go calls 1 await never
	start "$KTALLY" trace -qe "$CALL" -p $! >t.txt
	eventually is_recording $!
	touch go
	eventually grep -q "$CALL" t.txt
}

@test "a full disk is an error, and costs no other output" {
	ln -s /dev/full full.txt
	run -1 "$KTALLY" trace -e "$CALL" -o full.txt -o t.txt -- "$TRACED" calls 500
	[[ $output = *'full.txt: cannot write the trace: No space left'* ]]
	[ "$(wc -l <t.txt)" = 500 ]
}

@test "a clock that counts ticks gives text, and no Perfetto trace" {
	"$KTALLY" trace -e "$CALL" --clock counter -o t.txt -- "$TRACED" calls 3
	[ "$(lines '\] [0-9]+: ' t.txt)" = 3 ]
	run -2 "$KTALLY" trace -e "$CALL" --clock counter -o t.pftrace -- true
	[[ $output = *nanoseconds* ]]
}

@test "--list shows all events, or those that match" {
	run -0 "$KTALLY" trace --list
	grep -qx sched:sched_switch <<<"$output"
	run -0 "$KTALLY" trace --list 'sched:sched_wakeup*'
	[ "$output" = $'sched:sched_wakeup\nsched:sched_wakeup_new' ]
}

@test "mistakes are named before the command runs" {
	run -1 "$KTALLY" trace -e sched:sched_swich -- touch ran
	[[ $output = *"'sched:sched_swich'; the nearest are sched:sched_switch,"* ]]
	run -1 "$KTALLY" trace -e ../../options:stacktrace -- touch ran
	[[ $output = *'unknown event'* ]]
	run -1 "$KTALLY" trace -e "$CALL" --clock sundial -- touch ran
	[[ $output = *"'sundial'; this kernel has"*mono* ]]
	run -1 "$KTALLY" trace -e "$CALL" -o missing/t.txt -- touch ran
	run -1 "$KTALLY" trace -e "$CALL" -p 4194304
	[[ $output = *'no process 4194304'* ]]
	run -2 "$KTALLY" trace -- touch ran
	for size in 2G 0 -1 nan 12X ''; do
		run -2 "$KTALLY" trace -e "$CALL" --buffer-size "$size" -- touch ran
	done
	run -2 "$KTALLY" trace -e "$CALL" -o t.pb.gz -- touch ran
	[[ $output = *-F* ]]
	run -2 "$KTALLY" trace -e "$CALL" -F 99 -o t.txt -- touch ran
	run -2 "$KTALLY" trace -e "$CALL" -F 99 --clock local -o t.pftrace -- touch ran
	[ ! -e ran ]
}

@test "without privileges, the message says what is needed" {
	need_tools setpriv
	run -1 setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/7 trace --list \
		7<"$KTALLY"
	[[ $output = *root* ]]
}
