#!/usr/bin/env bats
# Profiles for optimisers, given to the real ones: clang, llvm-profgen and BOLT.

load common
load lines

FLAGS=(-O2 -gline-tables-only -fdebug-info-for-profiling -fno-optimize-sibling-calls '-Wl,--build-id,--emit-relocs')
# Under its other name, perf2bolt-16, it takes itself for llvm-bolt.
PERF2BOLT=/usr/lib/llvm-16/bin/perf2bolt

setup() {
	need_tools node clang objdump
	cd "$BATS_TEST_TMPDIR" || return
}

build() {
	clang "${FLAGS[@]}" -o hot "$WORKLOADS/hot_lines.c" "$@"
}

# places < PROFILE: "function/OFFSET:inlined/OFFSET COUNT" for each line of an LLVM sample profile.
places() {
	awk '{ depth = match($0, /[^ ]/) - 1; split($0, part, /[: ]+/) }
		!depth { path[0] = part[1]; next }
		part[3] ~ /^[0-9]+$/ { print path[depth - 1] "/" part[2], part[3]; next }
		{ path[depth] = path[depth - 1] "/" part[2] ":" part[3] }' | sort
}

@test "llvm-sample has the contexts, offsets, discriminators and factors of llvm-profgen" {
	need_tools llvm-profgen-14 llvm-profdata
	build -no-pie
	# If every instruction has one sample, sharing them within a block changes nothing.
	instructions hot mix | awk '{ print 1, $1 }' | on_paper "$PWD/hot" >hot.pb
	"$KTALLY" convert hot.pb --format llvm-sample --binary hot -o ours.prof
	instructions hot mix | awk 'NR == 1 { first = $1 } END { print "1\n" first "-" $1 ":1000\n0" }' >ranges
	llvm-profgen-14 --binary hot --unsymbolized-profile ranges --use-offset=0 --format text --output theirs.prof
	# Line 0 has an offset near 65536 there, and is left out here.
	diff <(places <theirs.prof | grep -vE '/65[0-9]{3}[. ]') <(places <ours.prof)
	places <ours.prof | grep -x 'mix/3:stir/2 [1-9]000'
	places <ours.prof | grep -E '^mix/2\.[0-9]+ '
	grep -x "mix:$(instructions hot mix | wc -l)000:1000" ours.prof
	llvm-profdata merge --sample --extbinary ours.prof -o ours.bin
	diff <(llvm-profdata merge --sample --text ours.bin | places) <(places <ours.prof)
}

@test "a block shares its samples, and clang takes the counts" {
	build
	instructions hot mix | awk '$2 ~ /^div/ { print 900, $1; exit }' | on_paper "$PWD/hot" >hot.pb
	"$KTALLY" convert hot.pb --format llvm-sample --binary hot -o hot.prof
	places <hot.prof | grep -E '^mix/2\.[0-9]+ [1-9]'
	places <hot.prof | grep -x 'mix/5 0'
	count=$(places <hot.prof | sed -n 's|^mix/3:stir/2 ||p')
	build -Werror -fprofile-sample-use=hot.prof -Rpass-analysis=sample-profile 2>remarks
	grep "hot_lines.c:$(line_of inlined):.*Applied $count samples" remarks
	grep "hot_lines.c:$(line_of cold):.*Applied 0 samples" remarks
}

@test "stacks tell clang where a virtual call goes, by linkage names" {
	local sum=_ZN6shapes3sumERKNS_5ShapeEm area=_ZNK6shapes6Square4areaEm call
	clang++ "${FLAGS[@]}" -o shapes "$WORKLOADS/pgo/shapes.cc"
	call=$(call_in shapes $sum '[*]')
	{
		echo "500 $call"
		instructions shapes $area | awk -v call="$call" '{ print 50, $1, call }'
	} | on_paper "$PWD/shapes" >shapes.pb
	"$KTALLY" convert shapes.pb --format llvm-sample --binary shapes -o shapes.prof
	grep -E "^ 5(\.[0-9]+)?: ([0-9]+) $area:\\2\$" shapes.prof
	clang++ "${FLAGS[@]}" -c -fprofile-sample-use=shapes.prof -Rpass=pgo-icall-prom "$WORKLOADS/pgo/shapes.cc" 2>remarks
	grep "Promote indirect call to $area" remarks
}

