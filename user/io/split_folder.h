/*
 * The folder that --split fills with one file for each profile. The new files replace those of an
 * earlier run only once all of them have been written.
 */
#pragma once

#include "base/outfile.h"
#include "profile/list.h"

struct split_folder;

/* The folder must exist. `path` and `options` must outlive the result. */
int split_folder_open(const char *path, const struct outfile_options *options,
		      struct split_folder **folder, struct ktally_error *err);
/* Discards the files unless they were committed. Accepts NULL. */
void split_folder_free(struct split_folder *folder);

/* Completes the previous file, and opens one for this entry. The folder owns the file. */
int split_folder_next(struct split_folder *folder, const struct profile_entry *entry,
		      const char *suffix, struct outfile **file, struct ktally_error *err);

/*
 * Moves the new files in, and removes those of earlier runs. If a file is named like one of those
 * but ktally cannot prove that it wrote it, this fails and changes nothing.
 */
int split_folder_commit(struct split_folder *folder, struct ktally_error *err);

/* Whether --split could give a file this name. */
bool split_folder_is_part(const char *name);
