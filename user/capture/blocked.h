/* Reads the stack of a blocked thread for the baseline programs, which cannot read another task. */
#pragma once

#include "capture/engine.h"

/* Makes a RECORD_DEFERRED out of a RECORD_UNCOPIED. The caller frees it. NULL if out of memory. */
struct stack_record *blocked_copy(const struct engine *engine, const struct stack_record *record);
