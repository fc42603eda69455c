#include "capture/queue.h"

#include <string.h>

static const char **event_text(struct event *event)
{
	switch (event->type) {
	case EVENT_MMAP:
		return &event->mmap.path;
	case EVENT_COMM:
		return &event->comm.name;
	case EVENT_CGROUP:
		return &event->cgroup.path;
	case EVENT_KSYMBOL:
		return &event->ksymbol.name;
	default:
		return NULL;
	}
}

int queue_push(struct queue *queue, const struct event *event, struct ktally_error *err)
{
	struct queued_event *last;
	const char **text;

	if (vec_reserve(&queue->events, 1))
		return error_no_memory(err);
	last = &queue->events.items[queue->events.count];
	*last = (struct queued_event){ *event, queue->arrivals++ };
	text = event_text(&last->event);
	if (text && *text) {
		*text = strdup(*text);
		if (!*text)
			return error_no_memory(err);
	}
	if (queue_length(queue) && last[-1].event.time > event->time)
		queue->unsorted = true;
	queue->events.count++;
	return 0;
}

static int compare_events(const void *left, const void *right)
{
	const struct queued_event *a = left, *b = right;

	return COMPARE(a->event.time, b->event.time) ?: COMPARE(a->order, b->order);
}

bool queue_pop(struct queue *queue, u64 time, struct event *event)
{
	size_t length = queue_length(queue);
	const char **text;

	if (queue->first > length) {
		memmove(queue->events.items, queue->events.items + queue->first,
			length * sizeof(*queue->events.items));
		queue->events.count = length;
		queue->first = 0;
	}
	if (queue->unsorted)
		qsort(queue->events.items + queue->first, length, sizeof(*queue->events.items),
		      compare_events);
	queue->unsorted = false;
	if (!length || queue_peek(queue, 0)->time > time)
		return false;
	*event = queue->events.items[queue->first++].event;
	text = event_text(event);
	free(queue->text);
	queue->text = text ? (char *)*text : NULL;
	return true;
}

void queue_free(struct queue *queue)
{
	struct event event;

	while (queue_pop(queue, UINT64_MAX, &event))
		;
	free(queue->text);
	vec_free(&queue->events);
	*queue = (struct queue){ 0 };
}
