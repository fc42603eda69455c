/* The back end for OpenTelemetry's profiles over HTTP. A request holds a window, if that fits. */
#pragma once

#include "agent/export/backend.h"

extern const struct backend otlp_backend;
