# Stages run side by side, each with a log and a time limit, and are shown one after another.
# The caller sets LOGS.
# shellcheck shell=bash

declare -A stage_pids
failed_stages=()

stages_stop() {
	((${#stage_pids[@]} == 0)) || kill "${stage_pids[@]}" 2>/dev/null || true
}
trap stages_stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

stage_log() {
	echo "$LOGS/${1//\//-}.log"
}

# stage_start NAME SECONDS COMMAND...
stage_start() {
	local log
	log=$(stage_log "$1")
	mkdir -p "$LOGS"
	: >"$log"
	# shellcheck disable=SC2016 # for the inner shell
	timeout --verbose -k 10 "$2" bash -c 'TIMEFORMAT="# $0 took %1R s (CPU %1U + %1S)"; time "$@"' \
		"$1" "${@:3}" </dev/null &>>"$log" &
	stage_pids[$1]=$!
}

# stage_finish NAME: follows its log to the end, and returns its status.
stage_finish() {
	local pid=${stage_pids[$1]} status=0
	printf '\n== %s\n' "$1"
	tail -n +1 -f -s 0.05 --pid="$pid" "$(stage_log "$1")" &
	# In the background, because the shell puts off its traps while a command runs.
	wait $!
	wait "$pid" || status=$?
	unset 'stage_pids[$1]'
	((status == 0)) || failed_stages+=("$1")
	return "$status"
}

# stage NAME SECONDS COMMAND...
stage() {
	stage_start "$@"
	stage_finish "$1"
}
