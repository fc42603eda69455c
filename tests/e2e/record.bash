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
	# shellcheck disable=SC2034
	recorder=$!
	eventually grep -qs '^ktally: sampling' log
}

# start_gated COMMAND...: in the background, as $gated. Its standard input ends with open_gate.
start_gated() {
	mkfifo gate
	"$@" <gate >gated.out 3>&- &
	gated=$!
	started+=("$gated")
	exec 4>gate
}

open_gate() {
	exec 4>&-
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
