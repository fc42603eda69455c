# Shared by the tests of each runtime's frames. Load it after common and record.
#
# A runtime's workload says "ready", and starts when its standard input ends. Beneath each action
# that is to be sampled, it appends the runtime's own backtrace to the file `expected`, as one line:
# "NAME FILE:LINE;..." from the root. All lines end in the same frame, which is that of the action.
#
# The test sets SCRIPT_FRAME, a regular expression that matches the runtime's frames in that form,
# such as '\.rb:[0-9]+$'. A native function named relay() is compared too, as the word "relay".
# shellcheck shell=bash disable=SC2034,SC2154

RUNTIMES=$(realpath -m "${RUNTIME_CACHE:-$ROOT/build/runtimes}" 2>/dev/null || true)
# With this event, each call of getppid() is one sample, so that the counts are exact.
CALL=syscalls:sys_enter_getppid

script_setup() {
	need_root
	need_tools gojq go
	cd "$BATS_TEST_TMPDIR" || return
}

script_teardown() {
	stop_started
	[ ! -d state ] || runc --root state list -q | xargs -rn1 runc --root state delete --force
}

# versions_of NAME: those in tools/packages/NAME.conda that this run tests, one on each line.
versions_of() {
	"$ROOT/tools/runtimes" --list "${RUNTIME_VERSIONS:-ci}" | sed -n "s/^$1-//p"
}

# use_runtime NAME VERSION: sets RUNTIME to its folder. A version that this run need not test is
# used if it is installed, and skips the test if it is not.
use_runtime() {
	RUNTIME=$RUNTIMES/$1-$2
	[ ! -e "$RUNTIME/.complete" ] || return 0
	grep -qxF "$2" < <(versions_of "$1") || skip "$1 $2 is tested by 'make test-runtimes'"
	missing "needs $1 $2: run tools/runtimes $1-$2"
}

# split_command OPTION... -- COMMAND...: sets the caller's arrays `options` and `command`.
split_command() {
	options=()
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	command=("${@:2}")
}

# record_gated RECORD_OPTION... -- COMMAND...: attaches to a command once it is ready. Leaves
# out.pb.gz, out.folded, stats.json and log.
record_gated() {
	local options command
	split_command "$@"
	start_ready "${command[@]}"
	record_to_end -o out.pb.gz "${options[@]}"
}

# record_event EVENT COMMAND...: the same for one event. The timer runs at 999 Hz.
record_event() {
	local rate=()
	[ "$1" != cpu-clock ] || rate=(-F 999)
	record_gated -e "$1" "${rate[@]}" -- "${@:2}"
}

# record_from_start RECORD_OPTION... -- COMMAND...: the same, but ktally starts the command.
record_from_start() {
	rm -f expected
	"$KTALLY" record --stats stats.json -o out.folded -o out.pb.gz "$@" </dev/null 2>log
}

# record_blocked THREADS COMMAND...: records the waits of a command that is already asleep, in so
# many threads that have each written a backtrace. The command is left for the teardown to end.
record_blocked() {
	[[ ${KTALLY_WITHOUT:-} != *bpf_loop* ]] || skip "the baseline build cannot read such frames"
	record_blocked_threads "$@"
}

record_blocked_threads() {
	: >expected
	start "${@:2}" </dev/null
	gated=$!
	eventually all_threads_sleep "$1"
	record -e off-cpu -d 0.1 -o out.pb.gz -p "$gated"
}

