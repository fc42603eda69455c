#include "formats/perfetto/results.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/perfetto/spelling.h"
#include "profile/labels.h"
#include "symbols/source_line.h"

#define MAX_PROFILES 65536
#define MAX_SIZE_MIB 2048
#define ENTRY_SIZE 96 /* what a profile spends on a sample or a string, besides its content */
#define CURE "select less with --pid or --timestamps"

void results_free(struct results *results)
{
	map_free(&results->frames);
	vec_free(&results->stack);
}

void results_check_count(struct reading *reading, size_t subjects)
{
	if (reading->options->split && subjects > MAX_PROFILES)
		reading_fail(reading, -EFBIG, "it gives %zu profiles, past the limit of %d; " CURE,
			     subjects, MAX_PROFILES);
}

u64 results_sample_size(size_t depth)
{
	return depth * sizeof(u32) + ENTRY_SIZE;
}

void results_check_size(struct reading *reading, u64 size)
{
	if (size > (u64)MAX_SIZE_MIB << 20)
		reading_fail(reading, -EFBIG, "its profiles grow past the limit of %d MiB; " CURE,
			     MAX_SIZE_MIB);
}

static void charge(struct results *results, u64 size)
{
	results->size += size;
	results_check_size(results->reading, results->size);
}

static u32 add_string(struct results *results, const char *text)
{
	u32 before = profile_string_count(results->profile);
	u32 id = profile_add_string(results->profile, text);

	if (id > before)
		charge(results, strlen(text) + ENTRY_SIZE);
	return id;
}

static struct profile *new_profile(struct results *results, const struct subject *subject,
				   const char *const *types)
{
	struct reading *reading = results->reading;
	struct profile_entry entry = { .kind = results->kind,
				       .pid = subject->pid,
				       .first_time = UINT64_MAX };

	entry.profile = profile_new();
	if (!reading_ok(reading,
			entry.profile ? profile_list_add(results->list, &entry, NULL) : -ENOMEM))
		return NULL;
	for (size_t i = 0; types[i]; i++)
		profile_add_type(entry.profile, types[i], i % 2 ? "bytes" : "count");
	return entry.profile;
}

static void describe_subject(struct results *results, const struct subject *subject)
{
	struct profile_list *list = results->list;
	struct profile_entry *entry = &list->entries.items[list->entries.count - 1];
	struct profile *profile = results->profile;
	u32 heap = add_string(results, reading_text(results->reading, subject->heap));
	const char *heap_name = heap ? profile_string(profile, heap) : NULL;
	bool split = results->reading->options->split;
	struct profile_label labels[2] = { { .number = subject->pid }, { .text = heap } };
	char comment[96];

	entry->heap_name =
		split || !results->begun || entry->heap_name == heap_name ? heap_name : NULL;
	entry->pid = entry->pid == subject->pid ? subject->pid : 0;
	entry->first_time = MIN_OF(entry->first_time, (u64)MAX_OF(subject->first_time, 0));
	entry->last_time = MAX_OF(entry->last_time, (u64)MAX_OF(subject->last_time, 0));
	if (results->kind != PROFILE_SAMPLES) {
		snprintf(comment, sizeof(comment), "heap dump of process %u at trace time %" PRId64,
			 subject->pid, subject->first_time);
		profile_add_comment(profile, comment);
	}
	if (split)
		return;
	labels[0].key = profile_add_string(profile, "pid");
	labels[1].key = heap ? profile_add_string(profile, "heap") : 0;
	results->labels = profile_add_labels(profile, labels, heap ? 2 : 1);
}

void results_begin(struct results *results, const struct subject *subject, const char *const *types)
{
	if (!results->reading->status && (results->reading->options->split || !results->begun))
		results->profile = new_profile(results, subject, types);
	if (results->reading->status)
		return;
	describe_subject(results, subject);
	results->pid = subject->pid;
	results->begun++;
	map_free(&results->frames);
}

