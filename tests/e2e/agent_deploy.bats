# The files in deploy/.
load common
load agent

setup() {
	agent_setup
	containers=()
}

teardown() {
	for name in "${containers[@]}"; do
		runc --root runc delete --force "$name"
	done
	agent_teardown
}

capabilities_in() {
	sed -n 's/^ *add: \[\(.*\)\]/\1/p' "$ROOT/deploy/$1" | sed 's/,//g; s/[A-Z_]\+/CAP_&/g'
}

@test "systemd accepts the unit, and all deployments ask for the same capabilities" {
	need_tools systemd-analyze
	sed "s#/usr/bin/ktally#$(realpath "$KTALLY")#" "$ROOT/deploy/ktally-agent.service" >a.service
	run -0 systemd-analyze verify ./a.service
	[[ $output != *a.service* ]]
	grep -x "CapabilityBoundingSet=$(capabilities_in sidecar.yaml)" a.service
	[ "$(capabilities_in daemonset.yaml)" = "$(capabilities_in sidecar.yaml)" ]
}

@test "the example settings are the defaults, and the manifests' settings are valid" {
	sed -n 's/^#\([a-z_]*=\)/\1/p' "$ROOT/deploy/agent.conf" >example.conf
	[ "$("$KTALLY" agent -c example.conf --check)" = "$("$KTALLY" agent --check)" ]
	sed -n '/agent.conf: |/,/^  [^ ]/s/^    //p' "$ROOT/deploy/daemonset.yaml" >daemonset.conf
	"$KTALLY" agent -c daemonset.conf --check | grep -x serve_profiles=0
	mapfile -t settings < <(grep -o -- '--set=.*' "$ROOT/deploy/sidecar.yaml")
	"$KTALLY" agent "${settings[@]}" --check | grep -x service=example
}

# container NAME JQ_FILTER COMMAND...: its root has the host's /usr, and what NAME/rootfs holds.
container() {
	local name=$1 filter=$2 id=ktally-test-$$-$RANDOM
	shift 2
	mkdir -p "$name/rootfs/usr"
	ln -s usr/lib usr/lib64 usr/bin "$name/rootfs"
	(cd "$name" && runc spec)
	jq --argjson args "$(printf '%s\n' "$@" | jq -R . | jq -s .)" "
		.process.args = \$args | .process.terminal = false | del(.process.rlimits) |
		.process.capabilities = {} | del(.linux.resources) |
		.mounts += [{destination: \"/usr\", source: \"/usr\", options: [\"rbind\", \"ro\"]}] |
		$filter" "$name/config.json" >config.json
	mv config.json "$name"
	containers+=("$id")
	runc --root runc run -d --no-new-keyring -b "$name" --pid-file "$PWD/$name.pid" "$id" \
		</dev/null &>>log 3>&-
}

@test "a sidecar with the manifest's capabilities profiles another container" {
	need_tools runc jq go
	mkdir -p app/rootfs/opt sidecar/rootfs spool
	build_workload app/rootfs/opt/server agent_load.c
	chmod 711 app/rootfs/opt app/rootfs/opt/server
	container app '.process.user = {uid: 1000, gid: 1000}' /opt/server
	cp "$KTALLY" sidecar/rootfs/ktally
	capabilities=$(capabilities_in sidecar.yaml | jq -R 'split(" ")')
	container sidecar "
		.process.capabilities = ($capabilities | {bounding: ., effective: ., permitted: .}) |
		(.linux.namespaces[] | select(.type == \"pid\")).path = \"/proc/$(<app.pid)/ns/pid\" |
		.mounts += [{destination: \"/var/lib/ktally\", source: \"$PWD/spool\", options: [\"bind\"]}]" \
		/ktally agent --set require_opt_in=0 --set process=1 --set collection_interval=1 \
		--set sampling_frequency=999 --set events=cpu-clock,off-cpu --set sample_labels=pid
	eventually logged 'round 1: ok'
	merged_stacks spool/*.pb.gz >all
	within "$(share '^_start;.*;main;serve;(work|rest)' <all)" 95 100
	# The kernel's frames have names too.
	within "$(count 'rest;.*;do_nanosleep' <all)" 1 1000
	go tool pprof -raw spool/*.pb.gz | grep -F 'pid:[1]'
}
