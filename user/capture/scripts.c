#include "capture/scripts.h"

#include <string.h>

#include "base/map.h"
#include "capture/generated_rules.h"
#include "runtimes/kinds.h"

/* On its way in or out, the loop of an interpreter without anchors calls this deep at most. */
#define MAX_CALLS_WITHOUT_GROUP 1
/* What a code id takes up, with its share of the map. */
#define KNOWN_CODE_BYTES 96

/* A code id of BPF's. It holds the code, until BPF would send that again anyway. */
struct known_code {
	struct script_codes *codes;
	u64 address;
	u32 generation;
};

/* As BPF has sent it, but with each frame's address in place of its code id. */
struct script_stack {
	u32 generation;
	u32 depth, slot;
	enum script_end end;
	struct script_frame frames[];
};

struct scripts {
	struct binary_store *store;
	const struct interpreters *interpreters;
	struct map codes, stacks; /* by id */
	size_t max_codes;
	u32 swept_period;

	/* For one merge. */
	u32 places[MAX_SCRIPT_FRAMES]; /* of each group: the index of its native frame */
	u32 loops[MAX_USER_FRAMES];    /* the native frames that are the interpreter's loop */
	u64 merged[MAX_MERGED_FRAMES];
};

struct scripts *scripts_new(struct binary_store *store, const struct interpreters *interpreters,
			    size_t code_bytes)
{
	struct scripts *scripts = calloc(1, sizeof(*scripts));

	if (scripts) {
		scripts->store = store;
		scripts->interpreters = interpreters;
		scripts->max_codes = code_bytes / KNOWN_CODE_BYTES;
	}
	return scripts;
}

static void known_code_free(struct known_code *known)
{
	if (known)
		script_codes_release(known->codes, known->address);
	free(known);
}

void scripts_free(struct scripts *scripts)
{
	if (!scripts)
		return;
	map_for_each(entry, &scripts->codes)
		known_code_free(entry->pointer);
	map_for_each(entry, &scripts->stacks)
		free(entry->pointer);
	map_free(&scripts->codes);
	map_free(&scripts->stacks);
	free(scripts);
}

int scripts_define_code(struct scripts *scripts, const struct code_record *record)
{
	struct script_codes *codes = interpreters_codes(scripts->interpreters, record->layout);
	struct known_code *known = map_get(&scripts->codes, record->id);
	struct map_entry *entry;

	/* An id never comes to mean other code. BPF has sent it again because it is still in use.
	 */
	if (known && known->address != script_codes_unknown(known->codes)) {
		known->generation = record->header.generation;
		return 0;
	}
	/* Equal code is kept once, but a program can make ids for it without end. */
	if (!codes || (!known && scripts->codes.count >= scripts->max_codes))
		return 0;
	known = malloc(sizeof(*known));
	entry = known ? map_insert(&scripts->codes, record->id) : NULL;
	if (!entry) {
		free(known);
		return -ENOMEM;
	}
	*known = (struct known_code){ codes, interpreters_add_code(scripts->interpreters, record),
				      record->header.generation };
	known_code_free(entry->pointer);
	entry->pointer = known;
	return 0;
}

int scripts_define(struct scripts *scripts, const struct script_record *record)
{
	struct script_codes *codes = interpreters_codes(scripts->interpreters, record->layout);
	size_t size = record->depth * sizeof(struct script_frame);
	struct script_stack *stack = codes ? malloc(sizeof(*stack) + size) : NULL;
	struct map_entry *entry = stack ? map_insert(&scripts->stacks, record->id) : NULL;
	u64 unknown;

	if (!entry) {
		free(stack);
		return codes ? -ENOMEM : 0;
	}
	unknown = script_codes_unknown(codes);
	*stack = (struct script_stack){ record->header.generation, record->depth, record->layout,
					record->end };
	memcpy(stack->frames, record + 1, size);
	for (struct script_frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		const struct known_code *known;

		if (frame->native && !address_is_script(frame->code))
			continue;
		known = map_get(&scripts->codes, frame->code);
		frame->code = known && known->address != unknown
				      ? script_address(known->address, frame->position)
				      : unknown;
		if (frame->code != unknown)
			continue;
		frame->position = 0;
		if (stack->end == SCRIPT_WHOLE)
			stack->end = SCRIPT_UNNAMED;
	}
	/* A walk that was cut may have stopped in the middle of a group. */
	if (stack->depth)
		stack->frames[stack->depth - 1].ends_group = true;
	free(entry->pointer);
	entry->pointer = stack;
	return 0;
}

