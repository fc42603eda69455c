/* Spends its time below one kind of unusual frame after another, each within a function in_KIND. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../spin.h"

#ifndef SECONDS
#define SECONDS 0.03
#endif

/* Repeats a statement for SECONDS of CPU time. */
#define REPEAT(batch, statement)                                                                   \
	for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;)                           \
		for (int i = 0; i < (batch); i++)                                                  \
	statement

static volatile long sink;
static char other_stack[1 << 16];

KEEP static void leaf(void)
{
	spin(SECONDS);
}

KEEP static void middle(void)
{
	leaf();
}

KEEP static void in_plain(void)
{
	middle();
}

KEEP static int compare(const void *left, const void *right)
{
	for (int i = 0; i < 30; i++)
		sink = i;
	return *(const int *)left - *(const int *)right;
}

KEEP static void in_qsort(void)
{
	static int shuffled[500], numbers[500];

	for (int j = 0; j < 500; j++)
		shuffled[j] = j * 7919 % 499;
	REPEAT(1, qsort(memcpy(numbers, shuffled, sizeof(numbers)), 500, sizeof(int), compare));
}

KEEP static void *in_thread(void *argument)
{
	middle();
	return argument;
}

KEEP static void *do_nothing(void *argument)
{
	return argument;
}

static void run_thread(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, NULL))
		abort();
}

KEEP static void in_clone(void)
{
	REPEAT(5, run_thread(do_nothing));
}

KEEP static void handler(int number)
{
	if (number != SIGUSR2)
		middle();
	sink = number;
}

static void install(int number, int flags)
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

/* The timer interrupts this loop, which is in no call. */
KEEP static void in_signal(void)
{
	install(SIGVTALRM, 0);
	sink = 0;
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
	while (sink != SIGVTALRM)
		;
}

KEEP static void in_altstack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	install(SIGUSR1, SA_ONSTACK);
	sink = raise(SIGUSR1);
}

KEEP static void in_sigreturn(void)
{
	install(SIGUSR2, 0);
	REPEAT(100, sink = raise(SIGUSR2));
}

KEEP static void in_vdso(void)
{
	struct timespec now;

	REPEAT(1000, clock_gettime(CLOCK_MONOTONIC, &now));
}

#ifdef __x86_64__
#define BASE_POINTER "rbx"

/* Dwells on each instruction of this program, and on some of the loader's. */
KEEP static void on_step(int number, siginfo_t *info, void *context)
{
	static unsigned int steps;

	(void)number;
	(void)context;
	if (labs((long)info->si_addr - (long)on_step) < 1 << 20)
		spin(0.0015);
	else if (steps++ % 16 == 0)
		spin(0.001);
}

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define ADJUST_CFA(bytes) ".cfi_adjust_cfa_offset " #bytes ";"
#else
#define ADJUST_CFA(bytes)
#endif
#define CHANGE_FLAGS(instruction)                                                                  \
	__asm__ volatile("pushf;" ADJUST_CFA(8) instruction ", (%%rsp); popf;" ADJUST_CFA(-8)::    \
				 : "memory", "cc")

/* A stub is too quick to be sampled, so the first call of a function is single-stepped. */
KEEP static void in_plt(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	CHANGE_FLAGS("orq $0x100");
	sink = getppid();
	CHANGE_FLAGS("andq $~0x100");
}
#else
#define BASE_POINTER "x19"
#endif

/* An aligned variable beside one of unknown size makes GCC keep the CFA in memory. */
KEEP static void realigned(int size)
{
	char aligned[64] __attribute__((aligned(64)));

	__asm__ volatile("" : : "r"(aligned), "r"(alloca((size_t)size)) : "memory", BASE_POINTER);
	middle();
}

KEEP static void in_realigned(void)
{
	__asm__ volatile("" : : "r"(alloca((size_t)(sink & 63) + 1)) : "memory");
	realigned((int)(sink & 63) + 1);
}

KEEP static void vfork_and_wait(void)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

KEEP static void in_vfork(void)
{
	REPEAT(5, vfork_and_wait());
}

#ifdef __GLIBC__
KEEP static void in_context(void)
{
	middle();
}

static void run_context(void)
{
	ucontext_t context, back;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	context.uc_link = &back;
	makecontext(&context, in_context, 0);
	swapcontext(&back, &context);
}
#endif

KEEP static void in_exit(void)
{
	middle();
}

static int wanted(int argc, char **argv, const char *kind)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], kind))
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "plain", in_plain },
		{ "qsort", in_qsort },
		{ "clone", in_clone },
		{ "signal", in_signal },
		{ "altstack", in_altstack },
		{ "vdso", in_vdso },
		{ "sigreturn", in_sigreturn },
		{ "vfork", in_vfork },
		{ "realigned", in_realigned },
#ifdef __x86_64__
		{ "plt", in_plt },
#endif
#ifdef __GLIBC__
		{ "context", run_context },
#endif
	};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (wanted(argc, argv, kinds[i].name))
			kinds[i].run();
	if (wanted(argc, argv, "thread"))
		run_thread(in_thread);
	return wanted(argc, argv, "exit") ? atexit(in_exit) : 0;
}
