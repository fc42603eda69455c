/* What `top` lists of a profile, and how keys change that. It knows nothing of sampling. */
#pragma once

#include <limits.h>

#include "analysis/table.h"

#define VIEW_MAX_DEPTH 32

enum view_order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_NAME,
	ORDER_COUNT,
};

enum view_grouping {
	BY_FUNCTION,
	BY_PROCESS,
	BY_THREAD,
	BY_BINARY,
	GROUPING_COUNT,
};

enum view_prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_SAVE,
};

/* A list. Enter opens another on top of it. */
struct page {
	enum view_grouping grouping;
	char *function; /* if set, the list is of its callers and callees */
	char *scope;	/* the process or thread that it is narrowed to, as its row showed it */
	char label[32]; /* the same as a filter, such as "pid=412" */
	char filter[128];
	/* The row that the user has moved to. The cursor stays on it as the order changes. */
	char *chosen;
	size_t chosen_section;
	size_t cursor, scroll;
};

/* Has a row, or else it is a heading. */
struct view_line {
	const struct row *row;
	const char *heading;
	size_t section;
};

/* Starts as all zeroes. The owner sets `frames`, and `message` at will. */
struct view {
	enum frame_view frames;
	struct profile *profile; /* NULL until there is one */
	size_t type;
	enum view_order order;
	struct page pages[VIEW_MAX_DEPTH];
	size_t depth;	   /* the index of the page that is shown */
	bool hides_system; /* the kernel and the C library count for their callers */
	bool paused, shows_help;
	enum view_prompt prompt;
	char path[PATH_MAX];
	char message[1024];
	size_t page_rows; /* as last drawn */

	struct selection *selection;
	struct table tables[3]; /* one list; or a function, its callers and its callees */
	VEC(struct view_line) lines;
};

/* What a key asks of the owner. */
enum view_request {
	VIEW_NOTHING,
	VIEW_QUIT,
	VIEW_SAVE, /* the profile, to `path`; the owner then ends the prompt */
	VIEW_RESUME,
	VIEW_CLEAR,
};

static inline struct page *view_page(struct view *view)
{
	return &view->pages[view->depth];
}

const char *view_grouping_name(enum view_grouping grouping);

/* Takes over the profile, which may be NULL. */
int view_set_profile(struct view *view, struct profile *profile, struct ktally_error *err);
/* Takes a key of screen.h. Returns a view_request, or an error. */
int view_press(struct view *view, int key, struct ktally_error *err);
/* The samples of the process or thread in view, or else all; with the type in view as the default.
 */
int view_copy_profile(struct view *view, struct profile **copy, struct ktally_error *err);
void view_free(struct view *view);
