/* The command line of `ktally report`. */
#pragma once

#include "base/outfile.h"
#include "formats/report_options.h"
#include "io/load.h"

#define REPORT_GO_ON (-1)

enum format {
	FORMAT_BY_NAME,
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMAT_FOLDED
};

struct output {
	const char *path;
	enum format format;
	struct outfile *file;
};

/* The profile, or its base. */
struct source {
	VEC(const char *) paths;
	struct time_range range;
	struct timestamps timestamps;
	struct profile *profile;
};

struct report_run {
	struct source own, base;
	VEC(struct output) outputs;
	VEC(const char *) labels;
	struct report_options report;
	struct load_options load;
	struct windows windows;
	struct binary_store_options binaries;
	enum format format;
	double gate_limit; /* from 0 to 1 */
	bool has_top, has_min_share, has_gate;
};

/* Returns REPORT_GO_ON, or the exit status. Call report_run_free() afterwards in either case. */
int report_parse(int argc, char **argv, struct report_run *run);
void report_run_free(struct report_run *run);

bool is_standard_output(const char *path);
