# ktally record where it touches the whole machine, and on the older kernels.
# guest-programs: setpriv taskset
# guest-files: tests/e2e/record.bash
# guest-workload: burn burn.c
# guest-workload: whom whom.c
# guest-workload: lifecycle lifecycle.c
# guest-workload: alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
# guest-workload: omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048

load ../e2e/common
load ../e2e/record
load samples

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
	[ "$GUEST_KERNEL" != 5.10 ] || skip "this kernel does not give the count"
	start_gated cat
	KTALLY_DEBUG=1 record --no-symbolize -e cpu-clock,off-cpu,sched:sched_wakeup -d 0.1 \
		-p "$gated" 2>log
	verifier_budget_holds log
}

# bats test_tags=on_5_10,arm64_core
@test "stacks are whole in BPF, and follow a library that is replaced" {
	record -F 499 -- sh -c "burn deep 1 100; lifecycle reload $(which alpha.so) $(which omega.so)"
	accounts_add_up
	took '^_start;.*;main;descend;.*;bottom' 1000
	stat_of '.deferred < .taken'
	took '^_start;.*;via_second;twin_run;omega' 200
	[ "$(count 'via_first.*omega|via_second.*alpha' <out.folded)" = 0 ]
}

@test "-a sees old and new processes, and leaves out idle CPUs" {
	start_gated burn threads 0.5 1
	start_recording -a -F 499
	open_gate
	burn deep 0.5
	wait "$gated"
	end_recording
	cat log
	accounts_add_up
	for function in worker offspring bottom; do
		grep -m5 "$function" out.folded
		took "^[^[].*;$function(;|\$)" 500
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
	start_recording -F 499 -p "$gated"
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
	took '^_start;.*;bottom' 500
	took '^_start;.*;split' 500
}

# bats test_tags=not_on_6_12,on_5_10
@test "no timer runs where a calm target does not, nor ever with --spare-bystanders" {
	timers() { grep -c perf_swevent_hrtimer /proc/timer_list || true; }
	for option in --spare-bystanders -g; do
		rm -f log
		start_ready sh -c 'echo ready; read -r _; burn deep 0; echo forked; read -r _'
		start_recording $option -p "$gated"
		[ "$(timers)" = 0 ]
		echo >&4
		eventually grep -q forked gated.out
		eventually is_idle "$gated"
		if [ $option = -g ]; then
			eventually grep -q 'the clock runs on CPUs' log
			# It stays there for some seconds, which a slow guest may let pass.
			[ "$(timers)" -ge 1 ] || eventually grep -q 'on threads again' log
		else
			[ "$(timers)" = 0 ]
		fi
		end_recording
		kill "$gated"
	done
	run -2 record -a --spare-bystanders
	[[ $output = *'no bystanders'* ]]
}

# bats test_tags=not_on_6_12,on_5_10
@test "-C alone, -t, --name and -u take what they name, with waits too" {
	calls() { echo "$(count ';first;' <out.folded) $(count ';second;' <out.folded) $(count ';third;' <out.folded)"; }
	hits=(-e 'syscalls:sys_enter_getppid,off-cpu' -o all.pb.gz)
	only_hits() { "$KTALLY" report all.pb.gz --sample-type syscalls:sys_enter_getppid -o out.folded; }

	start_ready whom cpus 0
	start_recording -e syscalls:sys_enter_getppid -C 1
	open_gate
	wait "$gated"
	end_recording
	[ "$(calls)" = '0 100 0' ]

	rm log
	start_ready whom pair 0
	read -r _ tid _ <gated.out
	start_recording "${hits[@]}" -t "$tid"
	run_to_end
	only_hits
	[ "$(calls)" = '100 0 0' ]

	# A name that is shorter than the one before it leaves old bytes behind on Linux 5.10.
	for target in 'name --name w2' 'user -u 4321'; do
		read -r mode option value <<<"$target"
		rm log
		start_ready whom "$mode" 0 "$value"
		start_recording "${hits[@]}" "$option" "$value"
		echo >&4
		eventually grep -q seen gated.out
		eventually is_idle "$recorder"
		open_gate
		wait "$gated"
		end_recording
		only_hits
		[ "$(calls)" = '0 100 0' ]
	done
}

# bats test_tags=on_5_10
@test "a user with the documented capabilities profiles another's process" {
	start burn deep 60
	if [ "$GUEST_KERNEL" = 5.10 ]; then
		run -1 with_capabilities "$KTALLY" record -d 1 -p $! -o /tmp/refused.folded
		[[ $output = *"counts as locked: raise 'ulimit -l', or grant CAP_SYS_RESOURCE"* ]]
		CAPABILITIES+=,+sys_resource
	fi
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	run -1 with_capabilities "$KTALLY" record -d 1 -p $! -o /tmp/refused.folded
	[[ $output = *'set kernel.perf_event_paranoid to 2'* ]]

	echo 2 >/proc/sys/kernel/perf_event_paranoid
	run -0 with_capabilities "$KTALLY" record -q -e cpu-clock,off-cpu -F 199 -d 1 -p $! \
		-o - --format folded
	[[ $output != *warning* ]]
	within "$(share '^_start;.*;main;descend;bottom' <<<"$output")" 90 100
}
