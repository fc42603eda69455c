/*
 * Chooses the memory that goes with a deferred walk. Usually that is the used part of one stack.
 * But a walk leaves a sigaltstack for the interrupted stack, and goes back and forth between a
 * goroutine and Go's system stack. There may be no tables yet to say so, so the code here looks for
 * the signs of those cases. A wrong guess only copies too much or too little: it adds no frame.
 *
 * `current` is a constant. Only a program that may sleep can read any task but the current one.
 */
#pragma once

#include "bpf/arch/native.h"
#include "bpf/go.h"

/* A stack whose top seems to be further away than this belongs to a coroutine. */
#define FAR_STACK_TOP (16 << 20)
#define FAR_STACK_COPY (32 << 10)
/* How much of a stack is searched for a signal frame. With AMX's registers, one takes 12 KB. */
#define SIGNAL_SEARCH (32 << 10)
/* How much is searched at a time. Every signal frame is larger, so no step has two to find. */
#define SIGNAL_STEP 1024
/* How many of a thread's own variables are searched for Go's. */
#define THREAD_VARIABLES 64
#define LOWEST_ADDRESS (64 << 10)

/* Where a ucontext_t has the thread's sigaltstack. */
#define UCONTEXT_STACK_BOTTOM 16
#define UCONTEXT_STACK_SIZE 32

static __always_inline bool range_holds(const struct address_range *range, __u64 address)
{
	return address - range->start < range->size;
}

/* A read of a bad address takes a page fault, which costs far more than a good read. */
static __always_inline bool may_be_pointer(__u64 word)
{
	return word >= LOWEST_ADDRESS && !(word % 8);
}

/* What cannot be read becomes zeroes, and gives false. */
static __always_inline bool task_read(struct task_struct *task, bool current, void *to, __u32 size,
				      __u64 address)
{
	if (current)
		return !bpf_probe_read_user(to, size, (void *)address);
	return !bpf_copy_from_user_task(to, size, (void *)address, task, 0);
}

static __always_inline __u64 task_word(struct task_struct *task, bool current, __u64 address)
{
	__u64 word;

	task_read(task, current, &word, sizeof(word), address);
	return word;
}

/* Adds the chunks that hold [start, end), as far as there is room for them. */
SUBPROGRAM(int, copy_add, struct deferred_walk *, walk, __u64, start, __u64, end)
{
	__u64 size, room;

	if (!walk || walk->piece_count >= MAX_COPY_PIECES)
		return 0;
	start &= ~(__u64)(STACK_CHUNK - 1);
	size = (end - start + STACK_CHUNK - 1) & ~(__u64)(STACK_CHUNK - 1);
	room = MAX_STACK_COPY - walk->copy_size;
	if (size > room)
		size = room;
	walk->pieces[bounded(walk->piece_count++, MAX_COPY_PIECES)] =
		(struct address_range){ start, size };
	walk->copy_size += size;
	return 0;
}

/* The address of what belongs at `offset` within the copy. */
SUBPROGRAM(__u64, copy_source, const struct deferred_walk *, walk, __u64, offset)
{
#pragma nounroll
	for (int i = 0; walk && i < MAX_COPY_PIECES; i++) {
		if (offset < walk->pieces[i].size)
			return walk->pieces[i].start + offset;
		offset -= walk->pieces[i].size;
	}
	return 0;
}

/* Where the stack that holds `sp` ends, or 0 if that is none of the thread's known stacks. */
SUBPROGRAM(__u64, known_stack_top, const struct thread_stacks *, stacks, __u64, sp)
{
	__u64 main_size, thread_size, size;

	if (!stacks)
		return 0;
	if (range_holds(&stacks->signal, sp))
		return stacks->signal.start + stacks->signal.size;
	if (range_holds(&stacks->goroutine, sp))
		return stacks->goroutine.start + stacks->goroutine.size;
	/* Go knows the exact bounds only of a system stack that it has allocated itself. */
	size = stacks->system.size;
	if (range_holds(&stacks->system, sp) && !(size & (size - 1)) &&
	    !(stacks->system.start % GO_SMALLEST_STACK))
		return stacks->system.start + size;
	main_size = stacks->main_top - sp;
	thread_size = stacks->thread_top - sp;
	size = main_size < thread_size ? main_size : thread_size;
	return size > FAR_STACK_TOP ? 0 : sp + size;
}

