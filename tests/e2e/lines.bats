#!/usr/bin/env bats
# report --by line, --by file, --source and --disassemble.

load common
load record
load lines

setup() {
	need_tools node gojq gcc clang objdump
	cd "$BATS_TEST_TMPDIR" || return
	install -m 644 "$WORKLOADS/hot_lines.c" .
	touch -d '1 hour ago' hot_lines.c
}

teardown() {
	stop_started
}

# build COMPILER FLAG...: makes hot and hot.pb.
build() {
	"$1" -O2 -g -fno-optimize-sibling-calls -Wl,--build-id "${@:2}" -o hot hot_lines.c
	sample_everywhere hot
}

# query JQ_FILTER ARGUMENT...
query() {
	"$KTALLY" report --json "${@:2}" >report.json
	jq -r "$1" report.json
}

# show PATH ARGUMENT...: the source of a script's function that a profile claims to be at this path.
show() {
	echo '1 1' | on_paper '[python]' f "$1" >made.pb
	timeout 120 "$KTALLY" report made.pb --source f "${@:2}"
}

# disassembly_agrees: with objdump in its addresses and mnemonics, and each instruction has its count.
disassembly_agrees() {
	query '.disassembly[].instructions[] | "\(.self) \(.address[2:]) \(.text)"' hot.pb --disassemble mix >ours
	instructions hot mix | awk '{ print NR, $0 }' >theirs
	diff <(cut -d ' ' -f 1,2 theirs) <(cut -d ' ' -f 1,2 ours)
	# The two differ in suffixes, and in what they call padding and a move of a constant.
	paste <(cut -d ' ' -f 3 theirs) <(cut -d ' ' -f 3 ours) |
		awk '$2 !~ /^nop/ && index($2, $1) != 1 { print; bad = 1 } END { exit bad || NR < 15 }'
	grep -q '<puts@plt>$' ours
	grep -qE '<mix\+0x[0-9a-f]+>$' ours
}

@test "lines and files have the counts that addr2line gives their instructions" {
	build gcc
	instructions hot mix | cut -d ' ' -f 1 | addr2line -e hot |
		awk '{ sum[$1] += NR } END { for (line in sum) print line, sum[line] }' | sort >theirs
	query '.groups[] | select(.self > 0) | "\(.name) \(.self)"' hot.pb --by line | sort | diff theirs -
	query ".total as \$all | .groups[] | select(.total == \$all) | \"\(.name) \(.function)\"" hot.pb --by line |
		grep -qx "$PWD/hot_lines.c:$(line_of 'caller of mix') work"
	[ "$(query '.groups == [{name: "'"$PWD"'/hot_lines.c", self: .total, total: .total}]' hot.pb --by file)" = true ]
	"$KTALLY" report hot.pb --by line | grep -E "hot_lines.c:$(line_of inlined) +stir\$"
	# In a narrow terminal, a path gives way at its start.
	echo '1 1234' | on_paper '[python]' f "/src/$(printf 'long%.0s' {1..30}).py" >long.pb
	script -qec "COLUMNS=60 NO_COLOR=1 '$KTALLY' report long.pb --by line" /dev/null </dev/null |
		grep -E ' \.\.\.[long]+\.py:1234 +f'
	[ "$(query '.groups[0].name' hot.pb --by line --no-lines)" = '??:0 in mix' ]
	[ "$(query '.groups[0].name' hot.pb --by file --no-lines)" = '?? in hot' ]
	[ "$(query '[.groups[].self_change] | unique[]' hot.pb --by line --diff hot.pb)" = 0 ]
}

@test "source has the figures of pprof -list, for an inlined function too" {
	need_tools go
	build gcc
	"$KTALLY" convert hot.pb -o named.pb
	for function in mix stir work; do
		go tool pprof -symbolize=none -list "^$function\$" named.pb |
			awk '$3 ~ /^[0-9]+:/ && $2 != "." { print $3 + 0, $1 + 0, $2 }' >theirs
		[ -s theirs ]
		query '.source[].lines[] | select(.total > 0) | "\(.line) \(.self) \(.total)"' \
			hot.pb --source $function | diff theirs -
		[ "$(jq '.functions[0].self == ([.source[].lines[].self] | add)' report.json)" = true ]
		jq -r '.source[].lines[] | "\(.line):\(.text)"' report.json >piped
		run -1 grep -vxFf <(grep -n '' hot_lines.c) piped
	done
	"$KTALLY" report hot.pb --source mix >text
	grep -E "%.* $(line_of 'caller of stir')  {17}x = stir" text
	# Of a long function, -n keeps the costliest lines.
	[ "$(query '.source[].lines[].line' hot.pb --source stir -n 1)" = "$(line_of inlined)" ]
	"$KTALLY" report hot.pb --source stir -n 1 | grep -F 'more; -n 0 shows all'
}

