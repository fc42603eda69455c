/* An event stream as perfprofd's encoded summary: counts by command, module and offset. */
#pragma once

#include <stdio.h>

#include "symbols/binary.h"

struct perfprofd_writer;

/*
 * Writes when the sink's end is called; write errors stay in `out`, for whoever closes it.
 * NULL if out of memory.
 */
struct perfprofd_writer *perfprofd_writer_new(FILE *out, struct binary_store *store);
/* Accepts NULL. */
void perfprofd_writer_free(struct perfprofd_writer *writer);

struct event_sink perfprofd_writer_sink(struct perfprofd_writer *writer);
