# Reading Perfetto traces. The cases with known answers are in tests/perfetto.

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

cases() {
	need_tools python3 zstd gcc nm
	PYTHONPATH=$ROOT/tests/perfetto python3 -B -m unittest "$@"
}

@test "packets: sequences, modes, compression, damage and truncation" {
	cases test_packets
}

@test "native heaps: counters, clocks, selection, report, diff and flame graph" {
	cases test_native_heap
}

@test "Java heaps: paths, roots, references, native sizes and dumps" {
	cases test_java_heap
}

@test "names: mappings, symbols, deobfuscation and annotations" {
	cases test_names
}

@test "a chain a million objects deep is cut, with a small stack, and keeps its totals" {
	build_workload heap_graph heap_graph.c
	./heap_graph chain 1000000 >chain.pftrace
	ulimit -s 512
	run -0 --separate-stderr "$KTALLY" report chain.pftrace --sample-type 'Total allocation count'
	# shellcheck disable=SC2154
	[[ $stderr == *"[deeper]"*": 995904" ]]
	grep -E ' 995904 .* \[deeper\]' <<<"$output"
	grep -E ' 4095 .* 999999 .* org.shop.Class0' <<<"$output"
}

@test "a recorded trace converts back to the same stacks and counts" {
	need_root
	need_tools go
	build_workload shares shares.c -g -no-pie
	"$KTALLY" record -q -F 999 -o direct.pb.gz -o cpu.pftrace -- sh -c './shares 0.2; ./shares 0.1'
	"$KTALLY" convert cpu.pftrace -o back.pb.gz
	for name in direct back; do
		stacks "$name.pb.gz" | grep -v '^\[lost\]' | awk '{ n = $NF; sub(/ [^ ]+$/, ""); sum[$0] += n }
			END { for (stack in sum) print stack, sum[stack] }' | sort >"$name"
	done
	diff direct back
	within "$(count 'main;.*major' <back)" 50 300
}

@test "a trace recorded without names gets them by build-id" {
	need_root
	build_workload shares shares.c -no-pie
	"$KTALLY" record -q -F 999 -o perf.data -- ./shares 0.2
	"$KTALLY" convert perf.data -o direct.folded
	"$KTALLY" convert perf.data --no-symbolize -o bare.pftrace
	run ! grep -q major bare.pftrace
	"$KTALLY" convert bare.pftrace -o back.folded
	for name in major minor assist; do
		within "$(count ";$name" <direct.folded)" 10 300
		[ "$(count ";$name" <back.folded)" = "$(count ";$name" <direct.folded)" ]
	done
}
