# The agent and the chart against a real control plane on loopback: `make test-kubernetes`.
# There is no kubelet, so the test makes the pods' cgroups and reports their containers.
load ../e2e/common
load ../e2e/agent
load ../e2e/labels

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	local runtimes
	runtimes=$(realpath -m "${RUNTIME_CACHE:-$ROOT/build/runtimes}")
	PATH=$runtimes/kubernetes-1.34/bin:$runtimes/helm-4/bin:$PATH
	agent_setup
	need_tools etcd kube-apiserver kube-controller-manager kubectl helm openssl gojq
	make_cgroup
	export KUBECONFIG=$PWD/kubeconfig
}

teardown() {
	tail -n 5 ./*.log
	agent_teardown
}

free_ports() {
	/usr/bin/python3 -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(s.getsockname()[1] for s in sockets))'
}

start_api_server() {
	background kube-apiserver --etcd-servers="http://127.0.0.1:$ETCD_PORT" --bind-address=127.0.0.1 \
		--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port="$PORT" \
		--tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv \
		--authorization-mode=RBAC --service-account-issuer=https://127.0.0.1 \
		--service-account-key-file=signer.key --service-account-signing-key-file=signer.key \
		--service-cluster-ip-range=10.0.0.0/24 &>>apiserver.log
	API_SERVER=$!
	PATIENCE=300 eventually is_ready
}

is_ready() {
	sleep 1
	curl -fs --cacert server.crt -H 'Authorization: Bearer admin' "https://127.0.0.1:$PORT/readyz"
}

start_cluster() {
	local peer_port
	read -r PORT ETCD_PORT peer_port < <(free_ports)
	make_certificate server
	openssl genrsa -out signer.key 2048
	echo admin,admin,admin,system:masters >tokens.csv
	jq -n "{apiVersion: \"v1\", kind: \"Config\", \"current-context\": \"test\",
		clusters: [{name: \"test\", cluster: {server: \"https://127.0.0.1:$PORT\", \"certificate-authority\": \"server.crt\"}}],
		users: [{name: \"test\", user: {token: \"admin\"}}],
		contexts: [{name: \"test\", context: {cluster: \"test\", user: \"test\", namespace: \"shop\"}}]}" >kubeconfig
	background etcd --data-dir etcd --{listen,advertise}-client-urls="http://127.0.0.1:$ETCD_PORT" \
		--{listen,initial-advertise}-peer-urls="http://127.0.0.1:$peer_port" \
		--initial-cluster="default=http://127.0.0.1:$peer_port" &>etcd.log
	start_api_server
	background kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false \
		--controllers=serviceaccount,deployment,replicaset,statefulset,daemonset,job,cronjob &>controllers.log
}

# template NAME NODE [RESTART_POLICY]
template() {
	echo "{metadata: {labels: {app: $1}}, spec: {nodeName: $2, restartPolicy: ${3:-Always},
		tolerations: [{operator: Exists}], containers: [{name: main, image: none}]}}"
}

create_workloads() {
	kubectl create namespace shop
	kubectl apply -f - <<-END
		apiVersion: v1
		kind: List
		items:
		- {apiVersion: v1, kind: Node, metadata: {name: node7, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}}}
		- {apiVersion: apps/v1, kind: Deployment, metadata: {name: cart},
		   spec: {selector: {matchLabels: {app: cart}}, template: $(template cart node7)}}
		- {apiVersion: apps/v1, kind: Deployment, metadata: {name: far},
		   spec: {selector: {matchLabels: {app: far}}, template: $(template far node8)}}
		- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
		   spec: {selector: {matchLabels: {app: db}}, template: $(template db node7)}}
		- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs},
		   spec: {selector: {matchLabels: {app: logs}}, template: $(template logs node7)}}
		- {apiVersion: batch/v1, kind: Job, metadata: {name: import-20260101},
		   spec: {template: $(template import node7 Never)}}
		- {apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: "* * * * *",
		   concurrencyPolicy: Forbid, jobTemplate: {spec: {template: $(template backup node7 Never)}}}}
	END
}

# find_pod KUBECTL_OPTION...: into pod.json.
find_pod() {
	kubectl get pods -o json "$@" | jq -e '.items[0].metadata' >pod.json || { sleep 1 && false; }
}

# run_pod APP NUMBER
run_pod() {
	local id
	id=$(container_id "$2")
	eventually find_pod -l "app=$1"
	kubectl patch pod "$(jq -r .name pod.json)" --subresource=status --type=merge -p \
		"{\"status\": {\"containerStatuses\": [{\"name\": \"main\", \"containerID\": \"containerd://$id\"}]}}"
	start_in "$CGROUP/kubepods/pod$(jq -r .uid pod.json)/$id"
}

@test "the chart's service account gives real workloads their labels, through an outage" {
	start_cluster
	create_workloads
	kubectl apply --dry-run=server --validate=strict -f "$ROOT/deploy/sidecar.yaml"
	kubectl create namespace tools
	kubectl label namespace tools pod-security.kubernetes.io/enforce=privileged
	helm install ktally "$ROOT/deploy/helm/ktally" -n tools --set 'kubernetes.podLabels={app}'
	eventually find_pod -n tools
	mkdir account
	cp server.crt account/ca.crt
	kubectl -n tools create token ktally >account/token
	mapfile -t settings < <(kubectl -n tools get configmap ktally -o 'jsonpath={.data.agent\.conf}' |
		grep -v -e ^listen -e ^config_directory)
	KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=$PORT start_agent "${settings[@]}" \
		host=node7 kubernetes_account_directory=account sampling_frequency=99 \
		"rule.x=set service=\${workload_kind}/\${workload}"
	number=0
	for app in cart db logs import backup; do
		run_pod $app $((++number))
	done
	all='CronJob/backup DaemonSet/logs Deployment/cart Job/import-20260101 StatefulSet/db'
	eventually has_values service "$all" --label container=main
	has_values label_app 'backup cart db import logs' --label container=main
	metric_is ktally_kubernetes_pods 5
	metric_is ktally_kubernetes_failures_total 0

	kubectl annotate pod db-0 ktally/profile=false
	wait_for_drops
	# The old token is void from here on, because its service account is another one.
	kubectl -n tools delete serviceaccount ktally
	kubectl -n tools create serviceaccount ktally
	kill -9 "$API_SERVER"
	eventually metric_is ktally_kubernetes_up 0
	forget_windows
	eventually has_values service "${all% *}"

	start_api_server
	eventually logged 'HTTP 401'
	replace account/token "$(kubectl -n tools create token ktally)"
	kubectl annotate pod db-0 ktally/profile-
	eventually has_values service "$all"
	stop_agent
}
