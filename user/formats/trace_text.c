#include "formats/trace_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "profile/trace_event.h"

static void write_gap(FILE *out, const struct event *event)
{
	if (event->trace->lost)
		fprintf(out, "# CPU %u lost %" PRIu64 " events here\n", event->cpu,
			event->trace->lost);
	else
		fprintf(out, "# CPU %u lost events here\n", event->cpu);
}

static void write_event(FILE *out, const struct event *event)
{
	const struct trace_event *trace = event->trace;
	char *comm = *trace->task.comm ? text_to_printable(trace->task.comm) : NULL;

	fprintf(out, "%16s ", comm ? comm : "?");
	free(comm);
	if (event->pid || !event->tid)
		fprintf(out, "%7u", event->pid);
	else
		fprintf(out, "%7s", "?");
	fprintf(out, "/%-7u [%03u] ", event->tid, event->cpu);
	if (trace->ticks)
		fprintf(out, "%" PRIu64, event->time);
	else
		fprintf(out, "%" PRIu64 ".%09" PRIu64, event->time / NS_PER_SEC,
			event->time % NS_PER_SEC);
	fprintf(out, ": %s:%s: ", trace->group, trace->name);
	text_print(out, trace->text ? trace->text : "");
	fputc('\n', out);
}

static int stream_status(FILE *out, struct ktally_error *err)
{
	if (!ferror(out))
		return 0;
	/* The failure may have come from an earlier flush, so write again to get its errno. */
	errno = EIO;
	fputc('\n', out);
	fflush(out);
	return error_errno(err, "cannot write the trace");
}

static int text_begin(UNUSED void *context, UNUSED const struct stream_info *info,
		      UNUSED struct ktally_error *err)
{
	return 0;
}

static int text_event(void *context, const struct event *event, struct ktally_error *err)
{
	if (event->type != EVENT_TRACE)
		return 0;
	if (event->trace->kind == TRACE_GAP)
		write_gap(context, event);
	else
		write_event(context, event);
	return stream_status(context, err);
}

static int text_end(void *context, UNUSED u64 time, struct ktally_error *err)
{
	fflush(context);
	return stream_status(context, err);
}

struct event_sink trace_text_sink(FILE *out)
{
	return (struct event_sink){ out, text_begin, text_event, text_end };
}
