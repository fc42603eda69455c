# The labels of containers, and the rules that act on them.
# jobs: 4
load common
load agent
load labels

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools gojq
	make_cgroup
}

teardown() {
	agent_teardown
	[ -z "${V1:-}" ] || CGROUP=$V1 eventually remove_cgroup
}

@test "containers are named as Docker and Podman name them, even once they are removed" {
	need_tools go
	docker_container 1 shop-web-1 '{"com.docker.compose.project": "shop",
		"com.docker.compose.service": "web", "com.docker.compose.oneoff": "False"}'
	mkdir -p home/podman/overlay-containers
	echo "someone:x:4242:4242::$PWD/home:" | cat /etc/passwd - >passwd
	echo "[{\"id\": \"$(container_id 2)\", \"names\": [\"cache\"]}]" \
		>home/podman/overlay-containers/volatile-containers.json
	start_in "$CGROUP/system.slice/docker-$(container_id 1).scope"
	start_in "$CGROUP/user-4242.slice/libpod-$(container_id 2).scope/container"
	start_in "$CGROUP/user-4242.slice/libpod-conmon-$(container_id 2).scope"
	configure docker_directories=docker 'podman_directories=~/podman'
	launch_agent unshare -m sh -c 'mount --bind passwd /etc/passwd && exec "$@"' sh
	eventually has_values service 'cache conmon shop/web'
	rm -r docker home
	forget_windows
	eventually has_values service 'cache conmon shop/web'
	stop_agent
	go tool pprof -raw spool/*.pb.gz >raw
	for label in 'container:[shop-web-1]' 'compose_project:[shop]' 'compose_service:[web]' 'container:[cache]'; do
		grep -qF "$label" raw
	done
}

@test "what a rule drops is never sampled, even if it starts later, and the rest adds up" {
	need_tools go
	docker_container 1 secret-1
	docker_container 2 secret-2
	docker_container 3 web-7
	start_in "$CGROUP/docker/$(container_id 1)"
	start_agent docker_directories=docker events=cpu-clock,off-cpu 'rule.a=drop container=secret-.*' \
		'rule.b=drop service=backup' "rule.c=set service=\$1 if container=(.*)-[0-9]+" \
		'rule.d=rename container name'
	wait_for_drops
	start_in "$CGROUP/docker/$(container_id 2)"
	start_in "$CGROUP/session" backup
	next_round
	next_round
	# Only the shell that became backup may have been sampled. The next test says why it may lack a name.
	[[ $(values_of service) =~ ^(bash|bats[^\ ]*)?(\ ?unknown)?$ ]]
	start_in "$CGROUP/session" editor
	start_in "$CGROUP/docker/$(container_id 3)"
	eventually has_values service 'editor web' --focus serve
	has_values name web-7 --label service=web
	curl -fsS "$URL/metrics" >page
	awk '/^ktally_samples_taken/ { sum += $2 } /^ktally_samples_(recorded|lost)/ { sum -= $2 }
		END { exit sum != 0 }' page
	stop_agent
	"$KTALLY" convert spool -o all.pb.gz
	[ "$(stacks all.pb.gz | count .)" = "$(logged_samples)" ]
	zcat spool/*.pb.gz >plain
	run ! grep -e 'secret-[12]' -e /backup plain
}

@test "a process that enters the cgroup and calls exec before it is read does not get its later name" {
	cp "$(command -v sleep)" later
	start_agent
	eventually metric_reaches ktally_sampling 1
	kill -STOP "$AGENT"
	# shellcheck disable=SC2016
	background bash -c 'echo $$ >"$1/cgroup.procs"; for ((i = 0; i < 50000; i++)); do :; done
		exec ./later 600' - "$CGROUP"
	eventually test "/proc/$!/exe" -ef later
	kill -CONT "$AGENT"
	next_round
	next_round
	[[ $(values_of service) =~ ^(later\ )?unknown$ ]]
}

@test "each event is either a sample or counted as skipped" {
	local call=syscalls:sys_enter_getppid kept dropped
	start_in "$CGROUP/a.service" agent_load 0.01
	kept=$TARGET
	start_in "$CGROUP/b.service" agent_load 0.01
	dropped=$TARGET
	configure events=$call sampling_frequency=0 sampling_period=1 'rule.only=keep service=a'
	launch_agent unshare -m sh -c 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"' sh
	eventually metric_reaches ktally_sampling 1
	TARGET=$kept burn
	TARGET=$dropped burn
	next_round
	next_round
	[ "$(metric ktally_samples_taken_total) $(skipped dropped) $(skipped undecided)" = '1000 1000 0' ]
	has_values service a
}

# bats test_tags=long
@test "more commands than there is room for verdicts do not keep a new one from being sampled" {
	configure events=syscalls:sys_enter_getppid,syscalls:sys_enter_write sampling_frequency=0 \
		sampling_period=1 'rule.only=keep comm=agent_load'
	launch_agent unshare -m sh -c 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"' sh
	eventually metric_reaches ktally_sampling 1
	# Each write is the first event of the name before it.
	# shellcheck disable=SC2016 # for the inner shell
	(in_cgroup bash -c 'for i in {0..10000}; do printf "n$i" >/proc/self/comm; done')
	eventually metric_reaches 'ktally_samples_skipped_total{cause="undecided"}' 10000
	start_in "$CGROUP" agent_load 0.01
	is_sampled() { burn && has_values service agent_load; }
	eventually is_sampled
	metric_is 'ktally_rounds_total{result="capture_failed"}' 0
}

# bats test_tags=long
@test "a reload changes what is dropped, for blocked threads too" {
	start_in "$CGROUP/a.service"
	start_in "$CGROUP/b.service" agent_load 0.01
	eventually is_stopped "$TARGET"
	start_agent events=cpu-clock,off-cpu
	eventually has_values service 'a b'
	reload 'rule.x=drop service=a'
	forget_windows
	eventually has_values service b
	reload 'rule.x=drop service=b'
	forget_windows
	eventually has_values service a
	reload 'rule.y=drop servce=a'
	logged "reload failed.*rule.y: no workload has the label 'servce'"
}

# bats test_tags=long
@test "a container waits a while for the name that a rule needs, and is judged again when it comes" {
	mkdir -p "logs/pods/shop_cart_$(pod_uid 1)" logs/containers
	start_agent kubelet_log_directory=logs 'rule.x=drop container=vault'
	# Its names never come, as those of a pod's sandbox do not.
	start_in "$(pod_cgroup 1)"
	eventually has_values service shop/cart
	[ "$(skipped undecided)" -gt 0 ]
	touch "logs/containers/cart_shop_vault-$(container_id 1).log"
	wait_for_drops
}

@test "a container that has its own cgroup only in v1 is named and judged by that" {
	local root
	root=$(findmnt -nft cgroup -O pids -o TARGET) || skip "pids is no v1 controller here; tests/vm covers it"
	V1=$(mktemp -d "$root/$TEST_PREFIX-XXXXXX")
	docker_container 1 web
	docker_container 2 secret
	for number in 1 2; do
		start_in "$V1/$(container_id $number)"
		echo "$TARGET" >"$CGROUP/cgroup.procs"
	done
	start_agent docker_directories=docker 'rule.x=drop container=secret'
	wait_for_drops
	eventually has_values service web
	has_values cgroup "/${V1##*/}/$(container_id 1)"
}

@test "the agent warns if the machine's cgroups cannot name any workload" {
	echo '1:name=systemd:/' >cgroups
	configure
	# shellcheck disable=SC2016 # for the inner shell
	launch_agent unshare -m sh -c 'mount --bind cgroups /proc/$$/cgroup && exec "$@"' sh
	eventually logged 'warning: samples get no unit, container or pod: .*mount one'
}
