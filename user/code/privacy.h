/*
 * Anyone may have made up the path of a source file, and a report may be passed on. This keeps a
 * profile from putting a secret into it.
 */
#pragma once

#include <stdbool.h>

/*
 * Whether the open file is closed to other users, by its mode or by a folder above it, and is not
 * source code by its real name or its first line. `folder` is one that the user has named, or
 * negative: neither it nor those above it count.
 */
bool may_be_secret(int fd, int folder, const char *text);
