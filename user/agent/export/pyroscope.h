/* The back end for Pyroscope's Push API. A request holds a series for each of its parts. */
#pragma once

#include "agent/export/backend.h"

extern const struct backend pyroscope_backend;