void results_set_time(struct results *results, s64 time)
{
	struct profile *profile = results->profile;
	struct profile_label labels[2];
	size_t count = 0;

	if (results->reading->status)
		return;
	if (!results->reading->options->split)
		labels[count++] = (struct profile_label){ .key = profile_add_string(
								  profile, label_key(LABEL_PID)),
							  .number = results->pid };
	if (time >= 0)
		labels[count++] = (struct profile_label){
			.key = profile_add_string(profile, label_key(LABEL_TIMESTAMP)),
			.number = time
		};
	results->labels = profile_add_labels(profile, labels, count);
}

static u32 add_function(struct results *results, u32 id, const char *path, enum frame_role role)
{
	const struct profile *names = results->names->profile;
	struct profile_function function = *profile_function(names, id);
	const char *stored = profile_string(names, function.system_name);
	char buffer[RENAME_SIZE], *tagged;
	const char *name = renames_method(results->renames, results->pid, path, stored, buffer)
				   ?: profile_string(names, function.name);

	if (!reading_ok(results->reading,
			asprintf(&tagged, "%s%s", name, *name ? annotation_suffix(role) : "")))
		return 0;
	if (function.name != function.system_name)
		respell_as_llvm(tagged);
	function.name = add_string(results, tagged);
	function.system_name = add_string(results, stored);
	function.file = add_string(results, profile_string(names, function.file));
	free(tagged);
	return profile_add_function(results->profile, &function);
}

static u32 add_frame(struct results *results, u32 id, enum frame_role role)
{
	const struct profile *names = results->names->profile;
	struct profile_frame frame = profile_frame(names, id);
	struct profile_mapping mapping = *profile_mapping(names, frame.mapping);
	const char *path = profile_string(names, mapping.path);
	struct profile_line lines[MAX_INLINE_DEPTH];
	size_t count;
	const struct profile_line *found = profile_lines(names, frame.lines, &count);

	for (size_t i = 0; i < count && !results->reading->status; i++)
		lines[i] =
			(struct profile_line){ add_function(results, found[i].function, path, role),
					       found[i].line };
	if (results->reading->status)
		return 0;
	mapping.path = add_string(results, path);
	mapping.build_id = add_string(results, profile_string(names, mapping.build_id));
	if (profile_mapping_kind(names, frame.mapping) == MAPPING_INTERPRETER)
		profile_mark_interpreter(results->profile, mapping.path);
	if (frame.mapping)
		frame.mapping = profile_add_mapping(results->profile, &mapping);
	frame.lines = profile_add_lines(results->profile, lines, count);
	charge(results, (count + 1) * ENTRY_SIZE);
	return profile_add_frame(results->profile, &frame);
}

void results_add(struct results *results, u32 stack, const s64 *values)
{
	struct annotator annotator = { 0 };
	size_t depth;
	const u32 *frames = catalog_stack(results->catalog, stack, &depth);

	if (!reading_ok(results->reading, vec_reserve(&results->stack, depth)))
		return;
	for (size_t i = 0; i < depth; i++) {
		struct named_frame named = results->names->frames.items[frames[i] - 1];
		enum frame_role role = annotator_step(&annotator, named.role);
		struct map_entry *known = reading_slot(results->reading, &results->frames,
						       (u64)role << 32 | named.frame);

		if (!known->value)
			known->value = add_frame(results, named.frame, role);
		results->stack.items[depth - 1 - i] = (u32)known->value;
	}
	results_add_frames(results, results->stack.items, depth, values);
}

u32 results_named_frame(struct results *results, const char *name)
{
	if (results->reading->status)
		return 0;
	add_string(results, name);
	return profile_add_named_frame(results->profile, name);
}

void results_add_frames(struct results *results, const u32 *frames, size_t depth, const s64 *values)
{
	struct profile *profile = results->profile;

	charge(results, results_sample_size(depth));
	if (results->reading->status)
		return;
	profile_add_sample(profile, profile_add_stack(profile, frames, depth), results->labels,
			   values);
	reading_ok(results->reading, profile_status(profile, NULL));
}
