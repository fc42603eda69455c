/*
 * The terminal, drawn with ncurses. That library is loaded only here, so that other commands start
 * without it. A process has one screen at most.
 */
#pragma once

#include "base/error.h"

struct screen;

/* A key is a character, or one of these. */
enum {
	SCREEN_NO_KEY = -1,
	SCREEN_GONE = -2,   /* the terminal has hung up */
	SCREEN_REDRAW = -3, /* it has another size, or was given back */
	SCREEN_UP = -4,
	SCREEN_DOWN = -5,
	SCREEN_LEFT = -6,
	SCREEN_RIGHT = -7,
	SCREEN_PAGE_UP = -8,
	SCREEN_PAGE_DOWN = -9,
	SCREEN_HOME = -10,
	SCREEN_END = -11,
	SCREEN_BACKSPACE = -12,
	SCREEN_ESCAPE = 27,
};

enum screen_style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_INVERSE,
};

/* Checks that there is a terminal that will do, and leaves it as it is. */
int screen_new(struct screen **screen, struct ktally_error *err);
/* Restores the terminal. Accepts NULL. */
void screen_free(struct screen *screen);

/* Takes the terminal over. It is given back for Ctrl-Z, and before a signal kills the process. */
int screen_show(struct screen *screen, struct ktally_error *err);

/* Readable when screen_next_key() has something. */
int screen_fd(const struct screen *screen);
/* Does not wait. */
int screen_next_key(struct screen *screen);

/*
 * Begins a picture, which is blank, and gives its size. Draw one now and then: a background job
 * gets no signal when it comes back to the foreground.
 */
void screen_begin(struct screen *screen, int *rows, int *columns);
/*
 * Fills `width` columns, as far as they are on the screen. `text` is untrusted: whatever is no
 * visible character shows as '?'. Gives the columns that the text itself takes.
 */
int screen_put(struct screen *screen, int row, int column, int width, enum screen_style style,
	       const char *text);
void screen_end(struct screen *screen);
