# Perfetto's own trace processor reads what ktally writes. PERFETTO_UI is the folder of its UI.

load ../e2e/common
load perfetto
load ../e2e/trace

setup_file() {
	export TRACED=$BATS_FILE_TMPDIR/traced
	build_workload "$TRACED" traced.c
}

setup() {
	need_root
	need_tools gojq
	need_perfetto
	cd "$BATS_TEST_TMPDIR" || return
}

# ask TRACE QUERY...: sets `answers` to the one value of each, and `problems` to all that Perfetto
# counted as an error or a loss.
ask() {
	local trace=$1 query columns="(select group_concat(name) from stats
		where value > 0 and severity != 'info')" row
	shift
	for query; do
		columns+=", ($query)"
	done
	row=$("${PERFETTO[@]}" sql "$trace" "select $columns" | tail -n 1)
	echo "$row"
	IFS=$'\t' read -ra answers <<<"$row"
	problems=${answers[0]}
	answers=("${answers[@]:1}")
}

SAMPLES='select count(callsite_id) from perf_sample'
SWITCHES="select count(*) from ftrace_event where name = 'sched_switch'"

# The samples that have a frame of this name.
samples_in() {
	echo "select count(*) from perf_sample s where exists (
		with recursive up(id) as (select s.callsite_id union all
			select parent_id from stack_profile_callsite join up using (id))
		select 1 from up join stack_profile_callsite c using (id)
		join stack_profile_frame f on f.id = c.frame_id where f.name = '$1')"
}

# Some kernels leave a switch to the target unreported, and then no slice can be drawn. The text of
# the trace shows where: the target leaves a CPU that the last switch there gave to another task.
# This prints those spans as conditions on the sample p.
outside_unreported_runs() {
	awk '/sched:sched_switch: / {
		match($0, /\[[0-9]+\] [0-9.]+/)
		split(substr($0, RSTART + 1, RLENGTH - 1), at, "] ")
		cpu = at[1] + 0; time = at[2]; sub(/\./, "", time)
		match($0, /prev_pid=[0-9]+/); leaving = substr($0, RSTART + 9, RLENGTH - 9)
		if (/prev_comm=traced / && leaving != running[cpu])
			printf " and not (p.cpu = %d and p.ts between 0%s and %s)", cpu, since[cpu], time
		match($0, /next_pid=[0-9]+/); running[cpu] = substr($0, RSTART + 9, RLENGTH - 9)
		since[cpu] = time
	}' t.txt
}

# The samples of "inner" that fall outside their thread's slices on their CPU.
strays() {
	echo "select count(*) from perf_sample p
		join stack_profile_callsite c on c.id = p.callsite_id
		join stack_profile_frame f on f.id = c.frame_id
		where f.name = 'inner' and not exists (select 1 from sched s where s.utid = p.utid
			and s.cpu = p.cpu and p.ts >= s.ts and (s.dur < 0 or p.ts <= s.ts + s.dur))
		$(outside_unreported_runs)"
}

@test "switches, wake-ups, markers, other events and samples share one timeline" {
	"$KTALLY" trace -e "$SCHED,$CALL,sched:sched_process_exec" -F 2000 --stats s.json \
		-o t.pftrace -o t.txt -o t.folded -- "$TRACED" naps 50 calls 20 threads 3
	ask t.pftrace "$SAMPLES" "$SWITCHES" "$(samples_in main)" "$(strays)" \
		"select count(*) from slice join thread_track t on t.id = track_id
			join thread using (utid) join process p using (upid)
			where slice.name = 'nap' and dur >= 1e6 and p.name = 'traced'" \
		"select count(*) from ftrace_event where name = 'sched_waking'" \
		"select count(*) from ftrace_event where name = 'sys_enter_getppid'" \
		"select extract_arg(arg_set_id, 'filename') from ftrace_event
			where name = 'sched_process_exec'" \
		"select count(*) from thread t join process p using (upid)
			where t.name = 'worker' and p.name = 'traced'" \
		"select count(*) from thread_state join thread using (utid)
			where name = 'traced' and state = 'S'" \
		"select min(ts) from slice"
	[ "$problems" = NULL ]
	[ "${answers[0]}" = "$(jq .samples s.json)" ]
	[ "${answers[1]}" = "$(jq .switches s.json)" ]
	[ "${answers[1]}" = "$(lines sched_switch t.txt)" ]
	[ "${answers[2]}" = "$(count '(^|;)main(;|$)' <t.folded)" ]
	within "${answers[2]}" 50 300
	[ "${answers[3]}" = 0 ]
	[ "${answers[4]}" = 50 ]
	[ "${answers[5]}" = "$(lines sched_waking t.txt)" ]
	[ "${answers[6]}" = 50 ]
	[ "${answers[7]}" = "$TRACED" ]
	[ "${answers[8]}" = 3 ]
	within "${answers[9]}" 45 60
	[ "${answers[10]}" = "$(awk '/print: B/ { gsub(/[.:]/, "", $4); print $4; exit }' t.txt)" ]
}

