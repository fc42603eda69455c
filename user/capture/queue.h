/* A queue that gives out events in time order. Those with equal times keep their order. */
#pragma once

#include "base/vec.h"
#include "profile/event.h"

struct queued_event {
	struct event event;
	u64 order;
};

/* Starts as all zeroes. */
struct queue {
	VEC(struct queued_event) events;
	size_t first; /* the events before this index have been taken */
	u64 arrivals;
	bool unsorted;
	char *text; /* the name or path of the event that was taken last */
};

/* Copies the event's name or path. A sample's frames must stay valid until it is taken. */
int queue_push(struct queue *queue, const struct event *event, struct ktally_error *err);
/* Takes the earliest event, unless it is after `time`. Its text is valid until the next pop. */
bool queue_pop(struct queue *queue, u64 time, struct event *event);
void queue_free(struct queue *queue);

static inline size_t queue_length(const struct queue *queue)
{
	return queue->events.count - queue->first;
}

/* Looks at a waiting event. The indexes are not in time order. */
static inline const struct event *queue_peek(const struct queue *queue, size_t index)
{
	return &queue->events.items[queue->first + index].event;
}
