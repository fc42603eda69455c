#!/usr/bin/env bats
# Files that people bring: differences, fractions, other tools' formats, ktally's own outputs, and
# folders with damaged or old files in them.

load common

setup() {
	need_tools gojq
	cd "$BATS_TEST_TMPDIR" || return
	printf 'main;decode 4 16\nmain;draw 8 8\nmain;pack 0 6\nmain;old 3 0\n' >change
}

# is EXPECTED < ACTUAL
is() {
	diff -u <(printf '%s\n' "$1") -
}

# folded ARGUMENT...: the stacks on one line, after any warning.
folded() {
	"$KTALLY" report --format folded "$@" 2>&1 | LC_ALL=C sort | paste -sd '|'
}

# refused TEXT ARGUMENT...
refused() {
	run -1 "$KTALLY" report "${@:2}"
	[[ $output = *$1* ]] || { echo "expected '$1' in: $output" && false; }
}

@test "two counts on each line are a difference, in every output" {
	awk '{ print $1, $2 }' change >before
	awk '{ print $1, $3 }' change >after
	for format in text json folded; do
		diff <("$KTALLY" report after --diff before --format "$format") \
			<("$KTALLY" report change --format "$format" 2>&1)
	done
	diff <("$KTALLY" report after --diff before --normalize) <("$KTALLY" report change --normalize)
	"$KTALLY" report change --json | jq -c '.functions[0] | [.name, .base_self, .self]' |
		is '["decode",4,16]'
	"$KTALLY" convert change -o out.html -o out.folded -o out.pb.gz -o out.txt
	grep -q '{"diff":true' out.html
	diff <(sort change) <(sort out.folded)
	diff out.txt <("$KTALLY" report out.pb.gz)
	folded change change --focus decode | is 'main;decode 8 32'
	refused 'difference already' change --diff after
	refused 'difference already' after --diff change
	refused 'cannot be merged' change after
	run -2 "$KTALLY" report after --normalize
}

@test "pprof reads a converted difference as one, and ktally reads pprof's" {
	need_tools go
	"$KTALLY" convert change -o change.pb.gz
	go tool pprof -top change.pb.gz >top
	grep -E '^ +12 +80.00% .* decode$' top
	grep -E '^ +-3 +20.00% .* old$' top
	echo 'main;a 2' | "$KTALLY" convert - -o old.pb.gz
	echo 'main;a 5' | "$KTALLY" convert - -o new.pb.gz
	go tool pprof -proto -diff_base old.pb.gz new.pb.gz >saved.pb.gz
	folded saved.pb.gz | is 'main;a 2 5'
}

@test "the whole file decides whether a number is part of a name" {
	names() {
		printf '%b' "$1" | "$KTALLY" report - --json "${@:2}" 2>warnings |
			jq -r '[.functions[] | select(.self > 0) | .name] | sort | join(",")'
	}
	names 'a;Worker 1 4\na;idle 2\n' | is 'Worker 1,idle'
	[ ! -s warnings ]
	names 'Worker 1 4\nWorker 1;job 7 2\n' | is 'Worker 1,job 7'
	[ ! -s warnings ]
	names 'a;Worker 1 4 5\na;idle 0 3\n' | is 'Worker 1,idle'
	[ ! -s warnings ]
	names 'a;Worker 1 4\na;Worker 2 7\n' | is 'Worker 1,Worker 2'
	grep 'ambiguous.*--counts 2' warnings
	names 'a;Worker 1 4\na;Worker 2 7\n' --counts 2 | is 'Worker'
	[ ! -s warnings ]
	names 'a;Worker 1 4\nb;Shard 2 7\n' | is 'Shard,Worker'
	grep 'ambiguous.*--counts 1' warnings
	names 'a;Worker 1 4\n' --counts 1 | is 'Worker 1'
	names 'a;b 1 4\na;c 2 7\na;d 3\n' | is 'b 1,c 2,d'
	grep 'ambiguous.*line 3' warnings
	echo 'a;d 3' >single
	refused 'line 1 *one count' single --counts 2
	# What ktally writes needs no guess.
	printf 'a;x 1 4\na;y 2 7\n' | "$KTALLY" convert - --counts 1 -o own.folded
	names "$(<own.folded)" | is 'x 1,y 2'
	[ ! -s warnings ]
}