@test "in a PID namespace and on the boot clock, samples and slices stay on their threads" {
	unshare -pf --mount-proc "$KTALLY" trace -e "$SCHED" -F 2000 --clock boot --stats s.json \
		-o t.pftrace -o t.txt -- "$TRACED" children 20 naps 10
	ask t.pftrace "$SAMPLES" "$SWITCHES" "$(strays)" "$(samples_in run_child)" \
		"select count(*) from slice join thread_track t on t.id = track_id
			where utid in (select utid from sched)"
	[ "$problems" = NULL ]
	[ "${answers[*]:0:2}" = "$(jq -r '"\(.samples) \(.switches)"' s.json)" ]
	[ "${answers[2]}" = 0 ]
	within "${answers[3]}" 60 300
	[ "${answers[4]}" = 10 ]
}

@test "record writes samples alone, truncated stacks included" {
	"$KTALLY" record -F 2000 -o t.pftrace -o t.folded -- "$TRACED" work 50 deep 3000
	ask t.pftrace "$SAMPLES" "$(samples_in inner)" "$(samples_in '[truncated]')" "$SWITCHES"
	[ "$problems" = NULL ]
	[ "${answers[0]}" = "$(count . <t.folded)" ]
	[ "${answers[1]}" = "$(count ';inner' <t.folded)" ]
	[ "${answers[2]}" = "$(count '\[truncated\]' <t.folded)" ]
	within "${answers[2]}" 20 100
	[ "${answers[3]}" = 0 ]
}

@test "waits and tracepoint hits are samples too" {
	"$KTALLY" record -e "off-cpu,$CALL" --stats s.json -o t.pftrace -- \
		"$TRACED" children 5 calls 500
	ask t.pftrace "$SAMPLES" "select count(*) from perf_sample group by perf_session_id
		order by abs(count(*) - 500) limit 1" "$(samples_in run_child)"
	[ "$problems" = NULL ]
	[ "${answers[*]:0:2}" = "$(jq .recorded s.json) 500" ]
	((answers[2] >= 5))
}

@test "a perf.data with two events converts" {
	need_tools perf
	perf record -qN -g -e cpu-clock,page-faults -o perf.data -- "$TRACED" work 50
	"$KTALLY" convert perf.data -o t.pftrace
	ask t.pftrace "$SAMPLES" "select count(distinct perf_session_id) from perf_sample"
	[ "$problems" = NULL ]
	[ "${answers[0]}" = "$(perf script -i perf.data -G -F event | wc -l)" ]
	[ "${answers[1]}" = 2 ]
}

@test "an overrun shows as lost data" {
	"$KTALLY" trace -e "$CALL" --buffer-size 8K -o t.pftrace --stats s.json -- "$TRACED" calls 100000
	ask t.pftrace 'select count(*) from ftrace_event'
	# Once for each CPU that the program ran on.
	[[ $problems =~ ^(ftrace_cpu_has_data_loss,?)+$ ]]
	[ "${answers[0]}" = "$(jq .events s.json)" ]
}

@test "script frames are named frames of their own mapping" {
	need_tools /usr/bin/python3
	"$KTALLY" record -q -F 999 -o t.pftrace -o t.folded -- /usr/bin/python3 "$WORKLOADS/orders.py" 0.3
	ask t.pftrace "$SAMPLES" "$(samples_in edit_distance)" "$(samples_in '<module>')" \
		"select distinct m.name from stack_profile_frame f
			join stack_profile_mapping m on m.id = f.mapping where f.name = 'edit_distance'"
	[ "$problems" = NULL ]
	[ "${answers[0]}" = "$(count . <t.folded)" ]
	[ "${answers[1]}" = "$(count ';edit_distance' <t.folded)" ]
	[ "${answers[2]}" = "$(count ';<module>' <t.folded)" ]
	[[ ${answers[3]} = *'[python]' ]]
}

@test "the heap in use is a counter of its process" {
	build_workload scenes heap/scenes.c -fno-builtin -fno-ipa-cp -fno-ipa-icf
	"$KTALLY" record -q -e alloc --alloc-bytes 1 -o heap.pftrace -- ./scenes family
	ask heap.pftrace "select max(value) from counter c join process_counter_track t on c.track_id = t.id
		join process p using (upid) where t.name = 'heap in use' and p.name = 'scenes'" \
		"select count(*) from process_counter_track" "$(samples_in in_child)"
	[ "${answers[*]}" = "$((777 + 5555)) 2 1" ]
}
