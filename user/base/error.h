/*
 * Filling in errors, and logging. Each error_* call returns the negative code, so that a failure
 * is one statement. `err` and `log` may be NULL.
 */
#pragma once

#include <errno.h>
#include <ktally/error.h>

#include "base/util.h"

PRINTF_LIKE(3, 4) void error_format(struct ktally_error *err, int code, const char *format, ...);
PRINTF_LIKE(3, 4) void error_describe(struct ktally_error *err, int code, const char *format, ...);

/* These are macros so that the compiler and the analyzer can see that the result is never 0. */
#define error_set(err, code, ...)                                                                  \
	({                                                                                         \
		int error_code_ = (code);                                                          \
		error_format(err, error_code_, __VA_ARGS__);                                       \
		error_code_ < 0 ? error_code_ : -EIO;                                              \
	})

/* Takes the code from errno, and appends ": " and its description. */
#define error_errno(err, ...)                                                                      \
	({                                                                                         \
		int error_code_ = -errno;                                                          \
		error_describe(err, error_code_, __VA_ARGS__);                                     \
		error_code_ < 0 ? error_code_ : -EIO;                                              \
	})

static inline int error_no_memory(struct ktally_error *err)
{
	error_format(err, -ENOMEM, "out of memory");
	return -ENOMEM;
}

/* Puts context and ": " before the message of an error that is already set. */
PRINTF_LIKE(2, 3) void error_prefix(struct ktally_error *err, const char *format, ...);

PRINTF_LIKE(3, 4)
void log_write(const struct ktally_log *log, enum ktally_log_level level, const char *format, ...);

#define log_warn(log, ...) log_write(log, KTALLY_LOG_WARNING, __VA_ARGS__)
#define log_info(log, ...) log_write(log, KTALLY_LOG_INFO, __VA_ARGS__)
#define log_debug(log, ...) log_write(log, KTALLY_LOG_DEBUG, __VA_ARGS__)
