/* HotSpot describes its own classes in two tables, which it keeps for debuggers. */
#pragma once

#include "runtimes/java/memory.h"

/* The exported variables that point to the tables, and that give their strides and columns. */
enum java_export {
	EXPORT_FIELDS,
	EXPORT_FIELD_STRIDE,
	EXPORT_FIELD_CLASS,
	EXPORT_FIELD_NAME,
	EXPORT_FIELD_TYPE,
	EXPORT_FIELD_IS_STATIC,
	EXPORT_FIELD_OFFSET,
	EXPORT_FIELD_ADDRESS,
	EXPORT_TYPES,
	EXPORT_TYPE_STRIDE,
	EXPORT_TYPE_NAME,
	EXPORT_TYPE_SIZE,
	EXPORT_COUNT,
};

extern const char *const java_export_names[EXPORT_COUNT];

struct java_field {
	u64 value; /* an offset, the address of a static field, or the size of a class */
	u16 width; /* in bytes, for numbers and pointers; 0 if there is no such field */
};

struct java_tables;

/* `exports` has the addresses of those variables. Gives 0, -ENOMEM, or -EAGAIN if unreadable. */
int java_tables_read(struct java_memory *memory, const u64 exports[EXPORT_COUNT],
		     struct java_tables **tables);
void java_tables_free(struct java_tables *tables);

/*
 * Finds "Class::field", or the size of "Class". Fields move and are renamed, so `names` may have
 * several with spaces between them, and the first that exists counts.
 */
struct java_field java_tables_find(const struct java_tables *tables, const char *names);