@test "x86-64 code is that of objdump, and an inlined function has only its own instructions" {
	build clang -no-pie -fuse-ld=lld
	disassembly_agrees
	instructions hot mix | sed -E 's/(\w+).*/0x\1/' | llvm-symbolizer -e hot -a |
		awk '/^0x/ { address = $1 } /^stir$/ { print address }' >theirs
	[ -s theirs ]
	query '.disassembly[] | select(.function == "mix").instructions[].address' hot.pb --disassemble stir | diff theirs -
	query '.disassembly[].instructions[] | select(.total > 0 and .self == 0).text' \
		hot.pb --disassemble work | grep -x 'call.*<mix>'
	"$KTALLY" report hot.pb --disassemble mix | grep -F "hot_lines.c:$(line_of inlined) in stir: return x *"
}

@test "arm64 code is that of objdump" {
	need_tools aarch64-linux-gnu-gcc
	export OBJDUMP=aarch64-linux-gnu-objdump
	build aarch64-linux-gnu-gcc
	disassembly_agrees
}

@test "code without names is shown from its start to its end, and an unknown instruction as bytes" {
	build gcc
	instructions hot mix | cut -d ' ' -f 1 >theirs
	strip hot
	query '.disassembly[].instructions[].address[2:]' hot.pb --disassemble "hot+0x$(head -1 theirs)" | diff theirs -
	refused 1 'has no lines for hot+0x' report hot.pb --source "hot+0x$(head -1 theirs)"

	# Capstone 4 does not know the first. Whether or not it does, the second must start in its place.
	echo 'int main(void) { __asm__("vpdpbusd %zmm1, %zmm2, %zmm3; rdtsc"); }' | gcc -O2 -xc -o new -
	instructions new main | awk '{ print 1, $1 }' | on_paper "$PWD/new" >new.pb
	query '.disassembly[].instructions[].text' new.pb --disassemble main | head -2 | xargs |
		grep -xE '(.byte 0x62,0xf2,0x6d,0x48,0x50,0xd9|vpdpbusd .*) rdtsc'
}

@test "another binary is refused, and the right one is found under --symfs" {
	build gcc
	"$KTALLY" convert hot.pb -o named.pb
	mkdir kept
	mv hot kept
	refused 1 'was not found; put a copy under --symfs' report named.pb --disassemble mix
	query '.source[].note' named.pb --source mix | grep 'older than the recording'
	gcc -O1 -g -o hot hot_lines.c
	refused 1 'not the one that ran' report named.pb --disassemble mix
	refused 1 'its binary has been replaced' report named.pb --source mix
	"$KTALLY" report named.pb --disassemble mix --symfs kept | grep -w divq
	# A debug file has lines, but no code.
	id=$(readelf -n kept/hot | sed -n 's/.*Build ID: //p')
	mkdir -p "debug/.build-id/${id:0:2}"
	objcopy --only-keep-debug kept/hot "debug/.build-id/${id:0:2}/${id:2}.debug"
	query '.source[].note' hot.pb --source mix --symfs debug | grep 'older than the binary'
	refused 1 'no code from' report hot.pb --disassemble mix --symfs debug
}

@test "without a build-id, a binary that contradicts the profile's names is refused" {
	build gcc -Wl,--build-id=none
	mkdir -p "right$PWD" "wrong$PWD"
	cp hot "right$PWD"
	"$KTALLY" convert hot.pb --symfs right -o named.pb
	"$KTALLY" report named.pb --disassemble mix | grep -w divq
	"$KTALLY" convert named.pb --format bolt --binary hot -o hot.fdata
	gcc -O0 -g -Wl,--build-id=none -o "wrong$PWD/hot" hot_lines.c
	refused 1 'not the one that ran' report named.pb --disassemble mix --symfs wrong
	# An older build has been put back.
	cp "wrong$PWD/hot" hot
	touch -d yesterday hot
	refused 1 'not the one that ran' report named.pb --disassemble mix
	refused 1 'not the build that was recorded' convert named.pb --format bolt --binary hot -o hot.fdata
	strip "right$PWD/hot"
	"$KTALLY" report named.pb --disassemble mix --symfs right | grep -w divq
}

