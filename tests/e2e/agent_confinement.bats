# The agent's binary server and its capabilities, seen from the outside. tests/unit/warden_test.c
# tries the guards from the inside.
# shellcheck disable=SC2034,SC2119,SC2120 # agent.bash reads the variables; arguments are optional
# jobs: 4
load common
load agent

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
}

teardown() {
	agent_teardown
}

# has_server [OTHER_THAN]: sets SERVER, once that process is confined.
has_server() {
	SERVER=$(pgrep -P "$AGENT" -x ktally-server) && [ "$SERVER" != "${1:-}" ] &&
		grep -qx $'NoNewPrivs:\t1' "/proc/$SERVER/status" &&
		(($(status_of "$SERVER" Seccomp_filters) > $(status_of "$AGENT" Seccomp_filters)))
}

# status_of PID KEY: the different values among its threads.
status_of() {
	awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1"/task/*/status | sort -u
}

# capabilities_of PID KEY
capabilities_of() {
	capsh --decode="$(status_of "$1" "$2")" | sed 's/.*=//; s/cap_//g'
}

is_gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

newest_window_has_names() {
	next_round
	next_round
	"$KTALLY" convert "$(find spool -name '*.pb.gz' | sort | tail -n 1)" --format folded -o - |
		grep '^_start;.*main;serve;work' >/dev/null
}

# Every round has ended well, and has left its window.
lost_no_window() {
	run ! grep -E 'round [0-9]+: [^o]' log
	[ "$(sequences)" = "$(seq "$(grep -cE 'round [0-9]+:' log)" | xargs)" ]
}

@test "the binary server has no capability, environment or descriptor of the agent's, and has limits" {
	start_load
	configure server_memory_limit=64M
	launch_agent env SECRET=sesame
	eventually spooled '^_start;.*main;serve;work'
	has_server
	for set in CapInh CapPrm CapEff CapAmb; do
		[ "$(status_of "$SERVER" $set)" = 0000000000000000 ]
	done
	run ! grep -a sesame "/proc/$SERVER/environ"
	holds_nothing "$SERVER"
	[ "$(find "/proc/$SERVER/fd" -lname 'socket:*' | wc -l)" = 1 ]
	[ "$(readlink "/proc/$SERVER/fd/1")" = /dev/null ]
	[ "$(<"/proc/$SERVER/oom_score_adj")" = 1000 ]
	limit=$(prlimit -p "$SERVER" --as --noheadings -o HARD)
	within $(((limit / 1024 - $(status_of "$SERVER" VmSize)) / 1024)) 1 72
	metric_reaches ktally_server_memory_bytes 1
	[ "$(metric ktally_server_cpu_seconds_total)" != 0 ]
	stop_agent
	is_gone "$SERVER"
}

@test "where user namespaces are allowed, it has no network and an empty root, after a restart too" {
	setpriv --bounding-set=-all unshare -U true || skip "this machine allows no user namespace"
	start_load
	start_agent
	for _ in first second; do
		eventually has_server "${SERVER:-}"
		for namespace in user net ipc; do
			[ "$(readlink "/proc/$SERVER/ns/$namespace")" != "$(readlink "/proc/$AGENT/ns/$namespace")" ]
		done
		[ "$(status_of "$SERVER" CapBnd)" = 0000000000000000 ]
		run ! grep eth "/proc/$SERVER/net/dev"
		[ -z "$(ls -A "/proc/$SERVER/root/" 2>/dev/null)" ]
		kill -9 "$SERVER"
	done
}