SUBPROGRAM(int, copy_add_stack, struct scratch *, scratch, __u64, sp)
{
	__u64 top, start = sp - RED_ZONE;

	if (!scratch)
		return 0;
	top = known_stack_top(&scratch->stacks, sp) ?: sp + FAR_STACK_COPY;
	if (scratch->hole.size && scratch->hole.start > sp && scratch->hole.start < top &&
	    scratch->hole.size < top - scratch->hole.start) {
		copy_add(&scratch->walk, start, scratch->hole.start);
		start = scratch->hole.start + scratch->hole.size;
	}
	return copy_add(&scratch->walk, start, top);
}

/* The address of a signal frame's ucontext_t that the window's first step shows, or 0. */
SUBPROGRAM(__u64, window_signal_context, const struct unwind_memory *, window)
{
	return window ? find_signal_context(window->words, SIGNAL_STEP / 8, window->base) : 0;
}

/*
 * Searches up from `from` for the signal frame that moved the thread to its sigaltstack. Gives the
 * stack pointer of the interrupted code, or 0. The frame also has the bounds of the sigaltstack,
 * which the kernel itself forgets during a handler under SS_AUTODISARM.
 */
static __always_inline __u64 find_interrupted_stack(struct scratch *scratch,
						    struct task_struct *task, bool current,
						    __u64 sp, __u64 from)
{
	struct unwind_memory *window = &scratch->memory;
	struct address_range stack;
	__u64 context, interrupted;

	window->base = from & ~(__u64)(SIGNAL_STEP - 1);
#pragma nounroll
	for (int i = 0; i <= SIGNAL_SEARCH / SIGNAL_STEP; i++, window->base += SIGNAL_STEP) {
		task_read(task, current, window->words, SIGNAL_STEP, window->base);
		context = window_signal_context(window);
		if (!context)
			continue;
		stack.start = task_word(task, current, context + UCONTEXT_STACK_BOTTOM);
		stack.size = task_word(task, current, context + UCONTEXT_STACK_SIZE);
		interrupted = task_word(task, current, context + UCONTEXT_SP);
		/* Other frames are those of nested signals, or of handlers that have returned. */
		if (range_holds(&stack, sp) && !range_holds(&stack, interrupted)) {
			scratch->stacks.signal = stack;
			return interrupted;
		}
	}
	return 0;
}

/* The stack pointer that a walk goes on from once it has left the sigaltstack, if it is on one. */
static __always_inline __u64 sp_before_signals(struct scratch *scratch, struct task_struct *task,
					       bool current, __u64 sp)
{
	const struct thread_stacks *stacks = &scratch->stacks;
	__u64 top = known_stack_top(stacks, sp), from = sp;

	if (range_holds(&stacks->signal, sp)) {
		/* The frame is at the top, however deep the handler has gone. */
		if (top - sp > SIGNAL_SEARCH)
			from = top - SIGNAL_SEARCH;
	} else if (top - sp <= MAX_STACK_COPY &&
		   (KERNEL_READ(task, pid) != KERNEL_READ(task, tgid) ||
		    top != stacks->thread_top)) {
		/*
		 * It is on its own stack. The first thread's control block proves no such thing,
		 * because that lies among the mappings.
		 */
		return sp;
	}
	return find_interrupted_stack(scratch, task, current, sp, from) ?: sp;
}

/* Whether `g` is one of Go's: its thread must lead back to itself through its system stack. */
static __always_inline bool go_thread_of(struct go_thread *go, struct task_struct *task,
					 bool current, __u64 g)
{
	if (!may_be_pointer(g))
		return false;
	go->running = g;
	go->m = task_word(task, current, g + GO_G_M);
	if (!may_be_pointer(go->m))
		return false;
	go->g0 = task_word(task, current, go->m + GO_M_G0);
	return may_be_pointer(go->g0) && task_word(task, current, go->g0 + GO_G_M) == go->m;
}

