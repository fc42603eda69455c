# Samples and records that the kernel keeps from ktally. Throttling is tested in a guest.
load common
load record
load agent

# The timer's tracepoint often fires while the program runs for the other one.
EVENTS=raw_syscalls:sys_enter,irq_vectors:local_timer_entry
BUSY=(dd if=/dev/zero of=/dev/null bs=1 count=150000 status=none)

setup() {
	agent_setup
	need_tools gojq curl
}

teardown() {
	agent_teardown
}

need_counted_misses() {
	printf '6.7\n%s\n' "$(uname -r)" | sort -CV || skip "Linux counts these from 6.7 on"
}

@test "tracepoints that fire inside BPF code are counted, apart from the samples taken" {
	need_counted_misses
	"$KTALLY" record --no-symbolize --stats stats.json -o out.folded -e "$EVENTS" -- "${BUSY[@]}" 2>log
	accounts_add_up
	stat_of '.withheld_by_cause.recursion > 0 and .withheld == (.withheld_by_cause | add)'
	grep "^  $(stat_of .withheld_by_cause.recursion) more were withheld .* running BPF code" log
}

@test "the agent counts them too, and has the causes that have not occurred" {
	need_counted_misses
	make_cgroup
	start_agent "events=$EVENTS"
	(in_cgroup "${BUSY[@]}")
	eventually metric_reaches 'ktally_samples_withheld_total{cause="recursion"}' 1
	metric_is 'ktally_samples_withheld_total{cause="throttled"}' 0
	metric_is 'ktally_samples_lost_total{cause="ring_busy"}' 0
}

@test "dropped process events are counted" {
	take_process_records
	build_workload lifecycle lifecycle.c
	start_gated sh -c 'read -r _; exec ./lifecycle mappings'
	record_unseen --no-symbolize
	# 60,000 mappings, of which each CPU's ring holds a few thousand.
	within "$(stat_of .lost_process_events)" 10000 60020
}