@test "an MD5 decides about a source file, whatever its date" {
	build clang -gdwarf-5
	touch -d tomorrow hot_lines.c
	query '.source[].note' hot.pb --source mix | grep MD5
	mkdir checkout
	cp hot_lines.c checkout
	sed -i 's/never/later/' hot_lines.c
	touch -d yesterday hot_lines.c
	refused 1 'the MD5 differs' report hot.pb --source mix
	refused 1 'the MD5 differs' report hot.pb --source mix --symfs .
	[ "$(query '.source[].file' hot.pb --source mix --symfs checkout)" = checkout/hot_lines.c ]
	# The code is still shown, but without the wrong text.
	run -0 "$KTALLY" report hot.pb --disassemble mix
	[[ $output = *'the MD5 differs'*"hot_lines.c:$(line_of cold)"* && $output != *later* ]]
}

@test "without an MD5, a source file that is too new or too short is refused" {
	build gcc -gdwarf-4
	query '.source[].note' hot.pb --source mix | grep 'only by its date'
	touch -d '2 hours ago' hot
	refused 1 'it is newer than the binary' report hot.pb --source mix
	touch -d tomorrow hot hot_lines.c
	refused 1 'changed since the recording' report hot.pb --source mix
	query '.source[].note' hot.pb --source mix --symfs . | grep 'may have changed'
	"$KTALLY" report hot.pb --disassemble mix --symfs . | grep 'hot_lines.c is not checked: it may have changed'
	sed -i "$(line_of cold),\$d" hot_lines.c
	refused 1 'too short' report hot.pb --source mix --symfs .
	rm hot_lines.c
	refused 1 'hot_lines.c was not found' report hot.pb --source mix
}

@test "a profile cannot have special files read, nor control characters printed" {
	mkfifo fifo
	printf 'a\0b\n' >binary
	truncate -s 1G huge
	for case in fifo:regular /dev/zero:regular .:regular binary:'not a text' huge:'64 MiB' /proc/self/status:regular; do
		run -1 show "${case%:*}"
		[[ $output = *"${case#*:}"* ]]
	done

	printf 'a\033[2J\302\233\377\tb\r\n' | install -m 644 /dev/stdin $'name\033[2J.py'
	show $'name\033[2J.py' >text
	grep -qE 'a�\[2J�� +b$' text
	run -1 grep -c '[[:cntrl:]]' text
	show $'name\033[2J.py' --json >piped
	run -1 grep -P '[^ -~]' piped
}

@test "a profile cannot have a private file shown, unless that is source" {
	# withheld PATH ARGUMENT...
	withheld() {
		run -1 show "$@"
		[[ $output = *'not everyone may read it'* && $output != *hunter2* ]]
	}
	mkdir -m 700 closed
	echo hunter2 >closed/token
	echo hunter2 >closed/job.py
	echo '#!hunter2' >closed/job
	chmod 644 closed/*
	install -m 600 closed/token closed/job.py .
	ln -s closed/token link.py
	touch -d '1 hour ago' closed/* token job.py

	withheld "$PWD/token"
	withheld "$PWD/closed/token"
	withheld "$PWD/link.py"
	withheld "/proc/self/root$PWD/closed/token"
	withheld "$PWD/closed/token" --symfs /
	withheld /elsewhere/token --symfs .
	show "$PWD/closed/job.py" | grep hunter2
	show "$PWD/closed/job" | grep hunter2
	show /elsewhere/token --symfs closed | grep hunter2
	show /elsewhere/job.py --symfs . | grep hunter2

	need_root
	withheld "$PWD/job.py"
	withheld ../"${PWD##*/}"/job.py --symfs "$(mktemp -dp .)"
}

