/* The text of C++ names as gcc stores them in DWARF, and where the demangler spells them otherwise.
 */
#pragma once

#include "base/util.h"

struct cxx_builtin {
	const char *stored, *name;
	const char *suffix; /* of a number of this type, or NULL if that is written with a cast */
};

/* A type such as "long int". One that is not listed keeps its name. */
struct cxx_builtin cxx_builtin(const char *name);

/* The mangling scheme has short forms for some classes, and the demangler prints them short too. */
const char *cxx_abbreviate(const char *name);

/* Where the template arguments start in a name, or NULL. */
const char *cxx_find_arguments(const char *name);
/* How many there are in the text that starts there. */
size_t cxx_count_arguments(const char *text);

/* Whether a function of this name is a conversion, such as "operator int". */
bool cxx_is_conversion(const char *name);
