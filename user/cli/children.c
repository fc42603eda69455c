#include "cli/children.h"

#include <string.h>
#include <unistd.h>

#include "analysis/describe.h"
#include "base/map.h"
#include "base/proc.h"
#include "base/text.h"

/* /proc counts in steps of 10 ms. */
#define MIN_BUSY_NS (40 * NS_PER_MS)

/* One look at the target's descendants, which are visited after their parents. */
struct look {
	struct children *children;
	bool first;
	struct map branches; /* by pid: the child that it is or descends from */
	struct map sums;     /* by child: the CPU time of its branch */
	u64 own_ns;
};

static bool is_named(const struct target *target, u32 pid)
{
	for (size_t i = 0; i < target->pid_count; i++) {
		if (target->pids[i] == pid)
			return true;
	}
	return false;
}

static int look_at(void *context, u32 pid)
{
	struct look *look = context;
	const struct map_entry *above;
	struct map_entry *entry;
	struct proc_stat stat;
	u32 child;

	if (!proc_read_stat(pid, &stat))
		return 0;
	if (is_named(look->children->target, pid)) {
		look->own_ns += stat.cpu_ns;
		return 0;
	}
	above = map_find(&look->branches, stat.parent);
	child = above ? (u32)above->value : pid;
	if (look->first && !above && vec_push(&look->children->list, (struct child){ .pid = pid }))
		return -ENOMEM;
	entry = map_insert(&look->branches, pid);
	if (!entry)
		return -ENOMEM;
	entry->value = child;
	entry = map_insert(&look->sums, child);
	if (!entry)
		return -ENOMEM;
	entry->value += stat.cpu_ns + stat.reaped_cpu_ns;
	return 0;
}

static void child_note(struct child *child, u64 cpu_ns, bool first)
{
	if (first)
		child->first_ns = cpu_ns;
	child->last_ns = MAX_OF(child->last_ns, cpu_ns);
}

static void children_look(struct children *children, bool first)
{
	struct look look = { .children = children, .first = first };
	struct target family = *children->target;

	family.descendants = true;
	target_for_each_process(&family, look_at, &look, NULL);
	child_note(&children->own, look.own_ns, first);
	vec_for_each(child, &children->list) {
		const struct map_entry *sum = map_find(&look.sums, child->pid);

		child_note(child, sum ? sum->value : 0, first);
	}
	map_free(&look.branches);
	map_free(&look.sums);
}

void children_start(struct children *children, const struct target *target)
{
	children->target = target;
	children->next_look_ns = 1;
	if (target->kind == TARGET_PROCESSES && !target->descendants)
		children_look(children, true);
}

void children_free(struct children *children)
{
	vec_free(&children->list);
}

void children_measure(struct children *children)
{
	if (children->list.count)
		children_look(children, false);
}

void children_watch(struct children *children, u64 elapsed_ns)
{
	if (elapsed_ns < children->next_look_ns)
		return;
	children->next_look_ns = 2 * elapsed_ns;
	children_measure(children);
}

static u64 children_cpu_ns(const struct children *children)
{
	u64 sum = 0;

	vec_for_each(child, &children->list)
		sum += child->last_ns - child->first_ns;
	return sum;
}

bool children_are_busy(const struct children *children)
{
	return children_cpu_ns(children) >=
	       MAX_OF(MIN_BUSY_NS, children->own.last_ns - children->own.first_ns);
}

static void print_word(FILE *out, const char *word)
{
	char *quoted = text_to_shell_word(word);

	fprintf(out, " %s", quoted ?: "?");
	free(quoted);
}

void children_print_hint(FILE *out, const struct children *children, const char *const *words)
{
	fprintf(out,
		"  The target's children are busy: they ran for %s. "
		"To take those that it had already:\n   ",
		describe_amount((s64)children_cpu_ns(children), "nanoseconds").text);
	if (getenv("SUDO_UID") && !geteuid())
		print_word(out, "sudo");
	print_word(out, program_invocation_name);
	print_word(out, *words++);
	print_word(out, "--descendants");
	while (*words)
		print_word(out, *words++);
	fputc('\n', out);
}