spool_mentions() {
	zcat spool/*.pb.gz 2>/dev/null | grep -aF "$1" >/dev/null
}

@test "under its filter, the server reads each kind of file that has names or lines" {
	need_tools dwz xz
	make_cgroup
	for kind in linked shared split; do
		flags=(-g "-ffile-prefix-map=$WORKLOADS=/from-$kind")
		[ $kind != split ] || flags+=(-gsplit-dwarf)
		build_workload $kind agent_load.c "${flags[@]}"
	done
	objcopy --only-keep-debug --compress-debug-sections=zlib linked linked.debug
	objcopy --strip-all --add-gnu-debuglink=linked.debug linked
	cp shared other
	dwz -m common.debug -M "$PWD/common.debug" shared other
	build_workload embedded agent_load.c -Dserve=serve_embedded
	objcopy --only-keep-debug embedded mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz embedded
	for kind in linked shared split embedded; do
		background in_cgroup ./$kind
	done
	start_agent source_lines=1
	for text in /from-{linked,shared,split}/agent_load.c serve_embedded; do
		eventually spool_mentions "$text"
	done
	run ! logged 'binary server'
}

@test "a server that is killed between requests is replaced, and no file is blamed" {
	start_load
	start_agent collection_interval=1h
	eventually has_server
	eventually metric_reaches ktally_samples_recorded_total 50
	kill -STOP "$TARGET"
	eventually is_stopped "$TARGET"
	# Once a profile has been served, no request is left.
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 200 ]
	cpu=$(metric ktally_server_cpu_seconds_total)
	kill -9 "$SERVER"
	eventually has_server "$SERVER"
	within "$(metric ktally_server_cpu_seconds_total)" "$cpu" 1000
	logged 'the binary server died of SIGKILL; starting another'
	metric_is 'ktally_server_restarts_total{cause="died"}' 1
	metric_is ktally_server_refused_files 0
	kill -CONT "$TARGET"
	reload collection_interval=1
	eventually newest_window_has_names
	stop_agent
	lost_no_window
}

# bats test_tags=long
@test "a server that is stopped is replaced, and no window or sample is lost" {
	start_load 1
	eventually is_stopped "$TARGET"
	start_agent
	next_round
	eventually has_server
	kill -STOP "$SERVER"
	eventually is_stopped "$SERVER"
	burn
	eventually logged 'the binary server hung'
	is_gone "$SERVER"
	metric_is 'ktally_server_restarts_total{cause="hung"}' 1
	eventually spooled '^_start;.*main;'
	next_round
	taken=$(metric ktally_samples_taken_total)
	metric_reaches ktally_samples_recorded_total "$taken"
	stop_agent
	lost_no_window
	[ "$(logged_samples)" -ge "$taken" ]
}

@test "the server outlasts a SIGTERM to both, for the last window; but not an agent that is killed" {
	start_load
	start_agent collection_interval=1h
	eventually has_server
	eventually metric_reaches ktally_samples_recorded_total 50
	kill -TERM "$SERVER"
	stop_agent
	spooled '^_start;.*main;serve;work'
	run ! logged 'binary server'

	start_agent
	eventually has_server
	kill -STOP "$SERVER"
	kill -9 "$AGENT"
	eventually is_gone "$SERVER"
}

@test "all threads of the agent keep only the capabilities that its settings need" {
	need_tools capsh
	kept=dac_read_search,ipc_lock,sys_ptrace,syslog,perfmon,bpf,checkpoint_restore
	with_admin=${kept/ptrace/ptrace,sys_admin}
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || kept=$with_admin
	start_load
	start_receiver
	start_agent "push_url=http://127.0.0.1:$PORT" keep_pushed=1
	for set in CapPrm CapEff CapBnd; do
		[ "$(capabilities_of "$AGENT" $set)" = "$kept" ]
	done
	[ "$(status_of "$AGENT" NoNewPrivs)" = 1 ]
	# They are enough to start sampling anew.
	reload sampling_frequency=299
	logged 'configuration reloaded'
	eventually newest_window_has_names
	install -d -o nobody theirs
	reload destination_directory=theirs/spool
	logged 'reload failed.*needs CAP_DAC_OVERRIDE.*restart'
	stop_agent

	start_agent destination_directory=theirs/spool events=cpu-clock,alloc
	[ "$(capabilities_of "$AGENT" CapPrm)" = "dac_override,$with_admin" ]
	eventually spooled . theirs/spool
}
