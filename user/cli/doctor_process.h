/* `ktally doctor -p`: which runtimes a process has, and whether ktally can read their frames. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Gives {"pid", "runtimes": [{"name", "version", "path", "works", "why"}]}, which the caller frees.
 */
int process_examine(u32 pid, json_t **findings, struct ktally_error *err);
void process_print(const json_t *findings);
