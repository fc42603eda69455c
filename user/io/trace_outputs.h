/* The writers of traces, as struct output_format wants them. */
#pragma once

#include "io/outputs_options.h"
#include "io/stream_writer.h"

struct stream_writer start_perfetto(const struct outputs_options *options,
				    struct binary_store *store, FILE *out);
void stop_perfetto(void *writer);

struct stream_writer start_trace_text(const struct outputs_options *options,
				      struct binary_store *store, FILE *out);
void stop_trace_text(void *writer);
