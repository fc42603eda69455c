/* Reads the name and the lines of a function from its jitdump file. */
#pragma once

#include "runtimes/jitdump/dump.h"
#include "symbols/source_line.h"

#define FUNCTION_MAX_LINES_SIZE (4U << 20)
#define FUNCTION_MAX_MOVES 1024

/*
 * The function that was read last, since questions come in the order of their addresses. It starts
 * as all zeroes.
 */
struct function {
	u32 record; /* of the change that it was read for, or 0 */
	char *name; /* NULL if it could not be read */
	u64 code;   /* where the file has a copy of its code, or 0 */
	u8 *lines;  /* the record that the rows point into */
	VEC(struct function_row) rows;
};

/* Reads the function that `change` has put in place. Gives 0 or -ENOMEM. */
int function_read(struct function *function, const struct dump *dump, int fd,
		  const struct change *change);
/* Sets the file and the line of the code at this offset, if they are known. */
void function_set_line(const struct function *function, u64 offset, struct source_line *line);
void function_free(struct function *function);
