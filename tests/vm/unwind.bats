# Whole and right stacks on arm64. For x86-64, the end-to-end tests check these on the host.
# shellcheck disable=SC2034,SC2153 # unwind.bash reads and sets them
# guest-cpus: arm64
# guest-programs: nice taskset
# guest-workload: frames unwind/frames.c -DSECONDS=0.1 -mbranch-protection=standard
# guest-workload: steps unwind/stepped.c -mbranch-protection=standard
# guest-workload: steps-far unwind/stepped.c -no-pie -Wl,--section-start=.far=0x10000000
# guest-workload: steps-static unwind/stepped.c -static -mbranch-protection=pac-ret+leaf+b-key
# guest-workload: steps-bare unwind/stepped.c -fno-asynchronous-unwind-tables -fno-unwind-tables -mbranch-protection=standard
# guest-workload: steps-clang unwind/stepped.c clang -mbranch-protection=standard

load ../e2e/common
load ../e2e/unwind

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	WAYS='kernel deferred' SAMPLING='-F 499' MOST_DEFERRED=70
}

never_cut() {
	for way in $WAYS; do
		run -1 grep -E "$CUT(.*;)?($1)$END" "$way.folded"
	done
}

# Takes a sample at each instruction. As many stacks must have each depth as the program has counted.
check_every_instruction() {
	for way in $WAYS; do
		SAMPLING='-e signal:signal_generate -c 1' RING_KB=65536 profile_one "$way" "$1"
		sed -E 's/;el0t_.* / /' "$way.folded" | tee user.folded |
			sed -nE "s/${MAIN}stepped([; ])/\2/p" |
			awk '{ counts[gsub(/;/, "")] += $NF } END { for (depth in counts) print depth, counts[depth] }' |
			sort -n >found
		diff depths found || { grep -vE "${MAIN}" user.folded; false; }
		within "$(count . <depths)" 200 100000
	done
}

# bats test_tags=arm64_core
@test "every instruction: prologues, signed returns, the PLT, the vDSO and a signal frame" {
	grep -qw paca /proc/cpuinfo
	check_every_instruction steps
	grep -q ';stepped;qsort@plt ' user.folded
	grep -q ';clock_getres;__kernel_clock_getres ' user.folded
	grep -q ';kill;__kernel_rt_sigreturn;handler;leaf ' user.folded
}

@test "every instruction: veneers, and a static program that signs with the other key" {
	check_every_instruction steps-far
	grep -q ';stepped;[^;]*veneer ' user.folded
	check_every_instruction steps-static
}

@test "every instruction: code with no CFI, and clang's CFI" {
	check_every_instruction steps-bare
	check_every_instruction steps-clang
}

# bats test_tags=arm64_core
@test "timer samples: threads, signal handlers on either stack, contexts and exit handlers" {
	profile frames plain thread signal altstack realigned context exit
	below plain "$MAIN" 'middle;'
	below thread "$THREAD" 'middle;'
	below signal "$MAIN" '__kernel_rt_sigreturn;handler;middle;'
	below altstack "$MAIN" "($FRAME)+handler;middle;"
	below realigned "$MAIN" 'realigned;middle;'
	below context "$ROOT_FRAME" 'middle;'
	below exit "^_start;($FRAME)+" 'middle;'
	never_cut leaf
}

@test "a sample within rt_sigreturn is in the trampoline, whatever function follows that" {
	RING_KB=65536 MOST_DEFERRED=100
	SAMPLING='-e syscalls:sys_enter_rt_sigreturn -c 10' profile frames sigreturn
	nearly_all . "${MAIN}in_sigreturn;($FRAME)+__kernel_rt_sigreturn(;el0t_|\$)" 100
	SAMPLING='-F 1999' profile frames sigreturn
	run -1 grep __kernel_getrandom kernel.folded deferred.folded
}

@test "vfork and clone" {
	SAMPLING='-e context-switches -c 1' MOST_DEFERRED=100 profile frames vfork clone
	nearly_all 'vfork_and_wait;(__)?vfork;' "${MAIN}in_vfork;vfork_and_wait;" 100
	never_cut '(__)?vfork|pthread_create|do_nothing'
}
