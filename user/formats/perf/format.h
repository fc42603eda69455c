/* The numbers and layouts of perf.data that the kernel's own header does not have. */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" from a little-endian writer */
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_BUILD_ID_SIZE 20
#define PERF_KERNEL_NAME "[kernel.kallsyms]"

struct perf_section {
	u64 offset, size;
};

struct perf_file_header {
	u64 magic, size;
	u64 attr_size; /* the size of an attr plus the section that lists its ids */
	struct perf_section attrs, data, event_types;
	u64 features[4];
};

enum {
	/* From kernels newer than the headers that we build with. */
	RECORD_CALLCHAIN_DEFERRED = 22,

	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_OF_PERF = 86,

	RECORD_SIMPLEPERF = 32768,
	RECORD_KERNEL_SYMBOL = 32769,
	RECORD_DSO = 32770,
	RECORD_SYMBOL = 32771,
	RECORD_SPLIT = 32772,
	RECORD_SPLIT_END = 32773,
	RECORD_EVENT_ID = 32774,
	RECORD_LAST_OF_SIMPLEPERF = 32778,
};

enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_NAME = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_MEMORY = 10,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_CLOCK_RESOLUTION = 23,
	FEATURE_FOLDER = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_LAST_OF_PERF = 31,

	FEATURE_FILE = 128,
	FEATURE_META_INFO = 129,
	FEATURE_FILE2 = 132,
	FEATURE_LIMIT = 256,
};

#define EVENT_UPDATE_NAME 2
#define MISC_BUILD_ID_HAS_SIZE (1U << 15)
#define MISC_LOST_TO_FILTER (1U << 15)
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)
#define CONTEXT_USER_DEFERRED ((u64)-640)

/*
 * ktally's additions to the format, all of which perf accepts. Its attrs carry this signature in
 * sig_data, a field that is unused without sigtrap. For such an attr, a period of 0 really means 0,
 * and MISC_WEIGHT_ONLY marks a record that only adds weight to an earlier sample.
 */
#define KTALLY_SIGNATURE UINT64_C(0x31796c6c61746b)
/* `config2` of such an attr says whether the file marks every loss and every cut stack. */
enum ktally_marks {
	MARKS_UNSTATED, /* written by ktally 0.1 */
	MARKS_COMPLETE,
	MARKS_PARTIAL,
};
#define MISC_WEIGHT_ONLY (1U << 13)
/*
 * A cut stack ends with a kernel frame at this address, which no CPU can execute. A KSYMBOL record
 * names the bytes around it, so perf shows the frame as "[truncated]".
 */
#define TRUNCATED_START UINT64_C(0xa000000000000000)
#define TRUNCATED_SIZE 2
#define TRUNCATED_ADDRESS (TRUNCATED_START + 1)
