/* What a recording says about itself, whichever format it came in. */
#pragma once

#include <string.h>

#include "base/intern.h"
#include "base/map.h"
#include "formats/perf/format.h"
#include "formats/perf/read_options.h"

#define MAX_ATTRS 8192
#define WRITTEN_NOW (-1)

/* The part of a perf_event_attr that reading needs. */
struct attr {
	const char *name; /* NULL if not recorded */
	u32 type;
	u64 config;
	u64 period; /* or the frequency */
	u64 sample_type, read_format, branch_sample_type;
	u64 user_registers, interrupt_registers;
	u16 max_stack;
	bool by_frequency, sample_id_all, comm_exec;
	bool ours; /* it bears KTALLY_SIGNATURE */
	u64 config2;
};

struct recording {
	const char *name; /* of the input */
	const struct perf_read_options *options;
	bool swap; /* its byte order is not this machine's */

	VEC(struct attr) attrs;
	struct map attr_by_id;

	struct intern id_paths;
	VEC(struct build_id) build_ids; /* by the id of the path */
	struct build_id kernel_id;

	/* NULL or 0 if not recorded. */
	const char *version, *command, *machine, *hostname, *os_release;
	u32 cpu_count;
	int clock;	  /* -1 if not recorded */
	u64 clock_moment; /* when it was tied to the wall clock; ktally does that at the start */
	s64 realtime_offset;
	s64 written_ns;	 /* wall clock; for a live pipe, WRITTEN_NOW */
	bool recognized; /* shown to be from this machine; `trials` counts the files tried */
	u32 trials;

	bool in_parts; /* its samples are in other files of its folder */
	bool simpleperf;
	bool returns_adjusted;
	bool traces_off_cpu;
	struct simpleperf_symbols *symbols;

	struct arena strings;
};

void recording_free(struct recording *recording);

PRINTF_LIKE(4, 5)
void recording_describe_damage(const struct recording *recording, u64 offset,
			       struct ktally_error *err, const char *format, ...);
#define recording_damaged(...) (recording_describe_damage(__VA_ARGS__), -EBADMSG)

/* `offset` is where the first incomplete part begins. */
void recording_warn_cut(const struct recording *recording, u64 offset);

/* Sets `*field` to a copy that lasts as long as the recording. */
int recording_keep(struct recording *recording, const char **field, const void *text, size_t size,
		   struct ktally_error *err);

int recording_add_attr(struct recording *recording, const struct attr *attr, u64 offset,
		       struct ktally_error *err);
int recording_add_id(struct recording *recording, u64 id, size_t attr, struct ktally_error *err);
/* With a single attr ids do not matter. NULL if there is no such attr. */
struct attr *recording_find_attr(const struct recording *recording, u64 id);
/* Like recording_find_attr(), but returns an index, which is 0 if the id is unknown. */
u32 recording_attr_index(const struct recording *recording, u64 id);

/* An entry of the list of build-ids. `size` is 0 if not recorded; `misc` is its record's. */
int recording_list_build_id(struct recording *recording, const char *path,
			    const u8 bytes[PERF_BUILD_ID_SIZE], size_t size, u32 misc,
			    struct ktally_error *err);
/* The build-id that the user gave for this path, or else the one in the list. NULL if neither. */
const struct build_id *recording_build_id(const struct recording *recording, const char *path);

/* Whether all its records have a time, and not only its samples. */
static inline bool attr_times_all(const struct attr *attr)
{
	return attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME;
}

/* Whether the attr's samples stand for the time off the CPU that follows them. */
static inline bool recording_weighs_switches(const struct recording *recording,
					     const struct attr *attr)
{
	return recording->traces_off_cpu && attr->name && !strcmp(attr->name, "sched:sched_switch");
}

static inline u32 mode_of(u32 misc)
{
	return misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool mode_is_guest(u32 mode)
{
	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}
