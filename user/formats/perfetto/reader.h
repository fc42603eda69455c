/* Reads the heap dumps, heap graphs or CPU samples of a Perfetto trace. */
#pragma once

#include "base/input.h"
#include "formats/perfetto/read_options.h"

/* Whether these first bytes are those of a trace. False for a pprof profile and a PerfDataProto. */
bool perfetto_sniff(const u8 *start, size_t size);

/*
 * Adds at least one profile to `list`, in order of pid and then time. The caller frees the list,
 * also after a failure. Returns -EBADMSG for damage, -ENODATA if nothing is selected, -EINVAL if
 * too much is selected, and -EFBIG past a limit.
 */
int perfetto_read(struct input *input, const struct perfetto_read_options *options,
		  struct profile_list *list, struct ktally_error *err);
