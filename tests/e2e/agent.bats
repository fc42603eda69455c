# The agent's schedule, consent, spool, signals and faults.
# jobs: 4
load common
load agent

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/agent_load" agent_load.c
}

setup() {
	agent_setup
	need_tools go curl gojq
}

teardown() {
	agent_teardown
}

@test "a bad configuration is named with its line, and perfprofd's own keys pass with a notice" {
	printf '# perfprofd.conf\nonly_debug_build=0\ncollection_interval=901\nsample_duration=3\n' >a.conf
	run -0 "$KTALLY" agent -c a.conf --set sampling_period=500000 --check
	[[ $output = *'a.conf, line 2: only_debug_build is for Android'* ]]
	[[ $output = *collection_interval=901s*sampling_frequency=0*sampling_period=500000* ]]
	echo 'sampling_frequency=fast' >>a.conf
	run -1 "$KTALLY" agent -c a.conf --check
	[[ $output = *"a.conf, line 5: sampling_frequency: 'fast' is not a whole number"* ]]
	run -2 "$KTALLY" agent --set cgroup= --check
	[[ $output = *'cgroup: give a path, or none'* ]]
	run -2 "$KTALLY" agent --set colour=red --check
	[[ $output = *"unknown key 'colour'"* ]]
}

@test "a short duration is sampled at the seeded point of the interval, and nothing in between" {
	start_load
	configure collection_interval=1h sample_duration=1 use_fixed_seed=1
	launch_agent
	holds_nothing "$AGENT"
	stop_agent

	# The first draw from seed 1 is 0.90, so the window opens after 0.90 * (3 - 1) s.
	configure collection_interval=3 sample_duration=1 use_fixed_seed=1 main_loop_iterations=1
	begun=$EPOCHREALTIME
	"$KTALLY" agent -c agent.conf 2>log
	[ "$(sequences)" = 1 ]
	opened=$(go tool pprof -raw spool/*.pb.gz | sed -n 's/^Time: \(.*\) [^ ]*$/\1/p')
	within "$(jq -n "$(date -d "$opened" +%s.%N) - $begun")" 1.8 10
	within "$(duration_of spool/*.pb.gz)" 0.9 2.9
	holds_the_load spool/*.pb.gz
}

@test "nothing is sampled or served without consent" {
	start_load
	configure require_opt_in=1 collection_interval=1h
	launch_agent
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 403 ]
	holds_nothing "$AGENT"
	reload collection_interval=1
	eventually metric_reaches 'ktally_rounds_total{result="no_consent"}' 1
	[ "$(grep -c "create spool/$CONSENT, or set require_opt_in=0" log)" = 1 ]
	[ -z "$(sequences)" ]
	reload collection_interval=1h
	touch "spool/$CONSENT"
	eventually metric_is ktally_sampling 1
	background http_status '/debug/pprof/profile?seconds=50' >status
	rm "spool/$CONSENT"
	wait $!
	[ "$(<status)" = 403 ]
	eventually holds_nothing "$AGENT"
	stop_agent
	[ -z "$(sequences)" ]
}

@test "a bad reload keeps the old configuration, and a good one moves the spool and the rate" {
	start_load
	start_agent collection_interval=1h
	cp agent.conf good.conf
	for bad in sample_duration=0 destination_directory=/dev/null/spool "listen=${URL##*/}"; do
		cp good.conf agent.conf
		reload "$bad"
	done
	line=$(($(wc -l <good.conf) + 1))
	logged "old configuration stays: agent.conf, line $line: sample_duration: '0' is not a duration"
	logged 'or restart the agent.*Address already in use'
	: >agent.conf
	kill -HUP "$AGENT"
	eventually logged 'old configuration stays: agent.conf is empty'
	eventually metric_is 'ktally_reloads_total{result="failed"}' 4
	cp good.conf agent.conf
	reload destination_directory=other sampling_frequency=250 collection_interval=1
	next_round
	stop_agent
	[ "$(sequences spool)" = '1 2' ]
	[[ $(sequences other) = 3* ]]
	go tool pprof -raw other/*.pb.gz | grep -x 'Period: 4000000'
}

@test "the spool is bounded, follows the processed list, and is one agent's alone" {
	start_load
	mkdir spool
	foreign=(spool/notes.txt spool/a.pb.gz spool/ktally-0000000001-20200101T000000Z-00000000.pb.gz)
	touch "${foreign[@]}"
	start_agent max_unprocessed_profiles=2 perf_data=1
	run -1 "$KTALLY" agent -c agent.conf
	[[ $output = *'another agent is using spool'* ]]
	eventually metric_reaches ktally_spool_evicted_total 1
	stop_agent
	rm "${foreign[@]}"
	read -r older newer <<<"$(sequences)"
	[ "$(xargs <spool/perfprofd_produced.txt)" = "$older $newer" ]
	[ "$(find spool -name '*.data' | wc -l)" = 2 ]

	# A later window's perf.data stands alone.
	need_tools perf
	data=$(find spool -name '*.data' | sort | head -1)
	perf script -i "$data" -F comm,ip,sym >samples
	[ "$(grep -c '^agent_load' samples)" = "$(stacks "${data%.data}.pb.gz" | count .)" ]
	grep -qw serve samples

	printf '%s\r\n' "$older" "$newer" >spool/perfprofd_processed.txt
	start_agent
	stop_agent
	[[ $(sequences) = $((newer + 1))* ]]
	[ -z "$(find spool -name '*.data')" ]
}

@test "kill -9 at any moment leaves whole profiles, and nothing in the kernel" {
	build_workload is_unloaded bpf_unloaded.c
	start_load
	configure
	RANDOM=5
	for round in 1 2 3 4 5 6; do
		launch_agent
		eventually metric_is ktally_sampling 1
		programs=$(sed -n 's/^prog_id:\s*//p' "/proc/$AGENT"/fdinfo/* 2>/dev/null || :)
		[ -n "$programs" ]
		# Every other time, a stream of reloads keeps it writing windows.
		for ((i = round % 2 * 20; i > 0; i--)); do
			configure "label.i=$i"
			kill -HUP "$AGENT"
			sleep 0.005
		done
		sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
		kill -9 "$AGENT"
		wait "$AGENT" || :
		# shellcheck disable=SC2086
		eventually ./is_unloaded $programs
	done
	start_agent
	stop_agent
	gzip -t spool/*.pb.gz
	go tool pprof -top spool/*.pb.gz 2>&1 >/dev/null | { ! grep -i 'fail\|error\|parsing'; }
	[ "$(sequences)" = "$(seq -s ' ' "$(find spool -name '*.pb.gz' | wc -l)")" ]
	[ -z "$(find spool -name '.ktally-*' ! -name .ktally-agent)" ]
}

@test "a full disk fails rounds, and the loop goes on" {
	start_load
	mkdir spool
	configure
	launch_agent unshare -m sh -c 'mount -t tmpfs -o size=256k full spool && exec "$@"' -
	disk=/proc/$AGENT/cwd/spool
	next_round
	run ! dd if=/dev/zero of="$disk/ballast"
	eventually logged 'round [0-9]+: disk_full.*No space left'
	eventually metric_reaches ktally_samples_discarded_total 1
	[ "$(http_status /healthz)" = 503 ]
	rm "$disk/ballast"
	next_round
	eventually curl -fs "$URL/healthz"
	gzip -t "$disk"/*.pb.gz
	[[ $(sequences "$disk/") = '1 2'* ]]
}

@test "a cgroup that is removed and made again is followed, and a pid is not" {
	make_cgroup
	start_load_in "$CGROUP"
	start_agent
	kill -9 "$TARGET"
	eventually remove_cgroup
	eventually logged 'round [0-9]+: no_target'
	holds_nothing "$AGENT"
	rm -r spool
	start_load_in "$CGROUP"
	eventually spooled 'main;serve;work'

	reload cgroup=none "process=$TARGET"
	kill -9 "$TARGET"
	eventually logged "process $TARGET is not running"
	[ "$(http_status '/debug/pprof/profile?seconds=1')" = 503 ]
	stop_agent
}

@test "without privileges, rounds fail with the cause" {
	start_load
	configure main_loop_iterations=1
	run -1 setpriv --bounding-set=-all --inh-caps=-all "$KTALLY" agent -c agent.conf
	[[ $output = *CAP_*'round 1: capture_failed'* ]]
}
