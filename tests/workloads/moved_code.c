/*
 * Usage: moved_code FIRST SECOND STEP...
 * Changes its code in ways for which perf has no record, or one that hides the file. FIRST and
 * SECOND are libraries built from twin.c. FIRST is loaded at the start; the steps run in order.
 *
 *   first, second    runs what is in FIRST's place, from via_first() or via_second()
 *   own              runs untouched() and patched(), which have a page each in this program
 *   wait             prints "ready", and waits for standard input to end
 *   over             moves SECOND's code over FIRST's with mremap
 *   away             moves all of FIRST to a new address
 *   grow             runs a function's page after mremap has grown it, and so moved it
 *   reload           unloads FIRST, and loads SECOND at the same address
 *   generate         unloads FIRST, and puts generated code where its code was
 *   generated        runs that code
 *   copy=HOW         replaces FIRST's code with a copy of it. HOW is fixed, mremap, memfd, huge
 *                    (hugetlbfs) or writable
 *   foreign=HOW      the same with a copy of SECOND's code
 *   self=HOW         the same for this program's code, with one byte of patched()'s page changed
 *   join=FILE        writes 0 to a cgroup.procs or cgroup.threads
 *   thread           runs the remaining steps in a new thread, up to "end"
 *   child            runs the remaining steps in a child
 *   exec             runs the program that follows, with the remaining arguments
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifndef SECONDS
#define SECONDS 0.1
#endif
#ifdef __x86_64__
#define LARGEST_PAGE 4096
#define JUMP_OVER_PAGE "jmp 1f; .skip 4096, 0x90; 1:"
#else
#define LARGEST_PAGE 16384 /* of the guests' kernels */
#define JUMP_OVER_PAGE "b 1f; .skip 16384; 1:"
#endif
#define PAGE ((size_t)getpagesize())
#define HUGE_PAGE (2UL << 20)
#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define OWN_PAGE __attribute__((aligned(LARGEST_PAGE)))

typedef void twin_run(double seconds);
typedef void count_down(long count);

struct image {
	void *handle;
	char *inside; /* twin_run(), or any function of the program */
	char *start, *end, *text;
	size_t text_size, text_offset;
};

static struct image first;
static const char *second_path;

static void *checked(void *memory)
{
	if (!memory || memory == MAP_FAILED)
		err(1, "cannot map or load");
	return memory;
}

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static int measure(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *context)
{
	struct image *image = context;

	image->start = NULL;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		size_t address = info->dlpi_addr + segment->p_vaddr;
		char *start = (char *)(address / PAGE * PAGE); // NOLINT(*-int-to-ptr)
		size_t span = round_up(address % PAGE + segment->p_memsz, PAGE);

		if (segment->p_type != PT_LOAD)
			continue;
		image->start = image->start ?: start;
		image->end = start + span;
		if (segment->p_flags & PF_X) {
			image->text = start;
			image->text_size = span;
			image->text_offset = segment->p_offset / PAGE * PAGE;
		}
	}
	return image->inside >= image->start && image->inside < image->end;
}

static struct image image_around(void *function)
{
	struct image image = { .inside = function };

	dl_iterate_phdr(measure, &image);
	return image;
}

static struct image load(const char *path)
{
	void *handle = checked(dlopen(path, RTLD_NOW));
	struct image image = image_around(checked(dlsym(handle, "twin_run")));

	image.handle = handle;
	return image;
}

KEEP static void via_first(void)
{
	((twin_run *)first.inside)(SECONDS);
}

KEEP static void via_second(void)
{
	((twin_run *)first.inside)(SECONDS);
}

/* These refer to nothing else, so they run wherever they are put. */
KEEP OWN_PAGE static void untouched(long count)
{
	while (count--)
		__asm__ volatile("");
}

KEEP OWN_PAGE static void patched(long count)
{
	while (count--)
		__asm__ volatile("");
	/* Keeps other functions out of this page. */
	__asm__ volatile(JUMP_OVER_PAGE);
}

KEEP static void repeat(count_down *function)
{
	for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;)
		function(1000000);
}

