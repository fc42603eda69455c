/* The pattern of --name: an extended regular expression for a process's name, as pgrep takes. */
#pragma once

#include "base/error.h"

/* The kernel keeps 15 bytes of a name. */
#define PROCESS_NAME_SIZE 16

struct name_pattern;

/* `text` must outlive the pattern. -EINVAL is a usage error. */
int name_pattern_new(const char *text, struct name_pattern **pattern, struct ktally_error *err);
/* Accepts NULL. */
void name_pattern_free(struct name_pattern *pattern);

const char *name_pattern_text(const struct name_pattern *pattern);
/* If the pattern spells out one name: as much of it as the kernel would keep. Otherwise "". */
const char *name_pattern_literal(const struct name_pattern *pattern);

/* That literal matches too, so that a long name can be typed whole. */
bool name_pattern_matches(const struct name_pattern *pattern, const char *name);
