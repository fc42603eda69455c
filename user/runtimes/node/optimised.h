/* Finds the lines and the inlined functions of the code that Maglev and TurboFan make. */
#pragma once

#include "runtimes/node/code.h"
#include "runtimes/node/function.h"

/* Adds to a draft that has only the outermost function. False if the code is gone or damaged. */
bool node_optimised_read(struct node_draft *draft, struct node_heap *heap,
			 struct node_sources *sources, const struct node_reference *reference,
			 const struct node_function *outermost);
