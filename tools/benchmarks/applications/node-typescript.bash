# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='the TypeScript compiler'
RIVAL='node --cpu-prof'
WHOLE='^_start;.*;compile[; ]'
AMONG='^_start;|^\[truncated\]'
WARM_UP=4

# compile NODE_OPTION...
compile() {
	need_tools "$RUNTIMES/node-26/bin/node"
	launch "$RUNTIMES/node-26/bin/node" "$@" "$WORKLOADS/node/compile.js"
}

start_application() {
	compile
}

start_with_rival() {
	compile --cpu-prof --cpu-prof-interval $((1000000 / HZ))
}

pace() {
	lines_per_second
}
