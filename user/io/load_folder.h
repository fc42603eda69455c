/* Loads an agent's folder of windows. Damaged ones are skipped, with a warning. */
#pragma once

#include "io/loader.h"

int loader_add_folder(struct loader *loader, const char *path, struct ktally_error *err);
