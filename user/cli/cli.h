/* What the commands share: exit statuses, messages, and the owner of outputs. */
#pragma once

#include "base/outfile.h"

#define EXIT_USAGE 2

/* Each takes its own name as argv[0], and returns the exit status. */
int record_main(int argc, char **argv);
int convert_main(int argc, char **argv);
int perf_to_profile_main(int argc, char **argv);
int report_main(int argc, char **argv);
int trace_main(int argc, char **argv);
int agent_main(int argc, char **argv);
int doctor_main(int argc, char **argv);

/* Prints warnings and notices to standard error; with KTALLY_DEBUG set, debug messages too. */
extern const struct ktally_log cli_log;

/* Prints the error, and returns EXIT_FAILURE. */
int cli_fail(const struct ktally_error *err);
/* Prints the complaint and where to find help, and returns EXIT_USAGE. */
PRINTF_LIKE(2, 3) int cli_usage_error(const char *command, const char *format, ...);
/* The same for getopt_long()'s '?' or ':'. The option string must start with ":" or "+:". */
int cli_option_error(const char *command, int option, char **argv);

/* Under sudo, outputs belong to the user who called. */
struct outfile_options cli_outfile_options(void);

/* Binaries are kept open, and a machine may have thousands. */
void cli_raise_file_limit(void);