@test "fractional counts stay exact, and meet whole ones" {
	printf 'm;a 7.5\nm;b 2.375\nm;c .125\n' >parts
	printf 'm;a 5\nm;b 1\n' >whole
	printf 'm;a 2.5e-7\nm;b 1E+2\n' >tiny
	"$KTALLY" report parts | tail -n +2 | is "\
Total weight/count: 10

 self%   self   total%  total  function
75.00%    7.5   75.00%    7.5  a
23.75%  2.375   23.75%  2.375  b
 1.25%  0.125    1.25%  0.125  c
 0.00%      0  100.00%     10  m"
	"$KTALLY" report parts --json | jq -c '[.unit, .total, .samples]' | is '["thousandths",10000,null]'
	"$KTALLY" convert parts -o parts.pb.gz
	folded parts.pb.gz | is 'm;a 7.5|m;b 2.375|m;c 0.125'
	folded whole parts tiny | is 'm;a 12.50000025|m;b 103.375|m;c 0.125'
	folded parts --diff whole | is 'm;a 5 7.5|m;b 1 2.375|m;c 0 0.125'
	folded whole --diff parts | is 'm;a 7.5 5|m;b 2.375 1|m;c 0.125 0'
	printf 'm;a 1.5 2\nm;b 0.25 0\n' | folded - | is 'm;a 1.5 2|m;b 0.25 0'
	printf 'm;a 0.30000000000000004\n' | folded - | is 'm;a 0.3'
	printf 'm;a 1234567890123456.5\n' | folded - | is 'm;a 1234567890123457'
	echo 'm;a 1,5' >comma
	refused 'line 1 *comma' comma
}

