/*
 * Shorter forms of function names, for where there is no room. Cutting off the end of a name would
 * leave its return type and namespace, and lose the part that tells it apart.
 */
#pragma once

/*
 * A C++ or Rust name without its return type, template arguments and parameters; a Go name without
 * its import path; any other as it is. The caller frees it. NULL when memory has run out.
 */
char *name_brief(const char *name);
