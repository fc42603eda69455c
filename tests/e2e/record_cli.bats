# How ktally record and ktally doctor start, stop, refuse and report.
load common
load record

gated='' recorder=''

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/burn" burn.c
	PATH=$BATS_FILE_TMPDIR:$PATH
}

setup() {
	need_root
	need_tools gojq setpriv script
	mkdir "$BATS_TEST_TMPDIR/work"
	cd "$BATS_TEST_TMPDIR/work" || return
}

teardown() {
	stop_started
}

# refuses STATUS MESSAGE ARGUMENT...: before the command has run, and leaving no file.
refuses() {
	run "-$1" "$KTALLY" record "${@:3}"
	[[ $output = *$2* ]]
	[ -z "$(ls -A)" ]
}

# The binary is passed as a descriptor, since nobody may be unable to reach it by its path.
as_nobody() {
	setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/5 "$@" 5<"$KTALLY"
}

@test "the summary gives samples, whole stacks, losses, top functions and files" {
	run -0 "$KTALLY" record -F 999 -- burn split 0.3
	[[ ${lines[0]} =~ ^ktally:\ [0-9]+\ samples\ in\ [0-9.]+\ s,\ [0-9.]+%\ with\ whole\ stacks,\ 0\ lost$ ]]
	[[ ${lines[2]} = *%*%*' sixty' && ${lines[3]} = *' thirty' ]]
	[ "${lines[-1]}" = 'ktally: wrote ktally.pb.gz' ]
	[ "$(ls -A)" = ktally.pb.gz ]
}

@test "a terminal gets a status line, and Ctrl-C there still writes the profile" {
	start_gated env --default-signal=INT script -qefc \
		"exec '$KTALLY' record -F 999 -o out.folded -- burn deep 60" /dev/null
	eventually grep -qE 'ktally: [1-9][0-9]* samples in .* Ctrl-C stops' gated.out
	printf '\3' >&4
	wait "$gated" || true
	grep -q 'wrote out.folded' gated.out
	within "$(share ';main;descend;bottom' <out.folded)" 90 100
}

@test "SIGINT and SIGTERM write the profile, and leave a running target alone" {
	start burn deep 60
	target=$!
	for signal in INT TERM; do
		rm -f log out.folded
		start_recording -F 999 -p "$target"
		burn deep 0.2
		kill "-$signal" "$recorder"
		wait "$recorder"
		accounts_add_up
		within "$(share ';main;descend;bottom' <out.folded)" 90 100
	done
	kill -0 "$target"
}

@test "the exit status is the command's own, and -d ends a command with success" {
	run -7 record -- sh -c 'exit 7'
	[ -e out.folded ]
	run -137 record -- sh -c 'kill -KILL $$'
	run -0 record -d 0.3s -- burn deep 60
	within "$(stat_of .duration_ns)" 300000000 5000000000
}

@test "the command gets its input, its output, and no descriptor of ktally's" {
	[ "$(echo hello | record -- cat)" = hello ]
	[ "$(record -- ls /proc/self/fd)" = "$(ls /proc/self/fd)" ]
	[ "$(record -- grep -E '^Sig(Blk|Ign)' /proc/self/status)" = \
		"$(grep -E '^Sig(Blk|Ign)' /proc/self/status)" ]
}

@test "bad usage is refused before sampling starts" {
	refuses 2 'name a target'
	refuses 2 'name one target' -p 1 -- touch ran
	refuses 2 "unknown event 'cpu-clok'" -e cpu-clok -- touch ran
	refuses 2 'has a modifier' -e cycles:u -- touch ran
	refuses 2 "-F takes a whole number from 1 to 100000, not '99x'" -F 99x -- touch ran
	refuses 2 '-F takes' -F 0 -- touch ran
	refuses 2 '-F and -c' -F 9 -c 100000 -- touch ran
	refuses 2 'nanoseconds' -c 5 -- touch ran
	refuses 2 '-d takes a time' -d -1 -- touch ran
	refuses 2 "'abc' is not a pid" -p abc
	refuses 2 'join them with commas' -p 4194400 4194401 -d 1
	refuses 2 'is the process running?' -p ''
	refuses 2 'colour' --labels pid,colour -- touch ran
	refuses 2 'out.xyz' -o out.xyz -- touch ran
	refuses 2 'unknown option --fast' --fast -- touch ran
}

@test "what cannot work is refused before sampling starts, with the cure" {
	refuses 1 'absent/cpu.pb.gz' -o good.folded -o absent/cpu.pb.gz -- touch ran
	refuses 1 'absent/stats.json' --stats absent/stats.json -- touch ran
	refuses 1 'there is no process 4194400; find its pid' -p 4194400
	# The child ends once its parent has become a program that never waits.
	start sh -c 'until grep -q sleep /proc/$$/comm; do :; done & echo $! >../child; exec sleep 60'
	has_zombie() { grep -qs '^State:.Z' "/proc/$(cat ../child)/status"; }
	eventually has_zombie
	refuses 1 'has ended' -p "$(cat ../child)"
	refuses 1 'no-such-cgroup' --cgroup /no-such-cgroup
	refuses 1 'cannot run no-such-program' -- no-such-program
	run -1 as_nobody record -o /dev/null --format pprof -- true
	[[ $output = *'needs CAP_BPF and CAP_PERFMON: run it with sudo'* ]]
}

