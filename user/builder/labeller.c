#include "builder/labeller.h"

#include <linux/perf_event.h>

#include "profile/sample_detail.h"

/* The labels that depend only on what struct recent_labels holds, and so can be cached. */
#define LABELS_THAT_RECUR                                                                          \
	(LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_COMM) |                     \
	 LABEL_BIT(LABEL_THREAD_COMM) | LABEL_BIT(LABEL_EXECUTION_MODE) | LABEL_BIT(LABEL_CPU) |   \
	 LABEL_BIT(LABEL_CGROUP) | LABEL_BIT(LABEL_TIMESTAMP))

struct label_set {
	struct profile *profile;
	u32 wanted;
	size_t count;
	struct profile_label labels[LABEL_COUNT + 2];
};

struct flag_name {
	u64 flags;
	const char *name;
};

static void add_key(struct label_set *set, const char *key, const char *text)
{
	struct profile_label *label = &set->labels[set->count];

	if (!text || !*text)
		return;
	*label = (struct profile_label){ .key = profile_add_string(set->profile, key) };
	label->text = profile_add_string(set->profile, text);
	set->count++;
}

static bool wants(const struct label_set *set, enum label label)
{
	return set->wanted & LABEL_BIT(label);
}

static void add_number(struct label_set *set, enum label which, u64 number, const char *unit)
{
	struct profile_label *label = &set->labels[set->count];

	if (!wants(set, which))
		return;
	*label = (struct profile_label){ .number = (s64)number };
	label->key = profile_add_string(set->profile, label_key(which));
	label->unit = profile_add_string(set->profile, unit);
	set->count++;
}

static const char *mode_name(enum cpu_mode mode)
{
	static const char *const names[] = {
		[MODE_KERNEL] = "Host Kernel",	  [MODE_USER] = "Host User",
		[MODE_HYPERVISOR] = "Hypervisor", [MODE_GUEST_KERNEL] = "Guest Kernel",
		[MODE_GUEST_USER] = "Guest User",
	};

	return (size_t)mode < ARRAY_SIZE(names) ? names[mode] : NULL;
}

static const char *state_name(char state)
{
	switch (state) {
	case 'R':
		return "preempted";
	case 'S':
		return "sleeping";
	case 'D':
		return "uninterruptible";
	case 'I':
		return "idle";
	case 'T':
		return "stopped";
	case 't':
		return "traced";
	default:
		return "other";
	}
}

/* The table's last row has no flags. It gives the name to use when no other row matches. */
static const char *first_flag_name(const struct flag_name *table, u64 flags)
{
	while (table->flags && !(table->flags & flags))
		table++;
	return table->name;
}

static void add_data_source(struct label_set *set, u64 source)
{
	static const struct flag_name levels[] = {
		{ PERF_MEM_LVL_L1, "L1" },
		{ PERF_MEM_LVL_LFB, "LFB" },
		{ PERF_MEM_LVL_L2, "L2" },
		{ PERF_MEM_LVL_L3, "Local L3" },
		{ PERF_MEM_LVL_LOC_RAM, "Local DRAM" },
		{ PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, "Remote DRAM" },
		{ PERF_MEM_LVL_REM_CCE1, "Near L3" },
		{ PERF_MEM_LVL_REM_CCE2, "Far L3" },
		{ PERF_MEM_LVL_IO, "IO Memory" },
		{ PERF_MEM_LVL_UNC, "Uncached Memory" },
		{ 0, "Unknown Level" },
	};
	static const struct flag_name snoops[] = {
		{ PERF_MEM_SNOOP_NONE, "None" }, { PERF_MEM_SNOOP_HIT, "Hit" },
		{ PERF_MEM_SNOOP_MISS, "Miss" }, { PERF_MEM_SNOOP_HITM, "HitM" },
		{ 0, "Unknown Status" },
	};
	u64 level = source >> PERF_MEM_LVL_SHIFT;

	if (level & PERF_MEM_LVL_HIT)
		add_key(set, label_key(LABEL_DATA_SOURCE), first_flag_name(levels, level));
	add_key(set, SNOOP_STATUS_KEY, first_flag_name(snoops, source >> PERF_MEM_SNOOP_SHIFT));
}

