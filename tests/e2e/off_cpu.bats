# ktally record -e off-cpu, against what the workload measures with its own clocks.

load common
load record
load waits

STEPS=(sleep 200 naps 60 pipe 150 vfork 150 compete 100 deep 500)
MAIN='^_start;.*;main'

setup_file() {
	export WAITS=$BATS_FILE_TMPDIR/waits
	build_workload "$WAITS" waits.c
}

setup() {
	need_root
	need_tools gojq
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[ -z "${GROUP:-}" ] || eventually rmdir "$GROUP"
}

# Goes to the folder of one recording of all the steps, which the first caller makes.
use_shared_recording() {
	cd "$BATS_FILE_TMPDIR" || return
	[ -e stats.json ] || "$KTALLY" record -e off-cpu --stats stats.json -o out.folded \
		-o out.pb.gz -o out.txt -o out.html -- "$WAITS" "${STEPS[@]}" >measured 2>summary
}

# by_pprof PATTERN PROFILE [PPROF_FLAG...]: nanoseconds, or samples, as Go's pprof reads them.
by_pprof() {
	local pattern=$1
	shift
	stacks "$@" -unit=ns | total "$pattern" -
}

# fills_the_run PATTERN [THREADS]: the profile begins a little before the clock of --stats starts.
fills_the_run() {
	within $(($(total "$1") / ${2:-1})) $(($(stat_of .duration_ns) * 95 / 100)) \
		"$("$KTALLY" report out.pb.gz --json | jq .duration_ns)"
}

@test "each kind of wait comes out within 5% of the program's own measure, under its whole stack" {
	local function
	use_shared_recording
	for function in long_sleep short_naps read_pipe wait_for_vfork compete; do
		near "$(total "$MAIN;$function;.*;__schedule")" "$(measured "$function")"
	done
	near "$(total ';long_sleep;usleep;.*do_syscall_64;.*nanosleep')" "$(measured long_sleep)"
	(($(total "$MAIN;deep;$(printf 'descend;%.0s' {0..500})usleep;") >= 9500000))
	(($(total 'start_thread;fill_pipe;') >= 140000000))
	(($(total ';sleeping_child;') >= 140000000))
	stat_of '.lost == 0 and .taken == .recorded'
	[ "$(total ';__schedule$')" = "$(total .)" ]
}

@test "pprof sees the same times, the number of waits, and each one's state" {
	need_tools go
	use_shared_recording
	go tool pprof -symbolize=none -raw out.pb.gz | grep -qx 'samples/count off_cpu/nanoseconds\[dflt\]'
	stacks out.pb.gz -tagfocus=state=sleeping >sleeping
	[ "$(count ';short_naps;' <sleeping)" = "$(blocks short_naps)" ]
	[ "$(count ';long_sleep;' <sleeping) $(count ';wait_for_vfork;clone;' <sleeping)" = '1 0' ]
	(($(by_pprof wait_for_vfork out.pb.gz -sample_index=off_cpu \
		-tagfocus=state=uninterruptible) > 140000000))
	(($(by_pprof ';compete|;rival' out.pb.gz -sample_index=off_cpu \
		-tagfocus=state=preempted) > 75000000))
	[ "$(by_pprof long_sleep out.pb.gz -sample_index=off_cpu)" = "$(total long_sleep)" ]
}

@test "no wait is missed, even if the kernel does not report the switch that ends it" {
	record -e off-cpu -o out.pb.gz -- "$WAITS" naps 1000 >measured
	"$KTALLY" report out.pb.gz --sample-type samples --label state!=preempted -o blocked.folded
	[ "$(count ';short_naps;' <blocked.folded)" = "$(blocks short_naps)" ]
	near "$(total ';short_naps;')" "$(measured short_naps)" 2
}

@test "the summary, the report and the page name the functions that waited, in units of time" {
	use_shared_recording
	cat summary
	grep -qE '^ +[0-9.]+% +[0-9.]+m?s  (long_sleep|short_naps|compete|rival)$' summary
	run ! grep __schedule summary
	grep -q '^Total off_cpu/nanoseconds' out.txt
	grep -q off_cpu out.html
	run -0 "$KTALLY" report out.pb.gz --by state
	[[ $output = *sleeping* && $output = *uninterruptible* && $output = *preempted* ]]
}

@test "perf.data holds each wait with its length, for perf and for convert" {
	need_tools perf
	record -e off-cpu -o out.data -o out.pftrace -- "$WAITS" sleep 100 naps 20 >measured
	near "$(total long_sleep)" "$(measured long_sleep)"
	perf script -i out.data -G -F period,event >periods
	[ "$(grep -c off-cpu periods)" = "$(stat_of .recorded)" ]
	[ "$(awk '{ sum += $1 } END { printf "%.0f", sum }' periods)" = "$(total .)" ]
	"$KTALLY" convert out.data -o again.folded -o again.txt
	[ "$(total long_sleep again.folded)" = "$(total long_sleep)" ]
	grep -qE '^Total off-cpu_event.*: [0-9.]+m?s$' again.txt
	grep -aq short_naps out.pftrace
}

