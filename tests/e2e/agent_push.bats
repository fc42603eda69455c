# Pushing, against a strict receiver. A breach of the API fails the test in teardown.
# jobs: 4
# shellcheck disable=SC2016 # jq has variables too
load common
load agent

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools go curl gojq /usr/bin/python3
}

teardown() {
	agent_teardown
}

# An agent that is told to stop has three seconds, which may not be enough for a backlog.
stop_when_caught_up() {
	eventually spool_is_empty
	stop_agent
}

# Each sample that was written arrived, and once.
all_arrived_once() {
	[ "$(requests 'accepted | map(.samples) | add')" = "$1" ]
	seen 'accepted | map(.id) | length == (unique | length)'
}

@test "each service is a series with its labels, and a restart repeats no part" {
	make_cgroup
	id=$(printf 'c0ffee%058d' 7)
	pod=kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice
	start_load_in "$CGROUP/system.slice/web@1.service"
	start_load_in "$CGROUP/kubepods.slice/$pod/cri-containerd-$id.scope"
	mkdir -p logs/containers
	touch "logs/containers/cart-5d_shop_app-server-$id.log"
	rules '{"status": 503, "after": 1}'
	start_receiver
	start_agent "push_url=http://127.0.0.1:$PORT/" push_tenant=team host=node7 label.zone=b \
		kubelet_log_directory=logs
	eventually seen 'any(.status == 503)'
	stop_agent
	written=$(logged_samples)
	rules '{}'
	launch_agent
	eventually metric_reaches 'ktally_push_profiles_total{result="delivered"}' 2
	stop_when_caught_up
	all_arrived_once $((written + $(logged_samples)))
	[ -z "$(sequences)" ]
	seen 'all(.tenant == "team" and .types == ["samples", "cpu"] and .sample_labels == [])'
	seen 'all(.labels | .__name__ == "process_cpu" and .host == "node7" and .zone == "b")'
	seen 'map(.labels.service_name) | unique == ["shop/app-server", "web"]'
	seen 'any(.labels | .systemd_unit == "web@1.service" and (.cgroup | endswith("/web@1.service")))'
	seen "any(.labels | [.namespace, .pod, .container, .container_id] ==
		[\"shop\", \"cart-5d\", \"app-server\", \"$id\"])"
	within "$(stacks receiver/*.pb.gz | share 'main;serve')" 95 100
}

@test "a server that is down, slow, throttling and failing costs no sample" {
	# No other test listens on this address, so the port stays free while the server is down.
	local host=127.0.0.2
	start_load
	start_receiver --host $host
	stop_receiver
	start_agent "push_url=http://$host:$PORT" push_timeout=60
	eventually logged 'push to .* failed.*onnect'

	rules '{"delay": 50}'
	start_receiver --host $host --port "$PORT"
	eventually seen 'length == 1'
	next_round
	next_round
	seen 'length == 1'
	stop_receiver

	rules '{"status": 429, "retry_after": 1}'
	# New settings are tried at once, which ends a long pause. It would end Retry-After's too.
	reload push_timeout=59
	start_receiver --host $host --port "$PORT"
	eventually seen 'any(.status == 429)'
	rules '{"status": 500}'
	eventually seen 'any(.status == 500)'
	seen '(map(select(.status == 500))[0].at - map(select(.status == 429))[-1].at) >= 0.99'
	rules '{}'
	eventually logged 'accepts profiles again'
	eventually metric_reaches 'ktally_push_requests_total{result="throttled"}' 1
	stop_when_caught_up
	all_arrived_once "$(logged_samples)"
	# Each window begins where the last one ended.
	seen 'accepted | sort_by(.sequence) | [range(1; length) as $i |
		.[$i].time_ms - .[$i - 1].time_ms - .[$i - 1].duration_ms | fabs < 5] | all'
}

@test "a profile that is refused, damaged or too old blocks no other" {
	start_load
	start_agent
	eventually logged 'round 3'
	stop_agent
	truncate -s 40 spool/ktally-0000000002-*
	rules '{"status": 400, "sequence": 1}'
	start_receiver
	start_agent "push_url=http://127.0.0.1:$PORT" keep_pushed=1
	eventually seen 'accepted | any(.sequence == 3)'
	logged 'refused profile 1: HTTP 400 .*as told'
	logged 'profile 2 is set aside'
	ls spool/ktally-000000000[12]-*.refused.pb.gz
	rules '{"status": 500}'
	reload push_max_age=2
	eventually metric_reaches 'ktally_push_profiles_total{result="expired"}' 1
	stop_agent
	ls spool/ktally-0000000003-*.pushed.pb.gz
	seen 'map(select(.sequence == 1)) | length == 1'
}

@test "TLS is verified, and credentials come from files" {
	need_tools openssl
	for name in server client; do
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
			-addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem 2>/dev/null
	done
	start_load
	rules '{"authorization": "Bearer s3cret"}'
	start_receiver --tls server.pem server.key --client-ca client.pem
	start_agent "push_url=https://127.0.0.1:$PORT" push_bearer_token_file=token \
		push_cert_file=client.pem push_key_file=client.key
	eventually logged 'push to .* failed.*cannot read the credentials in token'
	echo stale >token
	eventually logged 'push to .* failed.*certificate'
	seen 'length == 0'
	rm token
	reload push_ca_file=server.pem
	eventually logged 'cannot read the credentials' 2
	echo stale >token
	eventually logged 'HTTP 401.*credentials'
	printf '\xef\xbb\xbfs3cret\r\n' >token
	eventually seen 'accepted | any(.sequence == 1)'
	rules "{\"authorization\": \"Basic $(printf 'me:s3cret' | base64)\"}"
	echo me:s3cret >login
	reload push_bearer_token_file= push_basic_auth_file=login
	eventually seen 'accepted | any(.authorization | startswith("Basic"))'
	stop_when_caught_up
	all_arrived_once "$(logged_samples)"
	run ! grep s3cret log
}

@test "off-CPU time is pushed, alone and beside CPU time" {
	start_load
	start_receiver
	start_agent "push_url=http://127.0.0.1:$PORT" events=off-cpu
	eventually seen 'accepted | any(.types == ["samples", "off_cpu"])'
	reload events=cpu-clock,off-cpu
	eventually seen 'accepted | any(.types == ["samples", "cpu", "off_cpu", "wall"])'
	stop_when_caught_up
	all_arrived_once "$(logged_samples)"
}

@test "SIGTERM does not wait for a server that hangs" {
	start_load
	rules '{"delay": 100}'
	start_receiver
	start_agent "push_url=http://127.0.0.1:$PORT" push_timeout=100
	eventually seen 'length == 1'
	begun=$SECONDS
	stop_agent
	within $((SECONDS - begun)) 0 15
	[[ $(sequences) = '1 2'* ]]
}
