# Running an agent, a load and a receiver. All that a test starts is ended by agent_teardown.
# Optional arguments, and variables that are for the callers:
# shellcheck shell=bash disable=SC2119,SC2120,SC2034

export no_proxy=127.0.0.1,127.0.0.2,localhost
CONSENT=perf_profile_collection_enabled.txt
export CONSENT
INBOX=receiver
# The tests may run in a pod, and must not reach its cluster.
unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT

agent_setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	LOAD=$BATS_FILE_TMPDIR/agent_load
	started=()
}

agent_teardown() {
	local pid
	for pid in "${started[@]}"; do
		# Once a process has been waited for, its pid may be a stranger's.
		if jobs -p | grep -qx "$pid"; then
			kill -9 "$pid" 2>/dev/null && wait "$pid" 2>/dev/null
		fi
	done
	[ ! -d "${CGROUP:-}" ] || eventually remove_cgroup
	cat log ./*/violations 2>/dev/null
	# The agent gets over a binary server that breaks, so a test might not notice that.
	! compgen -G './*/violations' >/dev/null &&
		! grep -qsE 'binary server (made|gave|exited|died of SIG[^K])' log
}

# background COMMAND...: sets $!.
background() {
	"$@" 3>&- &
	started+=($!)
}

# start_load [CPU_SECONDS]: sets TARGET.
start_load() {
	background "$LOAD" "$@"
	TARGET=$!
	eventually test "/proc/$TARGET/exe" -ef "$LOAD"
}

is_stopped() {
	grep -q '^State:.T' "/proc/$1/status"
}

# Lets a load that was given CPU seconds burn them.
burn() {
	eventually is_stopped "$TARGET"
	kill -CONT "$TARGET"
	eventually is_stopped "$TARGET"
}

# Sets CGROUP to a new one, which teardown removes.
make_cgroup() {
	local mount
	mount=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$mount" ] || missing "needs cgroup v2"
	CGROUP=$(mktemp -d "$mount/${TEST_PREFIX:-ktally-test}-XXXXXX")
}

remove_cgroup() {
	find "$CGROUP" -depth -type d -exec rmdir {} + 2>/dev/null
}

# in_cgroup COMMAND...: for a subshell, which it replaces.
in_cgroup() {
	echo "$BASHPID" >"$CGROUP/cgroup.procs"
	exec "$@"
}

# start_load_in CGROUP_FOLDER
start_load_in() {
	mkdir -p "$1"
	start_load
	echo "$TARGET" >"$1/cgroup.procs"
}

# configure [KEY=VALUE...]: windows of 1 s at 499 Hz, of $CGROUP or else $TARGET.
configure() {
	local target=process=${TARGET:-}
	[ -z "${CGROUP:-}" ] || target=cgroup=$CGROUP
	printf '%s\n' "$target" destination_directory=spool require_opt_in=0 collection_interval=1 \
		sampling_frequency=499 listen=0 {kubelet_log_directory,{docker,podman}_directories}= "$@" >agent.conf.new
	# An agent may be reading it.
	mv agent.conf.new agent.conf
}

# Starts an agent on agent.conf, and sets AGENT and URL.
launch_agent() {
	: >log
	background "$@" "$KTALLY" agent -c agent.conf 2>>log
	AGENT=$!
	eventually logged 'listening on'
	URL=$(sed -n 's/.*listening on //p' log)
}

# start_agent [KEY=VALUE...]: also waits until it samples.
start_agent() {
	configure "$@"
	launch_agent
	eventually metric_reaches ktally_sampling 1
}

stop_agent() {
	kill -TERM "$AGENT"
	wait "$AGENT"
}

# reload [KEY=VALUE...]: adds to agent.conf, and waits for the verdict.
reload() {
	local before
	before=$(grep -c 'reload' log || :)
	printf '%s\n' "$@" >>agent.conf
	kill -HUP "$AGENT"
	eventually logged reload $((before + 1))
}

# logged PATTERN [TIMES]
logged() {
	[ "$(grep -cE -- "$1" log)" -ge "${2:-1}" ]
}

