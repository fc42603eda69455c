# The Helm chart and its alerts. tests/kubernetes installs the chart in a real API server.
load common
load agent

CHART=$ROOT/deploy/helm/ktally

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	PATH=$(realpath -m "${RUNTIME_CACHE:-$ROOT/build/runtimes}")/helm-4/bin:$PATH
	export KUBECONFIG=$PWD/none
	need_tools helm gojq promtool
}

# render [HELM_OPTION...]: into objects.json, by their kinds.
render() {
	helm template probe "$CHART" -n tools "$@" | jq -s --yaml-input 'INDEX(.kind)' >objects.json
	jq -r '.ConfigMap.data."agent.conf"' objects.json >agent.conf
}

holds() {
	jq -e "$1" objects.json
}

@test "the chart's agent is that of daemonset.yaml, with the right to watch pods" {
	local pod='.spec.template.spec | [.hostPID, .nodeSelector, .tolerations, .volumes[1:],
		(.containers[] | del(.imagePullPolicy))]'
	helm lint --strict "$CHART"
	render
	diff <(jq ".DaemonSet | $pod" objects.json) \
		<(jq --yaml-input "select(.kind == \"DaemonSet\") | $pod" "$ROOT/deploy/daemonset.yaml")
	holds 'keys == ["ClusterRole", "ClusterRoleBinding", "ConfigMap", "DaemonSet", "ServiceAccount"]'
	holds '.ClusterRole.rules == [{apiGroups: [""], resources: ["pods"], verbs: ["list", "watch"]}]'
	holds ".ConfigMap.data | has(\"$CONSENT\")"
	grep -x "appVersion: $(sed -n 's/^VERSION := //p' "$ROOT/mk/version.mk")" "$CHART/Chart.yaml"

	render --set kubernetes.enabled=false,consent=false
	holds 'keys == ["ConfigMap", "DaemonSet", "ServiceAccount"]'
	holds '.DaemonSet.spec.template.spec.automountServiceAccountToken == false'
	holds '.ConfigMap.data | keys == ["agent.conf"]'
	"$KTALLY" agent -c agent.conf --check | grep -x serve_profiles=0
	run ! helm template probe "$CHART" --set rule=misspelt
}

@test "the chart's values become settings that the agent accepts" {
	cat >values.yaml <<-'END'
		settings: {push_url: "http://127.0.0.1:1", max_spool_bytes: 10000000, label.cluster: west}
		rules: ["drop namespace=kube-system", "set service=${namespace}/${workload}"]
		kubernetes: {podLabels: [app, team]}
		secretName: tokens
		extraCapabilities: [SYS_ADMIN]
		monitoring: {podMonitor: true, alerts: true, labels: {release: prometheus}}
	END
	render -f values.yaml
	"$KTALLY" agent -c agent.conf --set kubernetes_url=http://127.0.0.1:1 --check >settings
	for line in kubernetes=1 pod_labels=app,team max_spool_bytes=10000000 label.cluster=west \
		"rule.2=set service=\${namespace}/\${workload}"; do
		grep -xF "$line" settings
	done
	holds '.DaemonSet.spec.template.spec | .volumes[-1].secret.secretName == "tokens" and
		.containers[0].securityContext.capabilities.add[-1] == "SYS_ADMIN"'
	holds '[.PodMonitor, .PrometheusRule] | all(.metadata.labels.release == "prometheus")'
	diff <(jq .PrometheusRule.spec objects.json) <(jq --yaml-input . "$CHART/alerts.yaml")
}

@test "the alerts fire when they should, on metrics that exist" {
	promtool test rules "$BATS_TEST_DIRNAME/alerts_test.yaml"
	grep -o 'ktally_[a-z_]*' "$CHART/alerts.yaml" | sort -u | while read -r name; do
		grep -q "\`${name}[\`{]" "$ROOT"/docs/{agent,exporting,labels}.md || { echo "unknown: $name" && false; }
	done
}