@test "a known format is refused by its name, with a way forward" {
	local content complaint
	while IFS='|' read -r content complaint; do
		printf '%b' "$content" >file.folded
		refused "file.folded is *$complaint" file.folded
		gzip <file.folded >packed
		refused "packed is *$complaint" packed
	done <<-'END'
		heap profile: 1: 16 [1: 16] @ heap/1048576\n1: 16 [1: 16] @ 0x401000\n|legacy text*go tool pprof -proto
		goroutine profile: total 4\n1 @ 0x43a 0x44b\n|goroutine*legacy text*debug=1
		--- mutex:\ncycles/second=1000\nsampling period=1\n|legacy text*pprof -proto
		heap_v2/524288\n  t*: 1: 8 [0: 0]\n|jemalloc*jeprof --collapsed
		\0\0\0\0\0\0\0\0\03\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0|legacy binary*pprof -proto
		\0\0\0\0\03\0\0\0\0\0\0\0|legacy binary*pprof -proto
		{"$schema":"https://www.speedscope.app/file-format-schema.json"}|speedscope*folded
		\n{\n "shared": {"frames": [{"name": "a;b 1"}]},\n "endValue": 14\n}|speedscope
		{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"}}]}|.cpuprofile*DevTools
		{"traceEvents":[]}|Chrome trace*Perfetto
		\0357\0273\0277[\n{"name":"a","ph":"B"}|Chrome trace
		{"meta":{"interval":1},"threads":[]}|Firefox*perf.data
		{"other": 1}|JSON*pprof or folded
		FLR\0\0\02\0\01|JFR*jfrconv
		\0377\0376a\0;\0b\0 \x001\0|UTF-16*iconv -f UTF-16 -t UTF-8
		\0a\0;\0b\0 \x001|UTF-16*iconv -f UTF-16BE
		version: 1\ncmd: a\nevents: Ir\n\nfn=(1) main\n3 10\n|callgrind*KCachegrind
		<?xml version="1.0"?>\n<svg version="1.1"><style>a { x:1; }</style>|SVG*folded stacks
		# Samples: 2 of event 'cycles'\n# Overhead  Symbol\n 50.00%  [.] a\n|perf report*perf script
		\n0x108@perf.data [0x50]: event: 69\n.\n. ... raw event: size 80 bytes\n|raw dump*perf script
		Attaching 1 probe...\n@[\n    main+1\n]: 3\n|bpftrace*stackcollapse
		\050\0265\057\0375\0|zstd*zstd -dc
	END
	"$KTALLY" report change -o own.txt -o own.json -o own.html
	for content in own.*; do
		refused 'profile that it was made from' "$content"
	done
	printf 'main;parse_header 1\nmain;\0 2\n' >zeroed
	refused 'NUL byte at offset 25' zeroed
	# These only resemble them.
	for content in '[unknown];a 1' '{main};a 1' '<module>;a 1' 'events: x;a 1' '@main;a 1' 'add 1'; do
		echo "$content" | folded - | is "$content"
	done
}

# header INPUT [FLAG...]
header() {
	"$KTALLY" report --json "$@" | jq -c '[.samples, .lost, .truncated, .whole_stacks_percent]'
}

record_dd() {
	need_root
	"$KTALLY" record -q -F 999 --unwind fp -o own.data -o live.pb.gz -- \
		sh -c 'dd if=/dev/zero of=/dev/null bs=1M count=1500 2>/dev/null'
}

@test "ktally's own perf.data keeps its share of whole stacks" {
	local expected offset
	record_dd
	expected=$(header live.pb.gz)
	[[ $expected != *null* ]]
	header own.data | is "$expected"
	"$KTALLY" convert own.data -o copy.data
	header copy.data | is "$expected"
	"$KTALLY" convert own.data --format perf -o - | cat | header - | is "$expected"
	"$KTALLY" convert own.data --drop-lost -o without.pb.gz
	[[ $(header without.pb.gz) = *,null,*,null? ]]
	# The first release left the mark in config2 unset. Its copies cannot vouch for their source.
	for file in own.data copy.data; do
		offset=$(($(od -An -tu8 -j24 -N8 "$file") + 64))
		printf '\0' | dd of="$file" bs=1 seek="$offset" conv=notrunc status=none
	done
	header own.data | is "$expected"
	[[ $(header copy.data) = *,null? ]]
}

@test "a perfprofd summary is read back, with names" {
	# A summary has no place for the names of BPF programs, which anything on the machine may run.
	leaves() {
		"$KTALLY" report --json --no-lines --sample-type "$2" "$1" |
			jq -c '[.functions[] | select(.self > 0 and (.name | test("^bpf_|0x") | not)) |
				[.name, .binary, .self]] | sort'
	}
	record_dd
	"$KTALLY" convert own.data --format perfprofd -o summary
	diff <(leaves own.data cpu-clock_sample) <(leaves summary samples)
	leaves summary samples | grep -E '\["[a-z_]+","\[kernel\]"'
	"$KTALLY" report summary --by process | grep -w dd
	head -c "$(($(wc -c <summary) / 2))" summary >half
	refused 'perfprofd summary is damaged or cut short' half
}

@test "a damaged window is skipped with a warning" {
	mkdir spool
	echo 'main;a 2' | "$KTALLY" convert - -o spool/1.pb.gz
	cp spool/1.pb.gz spool/9.pb.gz
	head -c 40 spool/1.pb.gz >spool/0.pb.gz
	: >spool/2.pb.gz
	head -c 500 /dev/zero >spool/3.pb.gz
	echo 'error 404' >spool/4.pb.gz
	{ head -c -8 spool/1.pb.gz && printf 'checksum'; } >spool/5.pb.gz
	"$KTALLY" report spool --format folded >sum 2>warnings
	is 'main;a 4' <sum
	grep -o 'skipped a damaged window: spool/.' warnings | cut -d/ -f2 | xargs | is '0 2 3 4 5'
	refused 'cut short' spool/0.pb.gz
	rm spool/[19].pb.gz
	refused 'no window is left in spool' spool
}

@test "--split replaces the files of an earlier run, and no others" {
	script() {
		printf 'app %d/%d 1.000000: 1 cycles: 1000 main (/app)\n' "$@"
	}
	list() {
		find parts -mindepth 1 -printf '%f\n' | LC_ALL=C sort | paste -sd ' '
	}
	script 7 7 8 8 9 9 >three
	script 9 9 >one
	"$KTALLY" convert three --split -o parts
	touch parts/notes.txt parts/profile.old.pb.gz
	run -2 "$KTALLY" convert parts/profile.2.pid.8.pb.gz --split -o parts
	run -1 "$KTALLY" convert absent --split -o parts
	[ "$(list | wc -w)" = 5 ]
	"$KTALLY" convert one --split --format folded -o parts
	list | is 'notes.txt profile.1.pid.9.folded profile.old.pb.gz'
	# An edited file, a copy and a link are the user's, whatever they are called.
	echo 'by hand 1' >>parts/profile.1.pid.9.folded
	for change in true 'cp -a one' 'ln -s ../one'; do
		[ "$change" = true ] || $change parts/profile.1.pid.9.folded
		run -1 "$KTALLY" convert three --split -o parts
		[[ $output = *profile.1.pid.9.folded*'name an empty folder'* ]]
		list | is 'notes.txt profile.1.pid.9.folded profile.old.pb.gz'
		rm parts/profile.1.pid.9.folded
	done
}