/* C code uses Go's register for other things, so the thread's variables are asked first. */
static __always_inline bool go_thread_find(struct scratch *scratch, struct task_struct *task,
					   bool current)
{
	__u64 *words = scratch->memory.words;

	words[0] = state_goroutine(&scratch->walk.state);
	task_read(task, current, words + 1, THREAD_VARIABLES * 8,
		  thread_variables(task, THREAD_VARIABLES * 8));
#pragma nounroll
	for (int i = THREAD_VARIABLES; i >= 0; i--) {
		if (go_thread_of(&scratch->stacks.go, task, current, words[i]))
			return true;
	}
	return false;
}

static __always_inline void go_stack_of(struct address_range *stack, struct task_struct *task,
					bool current, __u64 g)
{
	stack->start = task_word(task, current, g + GO_G_STACK_BOTTOM);
	stack->size = task_word(task, current, g + GO_G_STACK_TOP) - stack->start;
}

/* Fills in scratch->stacks. */
static __always_inline void thread_stacks_find(struct scratch *scratch, struct task_struct *task,
					       bool current)
{
	struct thread_stacks *stacks = &scratch->stacks;
	struct go_thread *go = &stacks->go;

	*stacks = (struct thread_stacks){
		.main_top = KERNEL_READ(task, mm, start_stack) + 8,
		.thread_top = task_thread_pointer(task),
		.signal = { KERNEL_READ(task, sas_ss_sp), KERNEL_READ(task, sas_ss_size) },
	};
	/* Go gives every thread a sigaltstack, which spares most other programs the search. */
	if (!stacks->signal.size || !go_thread_find(scratch, task, current))
		return;
	go_stack_of(&stacks->system, task, current, go->g0);
#pragma nounroll
	for (int at = GO_M_CURG_FIRST; at < GO_M_SIZE; at += 8) {
		go->goroutine = task_word(task, current, go->m + at);
		if (go->goroutine && task_word(task, current, go->goroutine + GO_G_M) == go->m) {
			go_stack_of(&stacks->goroutine, task, current, go->goroutine);
			return;
		}
	}
	go->goroutine = 0;
}

/* Adds the stack of a Go thread that `sp` is not on, and what leads a walk from one to the other.
 */
static __always_inline void copy_add_go(struct scratch *scratch, struct task_struct *task,
					bool current, __u64 sp)
{
	const struct thread_stacks *stacks = &scratch->stacks;
	const struct address_range *goroutine = &stacks->goroutine;
	const struct go_thread *go = &stacks->go;
	__u64 other;

	if (range_holds(goroutine, sp)) {
		/* Only a callback from C has callers there. It keeps the previous saved sp. */
		other = task_word(task, current, go->g0 + GO_G_SAVED_SP);
		if (!other ||
		    task_word(task, current, other + GO_CALLBACK_SAVED_SP) - other > FAR_STACK_TOP)
			return;
	} else {
		other = task_word(task, current, go->goroutine + GO_G_SAVED_SP);
		/* A call of the vDSO changes stacks without saving the goroutine's place. */
		if (go->running != go->g0 || !range_holds(goroutine, other)) {
			other = goroutine->start + RED_ZONE;
			if (goroutine->size > MAX_STACK_COPY / 2)
				other += goroutine->size - MAX_STACK_COPY / 2;
		}
	}
	copy_add(&scratch->walk, go->g0, go->g0 + GO_G_SIZE);
	copy_add(&scratch->walk, go->m, go->m + GO_M_SIZE);
	if (!go->goroutine)
		return;
	copy_add(&scratch->walk, go->goroutine, go->goroutine + GO_G_SIZE);
	copy_add_stack(scratch, other);
}

/* Sets the pieces of scratch->walk, whose state says where the walk has got to. */
static __always_inline void copy_choose(struct scratch *scratch, struct task_struct *task,
					bool current)
{
	__u64 sp = scratch->walk.state.regs[STACK_POINTER], interrupted;

	scratch->walk.piece_count = scratch->walk.copy_size = 0;
	thread_stacks_find(scratch, task, current);
	interrupted = sp_before_signals(scratch, task, current, sp);
	copy_add_stack(scratch, sp);
	if (interrupted != sp)
		copy_add_stack(scratch, interrupted);
	if (scratch->stacks.system.size)
		copy_add_go(scratch, task, current, interrupted);
}
