/*
 * Tells apart script functions that share a name. Every file of a program has a <module>, and many
 * have a main or a <lambda>. Both functions take the calls of `profile`, and return 0 or -ENOMEM.
 */
#pragma once

#include "analysis/calls.h"

/*
 * Adds its file to the name of each script function that has a namesake in another file, or among
 * the native functions. The file has as many folders as it takes: "<module> (shop/models.py)".
 */
int namesakes_separate(struct calls *calls, const struct profile *profile);

/*
 * The same for a profile that joins the two sides of a comparison, where a function must find its
 * counterpart even if its file has moved. So the namesakes must be on one side, and files are given
 * without their folders.
 */
int namesakes_separate_compared(struct calls *calls, const struct profile *profile,
				const struct profile *own, const struct profile *base);