# all_threads_sleep BACKTRACES: in $gated.
all_threads_sleep() {
	[ "$(wc -l <expected)" = "$1" ] && ! grep -L '^State:.S' "/proc/$gated/task"/*/status | grep -q .
}

# record_in_container RECORD_OPTION... -- COMMAND...: as record_gated, under runc. The container has
# $RUNTIME at /opt, where the host does not have it. /usr, $WORKLOADS and the test's folder are at
# their usual paths, and /tmp is its own. CONTAINER_EDIT is a jq filter for runc's config.json,
# which may call bind(FROM; TO).
record_in_container() {
	local options command
	need_tools runc
	split_command "$@"
	mkdir -p rootfs/{usr,opt,tmp}
	ln -sf usr/lib usr/lib64 usr/bin rootfs
	rm -f config.json pid
	runc spec
	jq --arg runtime "$RUNTIME" --arg workloads "$WORKLOADS" --arg work "$PWD" '
		def bind($from; $to): {source: $from, destination: $to, options: ["bind"]};
		.process += {terminal: false, cwd: $work, args: $ARGS.positional} |
		.root.readonly = false | del(.process.rlimits, .linux.resources) |
		.mounts += [bind("/usr"; "/usr"), bind($runtime; "/opt"), bind($workloads; $workloads),
			bind($work; $work)] | '"${CONTAINER_EDIT:-.}" \
		--args -- "${command[@]}" <config.json >edited.json
	mv edited.json config.json
	start_ready runc --root state run --no-new-keyring --pid-file pid "$TEST_PREFIX-$$"
	eventually test -s pid
	start_recording -o out.pb.gz "${options[@]}" -p "$(<pid)"
	run_to_end
}

# trace_gated COMMAND...: samples it under `ktally trace`. Leaves out.pb.gz, and the stacks of the
# Perfetto trace in perfetto.folded.
trace_gated() {
	start_ready "$@"
	KTALLY_DEBUG=1 start "$KTALLY" trace -e "$CALL" -F 999 -o out.pftrace -o out.pb.gz \
		-p "$gated" 2>log
	recorder=$!
	eventually grep -qs '^ktally: tracing' log
	run_to_end
	"$KTALLY" convert out.pftrace -o perfetto.folded
}

# agent_names PATTERN COMMAND...: an agent watches a command that stays busy, until it has written a
# stack that matches. Then out.folded gets the stacks of later windows, whose code was first seen in
# an earlier one. The test must load agent, and call agent_teardown.
agent_names() {
	need_tools curl
	make_cgroup
	start_agent
	background in_cgroup "${@:2}" </dev/null
	eventually spooled "$1"
	next_round
	next_round
	rm spool/*.pb.gz
	eventually spooled "$1"
	stop_agent
	echo 1 >"$CGROUP/cgroup.kill"
	"$KTALLY" convert spool -o out.folded
}

# doctor_says PATTERN COMMAND...: `doctor -p` has such a line about it.
doctor_says() {
	start_ready "${@:2}"
	"$KTALLY" doctor -p "$gated" >doctor.txt || true
	open_gate
	wait "$gated"
	grep -E "$1" doctor.txt || { cat doctor.txt && false; }
}

# backtraces [PROFILE [PPROF_FLAG...]]: its stacks in the form of `expected`, each with its count.
# Only stacks that end in the frame of the action are left.
backtraces() {
	stacks "${1:-out.pb.gz}" -lines "${@:2}" |
		LEAF=$(sed 's/.*;//; q' expected) FRAME=$SCRIPT_FRAME awk '{
		count = $NF
		sub(/ [^ ]+$/, "")
		depth = split($0, frames, ";")
		stack = last = ""
		for (i = 1; i <= depth; i++) {
			if (frames[i] ~ /^relay( |$)/)
				stack = stack ";relay"
			else if (frames[i] ~ ENVIRON["FRAME"])
				stack = stack ";" (last = frames[i])
		}
		if (last == ENVIRON["LEAF"])
			counts[substr(stack, 2)] += count
	} END { for (stack in counts) print stack, counts[stack] }' | sort
}

# Each action was one event: the profile has exactly the backtraces that the runtime gave.
counts_match() {
	[ -s expected ]
	backtraces "$@" >found
	awk '{ counts[$0]++ } END { for (stack in counts) print stack, counts[stack] }' expected |
		sort | diff - found
}

# Each action was sampled some number of times: the profile has each backtrace, and no other.
backtraces_match() {
	[ -s expected ]
	backtraces "$@" | sed 's/ [^ ]*$//' | sort >found
	sort -u expected | diff - found
}

# Naming a runtime in the command is enough to have its programs loaded. Linux 5.10 does not count
# the instructions that it verifies.
walkers_load() {
	local source name
	for source in "$ROOT"/bpf/runtimes/*/*.bpf.c; do
		name=$(basename "$source" .bpf.c)
		KTALLY_DEBUG=1 record --no-symbolize "$@" -- true "$name" 2>log
		sed -n "s/^ktally: walker /# Linux $(uname -r): $name: /p" log >&3
		no_warnings
		awk '/^ktally: walker / { walkers++; if ($4 > 500000) bad++ } END { exit bad || !walkers }' log
	done
}

# incomplete [CAUSE]: the samples whose script frames are not all there.
incomplete() {
	stat_of ".script_stacks.incomplete_by_cause | ${1:+[.$1] |} add"
}

no_warnings() {
	! grep '^ktally: warning' log
}

# warned_once PATTERN: the only warning matches.
warned_once() {
	[ "$(grep -c '^ktally: warning' log)" = 1 ] && grep -E "^ktally: warning.*$1" log
}
