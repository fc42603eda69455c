# Running an agent, a load and a receiver. All that a test starts is ended by agent_teardown.
# Optional arguments, and variables that are for the callers:
# shellcheck shell=bash disable=SC2119,SC2120,SC2034

PATIENCE=60
export no_proxy=127.0.0.1,localhost
CONSENT=perf_profile_collection_enabled.txt
export CONSENT

agent_setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	LOAD=$BATS_FILE_TMPDIR/agent_load
	started=()
}

agent_teardown() {
	local pid
	for pid in "${started[@]}"; do
		kill -9 "$pid" 2>/dev/null && wait "$pid" 2>/dev/null
	done
	[ ! -d "${CGROUP:-}" ] || eventually remove_cgroup
	cat log receiver/violations 2>/dev/null
	[ ! -e receiver/violations ]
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
	CGROUP=$(mktemp -d "$mount/ktally-test-XXXXXX")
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
		sampling_frequency=499 listen=0 "$@" >agent.conf.new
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

sequences() {
	find "${1:-spool}" -name 'ktally-*.pb.gz' | sed 's/.*ktally-0*\([0-9]*\)-[^/]*$/\1/' | sort -n | xargs
}

# start_receiver [OPTION...]: sets RECEIVER and PORT.
start_receiver() {
	rm -f receiver/port
	background /usr/bin/python3 "$WORKLOADS/pyroscope_receiver.py" receiver "$@"
	RECEIVER=$!
	eventually test -s receiver/port
	PORT=$(<receiver/port)
}

# rules JSON: see pyroscope_receiver.py.
rules() {
	mkdir -p receiver
	echo "$1" >receiver/rules.new
	mv receiver/rules.new receiver/rules
}

# requests JQ_FILTER: over the array of all requests.
requests() {
	jq -sr "def accepted: map(select(.status == 200)); $1" receiver/requests.jsonl
}

# seen JQ_FILTER. jq is slow to start, so a loop around this must not be tight.
seen() {
	[ "$(requests "$1")" = true ] || { sleep 0.15 && false; }
}
