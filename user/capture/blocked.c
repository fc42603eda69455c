#include "capture/blocked.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "binaries/file.h"
#include "capture/procfs.h"

/* As in BPF, a chunk that cannot be read stays zeroes. */
static void read_pieces(const struct stack_record *record, struct deferred_walk *walk)
{
	int memory = procfs_open_memory(record->pid, record->tid);
	u8 *to = (u8 *)(walk + 1);

	for (u32 i = 0; memory >= 0 && i < walk->piece_count; i++) {
		const struct address_range *piece = &walk->pieces[i];

		for (u64 at = 0; at < piece->size; at += STACK_CHUNK, to += STACK_CHUNK)
			file_read(memory, to, STACK_CHUNK, piece->start + at);
	}
	file_close(&memory);
}

/* BPF ends a thread's wait before the thread runs again. */
static bool is_still_blocked(const struct engine *engine, const struct stack_record *record)
{
	struct wait wait;

	return !bpf_map_lookup_elem(engine_map_fd(engine, MAP_WAITS),
				    &deferred_walk_of(record)->wait_key, &wait) &&
	       wait.key.user_stack == record->id;
}

struct stack_record *blocked_copy(const struct engine *engine, const struct stack_record *record)
{
	const struct deferred_walk *walk = deferred_walk_of(record);
	size_t size = deferred_record_size(record), head = size - walk->copy_size;
	struct stack_record *whole = calloc(1, size);
	struct deferred_walk *copy;

	if (!whole)
		return NULL;
	memcpy(whole, record, head);
	whole->header.type = RECORD_DEFERRED;
	copy = (struct deferred_walk *)deferred_walk_of(whole);
	read_pieces(record, copy);
	/* Otherwise its memory no longer fits its registers, and the stack is cut at its leaf. */
	if (!is_still_blocked(engine, record))
		copy->piece_count = copy->copy_size = 0;
	return whole;
}
