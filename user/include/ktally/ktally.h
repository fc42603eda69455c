/*
 * libktally converts recordings to pprof profiles. Build with `pkg-config --cflags --libs ktally`.
 *
 * An input may be perf.data (from perf or simpleperf), a PerfDataProto, a Perfetto trace, pprof or
 * folded stacks. Its format is detected from its content. Calls share no state, and may run on any
 * number of threads.
 */
#ifndef KTALLY_KTALLY_H
#define KTALLY_KTALLY_H

#include <stddef.h>
#include <stdint.h>

#include <ktally/error.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The labels that samples of perf.data get, where the recording has what they need. */
enum ktally_label {
	KTALLY_LABEL_PID = 1 << 0,
	KTALLY_LABEL_TID = 1 << 1,
	KTALLY_LABEL_TIMESTAMP_NS = 1 << 2,
	KTALLY_LABEL_EXECUTION_MODE = 1 << 3,
	KTALLY_LABEL_COMM = 1 << 4,
	KTALLY_LABEL_THREAD_TYPE = 1 << 5, /* from ktally_options.thread_type */
	KTALLY_LABEL_THREAD_COMM = 1 << 6,
	KTALLY_LABEL_CGROUP = 1 << 7,
	KTALLY_LABEL_CODE_PAGE_SIZE = 1 << 8,
	KTALLY_LABEL_DATA_PAGE_SIZE = 1 << 9,
	KTALLY_LABEL_CPU = 1 << 10,
	KTALLY_LABEL_CACHE_LATENCY = 1 << 11,
	KTALLY_LABEL_DATA_SRC = 1 << 12, /* and snoop_status */
	KTALLY_LABEL_TOTAL_LATENCY = 1 << 13,
	/* These two come only from Arm SPE, which is not decoded, so no sample gets them. */
	KTALLY_LABEL_ISSUE_LATENCY = 1 << 14,
	KTALLY_LABEL_TRANSLATION_LATENCY = 1 << 15,
};

enum ktally_flag {
	/* Make a profile for each process (a new one after an exec), heap dump or heap. */
	KTALLY_SPLIT = 1 << 0,
	/* With KTALLY_SPLIT: -EEXIST if a process changes its program without an exec. */
	KTALLY_FAIL_ON_MAIN_MAPPING_MISMATCH = 1 << 1,
	KTALLY_NO_SYMBOLIZE = 1 << 2,	/* addresses and build-ids only */
	KTALLY_DATA_ADDRESSES = 1 << 3, /* a sample's data address is its innermost frame */
	KTALLY_DROP_LOST = 1 << 4,	/* lost samples otherwise show as [lost] */
	KTALLY_NO_LINES = 1 << 5,	/* no inlined calls, files or lines */
	KTALLY_NO_DEBUGINFOD = 1 << 6,	/* ignore DEBUGINFOD_URLS */
	KTALLY_ANNOTATE_FRAMES = 1
				 << 7, /* Perfetto: mark managed frames [jit], [aot] or [interp] */
	KTALLY_GZIP = 1 << 8,	       /* compress ktally_profile.data */
};

enum ktally_type {
	KTALLY_TYPE_ANY,
	KTALLY_TYPE_PERF, /* samples of CPU time or of other events */
	KTALLY_TYPE_HEAP,
	KTALLY_TYPE_JAVA_HEAP,
};

struct ktally_build_id {
	const char *path; /* as the recording has it */
	const char *hex;
};

/*
 * Start from `struct ktally_options options = { .size = sizeof(options) };`. Zero is the default of
 * every field. Later versions add fields at the end, and an older library returns -ENOTSUP if a
 * field that it does not know is set.
 */
struct ktally_options {
	size_t size;
	uint32_t labels;	    /* enum ktally_label */
	uint32_t flags;		    /* enum ktally_flag */
	uint32_t type;		    /* enum ktally_type: what to take from a Perfetto trace */
	uint32_t pid;		    /* only this process */
	const uint64_t *timestamps; /* only the heap dumps of these trace times */
	size_t timestamp_count;
	/* These replace or add to the recording's list of build-ids. */
	const struct ktally_build_id *build_ids;
	size_t build_id_count;
	const char *symfs; /* look for binaries under this folder too */
	/* Gives the value of a thread's thread_type label, or NULL for none. */
	const char *(*thread_type)(void *context, uint32_t tid);
	void *thread_type_context;
	struct ktally_log log;
};

/* Only the library makes these, and later versions add fields at the end. */
struct ktally_profile {
	const void *data; /* in pprof's format */
	size_t size;
	uint32_t type;	       /* enum ktally_type */
	uint32_t pid;	       /* 0 if the profile is not of one process */
	const char *heap_name; /* "" unless the profile is of a single heap */
	/*
	 * When the first and last sample, or the dump, were taken, on the recording's clock; or 0.
	 */
	uint64_t first_time_ns, last_time_ns;
};

struct ktally_profiles;

/*
 * These return 0 and a list of profiles, or a negative errno value. -EBADMSG means that the input
 * is damaged or of no known format. The list is in order of first sample or, for a Perfetto trace,
 * by pid and then time. `options` and `err` may be NULL.
 */
KTALLY_API int ktally_convert_file(const char *path, const struct ktally_options *options,
				   struct ktally_profiles **profiles, struct ktally_error *err);
KTALLY_API int ktally_convert_buffer(const void *data, size_t size,
				     const struct ktally_options *options,
				     struct ktally_profiles **profiles, struct ktally_error *err);

KTALLY_API size_t ktally_profiles_count(const struct ktally_profiles *profiles);
/* Valid until the list is freed. NULL past the end. */
KTALLY_API const struct ktally_profile *ktally_profiles_get(const struct ktally_profiles *profiles,
							    size_t index);
/* Accepts NULL. */
KTALLY_API void ktally_profiles_free(struct ktally_profiles *profiles);

/* The numbers are those that perfprofd uses. */
enum ktally_encode_result {
	KTALLY_ENCODED = 0,
	KTALLY_CANNOT_ENCODE = 3, /* bad options, or the input is unreadable or has no samples */
	KTALLY_CANNOT_OPEN_OUTPUT = 4,
	KTALLY_CANNOT_WRITE_OUTPUT = 5,
};

/*
 * Converts one file into another, which appears whole or not at all. `format` is "pprof",
 * "perfprofd" or any other that `ktally convert --format` takes, or NULL to go by the output's
 * name. With KTALLY_SPLIT the output is a folder.
 */
KTALLY_API enum ktally_encode_result ktally_encode_file(const char *input, const char *output,
							const char *format,
							const struct ktally_options *options,
							struct ktally_error *err);

/* The version of the library in use, such as "1.2.3". */
KTALLY_API const char *ktally_version(void);

#ifdef __cplusplus
}
#endif

#endif
