/* An event stream as perfprofd's encoded summary: counts by command, module and offset. */
#pragma once

#include <stdio.h>

#include "store/store.h"

struct perfprofd_writer;

/*
 * The summary is written when the stream ends. Write errors stay in `out`, for whoever closes it.
 * Script frames are left out, with a warning to `log`. Returns NULL if out of memory.
 */
struct perfprofd_writer *perfprofd_writer_new(FILE *out, struct binary_store *store,
					      const struct ktally_log *log);
/* Accepts NULL. */
void perfprofd_writer_free(struct perfprofd_writer *writer);

struct event_sink perfprofd_writer_sink(struct perfprofd_writer *writer);
