#!/usr/bin/env bats
# The jitdump files of real compilers. Each call of getppid() is one sample, so the counts are exact.
# jobs: 2

load common
load record
load script

SOURCES=$WORKLOADS/jitdump
WHOLE='^[^;]*;__libc_start_main[ ;].*'
NODE=(node --perf-prof --always-sparkplug --no-opt --expose-gc --no-compilation-cache "$SOURCES/shop.js")

setup() {
	script_setup
}

teardown() {
	script_teardown
}

# record_calls COMMAND...: with no script frames, which would take the place of the compiler's.
record_calls() {
	record_from_start --runtimes none --timeline -e "$CALL" -- "$@"
}

# callers_are FIRST SECOND < STACKS: 30 whole stacks match one, and 10 the other.
callers_are() {
	cat >found
	[ "$(count "$WHOLE$1" <found) $(count "$WHOLE$2" <found)" = '30 10' ]
}

# shop_functions < TEXT: those of shop.js, sorted.
shop_functions() {
	grep -oE '\^(even|odd)_[0-9]+ ' | sort
}

@test "Node.js, which keeps its records in a buffer and uses addresses again" {
	need_tools node
	record_calls "${NODE[@]}"
	[ "$(count "$WHOLE"'\^even_[0-9]+ [^;]*;[^;]*\^in_even ' <out.folded)" = 50 ]
	[ "$(count "$WHOLE"'\^odd_[0-9]+ [^;]*;[^;]*\^in_odd ' <out.folded)" = 50 ]
	[ "$(shop_functions <out.folded | uniq | wc -l)" = 100 ]
	no_warnings
}

# bats test_tags=long
@test "convert and perf inject agree about each of those functions" {
	need_tools node perf
	[ "${RUNTIME_VERSIONS:-}" = all ] || skip "this is tested by 'make test-runtimes'"
	unshare -m perf record -q -g -k mono -e "$CALL" -o perf.data "${NODE[@]}"
	perf inject --jit -i perf.data -o injected.data
	perf script -i injected.data -F ip,sym | shop_functions >expected
	[ "$(sort -u expected | wc -l)" = 100 ]
	# Fewer addresses than functions: some were used again.
	within "$(perf script -i perf.data -F ip,dso | grep 'perf-.*map\|anon' | sort -u | wc -l)" 1 99
	"$KTALLY" convert perf.data -o out.folded
	shop_functions <out.folded | diff expected -
}

@test "Python with -X perf_jit" {
	use_runtime python 3.13
	record_calls "$RUNTIME/bin/python3" -X perf_jit "$SOURCES/shop.py" >pid
	rm "/tmp/jit-$(<pid).dump"
	callers_are ';py::price:' ';py::tax:' <out.folded
	no_warnings
}

# bats test_tags=long
@test "Julia, with lines" {
	use_runtime jitdump julia
	ENABLE_JITPROFILING=1 JITDUMPDIR=$PWD record_calls "$RUNTIME/bin/julia" "$SOURCES/shop.jl"
	stacks out.pb.gz -lines | callers_are \
		";julia_price_[0-9]+ [^;]*shop.jl:$(line_of FIRST);getppid" \
		";julia_price_[0-9]+ [^;]*shop.jl:$(line_of SECOND);getppid"
	no_warnings
}

line_of() {
	grep -n "$1" "$SOURCES/shop.jl" | cut -d : -f 1
}

# bats test_tags=long
@test ".NET, whose code is in shared memory" {
	use_runtime jitdump dotnet
	root=$RUNTIME/lib/dotnet
	export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
	libraries=("$root"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System.Runtime{,.InteropServices}.dll)
	"$root/dotnet" "$root"/sdk/*/Roslyn/bincore/csc.dll -out:Shop.dll "${libraries[@]/#/-r:}" \
		"$SOURCES/Shop.cs"
	jq -n '.runtimeOptions.framework = {name: "Microsoft.NETCore.App", version: "10.0.0"}' \
		>Shop.runtimeconfig.json
	# With the default for stubs, .NET 10.0.12 gives up on its file after two records.
	export DOTNET_PerfMapStubGranularity=2
	DOTNET_PerfMapEnabled=2 DOTNET_PerfMapJitDumpPath=$PWD record_calls "$root/dotnet" Shop.dll
	callers_are 'Shop::Main\(\).*Shop::Price\(\)' 'Shop::Main\(\).*Shop::Tax\(\)' <out.folded
	no_warnings
}
