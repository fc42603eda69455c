#include "cli/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>
#include <unistr.h>

/* This defines a macro for each capability, such as `lines`, so it comes last. */
#include <term.h>
#undef columns

#define LIBRARY "libncursesw.so.6"
#define ESCAPE_DELAY_MS 25
#define CUT_MARK L'~'

#ifdef LINKED_STATICALLY
#define CALL(screen, function) ((void)(screen), function)
#define load_library(screen) true
#else
#define CALL(screen, function) ((__typeof__(function) *)dlsym((screen)->library, #function))
#define load_library(screen) ((screen)->library = dlopen(LIBRARY, RTLD_NOW))
#endif

struct screen {
	void *library;
	SCREEN *terminal;
	WINDOW *window;
	int epoll, signals;
	int column_count;
	bool away; /* the process is a background job, and must leave the terminal alone */
};

/* All that a signal handler needs to give the terminal back, since it may not call ncurses. */
static struct {
	volatile sig_atomic_t armed;
	struct termios modes;
	char codes[256];
	size_t length;
} rescue;

static void rescue_and_die(int number)
{
	if (rescue.armed) {
		UNUSED ssize_t written = write(STDOUT_FILENO, rescue.codes, rescue.length);

		tcsetattr(STDIN_FILENO, TCSANOW, &rescue.modes);
	}
	raise(number);
}

static int rescue_add_code(int byte)
{
	if (rescue.length < sizeof(rescue.codes))
		rescue.codes[rescue.length++] = (char)byte;
	return byte;
}

static bool kills_and_can_be_caught(int number)
{
	static const int others[] = { SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
				      SIGCONT, SIGCHLD, SIGURG,	 SIGWINCH };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (others[i] == number)
			return false;
	}
	return true;
}

static void rescue_prepare(const struct screen *screen)
{
	static const char *const capabilities[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	struct sigaction action = { .sa_handler = rescue_and_die, .sa_flags = SA_RESETHAND }, old;

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *code = CALL(screen, tigetstr)(capabilities[i]);

		if (code)
			CALL(screen, tputs)(code, 1, rescue_add_code);
	}
	for (int number = 1; number < NSIG; number++) {
		if (kills_and_can_be_caught(number) && !sigaction(number, NULL, &old) &&
		    old.sa_handler == SIG_DFL)
			sigaction(number, &action, NULL);
	}
}

static int check_terminal(struct screen *screen, struct ktally_error *err)
{
	const char *type = getenv("TERM") ?: "";
	int found;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(err, -ENOTTY, "standard %s is no terminal",
				 isatty(STDOUT_FILENO) ? "input" : "output");
	if (!load_library(screen))
		return error_set(err, -ENOENT, LIBRARY " is not installed");
	if (CALL(screen, setupterm)(NULL, STDOUT_FILENO, &found) != OK)
		return error_set(err, -ENOENT, "TERM='%s' is not known here; try TERM=xterm", type);
	found = CALL(screen, tigetstr)("cup") != NULL;
	CALL(screen, del_curterm)(CALL(screen, set_curterm)(NULL));
	return found ? 0 : error_set(err, -ENOTTY, "TERM='%s' cannot move the cursor", type);
}

int screen_new(struct screen **out, struct ktally_error *err)
{
	struct screen *screen = calloc(1, sizeof(*screen));
	int ret;

	if (!screen)
		return error_no_memory(err);
	screen->epoll = screen->signals = -1;
	ret = check_terminal(screen, err);
	if (ret)
		screen_free(screen);
	else
		*out = screen;
	return ret;
}

static void screen_leave(struct screen *screen)
{
	if (!screen->away)
		CALL(screen, endwin)();
	rescue.armed = false;
}

/* The library stays loaded, because it has set signal handlers. */
void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	if (screen->terminal) {
		screen_leave(screen);
		CALL(screen, delscreen)(screen->terminal);
	}
	if (screen->signals >= 0)
		close(screen->signals);
	if (screen->epoll >= 0)
		close(screen->epoll);
	free(screen);
}

/* Whatever has happened to the terminal, the next picture is drawn whole and at its present size.
 */
static void screen_reclaim(struct screen *screen)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);
	struct epoll_event keys = { 0 };
	struct winsize size;

	screen->away = foreground > 0 && foreground != getpgrp();
	rescue.armed = !screen->away;
	keys.events = screen->away ? 0 : EPOLLIN;
	epoll_ctl(screen->epoll, EPOLL_CTL_MOD, STDIN_FILENO, &keys);
	if (screen->away)
		return;
	CALL(screen, reset_prog_mode)();
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		CALL(screen, resize_term)(size.ws_row, size.ws_col);
	CALL(screen, clearok)(screen->window, true);
}

static int screen_listen(struct screen *screen, struct ktally_error *err)
{
	struct epoll_event readable = { .events = EPOLLIN };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGCONT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	screen->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	screen->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (screen->signals < 0 || screen->epoll < 0 ||
	    epoll_ctl(screen->epoll, EPOLL_CTL_ADD, screen->signals, &readable) ||
	    epoll_ctl(screen->epoll, EPOLL_CTL_ADD, STDIN_FILENO, &readable))
		return error_errno(err, "cannot wait for keys");
	return 0;
}

