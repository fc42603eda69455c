/*
 * Identifies code by its names, and sends those once. The memory of freed code is used again at
 * once, so no address is part of an id. A walker calls naming_begin(), fills in the parts that the
 * code has, and gets the id from naming_finish().
 */
#pragma once

#include "bpf/layout_types.h"
#include "bpf/script_frames.h"

/* One read of this size usually has both a string's header and its text. */
#define FIRST_TEXT_READ 128

_Static_assert(NAMED_MAX_FILE_SIZE <= MAX_HASHED && NAMED_MAX_FILE_SIZE < TEXT_REACH, "buffers");

/* Reads a structure. A bad address would take a page fault, which costs as much as a whole walk. */
#define READ_OBJECT(context, current, object, address)                                             \
	(may_be_pointer(address) &&                                                                \
	 task_read((context)->task, current, object, sizeof(*(object)), address))

/* Gives 0 if there is no such field. */
static __always_inline __u64 read_field(const struct script_context *context, bool current,
					__u64 object, __u32 offset)
{
	return may_be_pointer(object) ? task_word(context->task, current, object + offset) : 0;
}

/* At most `most` bytes, and only those that are in the same page: the next may be absent. */
static __always_inline __u64 size_within_page(__u64 address, __u64 most)
{
	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	return size < most ? size : most;
}

static __always_inline struct naming *naming_begin(struct script_scratch *script, __u32 kind)
{
	struct naming *naming = &script->walker.naming;

	__builtin_memset(naming, 0, __builtin_offsetof(struct naming, memos));
	naming->kind = kind;
	return naming;
}

static __always_inline struct text_memo *text_memo_slot(struct script_scratch *script, __u64 object)
{
	return &script->walker.naming.memos[object * 0x9e3779b97f4a7c15 >> (64 - TEXT_MEMO_BITS)];
}

/* Fills in the text if `object` has been seen in this sample. Frames keep their objects alive. */
static __always_inline bool text_recall(struct script_scratch *script, __u64 object,
					struct named_text *text)
{
	const struct text_memo *memo = text_memo_slot(script, object);

	if (memo->object != object || memo->time != script->record.header.time)
		return false;
	*text = memo->text;
	return true;
}

static __always_inline void text_remember(struct script_scratch *script, __u64 object,
					  const struct named_text *text)
{
	struct text_memo *memo = text_memo_slot(script, object);

	memo->object = object;
	memo->time = script->record.header.time;
	memo->text = *text;
}

/* Describes the text at `address`, of which the text buffer has a copy from `offset` on. */
static __always_inline void text_set(struct script_scratch *script, struct named_text *text,
				     __u64 address, __u32 size, __u32 offset)
{
	text->address = address;
	text->size = size;
	text->hash = script_hash_text(script, script->seed, offset, size) | 1;
}

static __always_inline void text_read(const struct script_context *context, bool current,
				      struct named_text *text, __u64 address, __u32 size)
{
	if (task_read(context->task, current, context->script->text, bounded(size, TEXT_REACH),
		      address))
		text_set(context->script, text, address, size, 0);
}

/* Reads a string that has its length, and then its bytes, at these constant offsets. */
static __always_inline void text_read_counted(const struct script_context *context, bool current,
					      struct named_text *text, __u64 string,
					      __u32 length_offset, __u32 bytes_offset, __u32 limit)
{
	struct script_scratch *script = context->script;
	__u64 read = size_within_page(string, FIRST_TEXT_READ), size;

	if (read < bytes_offset)
		read = bytes_offset;
	if (!may_be_pointer(string) ||
	    !task_read(context->task, current, script->text, bounded(read, TEXT_REACH), string))
		return;
	size = *(const __u32 *)(script->text + length_offset);
	if (size > limit)
		size = limit;
	if (bytes_offset + size <= read)
		text_set(script, text, string + bytes_offset, size, bytes_offset);
	else
		text_read(context, current, text, string + bytes_offset, size);
}

/* Reads a string that ends with a NUL. */
static __always_inline void text_read_terminated(const struct script_context *context, bool current,
						 struct named_text *text, __u64 string)
{
	struct script_scratch *script = context->script;
	__u8 *copy = script->text + TEXT_REACH;
	__u64 first = bounded(size_within_page(string, NAMED_MAX_FILE_SIZE), TEXT_REACH);
	long size;

	if (string < LOWEST_ADDRESS)
		return;
	if (current) {
		size = bpf_probe_read_user_str(script->text, NAMED_MAX_FILE_SIZE + 1,
					       (void *)string);
	} else {
		/* No helper reads another task's string. If the first read fails, it is empty. */
		if (!task_read(context->task, false, copy, NAMED_MAX_FILE_SIZE, string)) {
			task_read(context->task, false, copy, first, string);
			copy[first] = '\0';
		}
		size = bpf_probe_read_kernel_str(script->text, NAMED_MAX_FILE_SIZE + 1, copy);
	}
	if (size > 1)
		text_set(script, text, string, size - 1, 0);
}

/* Appends a part to the code body. False if it is no longer the text that was hashed. */
static __always_inline bool naming_append(const struct script_context *context, bool current,
					  enum named_part part, __u32 *used)
{
	struct script_scratch *script = context->script;
	const struct named_text *text = &script->walker.naming.parts[part];
	struct named_text again = { 0 };

	((struct named_code *)script->code_body)->sizes[part] = text->size;
	if (!text->size)
		return true;
	text_read(context, current, &again, text->address, text->size);
	bpf_probe_read_kernel(script->code_body + bounded(*used, TEXT_REACH),
			      bounded(text->size, TEXT_REACH), script->text);
	*used += text->size;
	return again.hash == text->hash;
}

_Static_assert(sizeof(struct named_code) + 2 * NAMED_MAX_NAME_SIZE < TEXT_REACH, "see above");

/* Gives the code's id, or 0 if user space cannot be told of it. */
static __always_inline __u64 naming_finish(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct naming *naming = &script->walker.naming;
	struct named_code *head = (struct named_code *)script->code_body;
	__u64 id = hash_add(script->seed, (__u64)naming->kind << 32 | naming->start_line);
	__u32 used = sizeof(*head);

#pragma unroll
	for (int part = 0; part < NAMED_PART_COUNT; part++)
		id = hash_add(id, naming->parts[part].hash);
	if (code_is_sent(script, id))
		return id;
	head->kind = naming->kind;
	head->start_line = naming->start_line;
	if (script->code_bytes > MAX_CODE_BYTES ||
	    !naming_append(context, current, NAMED_SCOPE, &used) ||
	    !naming_append(context, current, NAMED_NAME, &used) ||
	    !naming_append(context, current, NAMED_FILE, &used))
		return 0;
	return code_send(script, id, used);
}

/* A line that does not fit into a frame is not known. */
static __always_inline __u32 line_position(__u32 line)
{
	return line >> SCRIPT_POSITION_BITS ? 0 : line;
}

/* An interpreter that keeps its state in globals is taken to run in its process's first thread. */
static __always_inline bool task_is_first_thread(struct task_struct *task)
{
	return KERNEL_READ(task, pid) == KERNEL_READ(task, tgid);
}

/* The address of one of the runtime's variables, or 0 if that is not known yet. */
static __always_inline __u64 variable_address(const struct script_context *context, bool current,
					      const struct layout_variable *variable)
{
	__u64 address = context->script->bias + variable->address;

	if (!context->script->has_bias)
		return 0;
	return variable->is_indirect ? task_word(context->task, current, address) : address;
}
