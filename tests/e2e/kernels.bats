#!/usr/bin/env bats
# What ktally does on older kernels, forced on this one. tests/vm/kernels.bats has a real one.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031

load common
load record
load python

gated=''

setup() {
	python_setup
}

teardown() {
	script_teardown
}

@test "a kernel that lacks any one feature of the full build gets the baseline build" {
	for feature in bpf_loop dynptr attach_cookie task_pt_regs growing_maps; do
		KTALLY_WITHOUT=$feature KTALLY_DEBUG=1 record --no-symbolize -- true 2>log
		grep '^ktally: program enter_sample_0:' log
	done
}

@test "doctor lists what is missing, and a feature that does not exist is refused" {
	KTALLY_WITHOUT='dynptr, lost_counts' run -0 "$KTALLY" doctor
	[[ $output =~ dynptr\ +5\.19 && $output =~ lost_counts\ +6\.0 ]]
	[[ $output = *'yes  whole stacks'*'yes  off-CPU'*'yes  stacks of tracepoints'* ]]
	KTALLY_WITHOUT=dynptr "$KTALLY" doctor --json | jq -e '.kernel_features | .bpf_loop and (.dynptr | not)'
	KTALLY_WITHOUT=dynptr,dynamite run -1 record -- true
	[[ $output = *"KTALLY_WITHOUT has 'dynamite'"* ]]
}

@test "baseline: 900 frames reach main, and 5,000 are marked as cut" {
	build_workload burn burn.c
	KTALLY_WITHOUT=bpf_loop deep_stacks_are_whole_or_marked ./burn
}

@test "baseline: Python's frames equal its own tracebacks, and each event keeps its own samples" {
	KTALLY_WITHOUT=bpf_loop record_gated -e "syscalls:sys_enter_exit_group,$CALL" -- \
		"$PYTHON" "$SCENES" getppid methods generators callback names remade threads deep
	counts_match out.pb.gz -sample_index="$CALL"
	"$KTALLY" report out.pb.gz --sample-type syscalls:sys_enter_exit_group -o exits.folded
	[ "$(count . <exits.folded) $(count '^_start;.*_exit' <exits.folded)" = '1 1' ]
	no_warnings
}

@test "baseline: sleeps have their Python frames" {
	KTALLY_WITHOUT=bpf_loop play off-cpu sleep methods callback threads
	backtraces_match
}

@test "baseline: a thread that was blocked before has its native stack, and says what it lacks" {
	export KTALLY_WITHOUT=bpf_loop
	record_blocked_threads 2 "$PYTHON" "$SCENES" block threads
	grep "^_start;.*;$LOOP;" out.folded
	grep ";$LOOP;.*nanosleep" out.folded
	stat_of '.script_stacks.incomplete_by_cause.old_kernel > 0'
	"$KTALLY" doctor -p "$gated" | grep 'no script frames, because .* needs Linux 6.1'
}

@test "baseline: so has a blocked thread in ktally's own PID namespace" {
	need_tools unshare
	build_workload waits waits.c
	mkfifo never
	# shellcheck disable=SC2016
	KTALLY_WITHOUT=bpf_loop unshare -pf --mount-proc sh -ec './waits await never &
		until grep -q "(waits) S" /proc/$!/stat; do sleep 0.01; done
		"$1" record -q -e off-cpu -d 0.1 -p $! -o out.folded' sh "$KTALLY"
	grep '^_start;.*;main;await_fifo;' out.folded
}

@test "without the kernel's count of dropped process events, a loss is still reported" {
	take_process_records
	build_workload lifecycle lifecycle.c
	start_gated sh -c 'read -r _; exec ./lifecycle mappings'
	KTALLY_WITHOUT=lost_counts record_unseen --no-symbolize
	within "$(stat_of .lost_process_events)" 1 60020
}

@test "baseline: each runtime's programs load within budget" {
	KTALLY_WITHOUT=bpf_loop walkers_load
}
