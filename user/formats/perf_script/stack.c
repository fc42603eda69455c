#include "formats/perf_script/stack.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/calls.h"
#include "symbols/demangle.h"

#define KERNEL_START UINT64_C(0xff00000000000000)
#define UNKNOWN "[unknown]"

void script_stack_free(struct script_stack *stack)
{
	vec_free(&stack->calls);
	intern_free(&stack->texts);
	vec_free(&stack->known);
	vec_free(&stack->lines);
	vec_free(&stack->frames);
}

static bool is_kernel_image(struct span path)
{
	const u8 *slash = memrchr(path.start, '/', span_size(path));

	return span_starts(path, "[kernel.") ||
	       span_starts((struct span){ slash ? slash + 1 : path.start, path.end }, "vmlinux");
}

/* Binaries get the paths that they have in a profile made from perf.data. */
static u32 add_mapping(struct profile *profile, const struct script_frame *frame)
{
	struct profile_mapping mapping = { 0 };
	struct span path = frame->binary;
	bool in_kernel = frame->address >= KERNEL_START;

	if (span_is(path, UNKNOWN) || (!span_size(path) && !in_kernel))
		return 0;
	if (!span_size(path) || is_kernel_image(path)) {
		mapping.path = profile_add_string(profile, "[kernel.kallsyms]");
	} else if (span_find(path, "/tmp/perf-") && span_ends(path, ".map")) {
		mapping.path = profile_add_string(profile, "//anon");
	} else {
		mapping.path = profile_add_bytes(profile, path.start, span_size(path));
		/* A module is told from a library by its address. */
		mapping.start = mapping.limit = in_kernel ? KERNEL_START : 0;
	}
	return profile_add_mapping(profile, &mapping);
}

/*
 * The text has no build-ids, and perf prints an address in some modes and a file offset in others.
 * So a frame without a symbol can never be looked up safely. It is given its address as a name,
 * which keeps ktally and pprof from trying.
 */
static struct profile_function name_call(struct profile *profile, const struct script_frame *frame,
					 u32 mapping)
{
	struct profile_function function = { 0 };
	const char *binary = profile_binary_name(profile, mapping);
	char text[MAX_NAME_SIZE];

	if (span_size(frame->symbol) && !span_is(frame->symbol, UNKNOWN)) {
		function.system_name =
			profile_add_bytes(profile, frame->symbol.start, span_size(frame->symbol));
		function.name = profile_add_string(
			profile, demangle(profile_string(profile, function.system_name), text));
		return function;
	}
	snprintf(text, sizeof(text), "%.255s%s0x%" PRIx64, binary, *binary ? "+" : "",
		 frame->address);
	function.name = function.system_name = profile_add_string(profile, text);
	return function;
}

static struct script_call make_call(struct profile *profile, const struct script_frame *frame)
{
	struct script_call call = {
		.address = frame->address,
		.inlined = frame->inlined,
		.unmapped = span_is(frame->binary, UNKNOWN) &&
			    (!span_size(frame->symbol) || span_is(frame->symbol, UNKNOWN) ||
			     span_is(frame->symbol, "(cookie)")),
	};

	if (!call.unmapped) {
		call.mapping = add_mapping(profile, frame);
		call.function = name_call(profile, frame, call.mapping);
	}
	return call;
}

/* All but the last of the calls are inlined into that one. */
static u32 add_frame(struct script_stack *stack, const struct script_call *calls, size_t count)
{
	struct profile *profile = stack->profile;
	struct profile_frame frame = { .mapping = calls[count - 1].mapping };

	if (calls[count - 1].unmapped)
		return profile_add_frame(profile, &frame);
	for (size_t i = 0; i < count; i++)
		stack->lines.items[i] =
			(struct profile_line){ profile_add_function(profile, &calls[i].function),
					       calls[i].line };
	frame.address = profile_mapping(profile, frame.mapping)->start;
	frame.lines = profile_add_lines(profile, stack->lines.items, count);
	return profile_add_frame(profile, &frame);
}

int script_stack_push(struct script_stack *stack, struct span text)
{
	struct script_frame frame;
	struct script_call call;
	u32 id;

	if (intern_find(&stack->texts, text.start, span_size(text), &id))
		return vec_push(&stack->calls, stack->known.items[id]) ?: 1;
	if (!script_parse_frame(text, stack->expect_binaries, &frame))
		return 0;
	if (vec_reserve(&stack->lines, 1))
		return -ENOMEM;
	call = make_call(stack->profile, &frame);
	/* Litter from a failed walk differs each time, and would only fill the table. */
	if (!call.unmapped) {
		call.frame = add_frame(stack, &call, 1);
		if (vec_push(&stack->known, call) ||
		    intern_add(&stack->texts, text.start, span_size(text), &id) < 0)
			return -ENOMEM;
	}
	return vec_push(&stack->calls, call) ?: 1;
}

void script_stack_set_source(struct script_stack *stack, const struct script_source *source)
{
	struct script_call *call;

	if (!stack->calls.count)
		return;
	call = &stack->calls.items[stack->calls.count - 1];
	call->inlined |= source->inlined;
	if (!span_size(source->file))
		return;
	call->function.file =
		profile_add_bytes(stack->profile, source->file.start, span_size(source->file));
	call->line = source->line;
	call->frame = 0;
}

int script_stack_finish(struct script_stack *stack, u32 *id, size_t *depth)
{
	const struct script_call *calls = stack->calls.items;
	size_t count = stack->calls.count;

	stack->frames.count = stack->calls.count = *depth = 0;
	if (vec_reserve(&stack->frames, count) || vec_reserve(&stack->lines, count))
		return -ENOMEM;
	for (size_t first = 0, last = 0; first < count; first = ++last) {
		/* perf also says "inlined" of an outer function whose symbol has another name. */
		while (calls[last].inlined && last + 1 < count &&
		       calls[last + 1].address == calls[last].address && !calls[last + 1].unmapped)
			last++;
		++*depth;
		/* As for perf.data: a caller in no mapping is litter from walking frame pointers.
		 */
		if (first && calls[first].unmapped)
			continue;
		stack->frames.items[stack->frames.count++] =
			first == last && calls[first].frame
				? calls[first].frame
				: add_frame(stack, calls + first, last + 1 - first);
	}
	*id = profile_add_stack(stack->profile, stack->frames.items, stack->frames.count);
	return 0;
}

int script_stack_mark_cut(struct script_stack *stack, u32 *id)
{
	u32 marker = profile_add_named_frame(stack->profile, TRUNCATED_NAME);
	size_t depth;
	const u32 *frames = profile_stack(stack->profile, *id, &depth);

	stack->frames.count = 0;
	if (vec_reserve(&stack->frames, depth + 1))
		return -ENOMEM;
	memcpy(stack->frames.items, frames, depth * sizeof(*frames));
	stack->frames.items[depth] = marker;
	*id = profile_add_stack(stack->profile, stack->frames.items, depth + 1);
	return 0;
}
