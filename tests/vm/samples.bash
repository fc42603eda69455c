# Counting samples in a guest, on top of record.bash.
# shellcheck shell=bash

# took PATTERN MILLISECONDS: at 499 Hz, at least 60% of that time has samples. To make up for an
# emulated CPU's stalls a workload may run for much longer than asked (see spin.h), so the only
# upper bound is the length of the recording. The tests on the host count closely.
took() {
	within "$(count "$1" <out.folded)" $(($2 * 3 / 10)) "$(stat_of '499 * .duration_ns / 1e9')"
}
