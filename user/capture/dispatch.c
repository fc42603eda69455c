#include "capture/dispatch.h"

#include <bpf/libbpf.h>

#include "capture/blocked.h"
#include "preload/protocol.h"

struct dispatch {
	struct dispatch_parts parts;
	struct ring_buffer *ring;
	u64 deferred;
	u32 full_generation; /* the last one that has called for a drain, or 0 */
	struct {
		u32 generation, count;
	} first_samples; /* of the latest generation */
	bool heard_of_own_allocator;

	/* Of the reading that is under way. */
	u64 horizon;
	struct ktally_error *err;
	int failure;
};

static int dispatch_take_uncopied(struct dispatch *dispatch, const struct stack_record *record,
				  struct ktally_error *err)
{
	struct stack_record *whole = blocked_copy(dispatch->parts.engine, record);
	int ret = whole ? stacks_define(dispatch->parts.stacks, whole, err) : error_no_memory(err);

	free(whole);
	return ret;
}

static int dispatch_take_stack(struct dispatch *dispatch, const struct stack_record *record,
			       struct ktally_error *err)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct record_header *header = &record->header;
	int ret = header->time > dispatch->horizon ? live_read(parts->live, err) : 0;

	if (!ret)
		ret = live_advance(parts->live, header->time, err);
	/* Now, while the thread is likely to be there still. */
	if (!ret && parts->cgroups)
		ret = cgroup_names_note(parts->cgroups, record->cgroup, record->pid, record->tid,
					header->time, err);
	if (ret)
		return ret;
	dispatch->deferred += header->type == RECORD_DEFERRED || header->type == RECORD_UNCOPIED;
	return header->type == RECORD_UNCOPIED ? dispatch_take_uncopied(dispatch, record, err)
					       : stacks_define(parts->stacks, record, err);
}

/* These pass the count map by. So they call for a drain here, or their stacks would pile up. */
static int dispatch_take_first(struct dispatch *dispatch, const struct sample_record *record,
			       struct ktally_error *err)
{
	u32 generation = record->header.generation;

	if (dispatch->first_samples.generation != generation)
		dispatch->first_samples.count = 0;
	dispatch->first_samples.generation = generation;
	if (++dispatch->first_samples.count == engine_sizes(dispatch->parts.engine)->drain_stacks)
		dispatch->full_generation = generation;
	return dispatch_take_stack(dispatch, (const void *)(record + 1), err)
		       ?: samples_add_record(dispatch->parts.samples, record, err);
}

static int dispatch_take_heap(struct dispatch *dispatch, const struct heap_record *record,
			      struct ktally_error *err)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	int ret;

	if (record->message != HEAP_OWN_ALLOCATOR)
		return samples_add_free(parts->samples, record, err);
	if (dispatch->heard_of_own_allocator)
		return 0;
	dispatch->heard_of_own_allocator = true;
	/* The warning names the program, so its exec must be known. */
	ret = live_read(parts->live, err) ?: live_advance(parts->live, record->header.time, err);
	heap_doubts_note_own_allocator(parts->heap_doubts, record->pid);
	return ret;
}

static int dispatch_take(struct dispatch *dispatch, const void *record, struct ktally_error *err)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct record_header *header = record;

	switch (header->type) {
	case RECORD_DRAIN:
		dispatch->full_generation = header->generation;
		return 0;
	case RECORD_SAMPLE:
		return samples_add_record(parts->samples, record, err);
	case RECORD_FIRST_SAMPLE:
		return dispatch_take_first(dispatch, record, err);
	case RECORD_HEAP:
		return dispatch_take_heap(dispatch, record, err);
	case RECORD_QUESTION:
		return verdicts_answer(parts->verdicts, record, err);
	case RECORD_CODE:
		return scripts_define_code(parts->scripts, record) ? error_no_memory(err) : 0;
	case RECORD_SCRIPT:
		return scripts_define(parts->scripts, record) ? error_no_memory(err) : 0;
	default:
		return dispatch_take_stack(dispatch, record, err);
	}
}

/*
 * A negative result ends the reading after this record. Without that it might never end; and a
 * record from after the horizon was reserved after all that were complete by then.
 */
static int on_record(void *context, void *data, UNUSED size_t size)
{
	const struct record_header *header = data;
	struct dispatch *dispatch = context;

	dispatch->failure = dispatch_take(dispatch, data, dispatch->err);
	return dispatch->failure || header->time > dispatch->horizon ? -1 : 0;
}

int dispatch_new(const struct dispatch_parts *parts, struct dispatch **out,
		 struct ktally_error *err)
{
	struct dispatch *dispatch = calloc(1, sizeof(*dispatch));
	int ret;

	if (!dispatch)
		return error_no_memory(err);
	dispatch->parts = *parts;
	dispatch->ring =
		ring_buffer__new(engine_map_fd(parts->engine, MAP_RING), on_record, dispatch, NULL);
	if (dispatch->ring) {
		*out = dispatch;
		return 0;
	}
	ret = error_errno(err, "cannot map the BPF ring");
	free(dispatch);
	return ret;
}

void dispatch_free(struct dispatch *dispatch)
{
	if (dispatch)
		ring_buffer__free(dispatch->ring);
	free(dispatch);
}

int dispatch_read(struct dispatch *dispatch, u64 horizon, struct ktally_error *err)
{
	dispatch->horizon = horizon;
	dispatch->err = err;
	dispatch->failure = 0;
	ring_buffer__consume(dispatch->ring);
	return dispatch->failure;
}

bool dispatch_calls_for_drain(const struct dispatch *dispatch, u32 generation)
{
	return generation && dispatch->full_generation == generation;
}

u64 dispatch_deferred(const struct dispatch *dispatch)
{
	return dispatch->deferred;
}
