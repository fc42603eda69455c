/* Whose a process is. */
#pragma once

#include "base/error.h"

/* Takes a user's name, or any number. A failure is a usage error. */
int user_parse(const char *text, u32 *uid, struct ktally_error *err);

/* Whether this is the process's real user. */
bool user_has_process(u32 uid, u32 pid);
