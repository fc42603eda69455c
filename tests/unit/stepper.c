#include "stepper.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "erase_cfi.h"
#include "server/compile.h"
#include "unwind/memory.h"
#include "unwind/x86_64/cpu.h"
#include "unwind/x86_64/decode.h"

#define RED_ZONE 128
#define MAX_MODULES 64
#define MAX_CALLS 256
#define MAX_SHOWN 8

struct module {
	const char *path;
	u64 start, end, offset, bias;
	struct unwind_table table;
};

struct call {
	u64 slot, return_address;
};

enum outcome {
	WHOLE,
	CUT,
	WRONG
};

/* A signal handler has no other way to get at this. */
static struct {
	struct module modules[MAX_MODULES];
	u32 module_count;
	struct call calls[MAX_CALLS];
	u32 depth;
	struct unwind_state previous, first_caller;
	struct stepper_tally tally;
	u64 failures[MAX_SHOWN];
	u32 failure_count;
} stepper;

static int add_module(struct dl_phdr_info *info, UNUSED size_t size, void *without_cfi)
{
	const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
	struct module *module = &stepper.modules[stepper.module_count];
	int fd = open(path, O_RDONLY);

	if (fd < 0) /* the vDSO */
		return 0;
	assert_true(++stepper.module_count < MAX_MODULES);
	for (const Elf64_Phdr *it = info->dlpi_phdr; it < info->dlpi_phdr + info->dlpi_phnum;
	     it++) {
		u64 start = info->dlpi_addr + it->p_vaddr;

		if (it->p_type == PT_LOAD && it->p_flags & PF_X)
			*module = (struct module){ path, start, start + it->p_memsz, it->p_offset,
						   .bias = info->dlpi_addr };
	}
	if (without_cfi && strstr(path, without_cfi))
		fd = erase_cfi(fd);
	assert_int_equal(unwind_table_compile(&(struct unwind_source){ .fd = fd }, &module->table),
			 0);
	close(fd);
	return 0;
}

void stepper_load(const char *without_cfi)
{
	elf_version(EV_CURRENT);
	dl_iterate_phdr(add_module, (void *)without_cfi);
}

void stepper_unload(void)
{
	while (stepper.module_count)
		unwind_table_free(&stepper.modules[--stepper.module_count].table);
}

static const struct module *module_at(u64 address)
{
	for (u32 i = 0; i < stepper.module_count; i++)
		if (address >= stepper.modules[i].start && address < stepper.modules[i].end)
			return &stepper.modules[i];
	return NULL;
}

/* A retpoline's call leads to "mov %reg, (%rsp); ret" or "lea 8(%rsp), %rsp; ret". */
static bool is_thunk(const u8 *code)
{
	return (code[1] == 0x89 && (code[2] & 0xc7) == 4 && code[3] == 0x24 && code[4] == 0xc3) ||
	       !strncmp((const char *)code, "\x48\x8d\x64\x24\x08\xc3", 6);
}

/* Without decoding: a call pushes an address just beyond itself, and goes somewhere else. */
static void follow_calls(const struct unwind_state *now)
{
	u64 sp = now->regs[DWARF_SP], pushed;

	while (stepper.depth && stepper.calls[stepper.depth - 1].slot < sp)
		stepper.depth--;
	if (sp != stepper.previous.regs[DWARF_SP] - 8)
		return;
	pushed = *(const u64 *)sp;
	if (pushed <= stepper.previous.pc || pushed > stepper.previous.pc + X86_MAX_SIZE ||
	    pushed == now->pc || is_thunk((const u8 *)now->pc))
		return;
	if (stepper.depth == MAX_CALLS)
		abort();
	if (!stepper.depth)
		stepper.first_caller = *now;
	stepper.calls[stepper.depth++] = (struct call){ sp, pushed };
}

static bool has_false_register(const struct unwind_state *state, const struct unwind_memory *memory)
{
	for (u32 reg = 0; reg < DWARF_REGISTERS; reg++) {
		__u64 value = state->regs[reg];

		if ((reg != DWARF_BX && reg != DWARF_BP && reg < DWARF_R12) ||
		    !(state->known >> reg & 1) ||
		    (state->saved >> reg & 1 && !unwind_read(memory, value, &value)))
			continue;
		if (value != stepper.first_caller.regs[reg])
			return true;
	}
	return false;
}

/* As in a real walk, a return address outside all code cuts the stack. */
static enum outcome walk(struct unwind_state state)
{
	u64 low = state.regs[DWARF_SP] - RED_ZONE;
	struct unwind_memory memory = {
		{ { (const u8 *)low, low, stepper.calls[0].slot + 4096 - low } }, 1
	};