@test "llvm-bolt takes the profile, and tells local functions of one name apart" {
	need_tools llvm-bolt-16
	echo 'static __attribute__((used, noinline)) int mix(int x) { return x ? 100 / x : 7; }' >first.c
	clang "${FLAGS[@]}" -o hot first.c "$WORKLOADS/hot_lines.c"
	address=$(objdump -d hot | awk '/\tdiv +%r/ { print $1; exit }')
	printf '%s\n' "30 ${address%:}" "4 $(call_in hot work mix)" | on_paper "$PWD/hot" >hot.pb
	"$KTALLY" convert hot.pb --format bolt --binary hot -o hot.fdata
	sed -E 's/ [0-9a-f]+ ([0-9]+)$/ \1/' hot.fdata | sort | diff <(printf '%s\n' '1 mix/2 30' '1 work 4' 'no_lbr samples:') -
	llvm-bolt-16 hot -data hot.fdata -o bolted -reorder-blocks=ext-tsp -reorder-functions=hfsort >log 2>&1
	grep -E 'BOLT-INFO: 2 out of [0-9]+ functions .* have non-empty execution profile' log
	run -1 grep -i 'ignored\|invalid' log
	./bolted 10
	echo "1 $(call_in hot work mix)" | on_paper "$PWD/bolted" >bolted.pb
	refused 1 'through BOLT already' convert bolted.pb --format bolt --binary bolted -o again.fdata
}

@test "the wrong binary and the wrong kind of profile are refused" {
	build
	sample_everywhere hot
	refused 2 '--binary PATH' convert hot.pb --format bolt -o out
	refused 2 '--binary goes with' convert hot.pb --binary hot -o out.pb
	refused 1 'not ELF' convert hot.pb --format bolt --binary hot.pb -o out
	refused 1 'not found' convert hot.pb --format bolt --binary absent -o out
	refused 1 'no sample was taken in' convert hot.pb --format bolt --binary /bin/sh -o out
	echo "1 $(call_in hot work mix)" | TYPE=alloc_space UNIT=bytes on_paper "$PWD/hot" >heap.pb
	refused 1 'of memory' convert heap.pb --format llvm-sample --binary hot -o out
	strip -o renamed hot
	refused 1 'is stripped' convert hot.pb --format bolt --binary renamed -o out
	refused 1 '-fdebug-info-for-profiling' convert hot.pb --format llvm-sample --binary renamed -o out
	build -O1
	refused 1 'not the build that was recorded' convert hot.pb --format llvm-sample --binary hot -o out
	[ ! -e out ]
}

# bats test_tags=long
@test "perf2bolt and perf read a flat perf.data, which claims no branch records" {
	need_root
	need_tools perf "$PERF2BOLT" llvm-profgen-14
	build
	"$KTALLY" record -q -F 999 -o cpu.data -o cpu.pb.gz -- ./hot 30000
	"$KTALLY" convert cpu.data --format perf-flat -o flat.data
	diff <(perf script -i cpu.data -G -F tid,ip) <(perf script -i flat.data -F tid,ip)

	"$PERF2BOLT" -nl -p flat.data -o theirs.fdata hot
	grep -q '^1 mix/1 ' theirs.fdata
	for input in cpu.data flat.data cpu.pb.gz; do
		"$KTALLY" convert $input --format bolt --binary hot -o ours.fdata
		diff <(grep -E '^1 (mix|work)' theirs.fdata | sort) <(grep -E '^1 (mix|work)' ours.fdata | sort)
		[ "$(head -1 ours.fdata)" = 'no_lbr cycles:' ]
	done

	perf evlist -v -i flat.data >attributes
	grep -q 'sample_type: IP' attributes
	run -1 grep -E 'BRANCH|CALLCHAIN' attributes
	# llvm-profgen gets past the mappings, and then lacks branch records as it does in perf's files.
	run -1 llvm-profgen-14 --binary hot --perfdata cpu.data --output theirs.prof
	[[ $output = *'Invalid perf script input'* && $output != *'Cannot parse mmap'* ]]
}
