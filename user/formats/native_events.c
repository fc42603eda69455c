#include "formats/native_events.h"

static bool has_script_frame(const struct sample_event *sample)
{
	for (u32 i = 0; i < sample->user_depth; i++) {
		if (address_is_script(sample->user[i]))
			return true;
	}
	return false;
}

static const struct event *strip_sample(struct native_events *native, const struct event *event)
{
	const struct sample_event *given = &event->sample;
	struct sample_event *sample = &native->event.sample;
	u64 *frames;
	u32 depth = 0;

	if (vec_reserve(&native->frames, given->user_depth)) {
		native->failed = true;
		return NULL;
	}
	frames = native->frames.items;
	for (u32 i = 0; i < given->user_depth; i++) {
		if (!address_is_script(given->user[i]))
			frames[depth++] = given->user[i];
	}
	/* Behind a script frame, the native leaf was raised by one to pass for a return address. */
	if (depth && address_is_script(given->user[0]))
		frames[0]--;
	native->event = *event;
	sample->user = frames;
	sample->user_depth = depth;
	if (address_is_script(sample->ip))
		sample->ip = depth ? frames[0] : 0;
	return &native->event;
}

const struct event *native_events_filter(struct native_events *native, const struct event *event)
{
	if (event->type == EVENT_MMAP && address_is_script(event->mmap.start))
		return NULL;
	/* Only samples of a file have details. Such an address in a file is just garbage. */
	if (event->type != EVENT_SAMPLE || event->sample.detail ||
	    !has_script_frame(&event->sample))
		return event;
	if (!native->has_omitted)
		log_warn(native->log,
			 "%s has no place for script frames, so it gets only the native stacks; "
			 "pprof and Perfetto files keep both",
			 native->format);
	native->has_omitted = true;
	return strip_sample(native, event);
}

void native_events_free(struct native_events *native)
{
	vec_free(&native->frames);
}