static void move(char *from, size_t size, char *to)
{
	checked(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

static void move_away(void)
{
	char *to =
		checked(mmap(NULL, (size_t)(first.end - first.start), PROT_NONE, ANONYMOUS, -1, 0));

	for (char *page = first.start; page < first.end; page += PAGE)
		move(page, PAGE, to + (page - first.start));
	first.inside = to + (first.inside - first.start);
}

/* The second of the two pages stays behind, which keeps the first from growing where it is. */
static void grow(void)
{
	struct image self = image_around(untouched);
	size_t offset = self.text_offset + (size_t)((char *)untouched - self.text);
	int fd = open("/proc/self/exe", O_RDONLY);
	char *old = checked(mmap(NULL, 2 * PAGE, CODE, MAP_PRIVATE, fd, (off_t)(offset - PAGE)));
	char *grown = checked(mremap(old, PAGE, 2 * PAGE, MREMAP_MAYMOVE));

	repeat((count_down *)(grown + PAGE));
}

static void reload(void)
{
	char *before = first.inside;

	dlclose(first.handle);
	first = load(second_path);
	if (first.inside != before)
		errx(1, "the second library has another address");
}

static void generate(void)
{
	dlclose(first.handle);
	if (mmap(first.text, first.text_size, DATA, ANONYMOUS, -1, 0) != first.text)
		errx(1, "the library's place is taken");
	memcpy(first.inside, untouched, 64);
	mprotect(first.text, first.text_size, CODE);
}

/* Puts `bytes` in place of the image's code. */
static void replace_text(const struct image *image, const char *bytes, const char *how)
{
	size_t size = image->text_size;
	char *staging;
	int fd;

	if (!strcmp(how, "fixed") || !strcmp(how, "writable")) {
		checked(mmap(image->text, size, CODE | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0));
		memcpy(image->text, bytes, size);
		if (!strcmp(how, "fixed"))
			mprotect(image->text, size, CODE);
	} else if (!strcmp(how, "mremap")) {
		staging = checked(mmap(NULL, size, DATA, ANONYMOUS, -1, 0));
		memcpy(staging, bytes, size);
		mprotect(staging, size, CODE);
		move(staging, size, image->text);
	} else {
		fd = memfd_create("text", strcmp(how, "huge") ? 0 : MFD_HUGETLB);
		size = round_up(size, strcmp(how, "huge") ? PAGE : HUGE_PAGE);
		if (ftruncate(fd, (off_t)size))
			err(1, "cannot make the copy's file");
		memcpy(checked(mmap(NULL, size, DATA, MAP_SHARED, fd, 0)), bytes, image->text_size);
		checked(mmap(image->text, size, CODE, MAP_SHARED | MAP_FIXED, fd, 0));
	}
}

static void copy_text(struct image to, struct image from, const char *how)
{
	char *bytes = memcpy(checked(malloc(from.text_size)), from.text, from.text_size);

	if (from.inside == (char *)patched)
		bytes[from.inside + PAGE / 2 - from.text] ^= 1;
	replace_text(&to, bytes, how);
	free(bytes);
}

static void join(const char *path)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, "0", 1) != 1)
		err(1, "cannot join %s", path);
	close(fd);
}

static void wait_for_input(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

static void take_step(const char *step)
{
	const char *argument = strchr(step, '=') ? strchr(step, '=') + 1 : "";

	if (!strcmp(step, "first")) {
		via_first();
	} else if (!strcmp(step, "second")) {
		via_second();
	} else if (!strcmp(step, "own")) {
		repeat(untouched);
		repeat(patched);
	} else if (!strcmp(step, "wait")) {
		wait_for_input();
	} else if (!strcmp(step, "over")) {
		move(load(second_path).text, first.text_size, first.text);
	} else if (!strcmp(step, "away")) {
		move_away();
	} else if (!strcmp(step, "grow")) {
		grow();
	} else if (!strcmp(step, "reload")) {
		reload();
	} else if (!strcmp(step, "generate")) {
		generate();
	} else if (!strcmp(step, "generated")) {
		repeat((count_down *)first.inside);
	} else if (!strncmp(step, "copy=", 5)) {
		copy_text(first, first, argument);
	} else if (!strncmp(step, "foreign=", 8)) {
		copy_text(first, load(second_path), argument);
	} else if (!strncmp(step, "self=", 5)) {
		copy_text(image_around(patched), image_around(patched), argument);
	} else if (!strncmp(step, "join=", 5)) {
		join(argument);
	} else {
		errx(2, "no such step: %s", step);
	}
}

/* Gives the step that ended the run. */
static void *take_steps(void *context)
{
	char **step = context;
	pthread_t thread;
	int status;

	for (; *step && strcmp(*step, "end") != 0; step++) {
		if (!strcmp(*step, "exec")) {
			execv(step[1], step + 1);
			err(1, "cannot run %s", step[1]);
		} else if (!strcmp(*step, "thread")) {
			pthread_create(&thread, NULL, take_steps, step + 1);
			pthread_join(thread, (void **)&step);
		} else if (strcmp(*step, "child") != 0) {
			take_step(*step);
		} else if (fork()) {
			_exit(wait(&status) < 0 || status);
		}
	}
	return step;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	first = load(argv[1]);
	second_path = argv[2];
	take_steps(argv + 3);
	/* The libraries' destructors may no longer be where the loader thinks. */
	_exit(0);
}
