/*
 * Reading Ruby's objects: strings, arrays and symbols. All that is read comes from the target and
 * may be anything, so each length is bounded and each object must have the type that is expected.
 */
#pragma once

#include "bpf/runtimes/ruby/state.h"
#include "bpf/script_frames.h"

/* An object's first word has its type and flags. The types of internal objects have two parts. */
#define T_MASK 0x1f
#define T_CLASS 0x02
#define T_MODULE 0x03
#define T_STRING 0x05
#define T_ARRAY 0x07
#define T_IMEMO 0x1a
#define T_MOVED 0x1e
#define IMEMO_MASK 0xf01f
#define IMEMO_SVAR (2 << 12 | T_IMEMO)
#define IMEMO_METHOD (6 << 12 | T_IMEMO)
#define IMEMO_ISEQ (7 << 12 | T_IMEMO)

/* Indexes of words. */
#define MOVED_TO 2
#define STRING_LENGTH 2
#define STRING_POINTER 3
#define ARRAY_LENGTH 2
#define ARRAY_POINTER 4
#define ARRAY_EMBEDDED 2

#define STRING_ON_HEAP (1 << 13)
#define STRING_IS_STATIC (1 << 30) /* its text is in a binary */
#define STRING_SHORT_LENGTH(flags) ((flags) >> 14 & 31)
#define ARRAY_IS_EMBEDDED (1 << 13)

/* The names of symbols are in an array of arrays, each with a string and a symbol for so many. */
#define SYMBOLS_PER_CHUNK 512
#define SYMBOLS_NAMES 16 /* the offset of that array's pointer in the table of symbols */
/* An ID is a serial number and four bits of flags. Only an operator's is the bare number. */
#define ID_FLAG_BITS 4
#define ID_OPERATORS 1024

_Static_assert(sizeof(struct ruby_layout) <= LAYOUT_WORDS * 8, "the layout fits its slot");
_Static_assert(RUBY_MAX_TEXT_SIZE <= MAX_HASHED, "all of a text is hashed");

static __always_inline const struct ruby_layout *ruby_layout(const struct script_scratch *script)
{
	return (const struct ruby_layout *)script->layout.words;
}

static __always_inline bool ruby_read(const struct script_context *context, bool current,
				      void *buffer, __u64 size, __u64 address)
{
	return task_read(context->task, current, buffer, size, address);
}

/* Gives 0 if it cannot be read. */
static __always_inline __u64 ruby_word(const struct script_context *context, bool current,
				       __u64 address)
{
	return address < LOWEST_ADDRESS ? 0 : task_word(context->task, current, address);
}

/*
 * Reads the start of an object into `object`, and gives its address; or 0, and then `object` has no
 * type. While the collector compacts the heap, frames still point to where their objects were.
 */
static __always_inline __u64 ruby_object(const struct script_context *context, bool current,
					 __u64 address)
{
	__u64 *object = context->script->walker.object;

	object[0] = 0;
	if (!may_be_pointer(address) ||
	    !ruby_read(context, current, object, RUBY_SLOT_WORDS * 8, address))
		return 0;
	if ((object[0] & T_MASK) != T_MOVED)
		return address;
	address = object[MOVED_TO];
	return ruby_read(context, current, object, RUBY_SLOT_WORDS * 8, address) ? address : 0;
}

static __always_inline __u32 ruby_type(const struct script_context *context)
{
	return context->script->walker.object[0] & T_MASK;
}

static __always_inline bool ruby_is_imemo(const struct script_context *context, __u32 type)
{
	return (context->script->walker.object[0] & IMEMO_MASK) == type;
}

/* Reads a string into the text buffer, and gives its size. Gives -1 if it is none. */
static __always_inline int ruby_string(const struct script_context *context, bool current,
				       __u64 string)
{
	struct script_scratch *script = context->script;
	const __u64 *object = script->walker.object;
	__u64 address = ruby_object(context, current, string), size = object[STRING_LENGTH];
	__u64 *text = (__u64 *)script->text, first = STRING_POINTER;

	if (ruby_type(context) != T_STRING)
		return -1;
	if (object[0] & STRING_ON_HEAP) {
		address = object[STRING_POINTER];
	} else {
		if (ruby_layout(script)->short_strings) {
			size = STRING_SHORT_LENGTH(object[0]);
			first = STRING_LENGTH;
		}
		address += 8 * first;
		/* Most names are so short that they have been read with the header. */
		if (size <= 16) {
			text[0] = object[first];
			text[1] = object[first + 1];
			return (int)size;
		}
	}
	size = bounded(size < RUBY_MAX_TEXT_SIZE ? size : RUBY_MAX_TEXT_SIZE, TEXT_REACH);
	return ruby_read(context, current, text, size, address) ? (int)size : -1;
}

/* The hash of what ruby_string() has read. Gives 0 if that has failed. */
static __always_inline __u64 ruby_text_hash(struct script_scratch *script, int size)
{
	return size < 0 ? 0 : script_hash_text(script, control.seed, 0, size) | 1;
}

/* Gives 0 if there is no such element. */
static __always_inline __u64 ruby_element(const struct script_context *context, bool current,
					  __u64 array, __u64 index)
{
	const __u64 *object = context->script->walker.object;

	array = ruby_object(context, current, array);
	if (ruby_type(context) != T_ARRAY)
		return 0;
	if (object[0] & ARRAY_IS_EMBEDDED)
		array += 8 * ARRAY_EMBEDDED;
	else
		array = index < object[ARRAY_LENGTH] ? object[ARRAY_POINTER] : 0;
	return array ? ruby_word(context, current, array + 8 * index) : 0;
}

static __always_inline __u32 ruby_id_serial(__u64 id)
{
	return id < ID_OPERATORS ? id : id >> ID_FLAG_BITS;
}

/* The string that names a symbol. `symbols` is as in struct ruby_process. */
static __always_inline __u64 ruby_symbol_name(const struct script_context *context, bool current,
					      __u64 symbols, __u32 serial)
{
	__u64 chunk = ruby_element(context, current, ruby_word(context, current, symbols),
				   serial / SYMBOLS_PER_CHUNK);

	return ruby_element(context, current, chunk, serial % SYMBOLS_PER_CHUNK * 2);
}

/* Defines a callback of bpf_loop() for the current task, and one for any other. */
#define RUBY_LOOP_BODY(step)                                                                       \
	LOOP_STEP(step##_current, struct script_context, context)                                  \
	{                                                                                          \
		return (long)bounded(step(context, true, index), 2);                               \
	}                                                                                          \
	LOOP_STEP(step##_other, struct script_context, context)                                    \
	{                                                                                          \
		return (long)bounded(step(context, false, index), 2);                              \
	}

/* Calls `step` up to `count` times, until it gives 1. */
#define RUBY_LOOP(count, step, context, current)                                                   \
	do {                                                                                       \
		if (current)                                                                       \
			bpf_loop(count, step##_current, (void *)(context), 0);                     \
		else                                                                               \
			bpf_loop(count, step##_other, (void *)(context), 0);                       \
	} while (0)