static void add_detail(struct label_set *set, const struct sample_detail *detail)
{
	if (detail->code_page_size)
		add_number(set, LABEL_CODE_PAGE_SIZE, detail->code_page_size, NULL);
	if (detail->data_page_size)
		add_number(set, LABEL_DATA_PAGE_SIZE, detail->data_page_size, NULL);
	if (detail->cache_latency)
		add_number(set, LABEL_CACHE_LATENCY, detail->cache_latency, "cycles");
	if (detail->has_data_source && wants(set, LABEL_DATA_SOURCE))
		add_data_source(set, detail->data_source);
	if (detail->total_latency)
		add_number(set, LABEL_TOTAL_LATENCY, detail->total_latency, "cycles");
}

static void add_task(struct label_set *set, const struct builder_options *options,
		     const struct tracker *tracker, const struct event *event)
{
	const struct process *process = tracker_process(tracker, event->pid);

	add_number(set, LABEL_PID, event->pid, NULL);
	add_number(set, LABEL_TID, event->tid, NULL);
	if (wants(set, LABEL_COMM))
		add_key(set, label_key(LABEL_COMM), process_thread_name(process, event->pid));
	if (wants(set, LABEL_THREAD_TYPE) && options->thread_type)
		add_key(set, label_key(LABEL_THREAD_TYPE),
			options->thread_type(options->context, event->tid));
	if (wants(set, LABEL_THREAD_COMM))
		add_key(set, label_key(LABEL_THREAD_COMM),
			process_thread_name(process, event->tid));
}

static void add_sample(struct label_set *set, const struct tracker *tracker,
		       const struct event *event, u64 time)
{
	const struct sample_event *sample = &event->sample;

	if (sample->fields & SAMPLE_HAS_TIME)
		add_number(set, LABEL_TIMESTAMP, time, NULL);
	if (wants(set, LABEL_EXECUTION_MODE))
		add_key(set, label_key(LABEL_EXECUTION_MODE), mode_name(sample->mode));
	if (sample->fields & SAMPLE_HAS_CGROUP && wants(set, LABEL_CGROUP))
		add_key(set, label_key(LABEL_CGROUP), tracker_cgroup_path(tracker, sample->cgroup));
	if (sample->fields & SAMPLE_HAS_CPU)
		add_number(set, LABEL_CPU, event->cpu, "cpu");
	if (sample->detail)
		add_detail(set, sample->detail);
	if (sample->task_state)
		add_key(set, STATE_KEY, state_name(sample->task_state));
}

static u32 add_labels(const struct labeller *labeller, const struct event *event, u64 time,
		      struct profile *profile)
{
	bool is_sample = event->type == EVENT_SAMPLE;
	struct label_set set;

	set.profile = profile;
	set.wanted = labeller->options->labels;
	set.count = 0;
	if (is_sample ? event->sample.fields & SAMPLE_HAS_TASK : event->pid)
		add_task(&set, labeller->options, labeller->tracker, event);
	if (is_sample)
		add_sample(&set, labeller->tracker, event, time);
	return profile_add_labels(profile, set.labels, set.count);
}

u32 labels_of_event(struct labeller *labeller, const struct event *event, u64 time,
		    struct profile *profile)
{
	const struct sample_event *sample = &event->sample;
	u32 wanted = labeller->options->labels, cpu, traits;
	bool is_sample = event->type == EVENT_SAMPLE;
	struct recent_labels *recent;

	if (!wanted && !(is_sample && sample->task_state))
		return 0;
	if (!is_sample || wanted & ~LABELS_THAT_RECUR)
		return add_labels(labeller, event, time, profile);
	cpu = wanted & LABEL_BIT(LABEL_CPU) ? event->cpu : 0;
	time = wanted & LABEL_BIT(LABEL_TIMESTAMP) ? time : 0;
	traits = sample->fields << 16 | (u32)(u8)sample->task_state << 8 |
		 (wanted & LABEL_BIT(LABEL_EXECUTION_MODE) ? sample->mode : 0);
	recent = &labeller->recent[(event->tid * 7 + cpu * 3 + traits) % RECENT_LABELS];
	if (recent->generation != labeller->generation || recent->profile != profile ||
	    recent->pid != event->pid || recent->tid != event->tid || recent->cpu != cpu ||
	    recent->traits != traits || recent->cgroup != sample->cgroup || recent->time != time)
		*recent = (struct recent_labels){
			.generation = labeller->generation,
			.cgroup = sample->cgroup,
			.time = time,
			.profile = profile,
			.pid = event->pid,
			.tid = event->tid,
			.cpu = cpu,
			.traits = traits,
			.labels = add_labels(labeller, event, time, profile),
		};
	return recent->labels;
}
