#!/usr/bin/env bats
# ktally report, and the pprof and folded formats. The shop's figures are in shop_profile.js.

load common
load report

setup_file() {
	need_tools node go gojq
	export SHOP=$BATS_FILE_TMPDIR/shop.pb GO_CPU=$BATS_FILE_TMPDIR/cpu.pb.gz
	export GO_HEAP=$BATS_FILE_TMPDIR/heap.pb.gz
	node "$WORKLOADS/shop_profile.js" >"$SHOP"
	go run "$WORKLOADS/own_profiles.go" "$GO_CPU" "$GO_HEAP"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

shop() {
	query "$1" "$SHOP" --sample-type samples "${@:2}"
}

# on_terminal COLUMNS ROWS ARGUMENT...
on_terminal() {
	TERM=xterm script -qec "stty cols $1 rows $2; $(printf '%q ' env -u COLUMNS "$KTALLY" report "${@:3}") 2>errors" \
		/dev/null </dev/null | tr -d '\r'
}

# agrees_with_pprof PROFILE TYPE UNIT [PATTERN_OF_ROWS_TO_SKIP]
agrees_with_pprof() {
	go tool pprof -symbolize=none -top -nodefraction=0 -sample_index="$2" -unit="$3" "$1" |
		sed -nE '1,/flat%/d; s/ \((partial-)?inline\)$//
			s/^ *([0-9]+)[a-zA-Z]* +\S+ +\S+ +([0-9]+)[a-zA-Z]* +\S+ +/\1 \2 /p' | sort >theirs
	"$KTALLY" report --json --sample-type "$2" "$1" |
		jq -r '.functions[] | select(.name != "[no stack]") | "\(.self) \(.total) \(.name)"' | sort >ours
	(($(wc -l <ours) > 3))
	diff -u <(grep -vE "${4:-^$}" theirs) <(grep -vE "${4:-^$}" ours)
}

@test "the table has a header, values in their unit, and recursion counted once" {
	"$KTALLY" report "$SHOP" --ignore script | is "\
Profile: duration 2.00s, 95 samples, 5 lost (5.0%), 95.7% whole stacks
Total cpu/nanoseconds: 1.00s
The filters keep 970.00ms (97.00%)

 self%      self  total%     total  function          binary
40.00%  400.00ms  40.00%  400.00ms  next_byte         shop
28.00%  280.00ms  28.00%  280.00ms  malloc            libc.so.6
10.00%  100.00ms  50.00%  500.00ms  parse             shop
10.00%  100.00ms  10.00%  100.00ms  vfs_write         [kernel]
 5.00%   50.00ms   5.00%   50.00ms  [lost]
 4.00%   40.00ms   4.00%   40.00ms  libc.so.6+0x1234  libc.so.6
 0.00%         0  88.00%  880.00ms  main              shop
 0.00%         0  80.00%  800.00ms  serve             shop
 0.00%         0  20.00%  200.00ms  walk              shop
 0.00%         0  10.00%  100.00ms  write             libc.so.6
 0.00%         0   8.00%   80.00ms  render            [anon]
 0.00%         0   4.00%   40.00ms  [truncated]"
	shop '[.functions[].name]' --sort total -n 3 | is '["main","serve","parse"]'
	shop '[.duration_ns, .samples, .lost, .truncated, (.whole_stacks_percent | floor)]' |
		is '[2000000000,95,5,4,95]'
}

@test "Go's own CPU and heap profiles give the figures of pprof -top" {
	agrees_with_pprof "$GO_CPU" cpu ns
	agrees_with_pprof "$GO_HEAP" alloc_space B
	agrees_with_pprof "$GO_HEAP" inuse_objects count
	"$KTALLY" report "$GO_HEAP" | grep -E '^ *[0-9.]+% +24.00MiB .* main.keepMegabytes'
	query '[.groups[].name] - ["[none]"] | sort' "$GO_CPU" --by task | is '["recurse","sort"]'
}

@test "pprof reads a rewritten profile as it reads the original" {
	for profile in "$GO_CPU" "$GO_HEAP" "$SHOP"; do
		"$KTALLY" convert "$profile" -o copy.pb.gz
		diff <(go tool pprof -symbolize=none -top -lines -nodefraction=0 "$profile") \
			<(go tool pprof -symbolize=none -top -lines -nodefraction=0 copy.pb.gz)
		diff <(go tool pprof -symbolize=none -tags "$profile" 2>&1 | sort) \
			<(go tool pprof -symbolize=none -tags copy.pb.gz 2>&1 | sort)
	done
}

@test "a profile that cannot tell claims neither whole stacks nor no losses" {
	"$KTALLY" report "$GO_CPU" | grep 'samples, no losses recorded, whole stacks unknown$'
	query '[.lost, .truncated, .whole_stacks_percent]' "$GO_CPU" | is '[null,null,null]'
	query '.samples' "$GO_HEAP" | is null
	printf 'main;a 3\n[truncated];a 1\n' | "$KTALLY" report - | grep 'at most 75.0% whole'
	query '.whole_stacks_percent' "$SHOP" "$GO_CPU" | is null
	query '.whole_stacks_percent' "$GO_CPU" "$SHOP" | is null
}

@test "the call tree indents only where it branches" {
	"$KTALLY" report "$SHOP" --tree --sample-type samples --min-percent 6 | tail -n +4 | is "\
 self%  self  total%  total  function
 0.00%     0  91.00%     91  main
 0.00%     0  80.00%     80  |-serve
10.00%    10  50.00%     50  | |-parse
40.00%    40  40.00%     40  | | next_byte
 0.00%     0  20.00%     20  | |-walk
 0.00%     0  20.00%     20  | | walk
 0.00%     0  20.00%     20  | | walk
20.00%    20  20.00%     20  | | malloc
 0.00%     0  10.00%     10  | \`-write
10.00%    10  10.00%     10  |   vfs_write
 0.00%     0   8.00%      8  \`-render
 8.00%     8   8.00%      8    malloc"
	shop '[.tree[] | select(.depth == 0) | .total]' --tree | is '[91,5,4]'
}

@test "callers and callees of one function" {
	local links='[.functions, .callers, .callees] | map(map("\(.name) \(.total)"))'

	shop "$links" --function malloc | is '[["malloc 28"],["walk 20","render 8"],[]]'
	shop "$links" --function '^wal' | is '[["walk 20"],["serve 20"],["malloc 20"]]'
	"$KTALLY" report "$SHOP" --function serve | grep -A1 callees | grep '50.00% .* parse'
	refused 1 "2 functions match 'writ'; name one: " "$SHOP" --function writ
	refused 1 "no function matches 'nothing'" "$SHOP" --function nothing
}

@test "groups by binary, process, thread and label" {
	local groups='[.groups[] | "\(.name) \(.self) \(.total)"]'

	shop "$groups" --by binary |
		is '["shop 53 91","libc.so.6 32 42","[kernel] 10 10","[none] 5 9","[anon] 0 8"]'
	shop "$groups" --by Process -n 2 | is '["shop (7) 85 85","worker (9) 12 12"]'
	shop "$groups" --by thread | is '["7 65 65","8 20 20","9 12 12","11 3 3"]'
	shop "$groups" --by region -n 3 | is '["eu 60 60","us 20 20","[none] 17 17"]'
	refused 1 "no sample has the label 'cpu' (there are: pid, comm, tid, region)" "$SHOP" --by cpu
	refused 1 "record with --labels" "$GO_HEAP" --by process
}

@test "filters by pattern and label" {
	shop .filtered_total --focus 'malloc|vfs_' | is 38
	shop .filtered_total --focus malloc --ignore '^render$' | is 20
	shop .filtered_total --focus '[lost]' | is 5
	shop .filtered_total --focus 'libc.so.6+0x1234' | is 4
	shop .filtered_total --label pid=9 | is 12
	shop .filtered_total --label region=eu --label 'region = us' | is 80
	shop .filtered_total --label pid=7 --label 'region!=eu' | is 25
	refused 1 "not a regular expression" "$SHOP" --focus 'a('
	refused 1 "choose from: samples, cpu" "$SHOP" --sample-type heap
}

@test "a marker in a pattern is not a set of letters, even where no frame has it" {
	echo 'main;sort 1' | query .filtered_total - --ignore '[lost]' | is 1
	shop .filtered_total --focus '[lost]|[truncated]' | is 9
	shop .filtered_total --focus '\[lost\]|^[vw]alk' | is 25
}

@test "hidden functions and binaries are charged to their callers" {
	local selves='[.functions[] | select(.self > 3) | "\(.name) \(.self)"]'

	shop "$selves" --hide '[kernel]|libc|next_byte' |
		is '["parse 50","walk 20","serve 10","render 8","[lost] 5","[truncated] 4"]'
	shop "$selves" --focus vfs_write --hide '[kernel]' | is '["write 10"]'
	shop "$selves" --hide . | is '["[no stack] 100"]'
	"$KTALLY" report "$SHOP" --hide '^(walk|main)$' -o out.folded -o out.html
	grep -x 'serve;malloc 20' out.folded
	run -1 grep '"walk"' out.html
}

@test "several inputs and a folder's time range are merged" {
	mkdir windows
	for start in 1900000000 1900000060 1900000120; do
		node "$WORKLOADS/shop_profile.js" $start | gzip >windows/$start.pb.gz
	done
	query '[.samples, .duration_ns, .functions[0].self]' windows | is '[285,6000000000,1200000000]'
	query .samples windows --since @1900000030 --until @1900000100 | is 95
	query '[.total, .base.total]' windows --since @1900000030 --diff windows \
		--diff-until @1900000030 | is '[2000000000,1000000000]'
	"$KTALLY" report "$PWD/windows/" --format html | grep -c '"title":"windows/"' | is 1
	echo 'main;parse 900' >more.folded
	query '[.type, .functions[0].name, .functions[0].self]' "$SHOP" more.folded |
		is '["samples","parse",910]'
	"$KTALLY" convert more.folded "$SHOP" -o both.folded
	count . <both.folded | is 1000
	refused 1 "merge only profiles of one kind" "$SHOP" "$GO_HEAP"
}

@test "a difference is signed, largest first, and normalized on request" {
	printf 'main;same 40\nmain;grows 10\nmain;gone 50\n' >old.folded
	printf 'main;same 40\nmain;grows 130\nmain;new 30\n' >new.folded
	"$KTALLY" report new.folded --diff old.folded | tail -n +3 | is "\
Total samples/count: 200, from 100 (+100.00%)

   self%  self   noise     total%  total   noise   self_before  self_after  function
+120.00%  +120  39.68%*  +120.00%   +120  39.68%*           10         130  grows
 -50.00%   -50  24.50%*   -50.00%    -50  24.50%*           50           0  gone
 +30.00%   +30  19.58%*   +30.00%    +30  19.58%*            0          30  new
   0.00%     0   7.66%   +100.00%   +100  57.51%*            0           0  main
   0.00%     0  30.41%      0.00%      0  30.41%            40          40  same
* beyond sampling noise; chance marks a row in under 1 of 100 reports."
	query '[.functions[] | .self_change]' new.folded --diff old.folded --normalize |
		is '[110,-100,-40,30,0]'
	"$KTALLY" report new.folded --diff old.folded --format folded | grep -x 'main;grows 10 130'
	refused 1 "compare profiles of one kind" "$SHOP" --diff "$GO_HEAP"
}

@test "a difference matches by name, whatever the addresses and formats" {
	"$KTALLY" convert "$SHOP" -o shop.folded
	query '[.type, ([.functions[] | .total_change] | unique)]' "$SHOP" --diff shop.folded \
		--ignore script | is '["samples",[0]]'
}

@test "folded output has sample counts, inlined calls, and one line for each stack" {
	"$KTALLY" convert "$SHOP" -o shop.folded
	grep -v script shop.folded | LC_ALL=C sort | is "\
[lost] 5
[truncated];libc.so.6+0x1234 4
main;render;malloc 8
main;serve;parse 10
main;serve;parse;next_byte 40
main;serve;walk;walk;walk;malloc 20
main;serve;write;vfs_write 10"
	"$KTALLY" report "$SHOP" --sample-type cpu --label pid=9 -o cpu.folded
	count . <cpu.folded | is 120000000
}

@test "the same stacks give the same text, in whatever order and by whichever way they are read" {
	printf '%s\n' '[truncated];clone3;lock 2' '_start;main 2' '_start;main;Zeta 2' \
		'_start;main;alpha 2' '_start;main;alpha;lock 2' '_start;main.cold 2' 'clone3;work 2' >sorted
	"$KTALLY" report sorted -o expected.txt
	for reorder in cat tac 'sort -t; -k3'; do
		$reorder sorted >input
		"$KTALLY" convert input -o input.pb.gz
		for file in input input.pb.gz; do
			"$KTALLY" report $file --format folded | diff sorted -
			"$KTALLY" report $file --tree | tail -n +3 | diff <("$KTALLY" report sorted --tree | tail -n +3) -
		done
		"$KTALLY" report input | diff expected.txt -
	done
	# Names that are written alike share a line.
	printf 'a\001 1\nb 4\na\002 2\n' | "$KTALLY" report - --format folded | is $'a� 3\nb 4'
}

@test "folded input reads the same however it was saved" {
	printf 'main;Worker 1 4\nmain;operator new(unsigned long) 3\n' >clean
	printf '\xef\xbb\xbf# a comment\r\n\r\n main;operator new(unsigned long)\t2 \r\n\n' >messy
	printf 'main; Worker 1;  4.0\r\nmain;operator new(unsigned long) 1' >>messy
	"$KTALLY" report messy --format folded | diff clean -
	tr '\n' '\r' <clean >old-mac
	"$KTALLY" report old-mac --format folded | diff clean -
	gzip <messy | "$KTALLY" report - --format folded | diff clean -
	echo 'main;run_[j];small_[i];vfs_read_[k] 1' | query '[.functions[] | .name + " " + .binary]' - |
		is '["vfs_read [kernel]","main ","run [anon]","small [anon]"]'
}

@test "a bad folded line is named by its number" {
	for bad in 'main;a' 'main;a -1' 'main;a 1.5s' 'main;a 1,000' '7' 'a 99999999999999999999'; do
		printf 'main;b 1\r\n\r\n%s\r\nmain;c 1\r\n' "$bad" >bad.folded
		refused 1 "bad.folded: line 3 " bad.folded -o out.txt
		[ ! -e out.txt ]
	done
	echo 'main;no count' >first.folded
	refused 1 "line 1 " first.folded
}

@test "hostile names stay text in every output" {
	for view in --sort=self --tree --by=process --by=region --function=script; do
		"$KTALLY" report "$SHOP" "$view" -o out.txt -o out.json -o out.folded
		grep -q 'onerror' out.txt
		run -1 env LC_ALL=C grep -P '\x1b|\xc2\x9b|\xe2\x80\xae|^.?\[31m' out.txt out.json out.folded
	done
	grep -c . out.folded | is 8
	grep script out.folded | tr -cd ';' | wc -c | is 1
	jq -e '.functions[0].name | contains("\"'\''&;\n\u001b[31m")' out.json
}

@test "malformed pprof files are refused with the cause" {
	head -c 300 "$SHOP" >cut.pb
	refused 1 "cut short" cut.pb
	head -c -20 "$GO_CPU" >cut.pb.gz
	refused 1 "cut short" cut.pb.gz
	for damage in '\x12\x06\x08\x63\x10\x01\x10\x01:location 99 is used, but not defined' \
		'\x12\x02\x10\x01:1 values for 2 sample types' '\x2a\x04\x08\x7f\x10\x7f:string 127 is used' \
		'\x22\x02\x08\x01:a second location has the id 1' '\x12\x01\xff:Sample cannot be decoded' \
		'\x00:no valid field'; do
		{ cat "$SHOP" && printf %b "${damage%%:*}"; } >bad.pb
		refused 1 "${damage#*:}" bad.pb
	done
}

@test "a pprof file that inflates past the limit is refused" {
	{ cat "$SHOP" && printf '\x32\x80\x80\x80\x80\x08'; } | gzip >string.pb.gz
	refused 1 "past the limit of 512 MiB" string.pb.gz
	# Gzip members add up: each of these is a valid string of 1 MiB.
	{ printf '\x32\x80\x80\x40' && head -c 1M /dev/zero; } | gzip >member
	for _ in {1..10}; do
		cat member member >twice && mv twice member
	done
	gzip <"$SHOP" | cat - member >bomb.pb.gz
	refused 1 "past the limit of 512 MiB" bomb.pb.gz
}

@test "the table fits the terminal, and has colour only there" {
	need_tools script
	for i in {1..60}; do
		printf 'main;%s%d %d\n' "$(printf '長い名前%.0s' {1..20})" "$i" "$i"
	done >wide.folded
	on_terminal 100 24 "$SHOP" | grep -q $'\e\\[31m'
	for view in --sort=self --tree "--diff=$SHOP"; do
		NO_COLOR=1 on_terminal 60 24 wide.folded "$view" -n 5 >screen
		run -1 grep $'\e' screen
		within "$(LC_ALL=C.UTF-8 wc -L <screen)" 50 60
	done
	on_terminal 80 24 wide.folded >screen
	within "$(wc -l <screen)" 15 23
	grep -q 'more; -n 0 shows all' screen
	"$KTALLY" report wide.folded | grep -c '名前[0-9]*$' | is 60
}

@test "on a terminal, a long name keeps the part that tells it apart" {
	need_tools script
	echo 'std::vector<int> app::store::detail::Index::find<int>(int const&) const 1' >long.folded
	NO_COLOR=1 on_terminal 80 24 long.folded | grep -q '  app::store::detail::Index::find$'
	NO_COLOR=1 on_terminal 50 24 long.folded | grep -q '  detail::Index::find$'
}

@test "convert writes the same table to a .txt file" {
	"$KTALLY" convert "$SHOP" -o shop.txt
	"$KTALLY" report "$SHOP" | diff shop.txt -
}

@test "perf's ways to name an input work, and a bare report reads what a bare record writes" {
	echo 'other 1' >perf.data
	query .total | is 1
	cp "$SHOP" ktally.pb.gz
	"$KTALLY" report | diff - <("$KTALLY" report --stdio -i "$SHOP")
	query .samples -i "$SHOP" --input "$SHOP" "$SHOP" | is 285
}

@test "a mistyped label value is answered with those that exist" {
	refused 0 'no sample has region=EU; the values are: eu, us, ' "$SHOP" --label region=EU
	shop '[.filtered_total, .functions]' --label region=EU | is '[0,[]]'
	refused 0 'warning: no sample has region=usa;' "$SHOP" --label region=eu --label region=usa
	refused 0 'warning: no sample has pid=8; the values are: 7, 9, 11' "$SHOP" --label 'pid!=8'
	for i in {1..20}; do
		printf 'worker%d %d/%d 1.000000: cpu-clock: 10 main (/app)\n' "$i" "$i" "$i"
	done >many.txt
	refused 0 'the nearest of its 20 values are: worker17, ' many.txt --label comm=wroker17
}

@test "in a wall-clock profile, time on a CPU has the state running" {
	need_root
	build_workload shares shares.c
	"$KTALLY" record -q -F 999 -e cpu-clock,off-cpu -o wall.pb.gz -- ./shares 0.1
	cpu=$(query .total wall.pb.gz --sample-type cpu)
	query '.groups[] | select(.name == "running" or .name == "[none]") | .self' wall.pb.gz --by state | is "$cpu"
	query .filtered_total wall.pb.gz --label state=running | is "$cpu"
}

@test "wrong usage is named before anything is read" {
	refused 2 "name an input"
	refused 2 "go with --diff" absent --normalize
	refused 2 "choose one of" absent --tree --by pid
	refused 2 "KEY=VALUE" absent --label pid
	refused 2 "-n takes a number" absent -n many
	refused 2 "does not tell its format" absent -o out.svg
	refused 2 "views of text and JSON" absent --tree -o out.html
	refused 1 "absent" absent
}

@test "names that another writer left mangled are demangled, as pprof does" {
	echo 'main;_ZN4shop4cart3addEi 1' | "$KTALLY" convert - -o mangled.pb
	query '.functions[0].name' mangled.pb | grep '^"shop::cart::add'
}

@test "perf.data is read directly, in time units, and can be grouped by any label" {
	need_root
	need_tools perf
	perf record -q -N -e cpu-clock -F 2000 -g --sample-cpu -o perf.data -- \
		awk 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'
	"$KTALLY" report perf.data --by thread | grep -E '%  +[0-9.]+m?s  awk \([0-9]+\)$'
	query .samples perf.data | is "$(perf script -i perf.data -G -F comm | wc -l)"
	query '.filtered_total > 0' perf.data --label execution_mode='Host User' --by cpu | is true
}

@test "a live recording gives the figures of pprof -top, and meets its own perf.data" {
	need_root
	build_workload shares shares.c
	"$KTALLY" record -q -F 999 --labels tid,thread_comm -o cpu.pb.gz -o cpu.data -- ./shares 0.3
	# pprof puts all that has no name in one row for each binary.
	agrees_with_pprof cpu.pb.gz cpu ns '\+0x| \[| 0x|<unknown>'
	query '[.lost, .functions[0].name]' cpu.pb.gz | is '[0,"major"]'
	query '.groups[1].name' cpu.pb.gz --by thread | grep '^"helper ('
	query '[.type, ([.functions[].self_change] | unique)]' cpu.pb.gz --diff cpu.data | is '["cpu",[0]]'
	query '.total / 2' cpu.pb.gz cpu.data | is "$(query .total cpu.pb.gz)"
	query '.samples / 2' cpu.data cpu.pb.gz | is "$(query .samples cpu.pb.gz)"
}

@test "an off-CPU recording leads to who waits, and is not mixed with CPU samples" {
	need_root
	"$KTALLY" record -q -e off-cpu -o off.pb.gz -o off.data -- sleep 0.3
	"$KTALLY" report off.pb.gz | tail -n 1 | grep -F -- "--hide '[kernel]|libc'"
	query '[.unit, .functions[0].binary, .functions[0].self > 25e7]' off.data --focus nanosleep \
		--hide '[kernel]|libc' | is '["nanoseconds","sleep",true]'
	refused 1 "merge only profiles of one kind" "$SHOP" off.pb.gz
	refused 1 "compare profiles of one kind" off.pb.gz --diff "$SHOP"
}

@test "much code without names is pointed out" {
	"$KTALLY" report "$SHOP" >few
	run -1 grep 'without names' few
	"$KTALLY" report "$SHOP" --focus '[truncated]' | tail -n 1 |
		grep '^100% is spent in code without names, as in libc.so.6: install its debug symbols'
}

@test "two heap dumps of a Perfetto trace are compared in bytes" {
	need_tools python3
	(cd "$ROOT/tests/perfetto" && python3 -Bc 'import sys, test_native_heap
sys.stdout.buffer.write(b"".join(test_native_heap.GROWING))') >heap.pftrace
	refused 1 "--timestamps: 100, 200" heap.pftrace
	"$KTALLY" report heap.pftrace --pid 7 --timestamps 200 | grep -E '% +4.00MiB  cache '
	query '[.unit, .functions[0].name, .functions[0].self_change]' heap.pftrace --timestamps 200 \
		--diff heap.pftrace --diff-timestamps 100 | is '["bytes","cache",4193280]'
}
