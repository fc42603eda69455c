#!/usr/bin/env bats
# Names in C++, Rust and Go, and in code that is generated.

load common
load record
load symbols

recorder=''

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	mkdir tmp
}

teardown() {
	stop_started
}

# A command prefix that gives a program ./tmp as its /tmp, so that its perf map stays in this test.
# shellcheck disable=SC2016
OWN_TMP=(unshare -m sh -c 'mount --rbind tmp /tmp && exec "$@"' sh)

@test "C++ is demangled, inlined members too, and the stored name is kept" {
	need_tools g++ go
	WORKLOAD_CC=g++ build_workload program names.cc -g
	name -o cpu.pb.gz -- ./program
	mostly ';main;shop::total\(shop::Cart<int> const&\);shop::Cart<int>::weigh\(\) const;spin'
	go tool pprof -symbolize=none -raw cpu.pb.gz | grep -F '(_ZN4shop5totalERKNS_4CartIiEE)'
}

@test "Rust is demangled in both schemes, without hashes" {
	need_tools rustc
	# Naming the older scheme takes an unstable flag, where it is no longer the default.
	RUSTC_BOOTSTRAP=1 rustc -O -g -Z unstable-options -C symbol-mangling-version=legacy \
		-o legacy "$WORKLOADS/names.rs"
	rustc -O -g -C symbol-mangling-version=v0 -o v0 "$WORKLOADS/names.rs"
	nm legacy | grep ' _ZN5names4shop5total17h'
	nm v0 | grep ' _R.*5names4shop5total'
	name -- ./legacy
	mostly ';names::shop::total;names::shop::Cart<T>::weigh(;|$)'
	never '::h[0-9a-f]{16}|;_ZN|;_R[A-Z]'
	name -- ./v0
	mostly ';names::shop::total;<names::shop::Cart<u32>>::weigh(;|$)'
	never '\[[0-9a-f]{8,}\]|;_ZN|;_R[A-Z]'
}

@test "stripped Go has its names, inlined calls and lines, also as a PIE linked by gcc" {
	need_tools go
	go build -ldflags='-s -w' -o plain "$WORKLOADS/names.go"
	go build -buildmode=pie -ldflags='-s -w -linkmode=external' -o pie "$WORKLOADS/names.go"
	for program in plain pie; do
		strip "$program"
		name -o cpu.pb.gz -- "./$program"
		mostly ';runtime.main;main.main;main.\(\*cart\).total;main.middle;main.inner(;|$)' 50
		has_lines cpu.pb.gz names.go total middle inner
		no_warning
	done
}

@test "node --perf-basic-prof, whose map grows while it is sampled" {
	need_tools node
	cp "$WORKLOADS/names.js" tmp
	start_ready "${OWN_TMP[@]}" node --perf-basic-prof --no-turbo-inlining /tmp/names.js
	record_to_end -F 999 --runtimes none
	stat_of '.lost == 0 and .truncated_by_cause.ring_full == 0'
	mostly ';node::Start.*;(JS|LazyCompile):[*^~]early [^;]*$' 20
	mostly ';node::Start.*;(JS|LazyCompile):[*^~]late [^;]*$' 20
	no_warning
}

# bats test_tags=long,sanitized
@test "Java with frame pointers, and a map that jcmd writes during the recording" {
	need_tools java javac jcmd nsenter
	javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -J-Xshare:auto -d tmp "$WORKLOADS/Names.java"
	start "${OWN_TMP[@]}" java -XX:+PreserveFramePointer -XX:+UseSerialGC -Xbatch \
		-XX:CompileCommand=dontinline,Names::crunch -cp /tmp Names /tmp/stop >java.out
	java=$!
	eventually grep -q ready java.out
	start_recording -F 999 --runtimes none -p "$java"
	nsenter -t "$java" -m jcmd "$java" Compiler.perfmap
	touch tmp/stop
	wait "$recorder"
	mostly ';JavaMain;.*;(Interpreter|void Names.main[^;]*);void Names.crunch\(\)(;|$)' 50
	no_warning
}

@test "a map left by an earlier process with the same pid is not used" {
	build_workload tmp/jit names_jit.c
	# Each is pid 1 of a namespace. The second writes no map, and the first wrote its last line
	# 0.1 s before its end, which is more than the clocks are uncertain by.
	name -- "${OWN_TMP[@]}" sh -ec 'unshare -pf /tmp/jit; unshare -pf /tmp/jit no-map'
	within "$(count ';generate_and_run;first$' <out.folded)" 70 130
	within "$(count ';generate_and_run;second$' <out.folded)" 70 130
	within "$(count ';generate_and_run;\[anon\]\+0x' <out.folded)" 150 250
	no_warning
}

# spooled PATTERN: the agent has written a profile with such a stack.
spooled() {
	local profile
	for profile in spool/*.pb.gz; do
		"$KTALLY" convert "$profile" --no-symbolize --format folded -o -
	done 2>/dev/null | grep -E "$1"
}

@test "the agent follows a map that grows from one profile to the next" {
	build_workload tmp/jit names_jit.c
	start "${OWN_TMP[@]}" /tmp/jit stepwise
	target=$!
	eventually grep -q '^State:.T' "/proc/$target/status"
	start "$KTALLY" agent --set process="$target" --set destination_directory=spool \
		--set require_opt_in=0 --set collection_interval=1 --set sampling_frequency=499 2>log
	eventually grep -q 'round 1:' log
	for function in first second; do
		eventually grep -q '^State:.T' "/proc/$target/status"
		kill -CONT "$target"
		eventually spooled ";generate_and_run;$function "
	done
}
