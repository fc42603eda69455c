# What the agent's windows hold, and what sampling for long costs it.
# jobs: 4
load common
load agent

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
	build_workload "$BATS_FILE_TMPDIR/binary_churn" binary_churn.c -Wl,--build-id=sha1
}

setup() {
	agent_setup
	need_tools go curl
}

teardown() {
	agent_teardown
}

# merge PROFILE...: into all.pb.gz.
merge() {
	go tool pprof -proto -symbolize=none -output all.pb.gz "$@"
}

holds_no_job() {
	[ -z "$(find "/proc/$AGENT/fd" -lname '*/jobs/*' 2>/dev/null)" ]
}

@test "binaries that have come and gone are named, and then let go of" {
	make_cgroup
	mkdir jobs
	# A job lives for 6 ms. It must yield its CPU to the agent, or be gone before the agent looks.
	cpu=$(cut -d' ' -f39 /proc/self/stat)
	configure
	launch_agent taskset -c "$cpu" nice -n -20
	next_round
	idle=$(metric process_open_fds)
	(taskset -cp "$cpu" "$BASHPID" && in_cgroup "$BATS_FILE_TMPDIR/binary_churn" jobs 100 6 0)
	next_round
	# A job's time is worth 3 samples. The agent's work for its tables brings up to two ticks closer.
	within "$(stacks spool/*.pb.gz | count '^_start;.*;main;short_job')" 240 500
	# Processes that have ended are forgotten ten seconds later, when the next one ends.
	background in_cgroup sh -c 'while sleep 0.3; do :; done'
	eventually holds_no_job
	# sh, sleep and their libraries take 12, and a request or a window a few. A leak would take 100.
	within "$(metric process_open_fds)" 10 $((idle + 30))
}

@test "back-to-back windows lose no sample, through a reload, a pull and SIGTERM" {
	start_load 0.25
	start_agent events=cpu-clock,syscalls:sys_enter_getppid
	background curl -fsS -o pull.pb.gz "$URL/debug/pprof/profile?seconds=1"
	# Each new label cuts a window while the load is running.
	for zone in a b c; do
		eventually is_stopped "$TARGET"
		kill -CONT "$TARGET"
		reload "label.zone=$zone"
		reload "label.rack=$zone"
	done
	eventually is_stopped "$TARGET"
	[ "$(metric ktally_samples_discarded_total)" = 0 ]
	burn
	stop_agent
	merge spool/*.pb.gz
	stacks all.pb.gz >all
	[ "$(count . <all)" = "$(logged_samples)" ]
	within "$(share '^_start;.*;main;' <all)" 97 100
	[ "$(stacks all.pb.gz -sample_index=2 | count 'main;(__)?getppid')" = 4000 ]
	# The rest is one second of CPU time, of which those calls take a varying part.
	within $(($(count . <all) - 4000)) 425 575
	[ "$(sequences)" = "$(seq -s ' ' "$(grep -c ': ok' log)")" ]
	[ "$(stat -c %a spool spool/*.pb.gz | sort -u | xargs)" = '600 700' ]
	go tool pprof -tags all.pb.gz | grep zone
}

# milliseconds TYPE FUNCTION PROFILE [PPROF_FLAG...]
milliseconds() {
	go tool pprof "-sample_index=$1" -unit=ms -top -cum "${@:4}" "$3" |
		awk -v name="$2" '$NF == name { sum = $4 + 0 } END { print sum + 0 }'
}

@test "off-CPU time: a wait that outlasts windows gives each its share, and only once" {
	start_load 0.1
	eventually is_stopped "$TARGET"
	start_agent events=cpu-clock,off-cpu
	next_round
	next_round
	burn
	next_round
	stop_agent
	windows=(spool/*.pb.gz)
	for window in "${windows[@]:0:2}"; do
		stopped=$(milliseconds off_cpu main "$window" -tagfocus=state=stopped)
		within "$(awk "BEGIN { print $stopped / $(duration_of "$window") }")" 950 1050
	done
	merge "${windows[@]}"
	wall=$(($(milliseconds off_cpu main all.pb.gz | cut -d. -f1) + $(milliseconds cpu main all.pb.gz | cut -d. -f1)))
	within "$(awk "BEGIN { print $wall / $(duration_of all.pb.gz) }")" 950 1050
	within "$(milliseconds cpu work all.pb.gz)" 60 140
}

@test "sampling_period, stack_profile and unwind shape the samples" {
	start_load
	start_agent sampling_frequency=0 sampling_period=1000000 stack_profile=0
	eventually metric_reaches ktally_samples_written_total 20
	reload stack_profile=1 unwind=fp destination_directory=fp
	eventually spooled '(^|;)work ' fp
	stop_agent
	go tool pprof -raw spool/*.pb.gz | grep -x 'Period: 1000000'
	within "$(stacks spool/*.pb.gz | count '^work$')" 1 10000
	[ "$(stacks spool/*.pb.gz | count ';')" = 0 ]
	# The load has no frame pointers.
	[ "$(stacks fp/*.pb.gz | share '^\[truncated\];' 'work$')" = 100.00 ]
}

@test "a target that ends beside others leaves the agent idle" {
	pids=()
	for _ in 1 2 3 4; do
		start_load 1
		pids+=("$TARGET")
	done
	start_agent "process=${pids[*]}"
	before=$(metric process_cpu_seconds_total)
	for pid in "${pids[@]:1}"; do
		next_round
		kill -9 "$pid"
	done
	next_round
	within "$(awk "BEGIN { print $(metric process_cpu_seconds_total) - $before }")" 0 0.3
}

# Runs programs that are deleted before the agent can open them.
flood_is_stopped() {
	kill -STOP "$AGENT"
	(in_cgroup "$BATS_FILE_TMPDIR/binary_churn" jobs 6 6 0)
	kill -CONT "$AGENT"
	next_round
	logged 'further warnings about binaries are left out'
}

@test "warnings about binaries do not flood the log" {
	make_cgroup
	mkdir jobs
	start_agent
	eventually flood_is_stopped
	stop_agent
	[ "$(grep -c warning: log)" = 21 ]
}