int screen_show(struct screen *screen, struct ktally_error *err)
{
	struct sigaction stop;
	int ret = screen_listen(screen, err);

	if (ret)
		return ret;
	/* A background job stops here, and so does not take its shell's modes for the normal ones.
	 */
	tcdrain(STDOUT_FILENO);
	tcgetattr(STDIN_FILENO, &rescue.modes);
	sigaction(SIGTSTP, NULL, &stop);
	screen->terminal = CALL(screen, newterm)(NULL, stdout, stdin);
	sigaction(SIGTSTP, &stop, NULL);
	screen->window = screen->terminal ? CALL(screen, newwin)(0, 0, 0, 0) : NULL;
	if (!screen->window)
		return error_set(err, -ENOTTY, "cannot set up the terminal");
	rescue_prepare(screen);
	rescue.armed = true;
	CALL(screen, cbreak)();
	CALL(screen, noecho)();
	CALL(screen, curs_set)(0);
	CALL(screen, set_escdelay)(ESCAPE_DELAY_MS);
	CALL(screen, typeahead)(-1);
	CALL(screen, keypad)(screen->window, true);
	CALL(screen, nodelay)(screen->window, true);
	CALL(screen, def_prog_mode)();
	screen_reclaim(screen);
	return 0;
}

int screen_fd(const struct screen *screen)
{
	return screen->epoll;
}

/* Returns once the process runs again; at once, if no shell could bring it back. */
static void screen_suspend(struct screen *screen)
{
	sigset_t set;

	screen_leave(screen);
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static int translate_key(wint_t key)
{
	static const struct {
		wint_t code;
		int key;
	} keys[] = {
		{ KEY_UP, SCREEN_UP },
		{ KEY_DOWN, SCREEN_DOWN },
		{ KEY_LEFT, SCREEN_LEFT },
		{ KEY_RIGHT, SCREEN_RIGHT },
		{ KEY_PPAGE, SCREEN_PAGE_UP },
		{ KEY_NPAGE, SCREEN_PAGE_DOWN },
		{ KEY_HOME, SCREEN_HOME },
		{ KEY_END, SCREEN_END },
		{ KEY_BACKSPACE, SCREEN_BACKSPACE },
		{ KEY_ENTER, '\n' },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i].code == key)
			return keys[i].key;
	}
	return SCREEN_REDRAW;
}

int screen_next_key(struct screen *screen)
{
	struct pollfd input = { .fd = STDIN_FILENO };
	struct signalfd_siginfo info;
	wint_t key;
	int kind;

	if (poll(&input, 1, 0) > 0)
		return SCREEN_GONE;
	if (read(screen->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGTSTP)
			screen_suspend(screen);
		screen_reclaim(screen);
		return SCREEN_REDRAW;
	}
	kind = screen->away ? ERR : CALL(screen, wget_wch)(screen->window, &key);
	if (kind == ERR)
		return SCREEN_NO_KEY;
	if (kind == KEY_CODE_YES)
		return translate_key(key);
	if (key == ('L' & 0x1f))
		screen_reclaim(screen);
	return key == '\b' || key == 0x7f ? SCREEN_BACKSPACE : key == '\r' ? '\n' : (int)key;
}

void screen_begin(struct screen *screen, int *rows, int *columns)
{
	if (screen->away)
		screen_reclaim(screen);
	*rows = CALL(screen, getmaxy)(screen->window);
	*columns = screen->column_count = CALL(screen, getmaxx)(screen->window);
	CALL(screen, werase)(screen->window);
}

int screen_put(struct screen *screen, int row, int column, int width, enum screen_style style,
	       const char *text)
{
	static const int attributes[] = { A_NORMAL, A_BOLD, A_REVERSE };
	__typeof__(waddnwstr) *add = CALL(screen, waddnwstr);
	size_t left = strlen(text);
	int used = 0;

	width = MIN_OF(width, screen->column_count - column);
	if (width <= 0 || CALL(screen, wmove)(screen->window, row, column) != OK)
		return 0;
	CALL(screen, wattrset)(screen->window, attributes[style]);
	while (left && used < width) {
		ucs4_t code;
		size_t size = (size_t)u8_mbtouc(&code, (const u8 *)text, left);
		/* Those with no width include the ones that turn the direction of the text. */
		wchar_t character = wcwidth((wchar_t)code) > 0 ? (wchar_t)code : L'?';

		text += size;
		left -= size;
		if (used + wcwidth(character) + (left > 0) > width) {
			character = CUT_MARK;
			left = 0;
		}
		add(screen->window, &character, 1);
		used += wcwidth(character);
	}
	for (int filled = used; filled < width; filled++)
		add(screen->window, L" ", 1);
	return used;
}

void screen_end(struct screen *screen)
{
	if (!screen->away)
		CALL(screen, wrefresh)(screen->window);
}
