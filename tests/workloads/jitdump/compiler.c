/*
 * A stand-in for a compiler that writes ./jit-PID.dump. Its code is a copy of model(), which calls
 * an action on each of two lines. The action's name says which code must be its caller.
 *
 * Usage: compiler WORD...
 * It says "ready", and goes through the words when its standard input ends. "buffered", "shifted"
 * and "spin" come first, and choose how it writes and acts. The others are scenes.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../spin.h"

#define SLOT 256
#define TURNS 8

struct record {
	uint32_t type, size;
	uint64_t time;
};

typedef void action(void);

extern const char model_start[] __asm__("__start_copied"), model_end[] __asm__("__stop_copied");

static FILE *dump;
static char path[32], *arena;
static bool buffered, shifted, spins;
static uint64_t code_size, second_line, last_index, begun;

KEEP __attribute__((section("copied"))) static void model(action *act)
{
	act();
	act();
}

/* The second line starts where the first call returns to. */
KEEP static void find_second_line(void)
{
	if (!second_line)
		second_line = (uint64_t)((char *)__builtin_return_address(0) - model_start);
}

KEEP static void act(void)
{
	if (spins)
		spin(0.01);
	else
		getppid();
}

KEEP static void in_even(void)
{
	act();
}

KEEP static void in_odd(void)
{
	act();
}

