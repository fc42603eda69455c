/* Reading a JVM: its stack, and the blobs of its code cache. */
#pragma once

#include "bpf/runtimes/java/state.h"

#include "bpf/script_frames.h"
#include "bpf/walk.h"

#define FREE_SEGMENT 255
/* A blob that was made in much reused space can take a step for each block that was there. */
#define MAX_MAP_STEPS 512

_Static_assert(sizeof(struct java_process) <= PROCESS_WORDS * 8, "raise PROCESS_WORDS");

static __always_inline const struct java_process *java_process(const struct script_scratch *script)
{
	return (const void *)script->process.words;
}

/* A number of up to 8 bytes, or 0 if it cannot be read. */
static __always_inline __u64 java_number(const struct script_context *context, bool current,
					 __u64 address, __u32 size)
{
	__u64 *word = &context->script->walker.word;

	*word = 0;
	task_read(context->task, current, word, size, address);
	return *word;
}

static __always_inline __u64 java_word(const struct script_context *context, bool current,
				       __u64 address)
{
	return java_number(context, current, address, 8);
}

static __always_inline __u64 stack_word_body(const struct script_context *context, bool current,
					     __u64 address)
{
	__u64 word;

	if (!current)
		return java_word(context, false, address);
	return unwind_read(&context->scratch->memory, address, &word) ? word : 0;
}

WALKER_FUNCTION(stack_word)

/* The index of the heap that holds an address, plus one; or 0. */
SUBPROGRAM(int, java_heap_of, struct script_scratch *, script, __u64, address)
{
	for (int i = 0; script && i < JAVA_MAX_HEAPS; i++) {
		const struct java_heap *heap = &java_process(script)->heaps[i];

		if (address >= heap->start && address < heap->end)
			return i + 1;
	}
	return 0;
}

static __always_inline bool in_interpreter(const struct script_scratch *script, __u64 address)
{
	const struct java_process *process = java_process(script);

	return address - process->interpreter_start <
	       process->interpreter_end - process->interpreter_start;
}

#define BLOB_FIELD(type, script, offset)                                                           \
	(*(const type *)((script)->walker.blob_bytes +                                             \
			 bounded(java_process(script)->block_size + (offset), JAVA_BLOB_REACH)))

/* The address of a place in the blob that was read last. */
static __always_inline __u64 blob_place(const struct script_scratch *script,
					struct java_place place)
{
	__u64 value = BLOB_FIELD(__u64, script, place.offset);

	return place.width == 8 ? value : script->walker.blob.address + (__u32)value;
}

/* Takes the fields from the bytes of a blob. Gives a hash of them and of `pc`, or 0 if it is free.
 */
SUBPROGRAM(__u64, blob_parse, struct script_scratch *, script, __u64, address, __u64, pc)
{
	const struct java_process *process;
	struct java_blob *blob;

	if (!script)
		return 0;
	process = java_process(script);
	blob = &script->walker.blob;
	if (!script->walker.blob_bytes[bounded(process->block_used, JAVA_BLOB_REACH)])
		return 0;
	blob->address = address;
	blob->code = blob_place(script, process->blob.code);
	blob->frame_size = 8 * BLOB_FIELD(__u32, script, process->blob.frame_size);
	if (blob->frame_size > 1 << 20)
		blob->frame_size = 0;
	blob->is_nmethod =
		BLOB_FIELD(__u16, script, process->blob.header_size) == process->blob.nmethod_size;
	blob->owner = BLOB_FIELD(__u64, script,
				 blob->is_nmethod ? process->blob.method : process->blob.name);
	blob->compile_id =
		blob->is_nmethod ? BLOB_FIELD(__u32, script, process->blob.compile_id) : 0;
	return hash_add(hash_add(hash_add(script->seed, blob->compile_id), blob->owner), pc) | 1;
}

static __always_inline __u64 blob_read(const struct script_context *context, bool current,
				       __u64 address, __u64 pc)
{
	struct script_scratch *script = context->script;
	const struct java_process *process = java_process(script);

	task_read(context->task, current, script->walker.blob_bytes,
		  bounded(process->blob.read_size - 1, JAVA_BLOB_REACH) + 1,
		  address - process->block_size);
	return blob_parse(script, address, pc);
}

/* Each byte of the map says how many segments to go back, until one is 0. Gives 1 at the end. */
static __always_inline int map_step(const struct script_context *context, bool current)
{
	struct walker_state *walker = &context->script->walker;

	walker->map_byte = java_number(context, current, walker->map_address, 1);
	walker->map_address -= walker->map_byte;
	return !walker->map_byte || walker->map_byte == FREE_SEGMENT;
}

LOOP_STEP(map_loop, struct script_context, context)
{
	return loop_result(map_step(context, true));
}

LOOP_STEP(map_loop_other, struct script_context, context)
{
	return loop_result(map_step(context, false));
}

/* Reads the blob that holds `pc`. Gives an id for that instruction of that code, or 0. */
static __always_inline __u64 blob_find_body(const struct script_context *context, bool current,
					    __u64 pc)
{
	struct script_scratch *script = context->script;
	const struct java_process *process = java_process(script);
	struct java_hint *hint = &script->walker.hints[pc * 0x9e3779b97f4a7c15 >> (64 - HINT_BITS)];
	__u64 *at = &script->walker.map_address;
	const struct java_heap *heap;
	int number;

	if (hint->pc == pc && hint->id && blob_read(context, current, hint->blob, pc) == hint->id)
		return hint->id;
	number = java_heap_of(script, pc);
	if (!number)
		return 0;
	heap = &process->heaps[bounded(number - 1, 4)];
	*at = heap->map + ((pc - heap->start) >> (process->segment_shift & 15));
	bpf_loop(MAX_MAP_STEPS, current ? map_loop : map_loop_other, (void *)context, 0);
	if (script->walker.map_byte || *at < heap->map)
		return 0;
	hint->blob = heap->start + ((*at - heap->map) << (process->segment_shift & 15)) +
		     process->block_size;
	hint->pc = pc;
	hint->id = blob_read(context, current, hint->blob, pc);
	return hint->id;
}

WALKER_FUNCTION(blob_find)