@test "--min-off-cpu leaves out shorter waits, and keeps longer ones whole" {
	record -e off-cpu --min-off-cpu 250ms -- "$WAITS" naps 20 pipe 20 sleep 300 >measured
	near "$(total long_sleep)" "$(measured long_sleep)"
	# On a busy host a short wait may turn into a long one.
	awk '$NF < 250000000 { exit 1 }' out.folded
	(($(total .) >= 250000000 * $(stat_of .recorded)))
	run -2 record --min-off-cpu 1ms -- true
	[[ $output = *'goes with -e off-cpu'* ]]
}

@test "with cpu-clock, the two add up to the time on the wall" {
	need_tools go
	record -e cpu-clock,off-cpu -F 3001 -o out.pb.gz -- "$WAITS" work 1200 sleep 200 >measured
	near "$(total ';main;work(;|$)')" $((1200000000 + $(measured work))) 10
	near "$(total long_sleep)" "$(measured long_sleep)"
	go tool pprof -symbolize=none -raw out.pb.gz |
		grep -qx 'samples/count cpu/nanoseconds off_cpu/nanoseconds wall/nanoseconds\[dflt\]'
	near "$(by_pprof ';main;work(;|$)' out.pb.gz -sample_index=cpu)" 1200000000 10
}

@test "-p counts threads that are blocked from start to end, for the length of the run" {
	local target
	mkfifo never
	start "$WAITS" park 200 await never
	target=$!
	start "$WAITS" sleep 60000
	eventually is_blocked "$target" 201
	# Longer than a drain's interval, which the stacks of these waits must outlive.
	record -e off-cpu -o out.pb.gz -d 2.2 -p "$target"
	fills_the_run "$MAIN;await_fifo;.*;fifo_open"
	fills_the_run 'start_thread;parked;.*pause' 200
	stat_of '.taken == 201 and .whole == 201'
	# A ring that is too small for a copy of the stack costs the callers, and not the wait.
	record -e off-cpu -o out.pb.gz -d 0.1 --ring-kb 4 -p "$target"
	stat_of '.recorded == 201 and .truncated >= 200'
	fills_the_run '^\[truncated\];[^;]*pause;' 200
}

@test "a wait from before the start counts from the start, and an unfinished one up to the end" {
	local target before waited
	mkfifo go
	start "$WAITS" await go sleep 100 stop 1
	target=$!
	eventually is_blocked "$target"
	before=${EPOCHREALTIME/./}
	start_recording -e off-cpu -o out.pb.gz -p "$target"
	sleep 0.1
	: >go
	eventually grep -q '(waits) T' "/proc/$target/stat"
	waited=$(((${EPOCHREALTIME/./} - before) * 1000))
	sleep 0.1
	end_recording
	within "$(total "$MAIN;await_fifo;")" 100000000 "$waited"
	(($(total "$MAIN;stop_self;") >= 100000000))
	fills_the_run .
	"$KTALLY" report out.pb.gz --label state=stopped --format folded >stopped
	[ "$(total . stopped)" = "$(total ';do_signal_stop;')" ]
}

@test "--cgroup counts its members, old and new, and no bystander" {
	local old
	GROUP=$(new_cgroup)
	mkfifo never
	start "$WAITS" naps 30000
	start "$WAITS" await never
	old=$!
	echo "$old" >"$GROUP/cgroup.procs"
	eventually is_blocked "$old"
	start_recording -e off-cpu -o out.pb.gz --cgroup "$GROUP"
	# shellcheck disable=SC2016
	sh -c 'echo $$ >"$0/cgroup.procs"; exec "$1" sleep 200' "$GROUP" "$WAITS" >measured
	end_recording
	near "$(total "$MAIN;long_sleep;")" "$(measured long_sleep)"
	fills_the_run "$MAIN;await_fifo;"
	[ "$(total short_naps)" = 0 ]
}

@test "in a PID namespace, and beside another user of the scheduler's tracepoint, nothing changes" {
	need_tools unshare perf
	# The mount namespace also keeps perf from mounting tracefs for everyone.
	unshare -pf --mount-proc "$KTALLY" record -q -e off-cpu -o out.folded -- \
		perf stat -o /dev/null -e sched:sched_switch "$WAITS" pipe 100 >measured
	near "$(total "$MAIN;read_pipe;.*;schedule;__schedule$")" "$(measured read_pipe)"
}
