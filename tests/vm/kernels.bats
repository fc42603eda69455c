# Telling what a kernel offers, and the baseline build of the BPF programs on Linux 5.10.
# guest-files: bpf/runtimes
# guest-workload: burn burn.c
# bats file_tags=on_5_10

load ../e2e/common
load ../e2e/record
load ../e2e/script

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# Debian's 5.10 has lost_counts by backport.
@test "the probes find what Linux 5.10 lacks, and that later ones lack nothing" {
	KTALLY_DEBUG=1 record --no-symbolize -- true 2>log
	lacking=$(sed -n 's/^ktally: the kernel lacks //p' log | xargs)
	echo "lacking: $lacking"
	if [ "$GUEST_KERNEL" = 5.10 ]; then
		[ "$lacking" = 'bpf_loop dynptr attach_cookie task_pt_regs growing_maps maple_tree' ]
	else
		[ -z "$lacking" ]
	fi
}

# bats test_tags=not_on_6_12
@test "each runtime's programs load" {
	walkers_load
}

# bats test_tags=not_on_6_1,not_on_6_12
@test "900 frames reach main, and 5,000 are marked as cut" {
	deep_stacks_are_whole_or_marked burn
}