KEEP static void in_nameless(void)
{
	act();
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void put(const void *bytes, size_t size)
{
	if (fwrite(bytes, size, 1, dump) != 1)
		abort();
}

static void put_start(uint32_t type, size_t size)
{
	put(&(struct record){ type, (uint32_t)(sizeof(struct record) + size), now() },
	    sizeof(struct record));
}

static void put_ids(void)
{
	put((uint32_t[]){ (uint32_t)getpid(), (uint32_t)gettid() }, 8);
}

static void finish_record(void)
{
	if (!buffered)
		fflush(dump);
}

static void open_dump(void)
{
	static char buffer[1 << 20];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (!dump ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		abort();
	setvbuf(dump, buffer, _IOFBF, sizeof(buffer));
	put((uint32_t[]){ 0x4a695444, 1, 40, 62, 0, (uint32_t)getpid() }, 24);
	put((uint64_t[]){ now(), 0 }, 16);
	finish_record();
}

static char *place_code(size_t offset)
{
	char *code = memcpy(arena + offset, model_start, code_size);

	__builtin___clear_cache(code, code + code_size);
	return code;
}

static void put_row(uint64_t address, uint32_t line, const char *file)
{
	put(&(uint64_t){ address + (shifted ? 64 : 0) }, 8);
	put((uint32_t[]){ line, 0 }, 8);
	put(file, strlen(file) + 1);
}

/* Its two calls are on `line` and on the next. */
static char *compile(size_t offset, const char *name, uint32_t line)
{
	static const char file[] = "/srv/shop.src";
	char *code = place_code(offset);
	uint64_t address = (uintptr_t)code;

	put_start(2, 16 + 2 * (16 + sizeof(file)));
	put((uint64_t[]){ address, 2 }, 16);
	put_row(address, line, file);
	put_row(address + second_line, line + 1, file);

	put_start(0, 40 + strlen(name) + 1 + code_size);
	put_ids();
	put((uint64_t[]){ address, address, code_size, ++last_index }, 32);
	put(name, strlen(name) + 1);
	put(code, code_size);
	finish_record();
	return code;
}

static char *move_last(const char *from, size_t offset)
{
	char *to = place_code(offset);

	put_start(1, 48);
	put_ids();
	put((uint64_t[]){ (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, code_size, last_index },
	    40);
	finish_record();
	return to;
}

/* While a file lags, ktally rounds the times of samples to 17 ms, or to a 32nd of the lag. */
static void let_time_pass(void)
{
	if (buffered)
		usleep((useconds_t)(20000 + (now() - begun) / 1000 / 30));
}

KEEP static void run(const char *code, action *callback)
{
	let_time_pass();
	((void (*)(action *))code)(callback);
	let_time_pass();
}

static void plain(void)
{
	run(compile(0, "even 計算", 10), in_even);
}

/* Each function overlaps the last one, and every other starts at the very same address. */
static void replace(unsigned int turns, unsigned int repeats)
{
	for (unsigned int turn = 0; turn < turns; turn++) {
		char name[32], *code;

		snprintf(name, sizeof(name), "%s_%02u", turn % 2 ? "odd" : "even", turn);
		code = compile(SLOT + turn % 4 / 2 * 8, name, 100 + 2 * turn);
		for (unsigned int i = 0; i < repeats; i++)
			run(code, turn % 2 ? in_odd : in_even);
	}
}

/* Other code takes the places that it leaves: one with a record, and one without. */
static void move(void)
{
	char *first = compile(2 * SLOT, "even_mover", 20), *second;

	run(first, in_even);
	second = move_last(first, 3 * SLOT);
	run(second, in_even);
	run(move_last(second, 4 * SLOT), in_even);
	run(compile(2 * SLOT, "odd_heir", 30), in_odd);
	run(place_code(3 * SLOT), in_nameless);
}

/* Code without a record runs where code with one will be. */
static void early(void)
{
	run(place_code(5 * SLOT), in_nameless);
	run(compile(5 * SLOT, "even_late", 40), in_even);
}

/* A perf map, which has no times, knows the code of early() and one function of its own. */
static void mapped(void)
{
	char name[32], *code = place_code(7 * SLOT);
	FILE *map;

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", getpid());
	map = fopen(name, "w");
	if (!map)
		abort();
	fprintf(map, "%p %x even_late\n%p %x odd_mapped\n", arena + 5 * SLOT, SLOT, code, SLOT);
	fclose(map);
	run(code, in_odd);
}

/* The same stack occurs before and after its code gets a record. */
static void tardy(void)
{
	static volatile unsigned int turns = 2;

	for (unsigned int turn = 0; turn < turns; turn++) {
		run(place_code(8 * SLOT), in_even);
		if (!turn)
			compile(8 * SLOT, "even_tardy", 70);
	}
}

/* The file stops within a record, and so does not tell that one of two functions is replaced. */
static void stall(void)
{
	char *kept = compile(9 * SLOT, "even_kept", 80);

	compile(10 * SLOT, "even_gone", 90);
	put_start(0, 1000);
	fflush(dump);
	run(kept, in_even);
	run(place_code(10 * SLOT + 4), in_odd);
}

/* The child runs its parent's code, and then its own at the same address. */
static void forks(void)
{
	char *code = compile(6 * SLOT, "even_inherited", 50);

	fflush(dump);
	if (!fork()) {
		run(code, in_even);
		fclose(dump);
		open_dump();
		run(compile(6 * SLOT, "odd_child", 60), in_odd);
		exit(0);
	}
	wait(NULL);
	run(code, in_even);
}

static void play(const char *word)
{
	if (!strcmp(word, "plain"))
		plain();
	else if (!strcmp(word, "replace"))
		replace(TURNS, 1);
	else if (!strcmp(word, "endless"))
		replace(UINT32_MAX, 75);
	else if (!strcmp(word, "move"))
		move();
	else if (!strcmp(word, "early"))
		early();
	else if (!strcmp(word, "mapped"))
		mapped();
	else if (!strcmp(word, "tardy"))
		tardy();
	else if (!strcmp(word, "stall"))
		stall();
	else if (!strcmp(word, "stop"))
		raise(SIGSTOP);
	else if (!strcmp(word, "forks"))
		forks();
	else if (!strcmp(word, "delete"))
		unlink(path);
}

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		buffered |= !strcmp(words[i], "buffered");
		shifted |= !strcmp(words[i], "shifted");
		spins |= !strcmp(words[i], "spin");
	}
	code_size = (uint64_t)(model_end - model_start);
	model(find_second_line);
	arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	open_dump();
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	begun = now();
	for (int i = 1; i < count; i++)
		play(words[i]);
	return 0;
}
