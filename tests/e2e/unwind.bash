# Shared by the tests of unwinding.
# shellcheck shell=bash disable=SC2034

# A stack that has been cut starts with this frame.
CUT='^\[truncated\];'
FRAME='[^;]+;'
END='(;|$| )'
ROOT_FRAME='^[^;[]+;'
# How programs and threads begin. Without the C library's debug file, some frames have no names.
MAIN="^_start;$FRAME($FRAME)?main;"
THREAD=$ROOT_FRAME$FRAME

# profile_one WAY COMMAND...: leaves WAY.folded, whose stacks were walked in this way:
#   kernel    by BPF, because the command yields its CPU while the profiler builds tables
#   deferred  in user space, because the profiler is stopped until the command is over
#   resumed   by BPF up to the first binary whose table is over 4 KB, and then in user space
# shellcheck disable=SC2016,SC2086
profile_one() {
	local way=$1 flags=() low=${LEAST_DEFERRED:-90} high=100 loading=0 cpu
	cpu=$(cut -d' ' -f39 /proc/self/stat)
	shift
	case $way in
	kernel) low=0 high=${MOST_DEFERRED:-40} ;;
	deferred)
		# Without room for tables, BPF cannot walk the shell either before it stops the profiler.
		flags=(--ring-kb "${RING_KB:-16384}" --table-kb 4)
		set -- sh -c 'kill -STOP $PPID; "$@"; status=$?; kill -CONT $PPID; exit $status' sh "$@"
		;;
	resumed) flags=(--table-kb 4) ;;
	esac
	taskset -c "$cpu" nice -n -20 "$KTALLY" record -q ${SAMPLING:--F 4999} --no-lines \
		"${flags[@]}" --stats "$way.json" -o all.folded -- nice -n 20 "$@" >/dev/null || return
	# A thread has no user stack during a part of exec and exit. On the way into and out of a signal
	# handler, the kernel changes its pc and its stack pointer one after the other.
	grep -vE 'execve|do_exit|(setup_rt_frame|restore_sigcontext) [0-9]+$' all.folded >"$way.folded"
	echo "$way: $(jq -c '{taken, deferred, truncated_by_cause}' "$way.json")"
	# While the loader is mapping libraries, samples are always deferred. On a busy machine that can
	# take as long as these programs do.
	[ "$way" != kernel ] || loading=$(count '_dl_start|^ld-linux' <"$way.folded")
	within "$(jq "100 * ([.deferred - $loading, 0] | max) /
		([.deferred, $(count . <"$way.folded")] | max)" "$way.json")" "$low" "$high"
}

# profile COMMAND...: runs it once for each of WAYS. The checks below then hold for each.
profile() {
	local way
	for way in $WAYS; do
		profile_one "$way" "$@" || return
	done
}

show_heaviest() {
	awk '{ print $NF, $0 }' | sort -nr | head -n 8 >&2
}

# nearly_all OF_PATTERN PATTERN [PERCENT]: there are such stacks, and they match the second too.
nearly_all() {
	local way
	for way in $WAYS; do
		within "$(count "$1" <"$way.folded")" 10 1000000 &&
			within "$(share "$2" "$1" <"$way.folded")" "${3:-99}" 100 && continue
		echo "$way: stacks with $1 but without $2:" >&2
		grep -E "$1" "$way.folded" | grep -vE "$2" | show_heaviest
		return 1
	done
}

# below KIND CALLERS CALLEES: every leaf under in_KIND has exactly this stack.
below() {
	nearly_all "in_$1;(.*;)?leaf$END" "$2in_$1;$3leaf$END" 100
}

# whole [PERCENT]
whole() {
	nearly_all . '^([^[]|\[[^t])' "${1:-99}"
}
