/*
 * For arm64. Single-steps a child through stepped(), so that each instruction raises one signal.
 * It follows the child's calls and returns, and writes to the file "depths" how many instructions
 * ran at each depth below that function.
 */
#include <alloca.h>
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../spin.h"

#define MAX_DEPTH 64

/* As NT_PRSTATUS gives them. With this in place of sys/user.h, any host can lint the file. */
struct registers {
	unsigned long long regs[31], sp, pc, pstate;
};
#define LINK_REGISTER 30
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int sink = 3;

KEEP static int leaf(int value)
{
	return value + sink;
}

/* The linker is told to put this out of a call's reach, so it is called through a veneer. */
KEEP __attribute__((section(".far"))) static int distant(int value)
{
	return leaf(value) + 1;
}

/* Too large for the offsets of an instruction, and for those of a rule. */
KEEP static int large_frame(int value)
{
	char room[70000];

	USE(room);
	return leaf(value) + 1;
}

KEEP static int varying_frame(int value)
{
	char aligned[64] __attribute__((aligned(64)));

	USE(aligned);
	USE(alloca((size_t)value + 1));
	return leaf(value) + 1;
}

/* It makes its frame on only one of its paths. */
KEEP static int early_return(int value)
{
	return value ? leaf(value) + leaf(2) : 0;
}

KEEP static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

KEEP static void handler(int number)
{
	sink = leaf(number);
}

KEEP static void stepped(pid_t self)
{
	int numbers[] = { 3, 1, 2 };
	struct timespec resolution;

	sink = distant(1) + large_frame(2) + varying_frame(sink) + early_return(0) +
	       early_return(1);
	/* The first calls of these go through the loader. */
	qsort(numbers, 3, sizeof(int), compare);
	clock_getres(CLOCK_MONOTONIC, &resolution);
	kill(self, SIGUSR1);
}

/* Runs one instruction, and gives the signal that has stopped the child. */
static int step(pid_t child, long signal, struct registers *regs)
{
	struct iovec room = { regs, sizeof(*regs) };
	int status;

	if (ptrace(PTRACE_SINGLESTEP, child, NULL, signal) || waitpid(child, &status, 0) != child ||
	    ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &room))
		abort();
	return WSTOPSIG(status);
}

static void count_depths(pid_t child, long counts[MAX_DEPTH])
{
	struct {
		unsigned long long pc, sp;
	} returns[MAX_DEPTH + 2];
	struct registers regs;
	int depth = 0;

	do
		step(child, 0, &regs);
	while (regs.pc != (unsigned long)stepped);
	returns[0].pc = regs.regs[LINK_REGISTER], returns[0].sp = regs.sp;
	counts[0]++;
	while (depth >= 0 && depth < MAX_DEPTH) {
		unsigned long long next = regs.pc + 4;

		if (step(child, 0, &regs) == SIGUSR1) {
			/* Sending it has raised a signal too. Entering its handler raises none. */
			counts[depth++]++;
			returns[depth].pc = regs.pc, returns[depth].sp = regs.sp;
			step(child, SIGUSR1, &regs);
			depth++;
			returns[depth].pc = regs.regs[LINK_REGISTER], returns[depth].sp = regs.sp;
			continue;
		}
		if (regs.regs[LINK_REGISTER] == next && regs.pc != next) {
			depth++;
			returns[depth].pc = next, returns[depth].sp = regs.sp;
		} else if (regs.pc == returns[depth].pc && regs.sp == returns[depth].sp) {
			depth--;
		}
		if (depth >= 0 && depth < MAX_DEPTH)
			counts[depth]++;
	}
}

int main(void)
{
	long counts[MAX_DEPTH] = { 0 };
	pid_t child;
	FILE *file;

	sigaction(SIGCHLD, &(struct sigaction){ .sa_flags = SA_NOCLDSTOP }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	child = fork();
	if (!child) {
		child = getpid();
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		stepped(child);
		_exit(0);
	}
	waitpid(child, NULL, 0);
	count_depths(child, counts);
	ptrace(PTRACE_DETACH, child, NULL, NULL);
	waitpid(child, NULL, 0);
	file = fopen("depths", "w");
	for (int depth = 0; file && depth < MAX_DEPTH && counts[depth]; depth++)
		fprintf(file, "%d %ld\n", depth, counts[depth]);
	return !file || fclose(file);
}
