# Rules on a whole machine, and labels from cgroup v1, whose controllers a test must take over.
# shellcheck disable=SC2034 # the helpers use them
# guest-workload: agent_load agent_load.c

load ../e2e/common
load ../e2e/agent
load ../e2e/labels

setup() {
	agent_setup
	LOAD=$(command -v agent_load)
	make_cgroup
	mkdir v1
	mount -t cgroup -o pids none v1
}

teardown() {
	agent_teardown
	CGROUP=v1/docker eventually remove_cgroup
	umount v1
}

# bats test_tags=on_5_10,not_on_6_12
@test "containers in cgroup v1 get their names, and rules keep the rest from being sampled" {
	ulimit -l unlimited # for Linux 5.10
	docker_container 1 pure
	docker_container 2 hybrid
	docker_container 3 secret
	start_in "v1/docker/$(container_id 1)"
	start_in "v1/docker/$(container_id 2)"
	mkdir "$CGROUP/containerd.service"
	echo "$TARGET" >"$CGROUP/containerd.service/cgroup.procs"
	start_in "$CGROUP/web.service"
	configure cgroup=none sampling_frequency=49 collection_interval=2 docker_directories=docker \
		'rule.a=keep service=pure|hybrid|secret|web|editor' 'rule.b=drop container=secret'
	launch_agent
	next_round
	start_in "v1/docker/$(container_id 3)"
	start_in "$CGROUP/session" editor
	eventually has_values service 'editor hybrid pure web'
	next_round
	stop_agent
	has_values service 'editor hybrid pure web'
	has_values cgroup "/docker/$(container_id 2)" --label service=hybrid
}
