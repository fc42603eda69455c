#!/usr/bin/env bats
# Reports on programs that have no symbols.

load common

@test "a function without a name is still one row, called by its start" {
	need_root
	need_tools go gojq
	cd "$BATS_TEST_TMPDIR"
	build_workload shares shares.c -pie -fPIE
	start_of() { nm shares | sed -n "s/^0*\(.*\) t $1\$/shares+0x\1/p"; }
	major=$(start_of major) nest=$(start_of nest)
	strip shares
	"$KTALLY" record -q -F 999 -o cpu.pb.gz -o cpu.folded -- ./shares 0.4
	within "$(share "${nest/+/.};${nest/+/.};${major/+/.}(;|\$)" <cpu.folded)" 40 60
	"$KTALLY" report cpu.pb.gz --json | jq -e --arg name "$major" '.functions[0].name == $name'
	# pprof keeps the sampled addresses, for whoever has the symbols.
	go tool pprof -symbolize=none -raw cpu.pb.gz >raw
	run -1 grep -F "$major" raw
}
