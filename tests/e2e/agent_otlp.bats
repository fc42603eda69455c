# Pushing OTLP, to a receiver that reads it with OpenTelemetry's own decoder.
# jobs: 4
# shellcheck disable=SC2016,SC2034 # jq has variables too, and agent.bash reads some of these
load common
load agent
load otlp

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools curl gojq /usr/bin/python3
	need_otlp
	RECEIVER_PYTHON=$OTLP_RUNTIME/bin/python
}

teardown() {
	agent_teardown
}

# all_stored_once SAMPLES
all_stored_once() {
	[ "$(requests 'accepted | map(.samples) | add')" = "$1" ]
	seen 'accepted | map(.id) | length == (unique | length)'
}

# The threads that do not serve HTTP.
threads() {
	cat "/proc/$AGENT"/task/*/comm 2>/dev/null | grep -vc MHD
}

has_threads() {
	[ "$(threads)" = "$1" ]
}

# Ends the load, and waits until its last window has been sent.
end_load() {
	kill "$TARGET"
	eventually logged 'round [0-9]+: no_target'
	eventually metric_is ktally_spool_waiting_profiles 0
}

@test "CPU time is samples/count, waits are off_cpu, and a service is a resource" {
	start_load
	start_receiver
	echo s3cret >token
	start_agent "otlp_url=http://127.0.0.1:$PORT" service=shop host=node7 label.zone=b otlp_tenant=team \
		push_tenant=other push_bearer_token_file=token
	eventually metric_reaches ktally_otlp_samples_total 1
	end_load
	stop_agent
	all_stored_once "$(logged_samples)"
	seen 'all(.type == "samples/count" and .period_type == "cpu/nanoseconds" and .period == 2004008)'
	seen 'all(.tenant == "team" and .authorization == null and .scope == "ktally")'
	seen 'all(.resource | ."service.name" == "shop" and ."host.name" == "node7" and .zone == "b")'
	seen 'all(.resource | has("process.executable.name") or has("process.pid") | not)'

	start_load
	start_agent "otlp_url=http://127.0.0.1:$PORT" service=both events=cpu-clock,off-cpu keep_pushed=1
	eventually seen 'map(select(.labels.service_name == "both").type) | unique | length == 2'
	end_load
	stop_agent
	both='accepted | map(select(.labels.service_name == "both"))'
	seen "$both | map([.type, .period]) | unique == [[\"off_cpu/nanoseconds\", 0], [\"samples/count\", 2004008]]"
	cpu=$("$KTALLY" report spool --sample-type cpu --format folded | awk '{ sum += $NF } END { printf "%.0f", sum / 2004008 }')
	[ "$(requests "$both | map(.samples) | add")" = "$cpu" ]
}

# bats test_tags=long
@test "only 429, 502, 503 and 504 are retried, and a partial success is not" {
	write_windows 1 3
	start_receiver
	rules '{"status": 429, "retry_after": 1}'
	start_idle_agent "otlp_url=http://127.0.0.1:$PORT/v1development/profiles"
	eventually metric_reaches 'ktally_otlp_requests_total{result="throttled"}' 2
	seen 'group_by(.request) | .[1][0].at - .[0][0].at >= 0.99'
	for status in 502 503 504; do
		rules "{\"status\": $status}"
		reload
		eventually logged "otlp to .* failed.*HTTP $status"
	done
	rules '{}'
	reload
	eventually spool_is_empty
	all_stored_once 8
	stop_agent

	for rule in '"status": '{400,401,404,413,500} '"rejected": 2'; do
		write_windows 1 3
		rules "{$rule}"
		: >receiver/requests.jsonl
		launch_agent
		eventually logged 'otlp: the server refused .*as told'
		stop_agent
		seen 'length == 3'
	done
	[ "$(find spool -name '*.refused.pb.gz' | wc -l)" = 6 ]
}

@test "each exporter keeps its own progress, also across a restart" {
	write_windows 3 5
	INBOX=collector rules '{"status": 503}'
	INBOX=collector start_receiver
	otlp=otlp_url=http://127.0.0.1:$PORT
	start_receiver
	echo s3cret >token
	start_idle_agent "push_url=http://127.0.0.1:$PORT" push_bearer_token_file=token "$otlp"
	eventually metric_is 'ktally_push_profiles_total{result="delivered"}' 3
	eventually metric_is ktally_push_backlog_profiles 0
	metric_is ktally_otlp_backlog_profiles 3
	stop_agent
	[ "$(sequences)" = '1 2 3' ]

	write_windows 1 5
	rules '{"status": 503}'
	INBOX=collector rules '{}'
	launch_agent
	eventually metric_is 'ktally_otlp_profiles_total{result="delivered"}' 4
	[ "$(sequences)" = 4 ]
	all_stored_once 36
	INBOX=collector all_stored_once 48
	INBOX=collector seen 'all(.authorization == null) and (accepted | map(.request) | unique | length == 4)'

	# An exporter that is turned off holds nothing back, and has no thread.
	before=$(threads)
	reload push_url=
	eventually spool_is_empty
	eventually has_threads $((before - 1))
}
