/* Rules from code without CFI, checked at every instruction of functions written for the purpose.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "stepper.h"

/* Nothing but a pointer leads to these functions. Each gets the address of `callee` in rdi. */
#define FUNCTION(name, body)                                                                       \
	void name(void *callee);                                                                   \
	__asm__(".pushsection .text\n.p2align 4\n" #name ":\n" body "\n.popsection")

#define LOOP "mov $3, %edx\n9: dec %edx; jnz 9b\n"

/* It has CFI, and changes every register that it may. The others it saves first. */
FUNCTION(callee,
	 ".cfi_startproc\n"
	 ".irp reg, rbx, rbp, r12, r13, r14, r15\n"
	 "push %\\reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\reg, 0\n"
	 ".endr\n"
	 ".irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15\n"
	 "mov %rsp, %\\reg\n"
	 ".endr\n"
	 ".irp reg, r15, r14, r13, r12, rbp, rbx\n"
	 "pop %\\reg; .cfi_adjust_cfa_offset -8; .cfi_restore %\\reg\n"
	 ".endr\n"
	 "ret; .cfi_endproc");

/* As in OpenBLAS. */
FUNCTION(in_rbx, "sub $24, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx\n"
		 "sub $8192, %rsp; and $-4096, %rsp; xor %ebp, %ebp\n" LOOP "call *%rdi\n"
		 "mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $24, %rsp; ret");

FUNCTION(in_r13, "push %r13; lea 16(%rsp), %r13; push %rbx; and $-64, %rsp; xor %ebx, %ebx\n"
		 "call *%rdi; lea -24(%r13), %rsp; pop %rbx; pop %r13; ret");

FUNCTION(in_r11, "mov %rsp, %r11; sub $100, %rsp; and $-32, %rsp\n" LOOP "mov %r11, %rsp; ret");

/* As in x264, whose local functions leave rcx alone. */
FUNCTION(in_rcx_across_calls, "mov %rsp, %rcx; and $-16, %rsp; sub $48, %rsp; call 1f\n"
			      "sub $32, %rsp; call 1f; mov %rcx, %rsp; ret\n"
			      "1: call 2f; ret\n"
			      "2:" LOOP "ret");

FUNCTION(passed_around, "mov %rsp, %rax; and $-32, %rsp; mov %rax, %r8; xor %eax, %eax\n"
			"xchg %r8, %r9; add $40, %r9; push %r9; push %r9; call *%rdi; pop %rsi\n"
			"lea -40(%rsi), %rsp; ret");

/* As in dav1d and x265. */
FUNCTION(in_slot, "push %rbx; mov %rsp, %rax; and $-64, %rsp; sub $256, %rsp\n"
		  "mov %rax, 200(%rsp); xor %eax, %eax; call 1f; push %rdi; push %rdi; call *%rdi\n"
		  "add $16, %rsp; mov 200(%rsp), %rsp; pop %rbx; ret\n"
		  "1: mov %rsp, %rbx; ret");

/* As in libjpeg-turbo, which saves rbx in the realigned part. */
FUNCTION(popped, "push %rbp; mov %rsp, %rax; sub $4, %rsp; and $-32, %rsp; mov %rax, (%rsp)\n"
		 "mov %rsp, %rbp; lea -72(%rbp), %rsp; push %rbx; xor %ebx, %ebx\n" LOOP
		 "call *%rdi; pop %rbx; mov %rbp, %rsp; pop %rsp; pop %rbp; ret");

/* As gcc does for a realigned frame of variable size. */
FUNCTION(copied_return, "lea 8(%rsp), %r10; and $-32, %rsp; push -8(%r10); push %rbp\n"
			"mov %rsp, %rbp; push %r10; push %rbx; mov $64, %ebx; sub %rbx, %rsp\n"
			"call *%rdi; mov -16(%rbp), %rbx; mov -8(%rbp), %r10; leave\n"
			"lea -8(%r10), %rsp; ret");

FUNCTION(left, "push %rbp; push %rbx; push %rbp; mov %rsp, %rbp; and $-128, %rsp; call *%rdi\n"
	       "leave; pop %rbx; pop %rbp; ret");

FUNCTION(entered, "enter $40, $0; and $-64, %rsp; call *%rdi; leave; ret");

/* This is also the CFI of a naked function. */
#define EMPTY_CFI(body) ".cfi_startproc\n" body "\n.cfi_endproc"

FUNCTION(empty_cfi_pushes,
	 EMPTY_CFI("lea callee + 1(%rip), %rdx; push %rdx; call *%rdi; pop %rdx; ret"));
FUNCTION(empty_cfi_realigns,
	 EMPTY_CFI("mov %rsp, %r11; and $-64, %rsp; sub $64, %rsp\n" LOOP "mov %r11, %rsp; ret"));

FUNCTION(stored_first, "lea -200(%rsp), %rax; and $-64, %rax; mov %rsp, 16(%rax); mov %rax, %rsp\n"
		       "call *%rdi; mov 16(%rsp), %rsp; ret");

FUNCTION(exchanged, "lea -200(%rsp), %rax; and $-64, %rax; xchg %rax, %rsp; mov %rax, 8(%rsp)\n"
		    "call *%rdi; mov 8(%rsp), %rsp; ret");

FUNCTION(stored_by_alias, "push %rbx; mov %rsp, %rax; sub $64, %rsp; and $-64, %rsp\n"
			  "lea 8(%rsp), %rbx; mov %rax, 16(%rsp); call *%rdi; mov 8(%rbx), %rsp\n"
			  "pop %rbx; ret");

FUNCTION(probed, "push %rbx; lea -12288(%rsp), %r11\n"
		 "1: sub $4096, %rsp; orq $0, (%rsp); cmp %r11, %rsp; jne 1b\n"
		 "call *%rdi; add $12288, %rsp; pop %rbx; ret");

/* As in OpenSSL. */
FUNCTION(probed_and_realigned,
	 "mov %rsp, %rax; push %rbx; lea -12288(%rsp), %r10; and $-1024, %r10\n"
	 "1: lea -4096(%rsp), %rsp; mov (%rsp), %r11; cmp %r10, %rsp; ja 1b\n"
	 "and $-16, %rsp; mov %rax, 40(%rsp); xor %ebx, %ebx\n" LOOP
	 "call *%rdi; mov 40(%rsp), %rsi; mov -8(%rsi), %rbx\n"
	 "lea (%rsi), %rsp; ret");

FUNCTION(probed_by_call, "push %rbx; mov $8192, %eax; call 1f; sub %rax, %rsp; call *%rdi\n"
			 "add $8192, %rsp; pop %rbx; ret\n"
			 "1: orq $0, -4096(%rsp); ret");

/* Only the table leads to the cases, and to the return. */
#define SWITCH(restore)                                                                            \
	"mov $2, %esi\n"                                                                           \
	"1: lea 5f(%rip), %rdx; movslq (%rdx,%rsi,4), %rax; add %rdx, %rax; jmp *%rax\n"           \
	".p2align 4\n"                                                                             \
	"2: dec %esi; jmp 1b\n"                                                                    \
	"3: push %rsi; call 6f; pop %rsi; dec %esi; jnz 1b; jmp 1b\n"                              \
	"4: " restore "; ret\n"                                                                    \
	"6: ret\n"                                                                                 \
	".pushsection .rodata; .p2align 2; 5: .long 4b - 5b, 3b - 5b, 2b - 5b; .popsection"

FUNCTION(table_with_rbx,
	 "push %rbx; mov %rsp, %rbx; and $-64, %rsp\n" SWITCH("mov %rbx, %rsp; pop %rbx"));
FUNCTION(table_with_r11, "mov %rsp, %r11; and $-64, %rsp\n" SWITCH("mov %r11, %rsp"));
FUNCTION(table_with_slot,
	 "mov %rsp, %rax; and $-64, %rsp; push %rax; push %rax\n" SWITCH("pop %rsp"));
FUNCTION(table_plain, "push %rbx; sub $32, %rsp\n" SWITCH("add $32, %rsp; pop %rbx"));

FUNCTION(tail_call, "mov %rsp, %rax; and $-64, %rsp\n" LOOP "mov %rax, %rsp; jmp callee");

/* The constants before this function read as a prologue, and as a jump into the function. */
__asm__(".pushsection .text; ret; push %rbx; jmp into_function; .popsection");
FUNCTION(after_constants,
	 "mov %rsp, %rax; into_function: and $-64, %rsp\n" LOOP "mov %rax, %rsp; ret");

/* It reloads rsp from memory, as a switch between coroutines does. */
FUNCTION(switches,
	 "push %rbx; push %rbp; mov %rsp, -8(%rsp); lea -8(%rsp), %rsi; not %rsi; not %rsi\n"
	 "mov (%rsi), %rsp; pop %rbp; pop %rbx; ret");

FUNCTION(reads_pc, "push %rbx; call 1f\n1: pop %rbx; call *%rdi; pop %rbx; ret");

#define RETPOLINE(action) "call 8f\n7: pause; lfence; jmp 7b\n.p2align 4\n8: " action "; ret\n"

FUNCTION(retpolines, "push %rbx; call 1f; pop %rbx; jmp 2f\n"
		     "1:" RETPOLINE("mov %rdi, (%rsp)") "2:" RETPOLINE("lea 8(%rsp), %rsp"));
/* As gcc writes it, with CFI that is wrong at the last instruction. */
FUNCTION(return_thunk, ".cfi_startproc; call 1f; 2: pause; lfence; jmp 2b\n"
		       "1: .cfi_def_cfa_offset 16; lea 8(%rsp), %rsp; ret; .cfi_endproc");
FUNCTION(returns_by_thunk, LOOP "jmp return_thunk");
FUNCTION(thunk, RETPOLINE("mov %rdi, (%rsp)"));

/*
 * No rule can be right in these. Each leaves a stale copy of rsp where it would give a false
 * caller: `decoy` puts the address of some code where that copy expects the return address.
 */
#define DECOY "lea callee + 1(%rip), %rdx; push %rdx; push %rdx\n"

FUNCTION(hidden_in_vector, DECOY "mov %rsp, %rax; movq %rax, %xmm1; and $-64, %rsp\n"
				 "lea -16(%rax), %rcx; movq %rcx, %xmm0; movq %xmm0, %rax\n" LOOP
				 "movq %xmm1, %rsp; add $16, %rsp; ret");

FUNCTION(changed_by_callee, "push %rbx;" DECOY "mov %rsp, %rbx; movq %rbx, %xmm1; and $-64, %rsp\n"
			    "call 1f;" LOOP "movq %xmm1, %rsp; add $16, %rsp; pop %rbx; ret\n"
			    "1: sub $16, %rbx; ret");

FUNCTION(two_depths, DECOY "mov %rsp, %rax; test %rdi, %rdi; jz 1f; push %rdx; mov %rsp, %rax\n"
			   "1: and $-64, %rsp;" LOOP "lea 24(%rax), %rsp; ret");

FUNCTION(overwritten_slot,
	 DECOY "mov %rsp, %rax; movq %rax, %xmm1; and $-64, %rsp; push %rax\n"
	       "subq $16, (%rsp)\n" LOOP "addq $16, (%rsp); pop %rsp; add $16, %rsp; ret");

/* How often the loop pushes depends on the data, as in dav1d. */
FUNCTION(growing, "mov $2, %ecx; lea callee + 1(%rip), %rdx\n"
		  "1: push %rdx; dec %ecx; jnz 1b; add $16, %rsp; ret");

struct example {
	const char *name;
	void (*function)(void *callee);
};

#define EXAMPLE(function)                                                                          \
	{                                                                                          \
#function, function                                                                \
	}

static void every_instruction_is_whole(UNUSED void **state)
{
	static const struct example examples[] = {
		EXAMPLE(in_rbx),
		EXAMPLE(in_r13),
		EXAMPLE(in_r11),
		EXAMPLE(in_rcx_across_calls),
		EXAMPLE(passed_around),
		EXAMPLE(in_slot),
		EXAMPLE(popped),
		EXAMPLE(copied_return),
		EXAMPLE(left),
		EXAMPLE(entered),
		EXAMPLE(empty_cfi_pushes),
		EXAMPLE(empty_cfi_realigns),
		EXAMPLE(stored_first),
		EXAMPLE(exchanged),
		EXAMPLE(stored_by_alias),
		EXAMPLE(probed),
		EXAMPLE(probed_and_realigned),
		EXAMPLE(probed_by_call),
		EXAMPLE(table_with_rbx),
		EXAMPLE(table_with_r11),
		EXAMPLE(table_with_slot),
		EXAMPLE(table_plain),
		EXAMPLE(tail_call),
		EXAMPLE(after_constants),
		EXAMPLE(switches),
		EXAMPLE(reads_pc),
		EXAMPLE(retpolines),
		EXAMPLE(thunk),
		EXAMPLE(returns_by_thunk),
	};
	u64 failed = 0;

	for (const struct example *it = examples; it < examples + ARRAY_SIZE(examples); it++) {
		struct stepper_tally tally = stepper_run(it->name, it->function, callee);

		failed += (tally.whole < 10) + tally.cut + tally.wrong + tally.misdecoded;
	}
	assert_int_equal(failed, 0);
}

static void stale_copies_cut_the_stack(UNUSED void **state)
{
	static const struct example examples[] = {
		EXAMPLE(hidden_in_vector), EXAMPLE(changed_by_callee), EXAMPLE(two_depths),
		EXAMPLE(overwritten_slot), EXAMPLE(growing),
	};
	u64 failed = 0;

	for (const struct example *it = examples; it < examples + ARRAY_SIZE(examples); it++) {
		struct stepper_tally tally = stepper_run(it->name, it->function, callee);

		failed += !tally.cut + tally.wrong + tally.misdecoded;
	}
	assert_int_equal(failed, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_is_whole),
		cmocka_unit_test(stale_copies_cut_the_stack),
	};
	int status;

	stepper_load(NULL);
	status = cmocka_run_group_tests(tests, NULL, NULL);
	stepper_unload();
	return status;
}