	for (u32 i = stepper.depth; i--;) {
		const struct module *module = module_at(state.pc);
		struct unwind_rule rule;
		enum stack_end end;

		if (!module)
			return CUT;
		rule = unwind_table_rule(&module->table, state.pc - module->start + module->offset);
		end = x86_64_cpu.step(&state, &rule, &memory);
		if (end == STACK_WHOLE)
			return WRONG;
		if (end != STACK_CONTINUES || !module_at(state.pc))
			return CUT;
		if (state.pc + 1 != stepper.calls[i].return_address ||
		    state.regs[DWARF_SP] != stepper.calls[i].slot + 8)
			return WRONG;
	}
	return has_false_register(&state, &memory) ? WRONG : WHOLE;
}

static void note_failure(u64 pc)
{
	if (stepper.failure_count < MAX_SHOWN)
		stepper.failures[stepper.failure_count++] = pc;
}

static void check_writes(const struct unwind_state *now)
{
	struct x86_instruction last = x86_decode((const u8 *)stepper.previous.pc, X86_MAX_SIZE);

	/* The trap comes one instruction late after a system call. */
	if (last.size == 2 && !memcmp((const u8 *)stepper.previous.pc, "\x0f\x05", 2))
		return;
	for (u32 reg = 0; reg < DWARF_REGISTERS; reg++) {
		if (reg == DWARF_SP || x86_writes(&last, reg) ||
		    now->regs[reg] == stepper.previous.regs[reg])
			continue;
		stepper.tally.misdecoded++;
		note_failure(stepper.previous.pc);
	}
}

static void on_step(UNUSED int signal, UNUSED siginfo_t *info, void *context)
{
	static const u8 numbers[DWARF_REGISTERS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX,
						     REG_RSI, REG_RDI, REG_RBP, REG_RSP,
						     REG_R8,  REG_R9,  REG_R10, REG_R11,
						     REG_R12, REG_R13, REG_R14, REG_R15 };
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	struct unwind_state now = { .pc = (u64)registers[REG_RIP], .known = UINT16_MAX };

	for (u32 i = 0; i < DWARF_REGISTERS; i++)
		now.regs[i] = (u64)registers[numbers[i]];
	if (stepper.previous.pc) {
		check_writes(&now);
		follow_calls(&now);
	}
	stepper.previous = now;
	if (!stepper.depth)
		return;
	switch (walk(now)) {
	case WHOLE:
		stepper.tally.whole++;
		break;
	case CUT:
		stepper.tally.cut++;
		break;
	case WRONG:
		stepper.tally.wrong++;
		note_failure(now.pc);
	}
}

/* Calls function(argument) with the trap flag set. */
void stepper_call(void *argument, void (*function)(void *));
__asm__(".pushsection .text\n"
	"stepper_call: push %rax\n"
	"pushf; orq $0x100, (%rsp); popf; nop\n"
	"call *%rsi\n"
	"pushf; andq $~0x100, (%rsp); popf\n"
	"pop %rax; ret\n"
	".popsection");

struct stepper_tally stepper_run(const char *name, void (*function)(void *), void *argument)
{
	/* On a stack of its own, the handler leaves what lies below the stack pointer as it is. */
	static u8 room[256 << 10];
	stack_t stack = { .ss_sp = room, .ss_size = sizeof(room) }, old_stack;
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	struct sigaction old_action;
	struct stepper_tally *tally = &stepper.tally;

	*tally = (struct stepper_tally){ 0 };
	stepper.previous.pc = stepper.depth = stepper.failure_count = 0;
	assert_int_equal(sigaltstack(&stack, &old_stack), 0);
	assert_int_equal(sigaction(SIGTRAP, &action, &old_action), 0);
	stepper_call(argument, function);
	sigaction(SIGTRAP, &old_action, NULL);
	sigaltstack(&old_stack, NULL);
	print_message("%s: %" PRIu64 " whole, %" PRIu64 " cut, %" PRIu64 " wrong, %" PRIu64
		      " misdecoded\n",
		      name, tally->whole, tally->cut, tally->wrong, tally->misdecoded);
	for (u32 i = 0; i < stepper.failure_count; i++) {
		const struct module *module = module_at(stepper.failures[i]);

		if (module)
			print_message("  at %#" PRIx64 " of %s\n",
				      stepper.failures[i] - module->bias, module->path);
	}
	return *tally;
}
