/*
 * Finding what a stripped Ruby has no symbols for: a thread's execution context, and the names of
 * IDs. Each is searched for once on each CPU, and must prove itself.
 */
#pragma once

#include "bpf/runtimes/ruby/objects.h"

#include "bpf/interpreters.h"
#include "bpf/task.h"

/* Offsets in an execution context, which is a fiber's, and in its thread. */
#define CONTEXT_STACK 0
#define CONTEXT_STACK_WORDS 8
#define CONTEXT_FRAME 16
#define CONTEXT_TAG 24
#define CONTEXT_THREAD 48
#define THREAD_VM 32

#define LEAST_STACK_SIZE 4096
#define LARGEST_STACK_SIZE (1ULL << 32)
#define MODULE_WORDS 64
#define MAX_SEARCH_STEPS 1024
/* The hidden variables' IDs are among the first that follow the operators'. */
#define FIRST_NAMED_SERIAL 170
#define EARLY_SERIALS 320
/* Eight letters as they are in memory. */
#define RUBY_LETTERS(s)                                                                            \
	((__u64)(s)[0] | (__u64)(s)[1] << 8 | (__u64)(s)[2] << 16 | (__u64)(s)[3] << 24 |          \
	 (__u64)(s)[4] << 32 | (__u64)(s)[5] << 40 | (__u64)(s)[6] << 48 | (__u64)(s)[7] << 56)

struct ruby_machine {
	__u64 top, unused, size;
};

/* The extent of the native stack of the context that has been read. */
static __always_inline const struct ruby_machine *ruby_machine(const struct script_scratch *script)
{
	return &FIELD(struct ruby_machine, script->walker.bytes,
		      ruby_layout(script)->context_machine);
}

/* Ruby's own stack, of the context that has been read. */
static __always_inline struct address_range ruby_stack(const struct walker_state *walk)
{
	return (struct address_range){ FIELD(__u64, walk->bytes, CONTEXT_STACK),
				       8 * FIELD(__u64, walk->bytes, CONTEXT_STACK_WORDS) };
}

/* Whether the thread runs on the native stack that belongs to the context that has been read. */
static __always_inline bool ruby_on_stack(const struct script_context *context)
{
	const struct ruby_machine *machine = ruby_machine(context->script);
	__u64 top = machine->top, size = machine->size;

	if (!may_be_pointer(top) || size < LEAST_STACK_SIZE || size > top)
		return true; /* the thread is starting, or this build has the fields elsewhere */
	/* Ruby leaves a fifth of a thread's stack out of the size. Fibers lie closer together. */
	if (top != ruby_stack(&context->script->walker).start)
		size += size / 4;
	return top - context->script->walker.registers.regs[STACK_POINTER] <= size;
}

/* This also tells a context from its thread, since the two point to each other from the same
 * offset. */
static __always_inline bool ruby_has_frames(const struct walker_state *walk)
{
	struct address_range stack = ruby_stack(walk);

	return stack.start && stack.size <= LARGEST_STACK_SIZE &&
	       range_holds(&stack, FIELD(__u64, walk->bytes, CONTEXT_FRAME));
}

/*
 * Reads an execution context into `bytes`. It is a real one if its thread points back to it. But a
 * native thread keeps its pointer when its Ruby thread has ended or moved, and sets it a little
 * before it changes fibers. So the stack has to fit too.
 */
static __always_inline bool ruby_read_context(const struct script_context *context, bool current,
					      __u64 address)
{
	const struct ruby_layout *layout = ruby_layout(context->script);
	__u8 *bytes = context->script->walker.bytes;

	return may_be_pointer(address) &&
	       ruby_read(context, current, bytes,
			 bounded(layout->context_machine, FIELD_REACH) +
				 sizeof(struct ruby_machine),
			 address) &&
	       ruby_has_frames(&context->script->walker) && ruby_on_stack(context) &&
	       ruby_word(context, current,
			 FIELD(__u64, bytes, CONTEXT_THREAD) + layout->thread_context) == address;
}

/*
 * Tries one word of one module's thread-local block. C libraries space the entries of the table of
 * modules differently, so each of its words is taken for one.
 */
