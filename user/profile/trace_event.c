#include "profile/trace_event.h"

#include <string.h>

const struct trace_field *trace_event_field(const struct trace_event *event, const char *name)
{
	static const struct trace_field absent = { .name = "", .text = "" };

	for (size_t i = 0; i < event->field_count; i++) {
		if (strcmp(event->fields[i].name, name) == 0)
			return &event->fields[i];
	}
	return &absent;
}
