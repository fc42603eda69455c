# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='an Express server'
RIVAL='node --cpu-prof'
# Stacks that run JavaScript count. In a whole one, a function follows the builtins that enter it.
WHOLE='^_start;.*;Builtins_JS[A-Za-z]*Entry;(Builtins_[A-Za-z]*;)*[^B[][^:; ]*[; ]'
AMONG='^_start;.*;Builtins_JS[A-Za-z]*Entry;|^\[truncated\]'

# serve NODE_OPTION...
serve() {
	need_tools "$RUNTIMES/node-26/bin/node"
	NODE_PATH=/usr/share/nodejs launch "$RUNTIMES/node-26/bin/node" "$@" "$WORKLOADS/node/shop.js"
	eventually grep -qs '^http' output
	url=$(<output)
}

start_application() {
	serve
}

start_with_rival() {
	serve --cpu-prof --cpu-prof-interval $((1000000 / HZ))
}

pace() {
	requests_per_second "$url/?count=100"
}
