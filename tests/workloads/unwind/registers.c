/*
 * Spends its time below frames that are found from unusual registers. The argument is "kept",
 * "saved" or "lost", which says what the callees do with those registers.
 */
#include <stdlib.h>
#include <string.h>

#include "../spin.h"

#define SECONDS 0.02

#define FUNCTION(name, body)                                                                       \
	void name(void);                                                                           \
	__asm__(".text\n.p2align 4\n.type " #name ", @function\n" #name ": .cfi_startproc\n" body  \
		"\n.cfi_endproc\n.size " #name ", . - " #name)

#define PUSH(reg) "push %" #reg "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" #reg ", 0\n"
#define POP(reg) "pop %" #reg "; .cfi_adjust_cfa_offset -8; .cfi_restore %" #reg "\n"
/* Realigns the stack, so that only `reg` leads to the caller while `calls` run. */
#define FRAME(reg, calls)                                                                          \
	PUSH(reg)                                                                                  \
	"mov %rsp, %" #reg "; .cfi_def_cfa_register %" #reg "\n"                                   \
	"sub $200, %rsp; and $-128, %rsp\n" calls "\n"                                             \
	"mov %" #reg ", %rsp; .cfi_def_cfa_register %rsp\n" POP(reg) "ret"

#define REPEATER(name)                                                                             \
	KEEP static void in_##name(void)                                                           \
	{                                                                                          \
		for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;)                   \
			name();                                                                    \
	}

/* These write no register at all. The second is reached by a jump from the first's callee. */
FUNCTION(leaf, "movq $100000, -8(%rsp); 1: decq -8(%rsp); jnz 1b; ret");
FUNCTION(jumper, "jmp leaf");
FUNCTION(helper, "call jumper; ret");

#define KEPT(reg)                                                                                  \
	FUNCTION(kept_##reg, FRAME(reg, "call helper"));                                           \
	REPEATER(kept_##reg)
#define EACH_SAVED(each) each(r12) each(r13) each(r14) each(r15)
#define EACH_REGISTER(each)                                                                        \
	each(rax) each(rbx) each(rcx) each(rdx) each(rsi) each(rdi) each(rbp) each(r8) each(r9)    \
		each(r10) each(r11) EACH_SAVED(each)

EACH_REGISTER(KEPT)

/* The CFA is in memory: 8 more than the word at r10 + 16, or at rsp + 8 * r9. */
FUNCTION(loaded, "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
		 "sub $200, %rsp; and $-128, %rsp; lea 8(%rsp), %r10; mov %rax, 16(%r10)\n"
		 ".cfi_escape 0x0f, 5, 0x7a, 16, 0x06, 0x23, 8\n"
		 "call helper; mov 16(%r10), %rsp; .cfi_def_cfa %rsp, 8; ret");
FUNCTION(indexed, "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
		  "sub $200, %rsp; and $-128, %rsp; mov $5, %r9; mov %rax, (%rsp, %r9, 8)\n"
		  ".cfi_escape 0x0f, 10, 0x77, 0, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
		  "call helper; mov (%rsp, %r9, 8), %rsp; .cfi_def_cfa %rsp, 8; ret");
REPEATER(loaded)
REPEATER(indexed)

/* Compiled code, which saves the registers and then uses them for something else. */
#define OVERWRITE()                                                                                \
	__asm__ volatile("xor %%r12, %%r12; xor %%r13, %%r13; xor %%r14, %%r14; xor %%r15, %%r15"  \
			 :                                                                         \
			 :                                                                         \
			 : "r12", "r13", "r14", "r15")

static volatile int size = 100;

static int compare(const void *left, const void *right)
{
	OVERWRITE();
	leaf();
	return left != right;
}

/* With both a computed size and an alignment, gcc says where registers are by expressions. */
KEEP static void realigned(void)
{
	_Alignas(64) char pair[2] = { 0 };
	char *room = __builtin_alloca(size);

	OVERWRITE();
	qsort(pair, 2, 1, compare);
	__asm__ volatile("" : : "r"(room) : "memory");
}

KEEP void compiled(void);
KEEP void compiled(void)
{
	realigned();
	__asm__ volatile("");
}

#define SAVED(reg)                                                                                 \
	FUNCTION(saved_##reg, FRAME(reg, "lea compiled(%rip), %rax; call *%rax"));                 \
	REPEATER(saved_##reg)

EACH_SAVED(SAVED)

/*
 * These point the register at their caller's caller for a while, and their CFI does not say so. A
 * walk that believed it would find a whole stack with a frame missing.
 */
#define DECOY(reg)                                                                                 \
	"push %" #reg "; .cfi_adjust_cfa_offset 8; lea -8(%rbx), %" #reg "; call leaf\n"           \
	"pop %" #reg "; .cfi_adjust_cfa_offset -8; ret"
#define SKIPPED(name, callee)                                                                      \
	FUNCTION(name, PUSH(rbx) "lea 8(%rsp), %rbx; call " #callee "\n" POP(rbx) "ret");          \
	REPEATER(name)

FUNCTION(decoy_rax, DECOY(rax));
FUNCTION(decoy_r12, DECOY(r12));
FUNCTION(to_decoy, "test %rsp, %rsp; jnz decoy_rax; ret");
FUNCTION(victim_direct, FRAME(rax, "call decoy_rax"));
FUNCTION(victim_branch, FRAME(rax, "call to_decoy"));
FUNCTION(victim_pointer, FRAME(rax, "lea decoy_rax(%rip), %rdx; call *%rdx"));
FUNCTION(victim_saved, FRAME(r12, "call decoy_r12"));
SKIPPED(lost_direct, victim_direct)
SKIPPED(lost_branch, victim_branch)
SKIPPED(lost_pointer, victim_pointer)
SKIPPED(lost_saved, victim_saved)

#define RUN_KEPT(reg) in_kept_##reg();
#define RUN_SAVED(reg) in_saved_##reg();

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "kept")) {
		EACH_REGISTER(RUN_KEPT)
		in_loaded();
		in_indexed();
	} else if (argc == 2 && !strcmp(argv[1], "saved")) {
		EACH_SAVED(RUN_SAVED)
	} else {
		in_lost_direct();
		in_lost_branch();
		in_lost_pointer();
		in_lost_saved();
	}
	return 0;
}
