/* What the commands share: exit statuses, messages, and the owner of outputs. */
#pragma once

#include "base/outfile.h"

#define EXIT_USAGE 2
#define EXIT_GROWTH 3 /* of report --fail-above */

/* What record writes, and report reads, unless they are given a name. */
#define DEFAULT_PROFILE "ktally.pb.gz"

/* Each takes its own name as argv[0], and returns the exit status. */
int record_main(int argc, char **argv);
int top_main(int argc, char **argv);
int convert_main(int argc, char **argv);
int perf_to_profile_main(int argc, char **argv);
int report_main(int argc, char **argv);
int trace_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
/* The same, with the program's name in argv[-1]. It returns only if the agent cannot be run. */
int agent_main(int argc, char **argv);

/* Prepares the standard streams, the locale and libbpf. A program calls it first. */
void cli_init(void);

/* Prints warnings and notices to standard error; with KTALLY_DEBUG set, debug messages too. */
extern const struct ktally_log cli_log;

/* Prints the error, and returns EXIT_FAILURE. */
int cli_fail(const struct ktally_error *err);
int cli_no_memory(void);
#define RUNTIMES_MARK "@RUNTIMES@"
#define RUNTIMES_HELP                                                                              \
	"      --runtimes auto|none|" RUNTIMES_MARK "\n"                                           \
	"                           whose script frames to read; a list, or all (auto)\n"

/* Prints a help text, with the names of the runtimes in place of RUNTIMES_MARK. */
void cli_print_help(const char *text);

/* Prints the complaint and where to find help, and returns EXIT_USAGE. */
PRINTF_LIKE(2, 3) int cli_usage_error(const char *command, const char *format, ...);

/* Under sudo, these options give the outputs to the user who ran sudo. */
struct outfile_options cli_outfile_options(void);

/* Raises the limit on open files, because ktally keeps binaries open and there may be thousands. */
void cli_raise_file_limit(void);
