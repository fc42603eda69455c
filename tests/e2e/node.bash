# Shared by the tests of Node's frames, on the host and in the guests.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=script.bash
. "$ROOT/tests/e2e/script.bash"

# With --no-memory-reducer, no collection moves a function unless a scene asks for one.
SCENES=(--allow-natives-syntax --expose-gc --no-memory-reducer "$WORKLOADS/node/scenes.js")
TIERS=(ignition sparkplug optimised deoptimised loop)
ALL_SCENES=("${TIERS[@]}" builtins promises callback wasm names workers deep)
SCRIPT_FRAME='\.m?js:[0-9]+$'

node_setup() {
	script_setup
	build_workload relay.node node/relay.c -shared -fPIC
}

# use_node VERSION: sets NODE to one of those that tools/runtimes installs.
use_node() {
	use_runtime node "$1"
	NODE=$RUNTIME/bin/node
}

# The versions that this run tests, and that ktally can read.
known_versions() {
	versions_of node | grep -vx 18
}

# Names are read from the process, so it stays until ktally has ended.
run_to_end() {
	open_gate
	eventually is_done
	end_recording
	kill "$gated"
	wait "$gated" || true
	grep -qx 'done' gated.out
}

is_done() {
	grep -qx 'done' gated.out || ! kill -0 "$gated"
}

# play EVENT ACTION SCENE...: records scenes.js.
play() {
	record_event "$1" "$NODE" "${SCENES[@]}" "${@:2}"
}
