/*
 * Shortens function names for narrow places. Simply cutting off the end would keep the return type
 * and namespace, and lose the part that tells one function from another.
 */
#pragma once

/*
 * Drops the return type, template arguments and parameters of a C++ or Rust name, and the import
 * path of a Go name. Other names stay as they are. The caller frees the result, which is NULL if
 * memory has run out.
 */
char *name_brief(const char *name);
