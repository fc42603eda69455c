/* Calls leaf() through hand-written and generated code, from a function in_KIND for each kind. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../spin.h"

#define SECONDS 0.03

#define FUNCTION(name, body)                                                                       \
	void name(void (*callee)(void));                                                           \
	__asm__(".text\n.p2align 4\n.type " #name ", @function\n" #name ":\n" body                 \
		"\n.size " #name ", . - " #name)

/* No CFI, but the instructions tell. */
FUNCTION(no_cfi, "push %rbx; push %rbp; sub $40, %rsp; xor %ebp, %ebp; call *%rdi\n"
		 "add $40, %rsp; pop %rbp; pop %rbx; ret");

/* Nothing shows where this one starts: it follows a call, is called by pointer, and exits. */
FUNCTION(gives_up, "push %rbx; call abort@PLT\n"
		   ".type endless, @function; endless: push %r12; push %rbp; push %rbx\n"
		   "call *%rdi; xor %edi, %edi; call exit@PLT; .size endless, . - endless");
void endless(void (*callee)(void));

/* No CFI, and a stack pointer saved in disguise. Its caller's rbp would skip that caller. */
FUNCTION(opaque, "push %r12; mov %rsp, %r12; not %r12; and $-64, %rsp; call *%rdi\n"
		 "not %r12; mov %r12, %rsp; pop %r12; ret");

/* CFI that leaves out a push, so that the return address seems to be zero, or a stack address. */
#define WITH_HIDDEN_PUSH(operand)                                                                  \
	".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; pop %rbx; .cfi_def_cfa_offset 8\n"     \
	"push " operand "; call *%rdi; pop %rax; ret; .cfi_endproc"
FUNCTION(wrong_zero, WITH_HIDDEN_PUSH("$0"));
FUNCTION(wrong_data, WITH_HIDDEN_PUSH("%rsp"));

/*
 * The CFA is in memory, at a place that is itself computed, as in OpenSSL. It gets there and back
 * through a vector register, so that only the CFI tells where it is.
 */
FUNCTION(expression, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
		     "sub $128, %rsp; and $-64, %rsp; movq %rax, %xmm0; movq %xmm0, 8(%rsp)\n"
		     ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n"
		     "call *%rdi; movq 8(%rsp), %xmm0; movq %xmm0, %rsp\n"
		     ".cfi_def_cfa %rsp, 8; ret; .cfi_endproc");

KEEP static void leaf(void)
{
	spin(SECONDS);
}

#define CALLER(name)                                                                               \
	KEEP static void in_##name(void)                                                           \
	{                                                                                          \
		name(leaf);                                                                        \
	}

CALLER(no_cfi)
CALLER(opaque)
CALLER(wrong_zero)
CALLER(wrong_data)
CALLER(expression)

KEEP static void in_endless(void)
{
	static void (*volatile pointer)(void (*callee)(void)) = endless;

	pointer(leaf);
}

static void (*generated)(void (*callee)(void));

KEEP static void between(void)
{
	generated(leaf);
}

KEEP static void in_jit(void)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	generated = (void (*)(void (*)(void)))memcpy(page, code, sizeof(code));
	generated(between);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "no_cfi", in_no_cfi },	 { "opaque", in_opaque },
		{ "wrong_zero", in_wrong_zero }, { "wrong_data", in_wrong_data },
		{ "expression", in_expression }, { "jit", in_jit },
		{ "endless", in_endless },
	};

	/* This gives main a frame pointer, for a careless unwinder to follow. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(kinds) / sizeof(kinds[0]); j++)
			if (!strcmp(argv[i], kinds[j].name))
				kinds[j].run();
	return 0;
}