/*
 * Places the groups by their anchors, going on from where BPF stopped. False if the anchors do not
 * fit. Groups that lie beyond the end of a cut stack are placed behind its last frame.
 */
static bool place_by_anchors(struct scripts *scripts, const struct script_stack *stack,
			     const struct native_stack *native)
{
	u32 at = native->first_walked, groups = 0;

	for (const struct script_frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		if (!frame->ends_group)
			continue;
		if (frame->placed) {
			scripts->places[groups++] = MIN_OF(frame->place, native->depth);
			continue;
		}
		if (!native->bottoms || (!frame->place && !groups))
			return false;
		while (at < native->depth &&
		       !frame_holds_anchor(native->bottoms[at], native->bottoms[at + 1],
					   frame->place))
			at++;
		if (at >= native->depth && native->whole && stack->end != SCRIPT_TOO_DEEP)
			return false;
		scripts->places[groups++] = at;
	}
	return true;
}

static u64 offset_in_runtime(const struct native_stack *native, u32 index)
{
	const struct mapping *mapping;
	u64 address;

	if (index >= native->depth)
		return RUNTIME_ELSEWHERE;
	address = native->frames[index] - (index > 0);
	mapping = process_find(native->process, address);
	return mapping && mapping->binary == native->interpreter.binary
		       ? address - mapping->start + mapping->offset
		       : RUNTIME_ELSEWHERE;
}

static bool is_generated_loop(const struct scripts *scripts, const struct native_stack *native,
			      const struct runtime_kind *runtime, u32 index)
{
	const struct mapping *mapping;

	if (!runtime->generated_is_loop || index >= native->depth)
		return false;
	mapping = process_find(native->process, native->frames[index] - (index > 0));
	return mapping &&
	       generated_rules_apply(scripts->store, native->interpreter.binary, mapping);
}

static bool continues_loop(const struct native_stack *native, const struct runtime_layout *layout,
			   u32 index)
{
	const struct runtime_kind *runtime = runtime_kind(layout->kind);
	u64 callers[RUNTIME_LOOP_CALLERS];

	if (!runtime->continues_loop)
		return false;
	for (u32 i = 0; i < RUNTIME_LOOP_CALLERS; i++)
		callers[i] = offset_in_runtime(native, index + 1 + i);
	return runtime->continues_loop(layout, callers);
}

/* Of several calls that run the same group, only the innermost is listed. */
static u32 find_loops(struct scripts *scripts, const struct native_stack *native,
		      const struct runtime_layout *layout)
{
	const struct runtime_kind *runtime = runtime_kind(layout->kind);
	bool continued = false;
	u32 count = 0;

	for (u32 i = 0; i < native->depth; i++) {
		u64 offset = offset_in_runtime(native, i);

		if (offset == RUNTIME_ELSEWHERE ? !is_generated_loop(scripts, native, runtime, i)
						: !runtime->is_anchor(layout, offset))
			continue;
		if (!continued)
			scripts->loops[count++] = i;
		continued = continues_loop(native, layout, i);
	}
	return count;
}

static bool is_outside(const struct script_frame *frame)
{
	return frame->placed && frame->place == PLACE_OUTSIDE;
}

/*
 * Without anchors, pairs the groups with the calls of the interpreter's loop. The innermost call
 * may be on its way in or out and have no group, so they are counted from the root if both stacks
 * have one.
 */
static bool place_by_pairing(struct scripts *scripts, const struct script_stack *stack,
			     const struct native_stack *native, const struct runtime_layout *layout)
{
	s32 loops, groups = 0, shift = 0;

	if (!runtime_kind(layout->kind)->is_anchor)
		return false;
	loops = (s32)find_loops(scripts, native, layout);
	for (u32 i = 0; i < stack->depth; i++)
		groups += stack->frames[i].ends_group && !is_outside(&stack->frames[i]);
	if (stack->depth && is_outside(&stack->frames[stack->depth - 1]))
		scripts->places[groups] = native->depth;
	if (native->whole && !loops)
		return false;
	if (native->whole && stack->end != SCRIPT_TOO_DEEP)
		shift = loops - groups;
	/* A call that has others beneath it is past its start. So it is the root that is missing.
	 */
	if (shift > 0 && groups && !stack->frames[stack->depth - 1].place &&
	    scripts->loops[0] > MAX_CALLS_WITHOUT_GROUP && !runtime_kind(layout->kind)->keeps_root)
		shift = 0;
	for (s32 i = 0; i < groups; i++)
		scripts->places[i] =
			i + shift < loops ? scripts->loops[MAX_OF(i + shift, 0)] : native->depth;
	return true;
}

