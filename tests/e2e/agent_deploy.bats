# The files in deploy/.
# jobs: 4
load common
load agent

setup() {
	agent_setup
	containers=()
}

teardown() {
	for name in "${containers[@]}"; do
		runc --root "$BATS_TEST_TMPDIR/runc" delete --force "$name"
	done
	tail -n 20 "$BATS_TEST_TMPDIR"/*/log 2>/dev/null || :
	agent_teardown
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
	local name=$1 filter=$2 id=$TEST_PREFIX-$$-$1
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
		</dev/null &>"$name/log" 3>&-
}

# A server of another user, whose code is in a library that has been deleted.
start_application() {
	mkdir -p app/rootfs/opt
	build_workload app/rootfs/opt/libserver.so agent_load.c -shared -fPIC
	gcc -o app/rootfs/opt/server -Lapp/rootfs/opt -lserver -Wl,-rpath,/opt
	chown -R 1000:1000 app/rootfs/opt
	chmod -R 700 app/rootfs/opt
	container app '.process.user = {uid: 1000, gid: 1000}' /opt/server
	TARGET=$(<app.pid)
	eventually grep -q libserver.so "/proc/$TARGET/maps"
	rm app/rootfs/opt/libserver.so
}

# agent_container NAME CAPABILITIES JQ_FILTER SETTING...: one round, into NAME/spool.
agent_container() {
	local name=$1 capabilities=$2 filter=$3
	shift 3
	mkdir -p "$name/spool" "$name/rootfs"
	touch "$name"/rootfs/ktally{,-agent}
	container "$name" "
		.process.capabilities =
			(\"$capabilities\" | split(\" \") | {bounding: ., effective: ., permitted: .}) |
		.mounts += [
			{destination: \"/ktally\", source: \"$(realpath "$KTALLY")\", options: [\"bind\", \"ro\"]},
			{destination: \"/ktally-agent\", source: \"$(realpath "$KTALLY")-agent\", options: [\"bind\", \"ro\"]},
			{destination: \"/var/lib/ktally\", source: \"$PWD/$name/spool\", options: [\"bind\"]}] |
		$filter" /ktally agent --set={require_opt_in=0,collection_interval=1,main_loop_iterations=1} \
		--set=sampling_frequency=499 "${@/#/--set=}"
}

# sidecar NAME CAPABILITIES
sidecar() {
	agent_container "$1" "$2" \
		"(.linux.namespaces[] | select(.type == \"pid\")).path = \"/proc/$TARGET/ns/pid\"" \
		process=1 events=cpu-clock,off-cpu sample_labels=pid
}

# bats test_tags=long,sanitized
@test "a sidecar profiles another container with the manifest's capabilities, and needs each" {
	need_tools runc gojq go
	start_application
	all=$(capabilities_in sidecar.yaml)
	sidecar with_all "$all"
	for capability in $all; do
		sidecar "no_$capability" "$(xargs <<<"${all/$capability/}")"
	done
	for name in with_all no_*/; do
		eventually grep -q 'round 1' "$name/log"
	done

	stacks with_all/spool/*.pb.gz >all
	within "$(share '^_start;.*;main;serve;(work|rest)' <all)" 95 100
	within "$(count 'rest;.*;do_nanosleep' <all)" 1 1000
	go tool pprof -raw with_all/spool/*.pb.gz | grep -cF 'pid:[1]'

	for capability in $all; do
		cd "$BATS_TEST_TMPDIR/no_$capability"
		case $capability in
		CAP_BPF | CAP_PERFMON) grep "needs $capability" log ;;
		CAP_SYSLOG)
			# Some machines show the kernel's addresses to everyone.
			[ "$(</proc/sys/kernel/perf_event_paranoid)" -le 1 ] ||
				grep 'no names for the kernel.*CAP_SYSLOG' log
			;;
		*)
			stacks spool/*.pb.gz >all
			[ "$(count . <all)" -gt 0 ]
			[ "$(count ';serve;' <all)" = 0 ]
			grep warning: log
			;;
		esac
	done
}

@test "with the DaemonSet's view of the node, samples carry their pod's labels" {
	need_tools runc gojq go
	make_cgroup
	start_application
	id=$(printf 'c0ffee%058d' 7)
	path=kubepods/pod11111111-2222-3333-4444-555555555555/$id
	mkdir -p "$CGROUP/$path" logs
	echo "$TARGET" >"$CGROUP/$path/cgroup.procs"
	touch "logs/cart-5d_shop_server-$id.log"
	agent_container node "$(capabilities_in daemonset.yaml)" "
		.linux.namespaces |= map(select(.type != \"pid\" and .type != \"cgroup\")) + [{type: \"cgroup\"}] |
		.mounts |= map(select(.type != \"cgroup\")) + [
			{destination: \"/sys/fs/cgroup\", source: \"${CGROUP%/*}\", options: [\"bind\", \"ro\"]},
			{destination: \"/var/log/containers\", source: \"$PWD/logs\", options: [\"bind\", \"ro\"]}]" \
		"cgroup=/${CGROUP##*/}"
	eventually grep -q 'round 1' node/log
	go tool pprof -raw node/spool/*.pb.gz >raw
	for label in "cgroup:[/${CGROUP##*/}/$path]" 'service:[shop/server]' 'pod:[cart-5d]' "container_id:[$id]"; do
		grep -qF "$label" raw
	done
	within "$(stacks node/spool/*.pb.gz | share '^_start;.*;main;serve')" 95 100
}
