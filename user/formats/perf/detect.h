/* Tells the formats of recordings from their first bytes. */
#pragma once

#include "base/util.h"

/* How much of an input's start the two tests below want to see, if it is that long. */
#define PERF_DETECT_SIZE 4096

/* perf.data in file or pipe layout and either byte order, simpleperf's included. */
bool perf_data_detect(const u8 *start, size_t size);
/* quipper's PerfDataProto. It has no magic number, so try the formats that have one first. */
bool perf_proto_detect(const u8 *start, size_t size);
