#!/usr/bin/env bats
# Real programs, against the profile that `node --cpu-prof` takes of the same run.
# jobs: 2

load common
load record
load node

PROFILED=(--cpu-prof --cpu-prof-name theirs.json)

setup() {
	[ "${RUNTIME_VERSIONS:-}" = all ] || skip "this is tested by 'make test-runtimes'"
	script_setup
}

teardown() {
	script_teardown
}

# Some 0.3% of the compiler's samples fall where V8 is replacing a frame, and are cut there.
profiles_agree() {
	accounts_add_up
	go tool pprof -symbolize=none -raw out.pb.gz | "$NODE" "$WORKLOADS/node/compare.js" theirs.json >&3
	within "$(share '^\[truncated\]' <out.folded)" 0 3
}

# bats test_tags=long
@test "the TypeScript compiler" {
	[ -d /usr/share/nodejs/typescript ] || missing 'needs node-typescript: run tools/bootstrap bench'
	for version in $(known_versions); do
		use_node "$version"
		record_from_start -F 999 -- "$NODE" "${PROFILED[@]}" "$WORKLOADS/node/compile.js" 1
		profiles_agree
	done
}

# bats test_tags=long
@test "an Express server" {
	[ -d /usr/share/nodejs/express ] || missing 'needs node-express: run tools/bootstrap bench'
	need_tools curl
	for version in $(known_versions); do
		use_node "$version"
		rm -f url log
		NODE_PATH=/usr/share/nodejs start "$KTALLY" record -F 999 --stats stats.json -o out.folded \
			-o out.pb.gz -- "$NODE" "${PROFILED[@]}" "$WORKLOADS/node/shop.js" >url 2>log
		recorder=$!
		eventually test -s url
		curl -sSf "$(<url)/?count=1000&request=[1-1000]" "$(<url)/end" >/dev/null
		wait "$recorder"
		profiles_agree
	done
}