/* A group's frames go just before their native frame, as if that had called them. */
static u32 interleave(struct scripts *scripts, const struct script_stack *stack,
		      const struct native_stack *native, const struct runtime_kind *runtime)
{
	u32 depth = 0, next = 0, group = 0;

	for (u32 i = 0; i <= native->depth; i++) {
		bool replaced = false;

		while (next < stack->depth && scripts->places[group] <= i) {
			const struct script_frame *frame = &stack->frames[next];
			bool generated = is_generated_loop(scripts, native, runtime, i);

			replaced |= frame->replaces || generated;
			scripts->merged[depth] = frame->code;
			/* Such code notes its position only when it calls other frames. */
			if (generated && !next)
				scripts->merged[depth] -= script_address(0, frame->position);
			group += frame->ends_group;
			depth++;
			next++;
		}
		if (i == native->depth || replaced)
			continue;
		/* A leaf that is no longer first will be looked up a byte early, like a caller. */
		scripts->merged[depth] = native->frames[i] + (!i && depth);
		depth++;
	}
	return depth;
}

/* Why a sample of an interpreter has no script stack that can be used; or SCRIPT_WHOLE. */
static enum script_end check(u64 id, const struct script_stack *stack,
			     const struct native_stack *native)
{
	if (native->interpreter.unknown_version)
		return SCRIPT_UNKNOWN_VERSION;
	if (id == SCRIPT_ID_UNREAD)
		return SCRIPT_OLD_KERNEL;
	if (id == SCRIPT_ID_IDLE)
		return SCRIPT_ABSENT;
	if (id == SCRIPT_ID_LOST)
		return SCRIPT_RING_FULL;
	/* BPF may have guessed the layout from the process's executable, and guessed wrong. */
	if (!stack || stack->slot != native->interpreter.slot)
		return SCRIPT_NOT_READY;
	return stack->end == SCRIPT_BAD_FRAME ? SCRIPT_BAD_FRAME : SCRIPT_WHOLE;
}

struct merged_stack scripts_merge(struct scripts *scripts, u64 id,
				  const struct native_stack *native)
{
	const struct runtime_layout *layout =
		binary_interpreter(scripts->store, native->interpreter.binary);
	const struct script_stack *stack = map_get(&scripts->stacks, id);
	struct merged_stack merged = { native->frames, native->depth,
				       layout ? check(id, stack, native) : SCRIPT_ABSENT, NULL };

	if (merged.end != SCRIPT_WHOLE)
		return merged;
	if (!place_by_anchors(scripts, stack, native) &&
	    !place_by_pairing(scripts, stack, native, layout)) {
		merged.end = SCRIPT_BAD_FRAME;
		return merged;
	}
	return (struct merged_stack){
		scripts->merged, interleave(scripts, stack, native, runtime_kind(layout->kind)),
		stack->end, interpreters_codes(scripts->interpreters, stack->slot)
	};
}

/* Without memory, some stay until the next time. */
static void expire_from(struct map *map, u32 generation, bool codes)
{
	VEC(u64) expired = { 0 };

	map_for_each(entry, map) {
		u32 last = codes ? ((struct known_code *)entry->pointer)->generation
				 : ((struct script_stack *)entry->pointer)->generation;

		if (generation_is_before(last, generation) && vec_push(&expired, entry->key))
			break;
	}
	vec_for_each(id, &expired) {
		if (codes)
			known_code_free(map_get(map, *id));
		else
			free(map_get(map, *id));
		map_remove(map, *id);
	}
	vec_free(&expired);
}

void scripts_expire(struct scripts *scripts, u32 generation)
{
	u32 period = generation >> CODE_PERIOD_SHIFT;

	expire_from(&scripts->stacks, generation, false);
	if (period != scripts->swept_period)
		expire_from(&scripts->codes, period << CODE_PERIOD_SHIFT, true);
	scripts->swept_period = period;
}
