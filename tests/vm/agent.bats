# The agent with no target: under a clock that is stepped, and under systemd.
# shellcheck disable=SC2034 # the helpers use them
# guest-programs: setpriv unshare nsenter systemctl /lib/systemd/systemd
# guest-workload: agent_load agent_load.c
# guest-files: deploy/ktally-agent.service deploy/daemonset.yaml

load ../e2e/common
load ../e2e/agent

setup() {
	agent_setup
	LOAD=$(command -v agent_load)
	paranoid=$(sysctl -n kernel.perf_event_paranoid)
	: >log
}

teardown() {
	[ -z "${stepped:-}" ] || date -s "@$(($(date +%s) + stepped))"
	sysctl -qw "kernel.perf_event_paranoid=$paranoid"
	agent_teardown
}

# For x86-64, the end-to-end tests do this on the host.
# bats test_tags=not_on_x86_64,arm64_core
@test "the agent spools whole stacks of one process" {
	start_load
	configure sampling_frequency=99
	launch_agent
	next_round
	eventually spooled '^_start;.*main;serve;work' spool
	stop_agent
}

# bats test_tags=not_on_6_1
@test "the DaemonSet's capabilities profile the whole machine, and a stepped clock disturbs no round" {
	sysctl -qw kernel.perf_event_paranoid=2
	ulimit -l unlimited # for Linux 5.10
	capabilities=$(capabilities_in daemonset.yaml | sed 's/CAP_/,+/g; s/ //g')
	printf '%s\n' destination_directory=spool require_opt_in=0 collection_interval=1 \
		sampling_frequency=99 listen=0 >agent.conf
	start_load
	launch_agent setpriv "--bounding-set=-all${capabilities,,}"
	next_round
	before=$(date -u +%Y)
	stepped=$((400 * 86400))
	date -s "@$(($(date +%s) - stepped))"
	next_round
	next_round
	after=$(date -u +%Y)
	date -s "@$(($(date +%s) + stepped))"
	stepped=
	next_round
	next_round
	stop_agent
	rounds=$(grep -c round log)
	# Had the schedule followed the clock, it would have stalled, or made up for 400 days.
	within "$rounds" 6 60
	[ "$(sequences)" = "$(seq "$rounds" | xargs)" ]
	[[ $(echo spool/*.pb.gz) = *-$before*-$after*-$before* ]]
	"$KTALLY" convert spool -o all.folded
	within "$(count '_start;.*main;serve;work' <all.folded)" 5 10000
}

# Starts systemd as a container runs it, with the shipped unit and a service of another user.
boot_systemd() {
	local units=/etc/systemd/system
	mkdir -p $units/ktally-agent.service.d /var/lib /var/tmp "$CGROUP"
	cp "$ROOT/deploy/ktally-agent.service" $units
	printf '[Service]\nStandardError=append:%s\n' "$PWD/log" >$units/ktally-agent.service.d/log.conf
	printf '[Service]\nUser=nobody\nExecStart=%s\n' "$LOAD" >$units/web.service
	printf '[Unit]\nWants=web.service ktally-agent.service\n' >$units/default.target
	echo '[Unit]' | tee $units/sysinit.target >$units/basic.target
	background in_cgroup unshare -Cpfm --kill-child --mount-proc sh -c '
		umount /sys/fs/cgroup && mount -t tmpfs run /run &&
		container=test exec systemd --show-status=no'
	eventually ps -o pid= --ppid $! >pid
	read -r system <pid
}

systemctl() {
	nsenter -t "$system" -p -m systemctl "$@"
}

# bats test_tags=not_on_6_12
@test "the unit runs under systemd, and in a PID namespace profiles only that" {
	CGROUP=/sys/fs/cgroup/systemd-test
	mkdir -p /etc/ktally
	printf '%s\n' collection_interval=1 sampling_frequency=99 listen=0 >/etc/ktally/agent.conf
	cp "$LOAD" outsider
	background ./outsider
	boot_systemd
	eventually logged 'without consent'
	touch "/var/lib/ktally/$CONSENT"
	eventually logged 'round [0-9]+: (ok|.*failed)' 2
	eventually spooled '_start;.*main;serve;work' /var/lib/ktally
	systemctl reload ktally-agent
	eventually logged 'configuration reloaded'
	systemctl stop ktally-agent
	[ "$(systemctl show -P Result ktally-agent)" = success ]
	zcat /var/lib/ktally/*.pb.gz >plain
	grep -q /system.slice/web.service plain
	run ! grep -q outsider plain
}
