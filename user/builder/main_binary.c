#include "builder/main_binary.h"

#include <string.h>

static int report_mismatch(struct main_binary *self, const struct builder_options *options,
			   const struct profile *profile, u32 pid, const char *path,
			   struct ktally_error *err)
{
	const char *first = profile_string(profile, profile_mapping(profile, self->first)->path);
	struct ktally_error mismatch;

	if (self->mismatched || !*first || !*path || strcmp(first, path) == 0)
		return 0;
	self->mismatched = true;
	error_format(&mismatch, -EEXIST, "main mapping mismatch: process %u ran %s, and then %s",
		     pid, first, path);
	if (options->fail_on_main_mapping_mismatch)
		return error_set(err, mismatch.code, "%s", mismatch.message);
	log_warn(options->log, "%s", mismatch.message);
	return 0;
}

/*
 * A profile's first mapping stands for its program. Add a stand-in, in case no sample comes from a
 * known program.
 */
static void add_stand_in(const struct walk *walk, const struct event *event)
{
	const struct mapping *kernel = process_main_mapping(walk->kernel);
	const char *name = process_thread_name(walk->process, event->pid);

	if (event->type != EVENT_SAMPLE || event->sample.mode != MODE_KERNEL)
		frame_table_stand_in(walk->table, NULL, NULL);
	else if (!event->pid && !name && kernel)
		frame_table_mapping(walk->table, kernel);
	else
		frame_table_stand_in(walk->table, name, kernel);
}

int main_binary_note(struct main_binary *self, const struct builder_options *options,
		     const struct walk *walk, const struct event *event, struct ktally_error *err)
{
	const struct mapping *main = process_main_mapping(walk->process);
	bool live = walk->resolver->live;
	struct map_entry *count;
	int ret = 0;

	if (!main) {
		if (!profile_mapping_count(walk->table->profile))
			add_stand_in(walk, event);
		return 0;
	}
	if (main->serial != self->last_serial) {
		self->last_serial = main->serial;
		if (!self->first || live)
			self->last = frame_table_mapping(walk->table, main);
		if (!self->first)
			self->first = self->last;
		else if (options->split)
			ret = report_mismatch(self, options, walk->table->profile, event->pid,
					      main->path, err);
	}
	if (ret || !live || event->type != EVENT_SAMPLE)
		return ret;
	count = map_insert(&self->counts, self->last);
	if (!count)
		return error_no_memory(err);
	count->value += event->sample.count;
	return 0;
}

u32 main_binary_choose(const struct main_binary *self)
{
	struct map_entry best = { .key = self->first };

	map_for_each(entry, &self->counts) {
		if (entry->value > best.value ||
		    (entry->value == best.value && entry->key < best.key))
			best = *entry;
	}
	return (u32)best.key;
}

void main_binary_free(struct main_binary *self)
{
	map_free(&self->counts);
}
