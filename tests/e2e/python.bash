# Shared by the tests of Python's frames, on the host and in the guests.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=script.bash
. "$ROOT/tests/e2e/script.bash"

SCENES=$WORKLOADS/python/scenes.py
# Once it has had a second thread, 3.13 without the GIL never frees code.
ALL_SCENES=(methods generators coroutines callback names remade threads forks)
SCRIPT_FRAME='(\.py|>):[0-9]+$'
LOOP=_PyEval_EvalFrameDefault

python_setup() {
	script_setup
	build_workload relay.so python/relay.c -shared -fPIC
	PYTHON=/usr/bin/python3
}

# use_python VERSION: sets PYTHON to one of those that tools/runtimes installs.
use_python() {
	use_runtime python "$1"
	PYTHON=$RUNTIME/bin/python
}

# play EVENT ACTION SCENE...: records scenes.py.
play() {
	record_event "$1" "$PYTHON" "$SCENES" "${@:2}"
}

# Each call of the interpreter's loop is followed by Python's frames, and they follow nothing else.
# Up to 3.10, 1,000 of them are too deep for the native stack. Up to 3.9, the interpreter forgets
# the callers of a generator while it passes on a throw(), which leaves the outer loops empty.
loops_hold_the_frames() {
	stacks out.pb.gz -lines -noinlines | grep -F ";$(sed 's/.*;//; q' expected);" |
		awk -F ';' -v loop="^$LOOP" '
		function is_python(frame) { return frame ~ /(\.py|>):[0-9]+$/ }
		!/^\[truncated\]/ {
			start = 2
			if (/;delegate / && !/;generators /)
				while (!is_python($start))
					start++
			for (i = start; i < NF; i++)
				if (!is_python($(i - 1)) && is_python($i) != ($(i - 1) ~ loop)) {
					print "out of place: " $i " in " $0
					bad = 1
				}
		} END { exit bad || !NR }'
}
