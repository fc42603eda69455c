#include "formats/perfetto/write_stacks.h"

#include <string.h>

#include "base/text.h"
#include "profile/event.h"

enum item_kind {
	ITEM_FUNCTION_NAME,
	ITEM_SOURCE_PATH,
	ITEM_PATH_PART,
	ITEM_BUILD_ID,
	ITEM_MAPPING,
	ITEM_FRAME,
	ITEM_STACK,
};

struct scope {
	struct stack_ids *ids;
	const struct profile *profile;
	u32 sequence;
};

/*
 * Gives the trace's id for an item of the profile. Returns true if the item has yet to be written.
 */
static bool claim(const struct scope *scope, enum item_kind kind, u32 item, u32 index, u64 *id)
{
	u32 key[] = { scope->sequence, kind, item, index }, number = 0;
	int fresh = intern_add(&scope->ids->written, key, sizeof(key), &number);

	if (fresh < 0)
		scope->ids->out->status = fresh;
	*id = (u64)number + 1;
	return fresh > 0;
}

static void write_item(const struct scope *scope, Pftrace__Interned *interned)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;

	packet.interned = interned;
	SET_FIELD(packet, sequence_flags, SEQUENCE_NEEDS_IDS);
	packet_write(scope->ids->out, scope->sequence, &packet);
}

static u64 text_id(const struct scope *scope, enum item_kind kind, u32 string)
{
	const char *text = profile_string(scope->profile, string);
	Pftrace__Interned interned = PFTRACE__INTERNED__INIT;
	Pftrace__Interned__Text item = PFTRACE__INTERNED__TEXT__INIT;
	Pftrace__Interned__Text **tables[] = {
		[ITEM_FUNCTION_NAME] = &interned.function_name,
		[ITEM_SOURCE_PATH] = &interned.source_path,
		[ITEM_PATH_PART] = &interned.path_part,
		[ITEM_BUILD_ID] = &interned.build_id,
	};
	u8 bytes[BUILD_ID_MAX];

	if (!claim(scope, kind, string, 0, &item.id))
		return item.id;
	item.text = (ProtobufCBinaryData){ strlen(text), (u8 *)text };
	if (kind == ITEM_BUILD_ID)
		item.text =
			(ProtobufCBinaryData){ text_from_hex(text, bytes, BUILD_ID_MAX), bytes };
	*tables[kind] = &item;
	write_item(scope, &interned);
	return item.id;
}

/* Every frame needs a mapping, so "none" is written as an empty one. */
static u64 mapping_id(const struct scope *scope, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(scope->profile, id);
	Pftrace__Interned interned = PFTRACE__INTERNED__INIT;
	Pftrace__Interned__Mapping item = PFTRACE__INTERNED__MAPPING__INIT;
	u64 path;

	if (!claim(scope, ITEM_MAPPING, id, 0, &item.id))
		return item.id;
	item.build_id = text_id(scope, ITEM_BUILD_ID, mapping->build_id);
	item.start = mapping->start;
	item.end = mapping->limit;
	item.start_offset = item.exact_offset = mapping->offset;
	if (profile_mapping_kind(scope->profile, id) == MAPPING_INTERPRETER)
		SET_FIELD(item, interpreter, true);
	/* Readers put a slash before each part, and drop one of two at the start. */
	if (mapping->path) {
		path = text_id(scope, ITEM_PATH_PART, mapping->path);
		item.path_parts = &path;
		item.n_path_parts = 1;
	}
	interned.mapping = &item;
	write_item(scope, &interned);
	return item.id;
}

/* An inlined call is a frame of its own. `line` is NULL for a frame with no name. */
static u64 frame_id(const struct scope *scope, u32 id, u32 index, const struct profile_line *line)
{
	struct profile_frame frame = profile_frame(scope->profile, id);
	const struct profile_mapping *mapping = profile_mapping(scope->profile, frame.mapping);
	const struct profile_function *function =
		profile_function(scope->profile, line ? line->function : 0);
	Pftrace__Interned interned = PFTRACE__INTERNED__INIT;
	Pftrace__Interned__Frame item = PFTRACE__INTERNED__FRAME__INIT;

	if (!claim(scope, ITEM_FRAME, id, index, &item.id))
		return item.id;
	item.mapping = mapping_id(scope, frame.mapping);
	item.offset = frame.address - mapping->start + mapping->offset;
	item.function_name = text_id(scope, ITEM_FUNCTION_NAME,
				     function->name ? function->name : function->system_name);
	if (function->file)
		SET_FIELD(item, source_path, text_id(scope, ITEM_SOURCE_PATH, function->file));
	if (line && line->line)
		SET_FIELD(item, line, line->line);
	interned.frame = &item;
	write_item(scope, &interned);
	return item.id;
}

static void push_frame(const struct scope *scope, u32 id)
{
	size_t count;
	const struct profile_line *lines =
		profile_lines(scope->profile, profile_frame(scope->profile, id).lines, &count);

	for (size_t i = MAX_OF(count, 1); i-- > 0;) {
		u64 written = frame_id(scope, id, (u32)i, count ? &lines[i] : NULL);

		if (vec_push(&scope->ids->frames, written))
			scope->ids->out->status = -ENOMEM;
	}
}

void stack_ids_update(struct stack_ids *ids, const struct profile *profile)
{
	if (!frame_view_omits(ids->view))
		return;
	views_free(ids->views);
	ids->views = views_new(profile);
	if (!ids->views)
		ids->out->status = -ENOMEM;
}

u64 stack_ids_get(struct stack_ids *ids, u32 sequence, const struct profile *profile, u32 stack)
{
	const struct scope scope = { ids, profile, sequence };
	Pftrace__Interned interned = PFTRACE__INTERNED__INIT;
	Pftrace__Interned__Stack item = PFTRACE__INTERNED__STACK__INIT;
	size_t depth;
	const u32 *frames;

	if (!claim(&scope, ITEM_STACK, stack, 0, &item.id))
		return item.id;
	frames = ids->views ? views_stack(ids->views, ids->view, stack, &depth)
			    : profile_stack(profile, stack, &depth);
	ids->frames.count = 0;
	/* Perfetto drops a sample whose stack is empty. */
	if (!depth)
		push_frame(&scope, 0);
	while (depth)
		push_frame(&scope, frames[--depth]);
	item.frames = ids->frames.items;
	item.n_frames = ids->frames.count;
	interned.stack = &item;
	write_item(&scope, &interned);
	return item.id;
}

void stack_ids_free(struct stack_ids *ids)
{
	views_free(ids->views);
	intern_free(&ids->written);
	vec_free(&ids->frames);
}
