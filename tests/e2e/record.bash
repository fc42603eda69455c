# Shared by the tests of ktally record, on the host and in the guests.
# shellcheck shell=bash

# record ARGUMENT...: leaves stats.json, and the stacks with their sample counts in out.folded.
record() {
	"$KTALLY" record -q --stats stats.json -o out.folded "$@"
}

# start COMMAND...: in the background, as $!.
start() {
	"$@" 3>&- 4>&- &
	started+=("$!")
}

# start_recording ARGUMENT...: records in the background, as $recorder. Returns once it samples.
start_recording() {
	KTALLY_DEBUG=1 start "$KTALLY" record --stats stats.json -o out.folded "$@" 2>log
	recorder=$!
	eventually grep -qs '^ktally: sampling' log
}

end_recording() {
	kill "$recorder"
	wait "$recorder"
}

# start_gated COMMAND...: in the background, as $gated. Its standard input ends with open_gate.
start_gated() {
	rm -f gate gated.out
	mkfifo gate
	"$@" <gate >gated.out 3>&- &
	gated=$!
	started+=("$gated")
	exec 4>gate
}

# start_ready COMMAND...: the same, and returns once it has said "ready". A workload that writes down
# its backtraces starts with none.
start_ready() {
	rm -f expected
	start_gated "$@"
	eventually grep -qs ready gated.out
}

open_gate() {
	exec 4>&-
}

# Lets $gated run, and waits for it and for $recorder.
run_to_end() {
	open_gate
	wait "$gated"
	wait "$recorder"
}

# record_to_end OPTION...: attaches to $gated, and lets it run.
record_to_end() {
	start_recording "$@" -p "$gated"
	run_to_end
}

# record_unseen OPTION...: the same, but ktally is stopped until $gated has ended.
record_unseen() {
	start_recording "$@" -p "$gated"
	kill -STOP "$recorder"
	open_gate
	wait "$gated"
	kill -CONT "$recorder"
	wait "$recorder"
}

# is_idle PID: a ktally that sleeps in its event loop has dealt with all that happened before.
is_idle() {
	grep -q '^State:.S' "/proc/$1/status"
}

# record_lingering ARGUMENT...: as `record`, of a command that ends by saying "ready" and waiting for
# the end of its input. It stays until ktally has looked at it.
record_lingering() {
	start_ready "$KTALLY" record -q --stats stats.json -o out.folded "$@"
	eventually is_idle "$gated"
	open_gate
	wait "$gated"
}

# Ends what a failed test has left running. A pid stays ours until it has been waited for.
stop_started() {
	local pid
	for pid in "${started[@]}"; do
		if jobs -p | grep -qx "$pid"; then
			kill -KILL "$pid" 2>/dev/null || true
			wait "$pid" 2>/dev/null || true
		fi
	done
}

# stat_of FILTER: a figure from stats.json.
stat_of() {
	jq -e "$1" stats.json
}

# Every sample taken is in the profile, with its stack or under [lost].
accounts_add_up() {
	cat stats.json
	stat_of '.taken == .recorded + .lost and .recorded == .whole + .truncated and
		.lost == (.lost_by_cause | add) and .truncated == (.truncated_by_cause | add)'
	[ "$(count . <out.folded)" = "$(stat_of .taken)" ]
	[ "$(count '^\[lost\]' <out.folded)" = "$(stat_of .lost)" ]
	[ "$(count '^\[truncated\]' <out.folded)" = "$(stat_of .truncated)" ]
}

# verifier_budget_holds LOG: reports each program's verified instructions, of a million allowed.
verifier_budget_holds() {
	sed -n "s/^ktally: program /# Linux $(uname -r): /p" "$1" >&3
	awk '/^ktally: program / { programs++; if ($4 < 1 || $4 > 500000) bad++ }
		END { exit bad || programs != 7 }' "$1"
}

# is_one_run COUNT: the samples are those of one run of rewritten.c at 999 Hz, and not of none or two.
is_one_run() {
	within "$1" 160 260
}

# deep_stacks_are_whole_or_marked BURN: the limit is 1,024 frames, in BPF and in user space alike.
deep_stacks_are_whole_or_marked() {
	# The ring has room for a copy of each of these stacks, however late ktally reads it.
	record -F 499 --no-lines --ring-kb 131072 -- sh -c "$1 deep 0.3 900; $1 deep 0.3 5000"
	accounts_add_up
	awk '/;bottom/ { print /^_start;/ ? "whole " gsub(/;descend/, "") : substr($0, 1, 19) }' \
		out.folded | LC_ALL=C sort -u >found
	printf '%s\n' '[truncated];descend' 'whole 900' | diff - found
}
