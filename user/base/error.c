#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void error_append(struct ktally_error *err, const char *text)
{
	size_t used = strlen(err->message);

	snprintf(err->message + used, sizeof(err->message) - used, ": %s", text);
}

void error_format(struct ktally_error *err, int code, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	err->code = code;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
}

void error_describe(struct ktally_error *err, int code, const char *format, ...)
{
	char buffer[128];
	va_list args;

	if (!err)
		return;
	err->code = code;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	error_append(err, strerror_r(-code, buffer, sizeof(buffer)));
}

void error_prefix(struct ktally_error *err, const char *format, ...)
{
	struct ktally_error cause;
	va_list args;

	if (!err)
		return;
	cause = *err;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	error_append(err, cause.message);
}

void log_write(const struct ktally_log *log, enum ktally_log_level level, const char *format, ...)
{
	char message[2048];
	va_list args;

	if (!log || !log->write)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	log->write(log->context, level, message);
}
