# The events uprobe and usdt, on a program whose calls are known.
# shellcheck disable=SC2154 # record.bash sets them
load common
load record
load script

setup_file() {
	need_tools g++
	[ -n "$(find /usr/include -name sdt.h)" ] || missing "needs sys/sdt.h"
	WORKLOAD_CC=g++ build_workload "$BATS_FILE_TMPDIR/probed" probed.cc
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	started=()
	cp "$BATS_FILE_TMPDIR/probed" .
}

teardown() {
	stop_started
}

calls() {
	count "^_start;.*;main;$1\$" <out.folded
}

@test "each call of a function is a whole stack, in descendants too" {
	record -e uprobe:./probed:checkout -- sh -c './probed; ./probed'
	accounts_add_up
	[ "$(calls 'morning;checkout')" = 600 ]
	[ "$(calls 'evening;checkout')" = 200 ]
	stat_of '.taken == 800'
	record -e uprobe:probed:checkout -c 100 -- taskset -c "$(allowed_cpu)" ./probed
	stat_of '.taken == 4'
	[ "$(calls 'morning;checkout')" = 3 ]
}

allowed_cpu() {
	sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status
}

@test "a C++ name means all its overloads, and a static probe all its copies" {
	record -e uprobe:./probed:shop::Cart::add -- ./probed
	[ "$(calls 'shop::Cart::add.*')" = 2 ]
	record -e usdt:./probed:shop:sale,uprobe:./probed:morning -o out.pb.gz -o out.data -- ./probed
	[ "$(calls morning)" = 2 ]
	[ "$(calls evening)" = 7 ]
	stat_of '.taken == 9'
	go tool pprof -raw out.pb.gz | grep -F 'usdt:./probed:shop:sale/count'
	[ "$(perf script -i out.data | grep -c usdt:)" = 8 ]
}

# Whether the process's code is as the file has it: a uprobe makes a private copy of the page.
is_untouched() {
	awk '/^[0-9a-f]+-/ { code = $2 ~ /x/ && $6 ~ /^\// } code && /^Anonymous:/ { kb += $2 }
		END { exit kb > 0 }' "/proc/$1/smaps"
}

@test "another process that runs the file is neither counted nor stopped" {
	mkfifo idle
	./probed gated <>idle >idle.out 3>&- &
	bystander=$!
	started+=("$bystander")
	eventually grep -q ready idle.out
	start_ready ./probed gated
	start_recording -e uprobe:./probed:checkout -p "$gated"
	is_untouched "$bystander"
	run ! is_untouched "$gated"
	run_to_end
	stat_of '.taken == 400'
	record -e uprobe:./probed:checkout -- ./probed
	stat_of '.taken == 400'
	run -0 record -e uprobe:./probed:checkout -- sh -c '(exit); true'
	[[ $output = *'misses the first milliseconds of each new process'* ]]
}

@test "a library is found by its name, and a process that comes later is not counted" {
	record -e uprobe:libc.so.6:getppid --spare-bystanders -- ./probed
	[ "$(calls 'evening;.*getppid')" = 1 ]
	start_ready ./probed gated
	start_recording -e uprobe:./probed:checkout -p "$gated"
	./probed
	run_to_end
	stat_of '.taken == 400'
}

@test "what is not there gets the nearest names, before the command runs" {
	run -1 record -e uprobe:./probed:chekout -- touch ran
	[[ $output = *'no function chekout; the nearest are checkout,'* ]]
	run -1 record -e uprobe:./probed:Cart::add -- touch ran
	[[ $output = *'the nearest are shop::Cart::add,'* ]]
	run -1 record -e usdt:./probed:store:sale -- touch ran
	[[ $output = *'the nearest are shop:sale' ]]
	run -1 record -e usdt:/bin/true:a:b -- touch ran
	[[ $output = *'no static probe at all'* ]]
	run -1 record -e uprobe:libc.so.6:strlen --spare-bystanders -- touch ran
	[[ $output = *'only chooses one of several'* ]]
	run -1 record -e uprobe:./absent:main -- touch ran
	[[ $output = *'cannot probe ./absent'* ]]
	run -1 record -e "uprobe:$BATS_TEST_FILENAME:main" -- touch ran
	[[ $output = *'no ELF file'* ]]
	run -2 record -e usdt:./probed:sale -- touch ran
	[[ $output = *usdt:PATH:PROVIDER:NAME* ]]
	[ ! -e ran ]
}

@test "doctor says whether uprobes can be set, as a recording finds it" {
	"$KTALLY" doctor --json | jq -e .checks.uprobes.works
	# Older kernels are content with CAP_PERFMON.
	local less=(setpriv --bounding-set=-sys_admin "$KTALLY") works=true
	"${less[@]}" record -q -e uprobe:./probed:checkout -o out.folded -- ./probed || works=false
	[ "$("${less[@]}" doctor --json | jq .checks.uprobes.works)" = $works ]
}
