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
	# All of its work must fall within the long pull.
	renice -n -20 -p "$TARGET"
	start_agent
	background curl -fsS -o long.pb.gz "$URL/debug/pprof/profile?seconds=6"
	long=$!
	curl -fsS -o idle.pb.gz "$URL/debug/pprof/profile?seconds=1"
	burn
	wait "$long"
	stop_agent
	within "$(duration_of idle.pb.gz)" 1 3.9
	within "$(duration_of long.pb.gz)" 6 10
	[ "$(stacks idle.pb.gz | count work)" = 0 ]
	worked=$(stacks spool/*.pb.gz | count 'main;work')
	within "$worked" 120 180
	[ "$(stacks long.pb.gz | count 'main;work')" = "$worked" ]
}

@test "between windows a pull samples for itself alone; pulls are bounded" {
	start_load
	configure collection_interval=1h sample_duration=1 use_fixed_seed=1
	launch_agent
	[[ $URL = http://127.0.0.1:* ]]
	PPROF_TMPDIR=$PWD go tool pprof -proto -output pulled.pb.gz -symbolize=none -seconds 1 -timeout 120 \
		"$URL/debug/pprof/profile"
	within "$(duration_of pulled.pb.gz)" 1 3.9
	holds_the_load pulled.pb.gz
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

# bats test_tags=long
@test "Prometheus's discovery finds the services, and a scrape selects one" {
	need_tools promtool gojq
	make_cgroup
	start_load_in "$CGROUP/web.service"
	start_load_in "$CGROUP/a&b.service"
	start_agent
	two_targets() {
		[ "$(curl -fsS "$URL/targets" | jq -c 'map(.labels.service)')" = '["a&b","web"]' ]
	}
	eventually two_targets
	echo "scrape_configs: [{job_name: k, http_sd_configs: [{url: '$URL/targets'}]}]" >scrape.yml
	discovered() {
		promtool check service-discovery --timeout 1s scrape.yml k >found &&
			jq -e --arg at "${URL#http://}" 'map(.labels | [.__address__, .service, .__param_service]) |
				sort == [[$at, "a&b", "a&b"], [$at, "web", "web"]]' found
	}
	eventually discovered

	# pulled SERVICE: prints the services in its profile.
	pulled() {
		curl -fsS -G -o one.pb.gz --data-urlencode "service=$1" "$URL/debug/pprof/profile?seconds=1"
		go tool pprof -symbolize=none -raw one.pb.gz | { grep -o 'service:\[[^]]*]' || :; } | sort -u
	}
	holds_only() {
		services=$(pulled "$1")
		[ -n "$services" ]
	}
	eventually holds_only 'a&b'
	[ "$services" = 'service:[a&b]' ]
	[ -z "$(pulled absent)" ]
	# Parca takes a profile without a duration for a running total.
	go tool pprof -symbolize=none -raw one.pb.gz | grep '^Duration'

	reload serve_profiles=0
	[ "$(http_status /targets)" = 403 ]
}

@test "scrapes of single services are not bound by the limits on other requests" {
	start_load
	start_agent
	# In steps, since a connection counts as any other until its request has been read.
	for count in 40 80 120; do
		background curl -s --parallel --parallel-immediate -o "pull$count-#1" \
			"$URL/debug/pprof/profile?seconds=300&service=s[1-40]"
		eventually metric_is ktally_pulls_waiting "$count"
	done
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 200 ]
	metric_is 'ktally_pulls_total{result="refused"}' 0
}

# has_connections COUNT: each has a thread, which libmicrohttpd names.
has_connections() {
	[ "$(cat "/proc/$AGENT"/task/*/comm | grep -cx MHD-connection)" = "$1" ]
}

@test "connections are bounded, and idle ones do not hold up sampling" {
	start_load
	start_agent
	eventually has_connections 0
	clients=()
	for _ in {1..80}; do
		exec {client}<>"/dev/tcp/127.0.0.1/${URL##*:}"
		clients+=("$client")
	done
	eventually has_connections 64
	next_round
	next_round
	has_connections 64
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
		grep -q "\`${name}[\`{]" "$ROOT"/docs/{agent,exporting}.md || { echo "undocumented: $name" && false; }
	done
}