# Waits for a round that ends well from now on.
next_round() {
	eventually logged 'round [0-9]+: ok' $(($(grep -cE 'round [0-9]+: ok' log) + 1))
}

# The samples that the log says were written.
logged_samples() {
	sed -n 's/.*: ok: profile [0-9]* has \([0-9]*\) samples.*/\1/p' log |
		awk '{ sum += $1 } END { print sum + 0 }'
}

metric() {
	curl -fsS "$URL/metrics" | awk -v name="$1" '$1 == name { print $2 }'
}

metric_reaches() {
	[ "$(metric "$1")" -ge "$2" ]
}

metric_is() {
	[ "$(metric "$1")" = "$2" ]
}

# http_status PATH [CURL_OPTION...]: the body goes to the file body.
http_status() {
	curl -s -o body -w '%{http_code}' "${@:2}" "$URL$1"
}

# The BPF objects and perf events that a process has open.
kernel_handles() {
	find "/proc/$1/fd" -lname '*bpf*' -o -lname '*perf_event*' 2>/dev/null | wc -l
}

holds_nothing() {
	[ "$(kernel_handles "$1")" = 0 ]
}

# capabilities_in MANIFEST
capabilities_in() {
	sed -n 's/^ *add: \[\(.*\)\]/\1/p' "$ROOT/deploy/$1" | sed 's/,//g; s/[A-Z_]\+/CAP_&/g'
}

# In seconds.
duration_of() {
	go tool pprof -top "$1" | awk '/^Duration/ { print $2 / ($2 ~ /ms/ ? 1000 : 1) }'
}

# spooled PATTERN [FOLDER]: whether a window that has been written holds such a stack.
spooled() {
	"$KTALLY" convert "${2:-spool}" --format folded -o - 2>/dev/null | grep -E "$1" >/dev/null
}

# The load works for a fifth of the time at most, which is 100 samples a second at 499 Hz. A busy
# machine may give it far less. The tests that count samples use a load of fixed CPU time instead.
holds_the_load() {
	within "$(stacks "$1" | count 'main;serve;work')" 1 "$(jq -n "150 * $(duration_of "$1")")"
}

sequences() {
	find "${1:-spool}" -name 'ktally-*.pb.gz' | sed 's/.*ktally-0*\([0-9]*\)-[^/]*$/\1/' | sort -n | xargs
}

spool_is_empty() {
	[ -z "$(sequences)" ]
}

# write_windows COUNT SERVICES [STACKS]: see write_windows.py.
write_windows() {
	/usr/bin/python3 "$WORKLOADS/write_windows.py" spool "$@"
}

# start_idle_agent [KEY=VALUE...]: it writes no window, and only pushes those in the spool.
start_idle_agent() {
	printf '%s\n' "cgroup=/${TEST_PREFIX:-ktally-test}-absent" destination_directory=spool require_opt_in=0 collection_interval=30m \
		max_unprocessed_profiles=1000 listen=0 "$@" >agent.conf
	launch_agent
}

# start_receiver [OPTION...]: sets RECEIVER and PORT. This and the functions below work in the folder
# $INBOX, so that a test can have two receivers.
start_receiver() {
	rm -f "$INBOX/port"
	background "${RECEIVER_PYTHON:-/usr/bin/python3}" -B "$WORKLOADS/pyroscope_receiver.py" "$INBOX" "$@"
	RECEIVER=$!
	eventually test -s "$INBOX/port"
	PORT=$(<"$INBOX/port")
}

stop_receiver() {
	kill "$RECEIVER"
	wait "$RECEIVER" || true
}

# rules JSON: see pyroscope_receiver.py.
rules() {
	mkdir -p "$INBOX"
	echo "$1" >"$INBOX/rules.new"
	mv "$INBOX/rules.new" "$INBOX/rules"
}

# requests JQ_FILTER: over the array of all series that were sent.
requests() {
	jq -sr "def accepted: map(select(.status == 200)); $1" "$INBOX/requests.jsonl"
}

# seen JQ_FILTER. jq is slow to start, so a loop around this must not be tight.
seen() {
	[ "$(requests "$1")" = true ] || { sleep 0.15 && false; }
}
