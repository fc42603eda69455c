/* A function's source or machine code, as text. */
#pragma once

#include "formats/report_printer.h"

void print_listing(struct printer *printer, const struct listing *listing);
