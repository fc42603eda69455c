/*
 * Lays out frames as CPython 3.12 or 3.15 does, and calls getppid() beneath them. It is built with
 * exports.c, for a C library that no real interpreter is at hand for, and to damage the frames.
 *
 * Usage: stand_in [DAMAGE...]
 * After its standard input has ended, it makes one call with `outer` calling `inner`, in a second
 * thread. Then it makes one for each damage, beneath a native function of that name.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 0x030c01f0
#endif
#if VERSION >= 0x030f0000
enum {
	THREAD_ID = 176,
	OWNER = 74,
	BYTECODE = 208
};
#else
enum {
	THREAD_ID = 136,
	OWNER = 70,
	BYTECODE = 192
};
#endif
enum {
	CFRAME = 56,
	CURRENT_FRAME = 72
};
enum {
	CODE = 0,
	PREVIOUS = 8,
	INSTRUCTION = 56
};
enum {
	TYPE = 8,
	LENGTH = 16,
	STR_STATE = 32,
	STR_DATA = 40,
	BYTES_DATA = 32
};
enum {
	FIRST_LINE = 68,
	SERIAL = 92,
	FILE_NAME = 112,
	QUALIFIED_NAME = 128,
	LINES = 136
};

#define COMPACT_ASCII 0x64
#define OWNED_BY_C 3
#define WILD 0x100000000000
#define OBJECT_SIZE 256
#define NOINLINE __attribute__((noinline))

#define PUT(type, object, offset, value)                                                           \
	memcpy((object) + (offset), &(type){ (type)(value) }, sizeof(type))

extern char PyCode_Type[];

struct stack {
	char *outer, *inner, *code, *name, *lines; /* the last three are the inner frame's */
};

__attribute__((visibility("hidden"))) __thread char *volatile _Py_tss_gilstate; // NOLINT
static pthread_key_t key;

char *PyGILState_GetThisThreadState(void)
{
	return _Py_tss_gilstate;
}

static char *new_object(void)
{
	static _Alignas(16) char objects[256][OBJECT_SIZE];
	static size_t count;

	return objects[count++];
}

static char *new_str(const char *text)
{
	char *str = new_object();

	PUT(size_t, str, LENGTH, strlen(text));
	PUT(uint32_t, str, STR_STATE, COMPACT_ASCII);
	memcpy(str + STR_DATA, text, strlen(text) + 1);
	return str;
}

/* The frame is on the line after its first. It becomes the innermost one of `stack`. */
static char *new_frame(struct stack *stack, const char *name, int first_line, char *previous)
{
	static uint32_t serial;
	char *frame = new_object();

	stack->code = new_object();
	stack->name = new_str(name);
	stack->lines = new_object();
	PUT(size_t, stack->lines, LENGTH, 3);
	PUT(uint32_t, stack->lines, BYTES_DATA, 0x80 | 11 << 3 | 7);
	PUT(char *, stack->code, TYPE, PyCode_Type);
	PUT(int, stack->code, FIRST_LINE, first_line);
	PUT(uint32_t, stack->code, SERIAL, ++serial);
	PUT(char *, stack->code, FILE_NAME, new_str("/stand/in.py"));
	PUT(char *, stack->code, QUALIFIED_NAME, stack->name);
	PUT(char *, stack->code, LINES, stack->lines);
	PUT(char *, frame, CODE, stack->code);
	PUT(char *, frame, PREVIOUS, previous);
	PUT(char *, frame, INSTRUCTION, stack->code + BYTECODE + 4);
	return frame;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
NOINLINE void _PyEval_EvalFrameDefault(void (*damage)(struct stack *stack))
{
	_Alignas(16) char entry[OBJECT_SIZE] = { [OWNER] = OWNED_BY_C }, cframe[16] = { 0 };
	char *state = new_object();
	struct stack stack;

	stack.outer = new_frame(&stack, "outer", 10, entry);
	stack.inner = new_frame(&stack, "inner", 20, stack.outer);
	PUT(pthread_t, state, THREAD_ID, pthread_self());
	if (VERSION >= 0x030f0000) {
		PUT(char *, state, CURRENT_FRAME, stack.inner);
		_Py_tss_gilstate = state;
	} else {
		PUT(char *, cframe, 0, stack.inner);
		PUT(char *, state, CFRAME, cframe);
		pthread_setspecific(key, state);
	}
	damage(&stack);
	_Py_tss_gilstate = NULL;
	pthread_setspecific(key, NULL);
}

#define DAMAGES(X)                                                                                 \
	X(sound, (void)stack)                                                                      \
	X(circle, PUT(char *, stack->outer, PREVIOUS, stack->inner))                               \
	X(circle_of_entries,                                                                       \
	  (stack->outer[OWNER] = OWNED_BY_C, PUT(char *, stack->outer, PREVIOUS, stack->outer)))   \
	X(no_link, PUT(uint64_t, stack->inner, PREVIOUS, 0))                                       \
	X(wild_link, PUT(uint64_t, stack->inner, PREVIOUS, WILD))                                  \
	X(kernel_link, PUT(uint64_t, stack->inner, PREVIOUS, 0xffffffff81000000))                  \
	X(wild_code, PUT(uint64_t, stack->inner, CODE, WILD))                                      \
	X(no_code, PUT(char *, stack->inner, CODE, stack->name))                                   \
	X(wild_instruction, PUT(uint64_t, stack->inner, INSTRUCTION, WILD))                        \
	X(wild_name, PUT(uint64_t, stack->code, QUALIFIED_NAME, WILD))                             \
	X(huge_name, PUT(uint64_t, stack->name, LENGTH, INT64_MAX))                                \
	X(odd_width, PUT(uint32_t, stack->name, STR_STATE, COMPACT_ASCII | 7 << 2))                \
	X(huge_lines, PUT(uint64_t, stack->lines, LENGTH, -1))                                     \
	X(wild_lines, PUT(uint64_t, stack->code, LINES, WILD))

#define DEFINE(name, damage)                                                                       \
	static NOINLINE void name(struct stack *stack)                                             \
	{                                                                                          \
		damage;                                                                            \
		getppid();                                                                         \
	}
DAMAGES(DEFINE)

static void *in_thread(void *unused)
{
	_PyEval_EvalFrameDefault(sound);
	return unused;
}

int Py_BytesMain(int argc, char **argv)
{
#define ROW(name, damage) { #name, name },
	static const struct {
		const char *name;
		void (*damage)(struct stack *stack);
	} damages[] = { DAMAGES(ROW) };
	pthread_t thread;

	/* The interpreter's key is not the first, and the one before it leads nowhere. */
	pthread_key_create(&key, NULL);
	pthread_setspecific(key, (void *)WILD);
	pthread_key_create(&key, NULL);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	for (int i = 1; i < argc; i++)
		for (size_t row = 0; row < sizeof(damages) / sizeof(*damages); row++)
			if (!strcmp(argv[i], damages[row].name))
				_PyEval_EvalFrameDefault(damages[row].damage);
	return 0;
}