@test "a hardware event works, or the message says that there are no counters" {
	need_tools perf
	if perf stat -e cycles true 2>&1 | grep -q 'not supported'; then
		refuses 1 'no hardware counter for cycles' -e cycles -- touch ran
	else
		record -e cycles -F 999 -- burn deep 0.3
		within "$(share ';main;descend;bottom' <out.folded)" 70 100
	fi
}

@test "outputs are private, and under sudo they belong to the user who called" {
	SUDO_UID=1234 SUDO_GID=4321 record -o perf.data -o cpu.html -o cpu.pb.gz -- true
	[ "$(stat -c %a:%u:%g ./* | uniq -c | xargs)" = '5 600:1234:4321' ]
}

@test "an output may be a descriptor, which nothing else writes into" {
	"$KTALLY" record -q --stats /dev/fd/7 -o - --format pprof -- echo hello \
		7>stats.json >out.gz 2>log
	stat_of .duration_ns
	gzip -t out.gz
	[ "$(cat log)" = hello ]
	rm ./*
	refuses 1 'open that descriptor' -o out.folded --stats /dev/fd/9 -- touch ran
	refuses 2 'give each its own' -o out.folded --stats ./out.folded -- touch ran
}

@test "/dev/stderr is written to, and not replaced" {
	unshare -m sh -ec 'mount -t tmpfs none /dev; ln -s /proc/self/fd/2 /dev/stderr
		"$@" 2>stats.json; test -L /dev/stderr' - "$KTALLY" record -q --stats /dev/stderr -- true
	stat_of .duration_ns
}

@test "with the standard streams closed, no message lands in an output" {
	start burn deep 60
	"$KTALLY" record -F 999 -d 0.2 -p "$!" -o out.folded <&- >&- 2>&-
	run -1 grep ktally: out.folded
}

@test "a stranger's link is replaced, wherever it leads, and a disk is refused" {
	mknod full c 1 7
	ln -s full ktally.pb.gz
	run -1 "$KTALLY" record -- true
	chown -h 1234 ktally.pb.gz
	run -0 "$KTALLY" record -- true
	[ "$(stat -c %F ktally.pb.gz)" = 'regular file' ]
	mknod disk.folded b 0 0
	run -1 "$KTALLY" record -o disk.folded -- true
	[ -b disk.folded ]
}

@test "a file that cannot be replaced is refused before sampling starts" {
	touch one out.folded
	run -1 unshare -m sh -ec 'mount --bind one out.folded; "$@"' - \
		"$KTALLY" record -o out.folded -- touch ran
	[[ $output = *'mount its folder instead'* ]]
	[ ! -e ran ]
}

@test "waiting for the reader of a FIFO can be interrupted" {
	mkfifo out.folded
	run -124 timeout -k 20 0.3 "$KTALLY" record -o out.folded -- true
}

@test "a full disk does not leave the command behind" {
	ln -s /dev/full full.data
	run -1 "$KTALLY" record -F 5000 -d 1s -o full.data -- \
		sh -c 'echo $$ >pid; exec burn deep 30 200 >/dev/null 2>&1 3>&-'
	[[ $output = *'No space left'* ]]
	[ ! -e "/proc/$(cat pid)" ]
}

@test "a shifted clock is refused, but not in a target" {
	run -1 unshare -T --monotonic 1000 "$KTALLY" record -- true
	[[ $output = *'time namespace'*'run ktally outside it'* ]]
	record -F 999 -- unshare -Tf --monotonic 1000 burn deep 0.2
	within "$(count '^_start;.*;bottom' <out.folded)" 150 260
}

@test "a killed recording leaves the old output as it was, and no other file" {
	echo old >out.folded
	start_gated cat
	start_recording -o perf.data -p "$gated"
	kill -KILL "$recorder"
	wait "$recorder" || true
	[ "$(cat out.folded)" = old ]
	[ "$(find . -type f | sort | xargs)" = './gated.out ./log ./out.folded' ]
}

@test "no BPF program needs half of the verifier's limit" {
	start_gated cat
	KTALLY_DEBUG=1 record -e cpu-clock,off-cpu,sched:sched_wakeup -d 0.1 -p "$gated" 2>log
	verifier_budget_holds log
}

@test "doctor says what works, and without privileges gives the cure" {
	"$KTALLY" doctor --json >findings
	jq -e '.checks | [.sampling, .unwinding, .off_cpu, .tracepoints, .kernel_names] |
		all(.works)' findings
	run -1 as_nobody doctor
	[[ $output = *'no   CPU sampling'*'run it with sudo'* ]]
}

@test "on a kernel where unwinding is unsafe, frame pointers are used and that is said" {
	build_workload old.so old_kernel.c -shared -fPIC
	on_old_kernel() {
		LD_PRELOAD=$PWD/old.so ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 "$@"
	}
	run -0 on_old_kernel record -F 999 -- burn deep 0.2
	[[ $output = *'warning: using frame pointers'*'can freeze Linux 6.1.0-9-amd64'* ]]
	stat_of '.deferred == 0 and .truncated_by_cause.unverified > 150'
	run -0 on_old_kernel "$KTALLY" doctor
	[[ $output = *'no   whole stacks'*'frame pointers are used instead'* ]]
}
