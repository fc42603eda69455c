/* The small files and folders that the agent consults. These set errno when they fail. */
#pragma once

#include <dirent.h>
#include <stdio.h>

/* Opens a regular file for reading. Anything else is refused, since it could block. */
FILE *files_open(const char *path);

/* A line as editors save it: cuts a byte order mark and white space, in place. */
char *files_trim(char *line);

DIR *files_list(int parent, const char *path);

/* Makes a folder for its owner alone, and any parents that it lacks. */
int files_make_folder(const char *path);
