/*
 * An extension for Ruby 3.1 that damages the interpreter's memory, calls getppid(), and puts all
 * back. Each damage is a method, and a native function, of its own. A block of a method calls it.
 */
#include <stdint.h>
#include <unistd.h>

typedef uintptr_t word;

#define WILD 0x100000000000
#define KERNEL 0xffff888000000000
#define FRAME_WORDS 8

/* Indexes of words. */
enum {
	CONTEXT_FRAME = 2
};
enum {
	FRAME_PC = 0,
	FRAME_ISEQ = 2,
	FRAME_ENV = 4
};
enum {
	ENV_METHOD = -2,
	ENV_OUTER = -1,
	ENV_FLAGS = 0
};
enum {
	ISEQ_BODY = 2
};
enum {
	BODY_PATH = 8,
	BODY_LABEL = 10,
	BODY_LINES = 15
};
enum {
	METHOD_DEFINITION = 2,
	METHOD_OWNER = 4
};

extern __thread word *ruby_current_ec;
void rb_define_global_function(const char *name, word (*function)(word), int arguments);
void Init_vandal(void);

static word *follow(const word *object, int index)
{
	return (word *)object[index];
}

static word *own_frame(void)
{
	return follow(ruby_current_ec, CONTEXT_FRAME);
}

static word *block_frame(void)
{
	return own_frame() + FRAME_WORDS;
}

static word *block_env(void)
{
	return follow(block_frame(), FRAME_ENV);
}

static word *block_body(void)
{
	return follow(follow(block_frame(), FRAME_ISEQ), ISEQ_BODY);
}

static word *own_method(void)
{
	return follow(follow(own_frame(), FRAME_ENV), ENV_METHOD);
}

static void call_with(volatile word *place, word value)
{
	word sound = *place;

	*place = value;
	getppid();
	*place = sound;
}

/* Strings as Ruby lays them out, and an object that claims to have moved to where it is. */
static word wild_string[5] = { 0x2005, 0, 6, WILD }, huge_string[5] = { 0x2005, 0, ~0UL, WILD };
static word moved[5] = { 0x1e, 0, (word)moved };
static word untouched;

#define DAMAGES(X)                                                                                 \
	X(sound, &untouched, 0)                                                                    \
	X(wild_env, &block_frame()[FRAME_ENV], WILD)                                               \
	X(kernel_env, &block_frame()[FRAME_ENV], KERNEL)                                           \
	X(odd_kind, &block_env()[ENV_FLAGS], 0x12340001)                                           \
	X(between_frames, &ruby_current_ec[CONTEXT_FRAME], (word)(own_frame() + 1))                \
	X(wild_frame, &ruby_current_ec[CONTEXT_FRAME], WILD)                                       \
	X(wild_iseq, &block_frame()[FRAME_ISEQ], WILD)                                             \
	X(method_for_iseq, &block_frame()[FRAME_ISEQ], (word)own_method())                         \
	X(circle_of_moves, &block_frame()[FRAME_ISEQ], (word)moved)                                \
	X(circle_of_envs, &block_env()[ENV_OUTER], (word)block_env())                              \
	X(wild_label, &block_body()[BODY_LABEL], (word)wild_string)                                \
	X(huge_path, &block_body()[BODY_PATH], (word)huge_string)                                  \
	X(wild_owner, &own_method()[METHOD_OWNER], WILD)                                           \
	X(wild_definition, &own_method()[METHOD_DEFINITION], WILD)                                 \
	X(wild_pc, &block_frame()[FRAME_PC], WILD)                                                 \
	X(wild_lines, &block_body()[BODY_LINES], WILD)

#define FUNCTION(name, place, value)                                                               \
	static word name(word self)                                                                \
	{                                                                                          \
		call_with(place, value);                                                           \
		return self;                                                                       \
	}
#define METHOD(name, place, value) rb_define_global_function(#name, name, 0);

DAMAGES(FUNCTION)

void Init_vandal(void)
{
	DAMAGES(METHOD)
}