static __always_inline int ruby_search_context(const struct script_context *context, bool current,
					       __u32 step __attribute__((unused)))
{
	const struct ruby_layout *layout = ruby_layout(context->script);
	struct walker_state *walk = &context->script->walker;
	struct ruby_search *search = &walk->search;
	__u64 block, size = bounded(layout->tls_size - 1, RUBY_MAX_TLS_SIZE) + 1;

	if (search->word < search->word_count) {
		if (!ruby_read_context(
			    context, current,
			    search->words[bounded(search->word++, RUBY_MAX_TLS_SIZE / 8)]))
			return 0;
		walk->process.module = search->module;
		walk->process.offset = layout->tls_offset + 8 * (search->word - 1);
		return 1;
	}
	if (++search->module >= MODULE_WORDS)
		return 1;
	block = ruby_word(context, current, search->modules + 8ULL * search->module);
	search->word = search->word_count = 0;
	if (may_be_pointer(block) &&
	    ruby_read(context, current, search->words, size, block + layout->tls_offset))
		search->word_count = size / 8;
	return 0;
}
RUBY_LOOP_BODY(ruby_search_context)

/* Reads the thread's execution context into `bytes`. False if it runs no Ruby. */
static __always_inline bool ruby_find_context(const struct script_context *context, bool current)
{
	struct walker_state *walk = &context->script->walker;
	struct ruby_search *search = &walk->search;
	__u64 block;

	state_from_task(&walk->registers, context->task);
	search->modules = ruby_word(context, current, task_modules_pointer(context->task));
	if (!search->modules)
		return false;
	if (!walk->process.module) {
		search->module = search->word = search->word_count = 0;
		RUBY_LOOP(MAX_SEARCH_STEPS, ruby_search_context, context, current);
		return walk->process.module;
	}
	block = ruby_word(context, current, search->modules + 8ULL * walk->process.module);
	return may_be_pointer(block) &&
	       ruby_read_context(context, current,
				 ruby_word(context, current, block + walk->process.offset));
}

/* The ID of a one-character operator is that character, so the real table names '+' "+". */
static __always_inline int ruby_search_symbols(const struct script_context *context, bool current,
					       __u32 index)
{
	struct script_scratch *script = context->script;
	__u64 symbols = ruby_layout(script)->symbols[bounded(index, RUBY_SYMBOL_CANDIDATES)];

	if (!symbols)
		return 1;
	symbols += script->bias + SYMBOLS_NAMES;
	if (ruby_string(context, current, ruby_symbol_name(context, current, symbols, '+')) != 1 ||
	    script->text[0] != '+')
		return 0;
	script->walker.process.symbols = symbols;
	return 1;
}
RUBY_LOOP_BODY(ruby_search_symbols)

static __always_inline int ruby_search_hidden(const struct script_context *context, bool current,
					      __u32 index)
{
	struct script_scratch *script = context->script;
	struct ruby_process *process = &script->walker.process;
	__u32 serial = FIRST_NAMED_SERIAL + index;
	int size = ruby_string(context, current,
			       ruby_symbol_name(context, current, process->symbols, serial));
	__u64 start = *(const __u64 *)script->text;

	/* Among these few names, the length and the first eight letters are enough. */
	if (size == sizeof("__attached__") - 1 && start == RUBY_LETTERS("__attach"))
		process->hidden[RUBY_HIDDEN_ATTACHED] = serial;
	if (size == sizeof("__classpath__") - 1 && start == RUBY_LETTERS("__classp"))
		process->hidden[RUBY_HIDDEN_NAME] = serial;
	return process->hidden[RUBY_HIDDEN_NAME] && process->hidden[RUBY_HIDDEN_ATTACHED];
}
RUBY_LOOP_BODY(ruby_search_hidden)

/* Looks for what is still lacking to name methods in C, and the classes of 3.1 and 3.2. */
static __always_inline void ruby_find_symbols(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct ruby_process *process = &script->walker.process;

	if (!process->symbols)
		RUBY_LOOP(RUBY_SYMBOL_CANDIDATES, ruby_search_symbols, context, current);
	if (process->symbols && !process->hidden[RUBY_HIDDEN_NAME] &&
	    ruby_layout(script)->class_style != RUBY_CLASS_FIELDS)
		RUBY_LOOP(EARLY_SERIALS, ruby_search_hidden, context, current);
}