@test "what has no source or no code says so" {
	echo 'main;work 3' >stacks.folded
	refused 1 'has no lines for work' report stacks.folded --source work
	refused 1 'has no addresses' report stacks.folded --disassemble work
	refused 1 "no function matches 'absent'" report stacks.folded --source absent
	refused 1 'none of the chosen samples' report stacks.folded --source work --ignore main
	refused 2 'compare two with --by line' report stacks.folded --source work --diff stacks.folded
	refused 2 'views of text and JSON' report stacks.folded --source work -o page.html
	refused 2 'choose one of' report stacks.folded --source work --disassemble work
}

@test "libcapstone is opened only to disassemble" {
	build gcc
	LD_DEBUG=files "$KTALLY" report hot.pb --source mix &>piped
	run -1 grep capstone piped
	LD_DEBUG=files "$KTALLY" report hot.pb --disassemble mix 2>&1 | grep 'file=libcapstone'
}

# bats test_tags=long
@test "a recording has the lines of perf report, and the instructions of perf script" {
	need_root
	need_tools perf
	gcc -O2 -g -no-pie -o hot hot_lines.c
	"$KTALLY" record -q -F 999 -o cpu.data -o cpu.pb.gz -- ./hot 30000
	perf report -i cpu.data --stdio --no-children -g none -n --no-inline --sort sym,srcline |
		awk '$4 == "mix" { print $5, $2 }' | sort >their_lines
	perf script -i cpu.data -G -F ip,sym --no-inline | awk '$2 == "mix" { n[$1]++ }
		END { for (address in n) print "0x" address, n[address] }' | sort >their_code
	[ -s their_code ]
	for input in cpu.data:cpu-clock_sample cpu.pb.gz:samples; do
		set -- "${input%:*}" --sample-type "${input#*:}"
		query '.groups[] | select(.self > 0) | "\(.name) \(.self)"' "$@" --by line --focus '^mix$' |
			sed -n 's|.*/hot_lines|hot_lines|p' | sort | diff their_lines -
		query '.disassembly[].instructions[] | select(.self > 0) | "\(.address) \(.self)"' \
			"$@" --disassemble mix | sort | diff their_code -
	done
}

# bats test_tags=long
@test "a script's source is shown until it is edited" {
	need_root
	need_tools /usr/bin/python3
	install -m 644 /dev/stdin job.py <<-'END'
		import os, sys
		def ask():
		    for _ in range(30):
		        os.getppid()
		    for _ in range(10):
		        os.getppid()
		print("ready", flush=True)
		sys.stdin.read()
		ask()
	END
	touch -d '1 hour ago' job.py
	start_ready /usr/bin/python3 job.py
	record_to_end -e syscalls:sys_enter_getppid -o job.pb.gz
	query '.source[].lines[] | select(.total > 0) | "\(.line) \(.total)\(.text)"' job.pb.gz --source ask |
		diff <(printf '%s        os.getppid()\n' '4 30' '6 10') -
	query '.groups[] | "\(.name) \(.total)"' job.pb.gz --by line | grep -x "$PWD/job.py:4 30"
	refused 1 'use --source' report job.pb.gz --disassemble ask
	touch -d tomorrow job.py
	refused 1 'changed since the recording' report job.pb.gz --source ask
}

# bats test_tags=long
@test "debuginfod gives the binary and its source" {
	need_root
	need_tools debuginfod busybox nsenter curl
	mkdir served
	build gcc
	mv hot served
	id=$(readelf -n served/hot | sed -n 's/.*Build ID: //p')
	# It listens on every address, so it gets a network that has only loopback.
	start unshare -n sh -c 'busybox ip link set lo up && exec debuginfod -d :memory: -p 8002 -F served' \
		&>server.log
	server=$!
	eventually grep -q 'started http server' server.log
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy='*'
	eventually nsenter -t "$server" -n curl -sfo /dev/null "$DEBUGINFOD_URLS/buildid/$id/source$PWD/hot_lines.c"
	# The server reads the same file, so make ktally refuse to take it from its path.
	chmod 600 hot_lines.c
	nsenter -t "$server" -n "$KTALLY" report hot.pb --source mix | grep 'from debuginfod'
	nsenter -t "$server" -n "$KTALLY" report hot.pb --disassemble mix | grep -F 'in stir: return x *'
}
