#!/usr/bin/env bats
# Go's compiler takes a recording as it is.

load common
load record
load script

# bats test_tags=long
@test "Go inlines a hot call by a recording of the program" {
	need_root
	use_runtime go 1.26
	cd "$BATS_TEST_TMPDIR"
	export GOROOT=$RUNTIME/go CGO_ENABLED=0 GOTOOLCHAIN=local GOFLAGS=
	cp "$WORKLOADS/pgo/hot.go" .
	"$GOROOT/bin/go" build -gcflags=-m -o hot hot.go 2>without
	"$KTALLY" record -q -F 999 --format pprof -o default.pgo -- ./hot
	# -pgo compiles the standard library again, so CI gives the profile to the one package alone.
	if [ "${RUNTIME_VERSIONS:-ci}" = ci ]; then
		"$GOROOT/bin/go" build -gcflags='-m -pgoprofile=default.pgo' -o guided hot.go 2>with
	else
		"$GOROOT/bin/go" build -pgo=default.pgo -gcflags=-m -o guided hot.go 2>with
	fi
	run -1 grep 'inlining call to stir' without
	grep 'inlining call to stir' with

	# Stripped, it has no symbols, but its own table tells where a function starts and ends.
	"$KTALLY" report default.pgo --disassemble main.stir >with_symbols
	strip hot
	"$KTALLY" report default.pgo --disassemble main.stir >stripped
	grep -F 'return x | 1' stripped
	diff <(grep -oE '[0-9a-f]{6}  [a-z]+' with_symbols) <(grep -oE '[0-9a-f]{6}  [a-z]+' stripped | grep -v ' int$')
}
