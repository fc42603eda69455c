/* What the guesses at a frame's caller have in common on all CPUs. See native.h. */
#pragma once

#include "bpf/runtimes/java/memory.h"

/* Slots of an interpreted frame, from its frame pointer. */
#define FRAME_RETURN 8
#define FRAME_SENDER_SP (-8)
#define FRAME_METHOD (-24)

#define MAX_STUB_FRAME 4096    /* bytes */
#define MAX_LOCALS (512 << 10) /* bytes */

#define REGISTER(script, number) ((script)->stretch.cursor.regs[number])
#define WORD_AT(address) stack_word_current(script, scratch, address)

static __always_inline void guess_add(struct script_scratch *script, __u64 return_address, __u64 sp,
				      __u64 fp, bool follows_call)
{
	struct java_search *search = &script->walker.search;

	search->guesses[bounded(search->count++, MAX_GUESSES)] =
		(struct java_guess){ return_address, sp, fp, follows_call };
}

/* The caller of a frame that ends at `sp`, with the frame pointer saved beneath its return address.
 */
static __always_inline void guess_saved(struct script_scratch *script, struct scratch *scratch,
					__u64 sp)
{
	guess_add(script, WORD_AT(sp - 8), sp, WORD_AT(sp - 16), true);
}

static __always_inline void code_read(struct script_scratch *script)
{
	__u64 pc = script->stretch.cursor.pc;

	/* Apart, because the memory may end on either side. */
	bpf_probe_read_user(script->walker.code, CODE_BEFORE, (void *)(pc - CODE_BEFORE));
	bpf_probe_read_user(script->walker.code + CODE_BEFORE, CODE_AFTER, (void *)pc);
}

/* `size` bytes, of 1 to 4, at a distance from the leaf's instruction. */
static __always_inline __u32 code_at(const struct script_scratch *script, int distance, __u32 size)
{
	const __u8 *at = script->walker.code + bounded(CODE_BEFORE + distance, 128);

	return *(const __u32 *)at & ~0U >> (32 - 8 * size);
}

static __always_inline bool in_library(const struct script_scratch *script, __u64 address)
{
	return address - java_process(script)->library_start < java_process(script)->library_size;
}

static __always_inline bool leaf_is_past_prologue(const struct script_scratch *script)
{
	return script->stretch.cursor.pc >=
	       script->walker.blob.code +
		       BLOB_FIELD(__s16, script, java_process(script)->blob.frame_complete);
}

/* A call may go through a few instructions at the end of its nmethod. */
static __always_inline bool leaf_is_in_stubs(const struct script_scratch *script)
{
	return script->stretch.cursor.pc >=
	       script->walker.blob.address +
		       BLOB_FIELD(__u32, script, java_process(script)->blob.stubs);
}

/* An interpreted frame is known by its caller's stack pointer. A few others look the same. */
static __always_inline bool may_be_interpreted(struct script_scratch *script,
					       struct scratch *scratch, __u64 fp)
{
	return WORD_AT(fp + FRAME_SENDER_SP) - (fp + 16) < MAX_LOCALS;
}

/*
 * A stub either has no frame or sets the frame pointer. In the first case that may still be an
 * interpreted frame's, from further up.
 */
static __always_inline bool stub_has_frame(struct script_scratch *script, struct scratch *scratch)
{
	__u64 sp = cursor_sp(script), fp = cursor_fp(script);

	return fp - sp < MAX_STUB_FRAME && (fp == sp || !may_be_interpreted(script, scratch, fp));
}
