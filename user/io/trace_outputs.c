#include "io/trace_outputs.h"

#include "builder/builder.h"
#include "formats/perfetto/writer.h"
#include "formats/trace_text.h"

/* The stacks come from a builder, so that they are the same as in every other output. */
struct perfetto_output {
	struct builder *builder;
	struct perfetto_writer *writer;
	struct event_sink stacks, packets;
};

static int take_sample(void *context, const struct event *event, struct profile *profile, u32 stack,
		       struct ktally_error *err)
{
	struct perfetto_output *output = context;

	return perfetto_writer_add_sample(output->writer, event, profile, stack, err);
}

static void take_heap_change(void *context, const struct event *event, u64 bytes)
{
	struct perfetto_output *output = context;

	perfetto_writer_set_heap(output->writer, event, bytes);
}

static int perfetto_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct perfetto_output *output = context;
	int status =
		info->sampler_count ? output->stacks.begin(output->stacks.context, info, err) : 0;

	return status ? status : output->packets.begin(output->packets.context, info, err);
}

static int perfetto_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct perfetto_output *output = context;
	int status = output->stacks.event(output->stacks.context, event, err);

	return status ? status : output->packets.event(output->packets.context, event, err);
}

static int perfetto_end(void *context, u64 time, struct ktally_error *err)
{
	struct perfetto_output *output = context;
	int status = output->stacks.end(output->stacks.context, time, err);

	return status ? status : output->packets.end(output->packets.context, time, err);
}

struct stream_writer start_perfetto(const struct outputs_options *options,
				    struct binary_store *store, FILE *out)
{
	struct perfetto_output *output = calloc(1, sizeof(*output));
	struct builder_options build = { .drop_lost = true,
					 .no_symbolize = options->no_symbolize,
					 .on_sample = take_sample,
					 .on_heap_change = take_heap_change,
					 .context = output };
	struct perfetto_writer_options settings = { options->frames, options->no_symbolize };

	if (output)
		output->builder = builder_new(&build, store);
	if (output && output->builder)
		output->writer =
			perfetto_writer_new(out, builder_tracker(output->builder), store, settings);
	if (!output || !output->writer) {
		stop_perfetto(output);
		return (struct stream_writer){ 0 };
	}
	output->stacks = builder_sink(output->builder);
	output->packets = perfetto_writer_sink(output->writer);
	return (struct stream_writer){ { output, perfetto_begin, perfetto_event, perfetto_end },
				       output };
}

void stop_perfetto(void *writer)
{
	struct perfetto_output *output = writer;

	if (!output)
		return;
	perfetto_writer_free(output->writer);
	builder_free(output->builder);
	free(output);
}

struct stream_writer start_trace_text(UNUSED const struct outputs_options *options,
				      UNUSED struct binary_store *store, FILE *out)
{
	return (struct stream_writer){ trace_text_sink(out), out };
}

void stop_trace_text(UNUSED void *writer)
{
}
