/* The names that labels may have. */
#pragma once

#include "base/error.h"

#define SERVICE_KEY "service"
/* Pyroscope refuses a longer value. */
#define MAX_LABEL_VALUE 2048

bool is_label_character(char c);

/* Whether a rule may write a label of this name. */
int label_check_target(const char *name, struct ktally_error *err);
/* Whether a static label may have it. */
int label_check_static(const char *name, struct ktally_error *err);
