/* The labels of one workload, while they are worked out. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* Why a label's value may not be the real one. */
enum label_doubt {
	DOUBT_COMMAND = 1 << 0, /* it depends on the command, and none is given */
	DOUBT_EARLY = 1 << 1,	/* the container is so new that its names may not be out yet */
	DOUBT_OUTAGE = 1 << 2,	/* the API server would know */
};

struct list_label {
	const char *name, *value; /* an empty value means that samples do not get it */
	u32 doubts;
};

/* Starts as all zeroes. It does not copy names and values. */
struct label_list {
	VEC(struct list_label) labels;
	struct arena texts; /* for values that have no other home */
	bool failed;	    /* memory has run out */
};

/* NULL if it was never set. */
const struct list_label *label_list_find(const struct label_list *list, const char *name);
void label_list_set(struct label_list *list, const char *name, const char *value, u32 doubts);
/* A copy that lasts as long as the list. */
const char *label_list_keep(struct label_list *list, const char *text);
/* Leaves it empty and usable. */
void label_list_free(struct label_list *list);
