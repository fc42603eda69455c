# Off-CPU and tracepoint profiles on each kernel, whose own frames lie on top of every stack.
# guest-files: tests/e2e/record.bash tests/e2e/waits.bash
# guest-workload: waits waits.c

load ../e2e/common
load ../e2e/record
load ../e2e/waits

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[ ! -e log ] || tail log
}

# bats test_tags=on_5_10,arm64_core
@test "-a: waits end in the scheduler, blocked threads count, and 500 calls are 500" {
	mkfifo never
	start waits await never
	eventually is_blocked $!
	start_recording -e "off-cpu,$CALL,sched:sched_process_exec" --no-lines -o out.pb.gz -a
	waits calls 500 sleep 600 >measured
	end_recording
	grep -E 'long_sleep|await_fifo' out.folded # for a failure's log
	# The guest takes its host's stalls for CPU time, which spoils the workload's own measure.
	near "$(total ';main;long_sleep;.*;do_nanosleep;schedule;__schedule$')" \
		"$(measured long_sleep)" 25
	(($(total ';main;await_fifo;.*;fifo_open(;|$)') >= 600000000))
	run ! grep -E ';__schedule;|bpf_trace' out.folded
	"$KTALLY" report out.pb.gz --label state!=preempted --label state!=uninterruptible \
		--format folded >asleep
	[ "$(total ';kthread;' asleep)" = 0 ]
	"$KTALLY" report out.pb.gz --sample-type "$CALL" --format folded | tee calls
	# Linux 6.1 gives a system call's tracepoint the user's registers, and so no kernel stack.
	[ "$(total ';main;make_calls;getppid($|;.*;perf_syscall_enter$)' calls)" = 500 ]
	"$KTALLY" report out.pb.gz --sample-type sched:sched_process_exec --format folded | tee execs
	tracing='(;(perf_trace|__traceiter)_[^;]*)*$'
	[ "$(total ";(do_syscall_64|do_el0_svc);.*;(bprm_execve|exec_binprm)$tracing" execs)" = \
		"$(total . execs)" ]
	[ -s execs ]
}
