/*
 * Spends equal time in four BPF programs. `steady` and `old` are loaded before it says "ready" and
 * waits for its input to end. Then `old`, `first` and `second` follow one another, and so tend to
 * get one address. `steady` stays until the process is ended. Each runs below via_NAME().
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define LENGTH 500

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = { { .code = BPF_ALU64 | BPF_MOV, .imm = 1 } };
	static union bpf_attr attr;

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = LENGTH;
	attr.license = (uintptr_t) "";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static KEEP int run(int program)
{
	static union bpf_attr attr;
	static char packet[64];

	attr.test.prog_fd = (uint32_t)program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 1000;
	for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
			return -1;
	return 0;
}

static int run_and_unload(int program)
{
	int status = run(program) || close(program);

	/* Its memory is freed a grace period later. */
	usleep(100000);
	return status;
}

KEEP static int via_old(int program)
{
	return run_and_unload(program);
}

KEEP static int via_first(void)
{
	return run_and_unload(load("first"));
}

KEEP static int via_second(void)
{
	return run_and_unload(load("second"));
}

KEEP static int via_steady(int program)
{
	return run(program);
}

int main(void)
{
	int steady = load("steady"), old = load("old");

	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	if (via_old(old) || via_first() || via_second() || via_steady(steady)) {
		perror("bpf");
		return 1;
	}
	puts("done");
	fflush(stdout);
	return pause();
}
