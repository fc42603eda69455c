# What the agent serves.
# jobs: 4
load common
load agent

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools go curl
}

teardown() {
	agent_teardown
}

@test "overlapping pulls each get their own seconds, and take nothing from the windows" {
	start_load 0.3
	start_agent
	background curl -fsS -o long.pb.gz "$URL/debug/pprof/profile?seconds=4"
	long=$!
	PPROF_TMPDIR=$PWD go tool pprof -proto -output idle.pb.gz -symbolize=none -seconds 1 \
		"$URL/debug/pprof/profile"
	burn
	wait "$long"
	stop_agent
	within "$(duration_of idle.pb.gz)" 1 3.9
	within "$(duration_of long.pb.gz)" 4 8
	[ "$(stacks idle.pb.gz | count work)" = 0 ]
	within "$(stacks long.pb.gz | count 'main;work')" 1 180
	within "$(stacks spool/*.pb.gz | count 'main;work')" 120 180
}

@test "between windows a pull samples for itself alone; pulls are bounded" {
	start_load
	configure collection_interval=1h sample_duration=1 use_fixed_seed=1
	launch_agent
	[[ $URL = http://127.0.0.1:* ]]
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 200 ]
	within "$(stacks body | count 'main;serve;work')" 1 150
	eventually holds_nothing "$AGENT"

	for seconds in 0 301 -1 1.5 x; do
		[ "$(http_status "/debug/pprof/profile?seconds=$seconds")" = 400 ]
	done
	[ "$(http_status /debug/pprof/heap)" = 404 ]
	[ "$(http_status /metrics -d x)" = 405 ]

	background curl -s --parallel --parallel-immediate -o 'pull#1' \
		"$URL/debug/pprof/profile?seconds=300&n=[1-18]"
	clients=$!
	eventually metric_is 'ktally_pulls_total{result="refused"}' 2
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 429 ]
	[ "$(http_status /healthz)" = 200 ]
	kill "$clients"
	eventually metric_is 'ktally_pulls_total{result="refused"}' 19
	eventually holds_nothing "$AGENT"

	reload serve_profiles=0
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 403 ]
	reload serve_profiles=1
	background curl -s "$URL/debug/pprof/profile?seconds=300"
	eventually metric_is ktally_sampling 1
	stop_agent
	[ -z "$(sequences)" ]
}

@test "connections are bounded, and idle ones do not hold up sampling" {
	start_load
	start_agent
	clients=()
	for _ in {1..80}; do
		exec {client}<>"/dev/tcp/127.0.0.1/${URL##*:}"
		clients+=("$client")
	done
	next_round
	next_round
	within "$(find "/proc/$AGENT/task" -mindepth 1 -maxdepth 1 | wc -l)" 64 68
	for client in "${clients[@]}"; do
		exec {client}>&-
	done
	eventually curl -fs "$URL/healthz"
}

@test "the metrics pass promtool, add up, and are all in the manual" {
	need_tools promtool
	start_load
	start_agent
	curl -fsS "$URL/metrics" | promtool check metrics
	eventually metric_reaches ktally_samples_written_total 1
	curl -fsS "$URL/metrics" >page
	promtool check metrics <page
	sum() {
		awk -v name="^$1" '$1 ~ name { sum += $2 } END { print sum }' page
	}
	[ "$(sum ktally_samples_taken)" = "$(sum 'ktally_samples_(recorded|lost)')" ]
	[ "$(sum ktally_samples_recorded)" = "$(sum ktally_stacks)" ]
	within "$(sum ktally_whole_stacks_ratio)" 0.9 1
	within "$(sum ktally_bpf_seconds)" 0.000001 1
	within "$(sum ktally_spool_bytes)" 100 100000
	within "$(sum ktally_bpf_map_bytes)" 100000 50000000
	{
		sed -n 's/^# TYPE \([^ ]*\).*/\1/p' page
		"$KTALLY" agent --check | cut -d= -f1
	} | while read -r name; do
		grep -q "\`${name}[\`{]" "$ROOT/docs/agent.md" || { echo "undocumented: $name" && false; }
	done
}
