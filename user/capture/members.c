#include "capture/members.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/intern.h"
#include "capture/users.h"

_Static_assert(sizeof(union target_key) == PROCESS_NAME_SIZE, "a name is a key");

static int choices_fd(const struct members *members)
{
	return engine_map_fd(members->engine, MAP_CHOICES);
}

/* Replacing an entry that is there could hide it from a sample for a moment. */
static int choose(struct members *members, const union target_key *choice)
{
	int ret = bpf_map_update_elem(choices_fd(members), choice, &(u8){ 1 }, BPF_NOEXIST);

	return ret == -EEXIST ? 0 : ret;
}

static void choose_name(struct members *members, const char *name)
{
	union target_key choice = { 0 };

	memcpy(choice.name, name, strnlen(name, sizeof(choice.name) - 1));
	if (choose(members, &choice))
		members->may_lack_names = members->full = true;
}

static int add_process(void *context, u32 pid)
{
	struct members *members = context;
	const struct name_pattern *pattern = members->options->target.name;
	char name[PROCESS_NAME_SIZE];

	engine_add_member(members->engine, pid);
	if (pattern && process_read_name(pid, name) && name_pattern_matches(pattern, name))
		choose_name(members, name);
	return 0;
}

int members_start(struct members *members, struct ktally_error *err)
{
	const struct target *target = &members->options->target;

	/* So even the first process of that name is sampled from its exec on. */
	if (target->name && *name_pattern_literal(target->name))
		choose_name(members, name_pattern_literal(target->name));
	for (size_t i = 0; target->kind == TARGET_THREADS && i < target->pid_count; i++) {
		union target_key choice = { 0 };

		choice.tid = target->tids[i];
		if (choose(members, &choice))
			return error_errno(err, "cannot give BPF the threads");
	}
	return target_for_each_process(target, add_process, members, err);
}

void members_note(struct members *members, const struct event *event)
{
	const struct target *target = &members->options->target;

	if (event->type == EVENT_LOST && target->name)
		members->may_lack_names = true;
	if (event->type != EVENT_COMM || !event->pid || event->pid != event->tid)
		return;
	if (target->name && name_pattern_matches(target->name, event->comm.name)) {
		choose_name(members, event->comm.name);
		engine_add_member(members->engine, event->pid);
		/* Make room at once, unless that has been in vain before. */
		if (members->full && !members->warned)
			members_refresh(members);
	}
	/* BPF notices this only once the program maps its code, which may be a moment from now. */
	if (target->kind == TARGET_USER && !engine_samples_process(members->engine, event->pid) &&
	    user_has_process(target->uid, event->pid))
		engine_add_member(members->engine, event->pid);
}

static int list_name(void *names, u32 pid)
{
	char name[PROCESS_NAME_SIZE];
	u32 id;

	return process_read_name(pid, name) && intern_add(names, name, strlen(name), &id) < 0;
}

static void forget_unused_names(struct members *members)
{
	struct intern used = { 0 };
	union target_key choice, next;
	bool more = !target_for_each_process(&members->options->target, list_name, &used, NULL) &&
		    !bpf_map_get_next_key(choices_fd(members), NULL, &next);
	u32 id;

	while (more) {
		choice = next;
		more = !bpf_map_get_next_key(choices_fd(members), &choice, &next);
		if (!intern_find(&used, choice.name, strlen(choice.name), &id))
			bpf_map_delete_elem(choices_fd(members), &choice);
	}
	intern_free(&used);
}

void members_refresh(struct members *members)
{
	if (!members->may_lack_names)
		return;
	if (members->full)
		forget_unused_names(members);
	members->may_lack_names = members->full = false;
	members_start(members, NULL);
	if (members->full && !members->warned)
		log_warn(members->options->log,
			 "more than %d different names match, and the processes of the others are "
			 "not sampled: use --cgroup or -u",
			 MAX_CHOSEN_NAMES);
	members->warned |= members->full;
}
