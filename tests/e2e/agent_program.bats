# The agent is an executable of its own, which `ktally agent` finds and runs.
# shellcheck disable=SC2034 # agent.bash reads the variables
load common
load agent

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	BUILT=$(dirname "$(realpath "$KTALLY")")
	HERE=$(pwd -P)
	started=()
}

teardown() {
	agent_teardown
}

@test "only the agent links HTTP and TLS libraries, and nothing links debuginfod" {
	run -0 ldd "$KTALLY" "$BUILT/libktally.so.0"
	[[ $output = *libelf* ]]
	run -1 grep -E '^\slib(curl|ssl|crypto|gnutls|nss|microhttpd|nghttp|debuginfod|seccomp)' <<<"$output"
	run -0 ldd "$BUILT/ktally-agent"
	[[ $output = *libcurl* && $output != *libdebuginfod* ]]
}

@test "libdebuginfod is opened only if DEBUGINFOD_URLS is set" {
	need_root
	need_tools strip
	build_workload burn burn.c -Wl,--build-id
	strip burn
	mkdir server
	"$KTALLY" record -q -F 999 -o perf.data -- ./burn deep 0.1
	LD_DEBUG=files "$KTALLY" convert perf.data -o out.folded 2>without
	LD_DEBUG=files DEBUGINFOD_URLS=file://$HERE/server DEBUGINFOD_CACHE_PATH=$HERE/cache \
		"$KTALLY" convert perf.data -o out.folded 2>with
	grep -q file=libdebuginfod with
	grep -q file=libelf without
	run -1 grep -E 'file=lib(debuginfod|curl)' without
}

@test "the agent is found from the real path of ktally, and never through PATH" {
	mkdir -p 'my prefix'/{bin,libexec/ktally} links
	cp "$KTALLY" 'my prefix/bin'
	ln -s "$BUILT/ktally-agent" 'my prefix/libexec/ktally'
	ln -s '../my prefix/bin/ktally' links/profiler
	ln -s /bin/false links/ktally-agent
	PATH=$HERE/links:$PATH run -0 profiler agent --help
	[[ $output = 'Usage: ktally agent '* ]]

	# One beside ktally comes first.
	printf '#!/bin/sh\nprintf "[%%s]" "$@"\nexit 7\n' | install /dev/stdin 'my prefix/bin/ktally-agent'
	run -7 links/profiler agent --set 'host=a b' ''
	[ "$output" = '[agent][--set][host=a b][]' ]
}

@test "a missing or unusable agent is explained, and the other commands work without it" {
	mkdir bin
	cp "$KTALLY" bin
	run -1 bin/ktally agent --check
	[[ $output = *"$HERE/bin/ktally-agent"*libexec/ktally/ktally-agent*install* ]]
	bin/ktally report --help
	touch bin/ktally-agent
	run -1 bin/ktally agent --check
	[ "$output" = "ktally: cannot run $HERE/bin/ktally-agent: Permission denied" ]
}

@test "ktally-agent can also be run directly" {
	[ "$("$BUILT/ktally-agent" --set host=a --check)" = "$("$KTALLY" agent --set host=a --check)" ]
	run -2 "$BUILT/ktally-agent" --colour
}

@test "the agent keeps the pid, name and command line of ktally, and gets its signals" {
	need_root
	background sleep 100
	TARGET=$!
	configure
	launch_agent
	[ "/proc/$AGENT/exe" -ef "$BUILT/ktally-agent" ]
	[ "$(<"/proc/$AGENT/comm")" = ktally ]
	[ "$(xargs -0 <"/proc/$AGENT/cmdline")" = "$KTALLY agent -c agent.conf" ]
	reload host=other
	logged 'configuration reloaded'
	stop_agent
}
