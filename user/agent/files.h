/* Helpers for the small files and folders that the agent reads. They set errno when they fail. */
#pragma once

#include <dirent.h>
#include <stdio.h>

/* Opens a regular file for reading. Anything else could block, and is refused with EINVAL. */
FILE *files_open(const char *path);
FILE *files_open_at(int parent, const char *path);

/* Removes a byte order mark and surrounding white space, which editors may add. Works in place. */
char *files_trim(char *line);

DIR *files_list(int parent, const char *path);

/* Makes a folder that only its owner can use, and any missing parents. */
int files_make_folder(const char *path);
