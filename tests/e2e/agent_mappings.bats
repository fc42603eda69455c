# The agent with code that moves, and with a process that has 30,000 mappings of code.
load common
load agent

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload crowd crowd.c
	build_workload moved_code moved_code.c
	build_workload alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
	build_workload omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048
	export BIN=$PWD
}

setup() {
	agent_setup
	need_tools curl
	make_cgroup
}

teardown() {
	agent_teardown
}

# start_crowd COUNT MODE: the first call sets `maps_bytes`.
start_crowd() {
	background in_cgroup "$BIN/crowd" "$@" >"$2.out"
	eventually grep -q ready "$2.out"
	maps_bytes=${maps_bytes:-$(wc -c <"/proc/$!/maps")}
}

bytes_read() {
	awk '$1 == "rchar:" { print $2 }' "/proc/$AGENT/io"
}

# While the command runs, the agent reads the process's maps once at most. Unlike CPU time, that does
# not depend on how busy the machine is.
reads_little() {
	local before
	eventually spooled 'main;.*work;portable'
	next_round
	before=$(bytes_read)
	"$@"
	next_round
	within $(($(bytes_read) - before)) 0 $((maps_bytes * 3 / 2))
}

@test "a large process that moves code faster than it can be read keeps its names, and is not read again" {
	start_crowd 30000 race
	start_agent
	reads_little next_round
	stop_agent
	"$KTALLY" convert "$(find spool -name '*.pb.gz' | sort | tail -n 2 | head -n 1)" -o out.folded
	within "$(share '^_start;.*;main;work;portable' <out.folded)" 60 100
}

@test "a large process is not read again when another overflows the ring" {
	take_process_records
	start_crowd 30000 still
	start_agent memory_budget=48M
	start_crowd 1 flood
	flooder=$!
	# It sleeps once after each flood.
	floods() { awk '$1 == "voluntary_ctxt_switches:" { print $2 }' "/proc/$flooder/status"; }
	floods_reach() { (($(floods) >= $1)); }
	overflow() {
		for _ in 1 2 3; do
			kill -STOP "$AGENT"
			eventually floods_reach $(($(floods) + 4))
			kill -CONT "$AGENT"
			sleep 0.2
		done
	}
	reads_little overflow
	eventually metric_reaches ktally_process_events_lost_total 1
}

@test "a window's perf.data has the mappings that its samples need, and not all of every child" {
	need_tools perf
	start_crowd 30000 fork
	start_agent perf_data=1
	next_round
	next_round
	next_round
	stop_agent
	data=$(find spool -name '*.data' | sort | sed -n 3p)
	within "$(stat -c %s "$data")" 1 $((maps_bytes / 2))
	"$KTALLY" convert "$data" -o from_data.folded
	"$KTALLY" convert "${data%.data}.pb.gz" -o from_pprof.folded
	whole='^_start;.*;main;.*work;portable'
	within "$(count "$whole" <from_data.folded)" 1 1000
	[ "$(count "$whole" <from_data.folded)" = "$(count "$whole" <from_pprof.folded)" ]
	perf script -i "$data" -F ip,sym --no-inline | grep -w portable >/dev/null
}

@test "the agent follows mremap, a copy of code, and a return to the cgroup" {
	mkdir "$CGROUP/target" "$CGROUP/other"
	start_agent "cgroup=$CGROUP/target"
	moved=("$BIN/moved_code" "$BIN/alpha.so" "$BIN/omega.so")
	enter=join=$CGROUP/target/cgroup.procs
	mkfifo never
	for steps in 'first over second' "first join=$CGROUP/other/cgroup.procs reload $enter second" \
		'copy=memfd first'; do
		# shellcheck disable=SC2086
		"${moved[@]}" "$enter" exec "${moved[@]}" $steps wait <>never >out 3>&- &
		started+=($!)
		eventually grep -q ready out
		rm out
	done
	next_round
	next_round
	stop_agent
	"$KTALLY" convert spool -o out.folded
	within "$(count '^_start;.*;via_first;twin_run;alpha' <out.folded)" 120 190
	within "$(count '^_start;.*;via_second;twin_run;omega' <out.folded)" 80 125
	[ "$(count 'via_first.*omega|via_second.*alpha' <out.folded)" = 0 ]
}
