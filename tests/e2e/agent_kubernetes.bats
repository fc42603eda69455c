# Labels from the Kubernetes API, against a stand-in. tests/kubernetes has the real server.
# jobs: 4
load common
load agent
load labels

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools gojq openssl
	make_cgroup
	mkdir api account
	make_certificate server
	cp server.crt account/ca.crt
	echo first | tee api/token >account/token
	touch api/requests.jsonl api/sent
	bookmark
	background /usr/bin/python3 "$WORKLOADS/kubernetes_api.py" api server.crt server.key
	eventually test -s api/port
	KUBERNETES_SERVICE_PORT=$(<api/port)
	export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT
	settings=(kubernetes=1 kubernetes_account_directory=account host=node7)
}

teardown() {
	cat api/requests.jsonl
	agent_teardown
}

bookmark() {
	echo '{"type": "BOOKMARK", "object": {}}' >>api/events.jsonl
}

# pod TYPE NUMBER DEPLOYMENT [PROFILE_ANNOTATION]
pod() {
	jq -nc --arg type "$1" --arg uid "$(pod_uid "$2")" --arg id "$(container_id "$2")" \
		--arg name "$3" --arg profile "${4:-true}" '{$type, object: {
		metadata: {$uid, name: "\($name)-5d-x", namespace: "shop",
			annotations: {"ktally/profile": $profile},
			labels: {"pod-template-hash": "5d", "app.kubernetes.io/version": "1.2", other: "x"},
			ownerReferences: [{controller: true, kind: "ReplicaSet", name: "\($name)-5d"}]},
		status: {containerStatuses: [{$name, containerID: "containerd://\($id)"}]}}}' >>api/events.jsonl
}

# asked JQ_FILTER: over the array of all requests.
asked() {
	[ "$(jq -s "$1" api/requests.jsonl)" = true ]
}

@test "pods get their workload and chosen labels, and an annotation opts one out" {
	pod ADDED 1 cart
	pod ADDED 2 vault false
	start_agent "${settings[@]}" events=cpu-clock,off-cpu pod_labels=app.kubernetes.io/version,absent
	eventually metric_is ktally_kubernetes_pods 2
	start_in "$(pod_cgroup 1)" agent_load 0.01
	cart=$TARGET
	eventually is_stopped "$cart"
	start_in "$(pod_cgroup 2)"
	pod ADDED 3 keys false
	pod ADDED 4 search
	eventually metric_is ktally_kubernetes_pods 4
	start_in "$(pod_cgroup 3)"
	start_in "$(pod_cgroup 4)"
	# The first load may have stopped before its verdict came. Verdicts come in order, so it has one
	# now. From here on it stays blocked, and is a sample of each window until it opts out.
	eventually has_values workload search --label service=shop/search
	TARGET=$cart burn
	forget_windows
	eventually has_values workload 'cart search'
	wait_for_drops
	has_values service 'shop/cart shop/search'
	has_values pod 'cart-5d-x search-5d-x'
	has_values workload_kind Deployment
	has_values label_app_kubernetes_io_version 1.2
	run ! zgrep -e label_other -e label_absent spool/*.pb.gz

	pod MODIFIED 1 cart false
	pod MODIFIED 2 vault
	pod DELETED 4 search
	eventually metric_is ktally_kubernetes_pods 3
	forget_windows
	# A deleted pod's containers may run on for a moment.
	eventually has_values workload 'search vault'
	asked 'length == 2 and all(.path == "/api/v1/pods" and (.fieldSelector | startswith("spec.nodeName=node7,")))'
	curl -fsS "$URL/metrics" | sed -n 's/^# TYPE \(ktally_kubernetes[^ ]*\).*/\1/p' >names
	[ "$(grep -cFf names "$ROOT/docs/labels.md")" = 4 ]
	stop_agent
}

@test "a watch goes on from its bookmark with the new token, and lists again once that is gone" {
	pod ADDED 1 cart
	start_agent "${settings[@]}"
	eventually metric_is ktally_kubernetes_up 1
	pod ADDED 2 search
	bookmark
	eventually grep -qx 4 api/sent
	replace account/token second
	replace api/token second
	replace api/rules '{"oldest": 4}'
	eventually asked 'last | .token == "second" and .status == 200'
	asked 'last | .watch == "true" and .allowWatchBookmarks == "true" and .resourceVersion == "4"'
	[ "$(metric ktally_kubernetes_lists_total)" = 1 ]

	replace api/rules '{"status": 503}'
	eventually logged 'HTTP 503'
	eventually metric_is ktally_kubernetes_up 0
	pod DELETED 1 cart
	replace api/rules '{"oldest": 5}'
	eventually metric_is ktally_kubernetes_pods 1
	asked 'map(select(.watch | not) | .resourceVersion) == ["0", null]'
	eventually metric_is ktally_kubernetes_up 1
	[ "$(grep -c 'cannot watch pods.*HTTP 503 refused with 503' log)" = 1 ]
	logged 'the API server answers again'
}

# bats test_tags=long
@test "a server that refuses costs labels and no profiles, and is asked ever less often" {
	pod ADDED 1 cart
	replace api/rules '{"status": 403, "retry_after": 1}'
	mkdir -p logs/containers
	touch "logs/containers/cart-5d-x_shop_cart-$(container_id 1).log"
	start_in "$(pod_cgroup 1)"
	start_agent "${settings[@]}" kubelet_log_directory=logs 'rule.x=keep workload=cart'
	eventually has_values service shop/cart
	eventually logged 'HTTP 403.*let the service account list and watch pods'
	[ "$(http_status /healthz)" = 200 ]
	eventually asked 'length >= 4'
	asked '.[1].time - .[0].time > 1.125 and .[3].time - .[2].time > 1.5'
	replace api/rules '{}'
	eventually has_values workload cart --label workload_kind=Deployment
}

# bats test_tags=long
@test "a server that never answers holds up neither sampling nor the end" {
	replace api/rules '{"stall": true}'
	start_in "$(pod_cgroup 1)"
	start_agent "${settings[@]}"
	eventually has_values service "$(container_id 1 | head -c 12)"
	eventually asked 'length >= 1'
	stop_agent
}

@test "the token goes only to a server that the account's CA vouches for" {
	make_certificate other
	cp other.crt account/ca.crt
	start_agent "${settings[@]}"
	eventually logged 'cannot watch pods.*certificate'
	asked 'length == 0'
	replace account/ca.crt "$(<server.crt)"
	eventually metric_is ktally_kubernetes_up 1

	reload kubernetes=0
	eventually metric_is ktally_kubernetes_up ''
	rm account/token
	run -1 "$KTALLY" agent -c agent.conf --set kubernetes=1 --check
	[[ $output = *"kubernetes_url=https://127.0.0.1:$KUBERNETES_SERVICE_PORT"*'cannot read the credentials in account/token'* ]]
}
