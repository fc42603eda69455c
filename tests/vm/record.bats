# ktally record where it touches the whole machine, and on the older kernels.
# A guest misses timer ticks when its host is busy, so lower bounds on samples are loose.
# guest-programs: setpriv taskset
# guest-files: tests/e2e/record.bash
# guest-workload: burn burn.c
# guest-workload: lifecycle lifecycle.c
# guest-workload: alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
# guest-workload: omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048

load ../e2e/common
load ../e2e/record

gated='' recorder=''

CAPABILITIES=+bpf,+perfmon,+sys_ptrace,+dac_read_search,+syslog,+checkpoint_restore

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)
}

teardown() {
	stop_started
	echo 1 >/sys/devices/system/cpu/cpu1/online
	echo "$paranoid" >/proc/sys/kernel/perf_event_paranoid
}

with_capabilities() {
	setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps="$CAPABILITIES" \
		--ambient-caps="$CAPABILITIES" "$@"
}

@test "no BPF program needs half of the verifier's limit" {
	start_gated cat
	KTALLY_DEBUG=1 record --no-symbolize -e cpu-clock,off-cpu,sched:sched_wakeup -d 0.1 \
		-p "$gated" 2>log
	verifier_budget_holds log
}

@test "stacks are whole in BPF, and follow a library that is replaced" {
	record -F 499 -- sh -c "burn deep 1 100; lifecycle reload $(which alpha.so) $(which omega.so)"
	accounts_add_up
	within "$(count '^_start;.*;main;descend;.*;bottom' <out.folded)" 30 600
	stat_of '.deferred < .taken'
	within "$(count '^_start;.*;via_second;twin_run;omega' <out.folded)" 3 150
	[ "$(count 'via_first.*omega|via_second.*alpha' <out.folded)" = 0 ]
}

@test "-a sees old and new processes, and leaves out idle CPUs" {
	start_gated burn threads 0.5 1
	start_recording -a -F 199
	open_gate
	burn deep 0.5
	wait "$gated"
	kill "$recorder"
	wait "$recorder"
	cat log
	accounts_add_up
	for function in worker offspring bottom; do
		grep -m5 "$function" out.folded
		within "$(count "^[^[].*;$function" <out.folded)" 5 120
	done
	[ "$(count ';do_idle;.*(halt|mwait)' <out.folded)" = 0 ]
}

@test "-a --idle samples idle CPUs too, and kernel threads have whole stacks" {
	record -a --idle -e cpu-clock,context-switches -d 1 -o cpu.pb.gz
	"$KTALLY" report cpu.pb.gz --sample-type cpu -o cpu.folded
	within "$(count '^[^[].*;do_idle' <cpu.folded)" 1 1e12
	"$KTALLY" report cpu.pb.gz --sample-type context-switches -o switches.folded
	within "$(count '^ret_from_fork.*;kthread;.*schedule' <switches.folded)" 1 1e12
	[ "$(count '^\[truncated\].*;(kthread|do_idle);' <switches.folded)" = 0 ]
}

@test "a CPU that is offline at the start is sampled when it comes back, each time" {
	echo 0 >/sys/devices/system/cpu/cpu1/online
	start_gated sh -c 'read -r _; taskset -c 1 burn deep 0.5 1; touch half;
		read -r _; taskset -c 1 burn split 0.5'
	start_recording -F 199 -p "$gated"
	# A CPU is noticed at the next drain, and those are a second apart.
	echo 1 >/sys/devices/system/cpu/cpu1/online
	eventually grep -q 'CPU 1 is online' log
	echo >&4
	eventually test -e half
	echo 0 >/sys/devices/system/cpu/cpu1/online
	echo 1 >/sys/devices/system/cpu/cpu1/online
	twice() { [ "$(grep -c 'CPU 1 is online' log)" = 2 ]; }
	eventually twice
	open_gate
	wait "$recorder"
	accounts_add_up
	within "$(count '^_start;.*;bottom' <out.folded)" 5 120
	within "$(count '^_start;.*;split' <out.folded)" 5 120
}

# bats test_tags=not_on_6_12
@test "--spare-bystanders sets no timer where the target does not run" {
	timers_while_asleep() {
		rm -f log
		start_recording "$@" -p "$gated"
		timers=$(grep -c perf_swevent_hrtimer /proc/timer_list || true)
		kill "$recorder"
		wait "$recorder"
	}
	start_gated cat
	timers_while_asleep
	within "$timers" 1 "$(nproc)"
	timers_while_asleep --spare-bystanders
	[ "$timers" = 0 ]
	run -2 record -a --spare-bystanders
	[[ $output = *'no bystanders'* ]]
}

@test "a user with the documented capabilities profiles another's process" {
	start burn deep 60
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	run -1 with_capabilities "$KTALLY" record -d 1 -p $! -o /tmp/refused.folded
	[[ $output = *'set kernel.perf_event_paranoid to 2'* ]]

	echo 2 >/proc/sys/kernel/perf_event_paranoid
	run -0 with_capabilities "$KTALLY" record -q -e cpu-clock,off-cpu -F 199 -d 1 -p $! \
		-o - --format folded
	[[ $output != *warning* ]]
	within "$(share '^_start;.*;main;descend;bottom' <<<"$output")" 90 100
}
