/* A jitdump file that grows in two steps must give the names that it gives when read in one. */
#include <string.h>
#include <unistd.h>

#include "binaries/file.h"
#include "runtimes/jitdump/function.h"

#define MAX_QUESTIONS 64

struct reading {
	struct dump dump;
	struct function function;
};

/* All zeroes if nothing is found. */
static struct source_line ask(struct reading *reading, int fd, u64 address, struct time_span when)
{
	struct source_line line = { 0 };
	const struct change *change;

	if (history_find(&reading->dump.history, address, when, &change) != VERDICT_FOUND)
		return line;
	if (address - change->start >= change->size || change->time > when.until ||
	    function_read(&reading->function, &reading->dump, fd, change))
		abort();
	line.name = reading->function.name;
	function_set_line(&reading->function, address - change->start, &line);
	return line;
}

static void compare(struct reading *whole, struct reading *grown, int fd, u64 address,
		    struct time_span when)
{
	struct source_line a = ask(whole, fd, address, when), b = ask(grown, fd, address, when);

	if (strcmp(a.name ?: "", b.name ?: "") != 0 || strcmp(a.file ?: "", b.file ?: "") != 0 ||
	    a.line != b.line)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct reading whole = { 0 }, grown = { 0 };
	int fd = file_from_memory(data, size);

	dump_update(&whole.dump, fd, size);
	dump_update(&grown.dump, fd, size / 2);
	dump_update(&grown.dump, fd, size);
	for (size_t i = 0; i < MIN_OF(whole.dump.history.indexed, MAX_QUESTIONS); i++) {
		struct change change = whole.dump.history.changes.items[i];

		compare(&whole, &grown, fd, change.start, ANY_TIME);
		compare(&whole, &grown, fd, change.start + change.size - 1,
			(struct time_span){ change.time, change.time });
	}
	if (history_has_reuse(&whole.dump.history) != history_has_reuse(&grown.dump.history))
		abort();
	function_free(&whole.function);
	function_free(&grown.function);
	dump_free(&whole.dump);
	dump_free(&grown.dump);
	close(fd);
	return 0;
}
