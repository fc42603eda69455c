# With -p, the clock runs on the target's threads while that misses next to nothing. That no timer
# then runs elsewhere is tested in a guest.
load common
load record

gated='' recorder=''

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload whom whom.c
	build_workload burn burn.c
	export PATH=$PWD:$PATH
}

setup() {
	need_root
	need_tools gojq
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
}

# bats test_tags=long
@test "short children move the clock to the CPUs, and it returns when they stop coming" {
	start_ready sh -c 'echo ready; read -r _; sleep 0; read -r _; burn brief 0.002 300 >spent;
		read -r _; exec burn deep 0.5'
	start_recording -F 249 -p "$gated"
	run -1 grep 'the clock runs' log
	echo >&4
	eventually grep -q 'the clock runs on CPUs, because tasks come and go' log
	echo >&4
	eventually test -s spent
	eventually grep -q 'the clock runs on threads again' log
	run_to_end
	accounts_add_up
	# Each child lives for less than a period. Together they are due 150 samples, give or take 12.
	within "$(count ';descend;descend;descend;bottom' <out.folded)" 85 260
	# 124 samples are due. They would be twice as many if a clock had stayed on.
	within "$(count ';main;descend;bottom' <out.folded)" 65 185
}

@test "short children that ktally is too late for are counted as withheld" {
	start_ready sh -c 'echo ready; read -r _; exec burn brief 0.002 100 >spent'
	record_unseen -F 99
	accounts_add_up
	within "$(stat_of '.taken + .withheld_by_cause.unfinished')" 18 1000
}

# bats test_tags=long
@test "threads that each run for less than a period are counted, and move the clock to the CPUs" {
	start_ready whom pool 0.02 40
	start_recording -F 19 -p "$gated"
	# It must not move the clock halfway, with fewer samples missed.
	kill -STOP "$recorder"
	open_gate
	eventually grep -q 'done' gated.out
	kill -CONT "$recorder"
	# They have run for 15 periods between them.
	eventually grep -q "the clock runs on CPUs, because the threads' clocks miss too much" log
	end_recording
	accounts_add_up
	within "$(stat_of .withheld_by_cause.unfinished)" 11 1000
	grep 'more were withheld .* did not finish a sampling period' log
}

@test "a thread that switches often, which its own clock would slow, moves the clock to the CPUs" {
	# It sleeps about 10,000 times a second, and need not wait for a CPU when it wakes.
	start_ready nice -n -20 bash -c 'echo ready; while :; do read -rt 0.00002 _; done'
	start_recording -F 19 -p "$gated"
	eventually grep -q 'the clock runs on CPUs, because the threads switch too often' log
	end_recording
	accounts_add_up
}

# bats test_tags=long
@test "a set-user-ID program, which loses the threads' clocks, is sampled all the same" {
	install -m 4755 -o 65534 "$BATS_FILE_TMPDIR/burn" .
	start_ready sh -c 'echo ready; read -r _; exec ./burn threads 0.2 1'
	start_recording -F 999 -p "$gated"
	echo >&4
	eventually grep -q 'the clock runs on CPUs' log
	run_to_end
	within "$(count ';worker' <out.folded)" 125 275
}

@test "the events that a child inherits stay apart" {
	"$KTALLY" record -q --spare-bystanders -F 999 -e emulation-faults,cpu-clock -- sh -c 'burn deep 0.1; true'
	"$KTALLY" report ktally.pb.gz --sample-type cpu -o cpu.folded
	within "$(count ';bottom' <cpu.folded)" 50000000 150000000
	[ "$("$KTALLY" report ktally.pb.gz --sample-type emulation-faults -o - --format folded | count .)" = 0 ]
}
