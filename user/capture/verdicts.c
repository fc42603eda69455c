#include "capture/verdicts.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/proc.h"

/* A provisional verdict is reviewed ever less often, since most never change. */
#define MAX_REVIEW_PAUSE (60 * NS_PER_SEC)
#define MIN_PURGE_COUNT 256

struct entry {
	struct screen_key key;
	char *path;
	u64 start_time;	 /* of the process that asked first */
	u64 review_time; /* UINT64_MAX if the verdict is not provisional */
	u32 verdict;
};

struct verdicts {
	const struct judge *judge;
	const struct cgroup_names *names;
	int map, waits;
	VEC(struct entry) entries; /* the same keys as in the map */
	size_t purge_count;
};

struct verdicts *verdicts_new(const struct judge *judge, struct engine *engine,
			      const struct cgroup_names *names)
{
	struct verdicts *verdicts = malloc(sizeof(*verdicts));

	if (verdicts)
		*verdicts = (struct verdicts){ .judge = judge,
					       .names = names,
					       .map = engine_map_fd(engine, MAP_VERDICTS),
					       .waits = engine_map_fd(engine, MAP_WAITS),
					       .purge_count = MIN_PURGE_COUNT };
	return verdicts;
}

void verdicts_free(struct verdicts *verdicts)
{
	if (!verdicts)
		return;
	vec_for_each(entry, &verdicts->entries)
		free(entry->path);
	vec_free(&verdicts->entries);
	free(verdicts);
}

static bool entry_covers(const struct entry *entry, const struct count_key *key)
{
	char command[sizeof(entry->key.command) + 1];

	if (key->cgroup != entry->key.cgroup)
		return false;
	return !entry->key.has_command ||
	       (proc_read(key->pid, "comm", command, sizeof(command)) &&
		!strncmp(command, (const char *)entry->key.command, sizeof(entry->key.command)));
}

/* A thread that stays blocked would otherwise be a sample of every later window. */
static void verdicts_end_waits(const struct verdicts *verdicts, const struct entry *entry)
{
	u32 thread, next;
	bool more = !bpf_map_get_next_key(verdicts->waits, NULL, &next);

	/* The order starts over whenever a thread wakes at the wrong moment, hence the bound. */
	for (u32 steps = 0; more && steps < MAX_PIDS; steps++) {
		struct wait wait;

		thread = next;
		more = !bpf_map_get_next_key(verdicts->waits, &thread, &next);
		if (!bpf_map_lookup_elem(verdicts->waits, &thread, &wait) &&
		    entry_covers(entry, &wait.key))
			bpf_map_delete_elem(verdicts->waits, &thread);
	}
}

static int verdicts_decide(struct verdicts *verdicts, struct entry *entry, bool is_new,
			   struct ktally_error *err)
{
	u64 now = clock_ns(CLOCK_MONOTONIC), age = now - MIN_OF(now, entry->start_time);
	char command[sizeof(entry->key.command) + 1] = "";
	u32 before = entry->verdict;
	struct ruling ruling;

	memcpy(command, entry->key.command, sizeof(entry->key.command));
	ruling = verdicts->judge->rule(verdicts->judge->context, entry->path,
				       entry->key.has_command ? command : NULL, age);
	entry->verdict = ruling.verdict;
	if (ruling.verdict == VERDICT_UNDECIDED)
		entry->review_time = now;
	else
		entry->review_time =
			ruling.provisional ? now + MIN_OF(age, MAX_REVIEW_PAUSE) : UINT64_MAX;
	if (!is_new && before == entry->verdict)
		return 0;
	if (bpf_map_update_elem(verdicts->map, &entry->key, &entry->verdict, BPF_ANY))
		return error_errno(err, "cannot tell the kernel which cgroups to sample");
	if (!is_new && entry->verdict == VERDICT_DROP)
		verdicts_end_waits(verdicts, entry);
	return 0;
}

/* What a purge removes. Each level includes those before it. */
enum purge {
	PURGE_REMOVED_CGROUPS,
	PURGE_COMMANDS,
	PURGE_ALL,
};

/* Forgetting is safe: a task whose verdict is gone asks again. */
static void verdicts_purge(struct verdicts *verdicts, enum purge level)
{
	size_t kept = 0;

	vec_for_each(entry, &verdicts->entries) {
		if (level == PURGE_ALL || (level == PURGE_COMMANDS && entry->key.has_command) ||
		    cgroup_names_is_removed(verdicts->names, entry->key.cgroup, entry->path)) {
			bpf_map_delete_elem(verdicts->map, &entry->key);
			free(entry->path);
		} else {
			verdicts->entries.items[kept++] = *entry;
		}
	}
	verdicts->entries.count = kept;
}

static void verdicts_make_room(struct verdicts *verdicts)
{
	if (verdicts->entries.count < verdicts->purge_count)
		return;
	verdicts_purge(verdicts, PURGE_REMOVED_CGROUPS);
	for (enum purge level = PURGE_COMMANDS; verdicts->entries.count > MAX_VERDICTS / 8 * 7;
	     level++)
		verdicts_purge(verdicts, level);
	verdicts->purge_count = MIN_OF(2 * verdicts->entries.count + MIN_PURGE_COUNT, MAX_VERDICTS);
}

/* Gives the verdict, or a negative code. */
static int verdicts_settle(struct verdicts *verdicts, const struct screen_key *key,
			   const struct screen_question *question, struct ktally_error *err)
{
	struct entry entry = { .key = *key, .start_time = question->start_time };

	if (!bpf_map_lookup_elem(verdicts->map, key, &entry.verdict))
		return (int)entry.verdict;
	entry.path = cgroup_names_find(verdicts->names, key->cgroup, question->pid, question->tid);
	/* The task has gone. If the cgroup has others, they will ask. */
	if (!entry.path)
		return VERDICT_UNDECIDED;
	verdicts_make_room(verdicts);
	if (vec_push(&verdicts->entries, entry)) {
		free(entry.path);
		return error_no_memory(err);
	}
	return verdicts_decide(verdicts, &verdicts->entries.items[verdicts->entries.count - 1],
			       true, err)
		       ?: (int)verdicts->entries.items[verdicts->entries.count - 1].verdict;
}

int verdicts_answer(struct verdicts *verdicts, const struct screen_question *question,
		    struct ktally_error *err)
{
	struct screen_key cgroup = { .cgroup = question->key.cgroup };
	int ret = verdicts_settle(verdicts, &cgroup, question, err);

	if (ret == VERDICT_BY_COMMAND)
		ret = verdicts_settle(verdicts, &question->key, question, err);
	return MIN_OF(ret, 0);
}

int verdicts_review(struct verdicts *verdicts, bool everything, struct ktally_error *err)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	int ret = 0;

	vec_for_each(entry, &verdicts->entries) {
		if (!ret && (everything || entry->review_time <= now))
			ret = verdicts_decide(verdicts, entry, false, err);
	}
	return ret;
}
