# tools/isolate, which every other test relies on to leave the machine as it was.
# shellcheck disable=SC2016 # for the inner shells
load common

setup() {
	need_root
	need_tools tini
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a test that cleans up keeps its own status and output" {
	run -7 "$ROOT/tools/isolate" sh -c 'echo hello; touch /tmp/a; rm /tmp/a; sleep 0.1 & exit 7'
	[ "$output" = hello ]
}

@test "what a test leaves behind is named and removed" {
	mkdir mounted
	TEST_GRACE=1 run -1 "$ROOT/tools/isolate" bash -c 'bats_require_minimum_version() { :; }
		. "$ROOT/tests/e2e/common.bash"
		setsid sleep 600 & echo $! >pid
		new_cgroup >cgroup
		mount -t tmpfs none mounted
		touch "/tmp/perf-$!.map" "$TMPDIR/home/.debug"' 3>&-
	for item in "process: *$(<pid) sleep 600" "cgroup: $(<cgroup)" "mount: $PWD/mounted tmpfs" \
		"file: /tmp/perf-$(<pid).map" 'file: /tmp/home/.debug'; do
		grep -x "LEFT BEHIND $item" <<<"$output"
	done
	[[ ! -e /proc/$(<pid) && ! -e $(<cgroup) && ! -e /tmp/perf-$(<pid).map ]]
	run ! mountpoint mounted
}
