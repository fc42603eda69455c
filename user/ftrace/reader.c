#include "ftrace/reader.h"

#include <event-parse.h>
#include <kbuffer.h>
#include <stdlib.h>
#include <unistd.h>

/* An absolute time in a record has only these bits. The higher ones come from its page. */
#define RECORD_TIME_MASK ((UINT64_C(1) << 59) - 1)

struct page {
	struct page *next;
	u8 data[];
};

struct cpu {
	int pipe;
	u32 number;
	struct kbuffer *parser; /* points into `first` whenever `next.data` is set */
	struct page *first, *last;
	struct raw_record next;
};

struct trace_reader {
	size_t page_size;
	struct page *spare;
	struct cpu **heap; /* the CPUs that have a record, ordered by its time */
	size_t heap_size;
	bool top_is_taken; /* the caller is still using the top CPU's record */
	size_t cpu_count;
	struct cpu cpus[];
};

static void drop_page(struct cpu *cpu)
{
	struct page *page = cpu->first;

	cpu->first = page->next;
	free(page);
}

/* Moves on to the CPU's next record, and tells whether there is one. */
static bool advance(struct cpu *cpu)
{
	unsigned long long time = 0;
	const u8 *data = NULL;
	int lost = 0;

	if (cpu->next.data) {
		data = kbuffer_next_event(cpu->parser, &time);
		if (!data)
			drop_page(cpu);
	}
	while (!data && cpu->first) {
		kbuffer_load_subbuffer(cpu->parser, cpu->first->data);
		data = kbuffer_read_event(cpu->parser, &time);
		lost = kbuffer_missed_events(cpu->parser) ?: lost;
		if (!data)
			drop_page(cpu);
	}
	cpu->next = (struct raw_record){ .cpu = cpu->number, .data = data };
	if (!data)
		return false;
	cpu->next.time = time | (kbuffer_subbuf_timestamp(cpu->parser, cpu->first->data) &
				 ~RECORD_TIME_MASK);
	cpu->next.size = (size_t)kbuffer_event_size(cpu->parser);
	cpu->next.follows_gap = lost != 0;
	cpu->next.lost = (u64)MAX_OF(lost, 0);
	return true;
}

static void sift_down(struct trace_reader *reader, size_t at)
{
	struct cpu **heap = reader->heap;

	for (size_t child; (child = 2 * at + 1) < reader->heap_size; at = child) {
		struct cpu *parent = heap[at];

		if (child + 1 < reader->heap_size &&
		    heap[child + 1]->next.time < heap[child]->next.time)
			child++;
		if (parent->next.time <= heap[child]->next.time)
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static void release_top(struct trace_reader *reader)
{
	if (!reader->top_is_taken)
		return;
	reader->top_is_taken = false;
	if (!advance(reader->heap[0]))
		reader->heap[0] = reader->heap[--reader->heap_size];
	sift_down(reader, 0);
}

bool trace_reader_next(struct trace_reader *reader, u64 until, struct raw_record *record)
{
	release_top(reader);
	if (!reader->heap_size || reader->heap[0]->next.time > until)
		return false;
	*record = reader->heap[0]->next;
	reader->top_is_taken = true;
	return true;
}

static int fill_cpu(struct trace_reader *reader, struct cpu *cpu, u64 until,
		    struct ktally_error *err)
{
	struct page *page;

	do {
		ssize_t size;

		page = reader->spare ? reader->spare : malloc(sizeof(*page) + reader->page_size);
		if (!page)
			return error_no_memory(err);
		reader->spare = page;
		size = TEMP_FAILURE_RETRY(read(cpu->pipe, page->data, reader->page_size));
		/* A CPU that has never been online has no buffer yet. */
		if (size < 0 && errno != EAGAIN && errno != ENODEV)
			return error_errno(err, "cannot read the trace of CPU %u", cpu->number);
		if (size <= 0)
			return 0;
		reader->spare = page->next = NULL;
		*(cpu->first ? &cpu->last->next : &cpu->first) = page;
		cpu->last = page;
	} while (kbuffer_subbuf_timestamp(cpu->parser, page->data) <= until);
	return 0;
}

int trace_reader_fill(struct trace_reader *reader, u64 until, struct ktally_error *err)
{
	int status = 0;

	release_top(reader);
	reader->heap_size = 0;
	for (struct cpu *cpu = reader->cpus; cpu < reader->cpus + reader->cpu_count; cpu++) {
		if (!status)
			status = fill_cpu(reader, cpu, until, err);
		if (cpu->next.data || advance(cpu))
			reader->heap[reader->heap_size++] = cpu;
	}
	for (size_t at = reader->heap_size / 2; at-- > 0;)
		sift_down(reader, at);
	return status;
}

static int open_cpus(struct trace_reader *reader, struct ktally_ftrace *ftrace,
		     struct tep_handle *layout, int count, struct ktally_error *err)
{
	enum kbuffer_long_size long_size =
		tep_get_header_page_size(layout) == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4;

	reader->page_size = (size_t)tep_get_sub_buffer_size(layout);
	reader->heap = calloc((size_t)count, sizeof(*reader->heap));
	if (!reader->heap)
		return error_no_memory(err);
	for (int i = 0; i < count; i++) {
		struct cpu *cpu = &reader->cpus[i];

		cpu->number = (u32)i;
		cpu->pipe = ktally_ftrace_open_cpu_pipe(ftrace, i, err);
		if (cpu->pipe < 0)
			return cpu->pipe;
		reader->cpu_count++;
		cpu->parser = kbuffer_alloc(long_size, KBUFFER_ENDIAN_SAME_AS_HOST);
		if (!cpu->parser)
			return error_no_memory(err);
	}
	return 0;
}

int trace_reader_new(struct ktally_ftrace *ftrace, struct trace_reader **result,
		     struct ktally_error *err)
{
	int count = ktally_ftrace_cpu_count(ftrace, err), status;
	struct tep_handle *layout;
	struct trace_reader *reader;
	char *format;

	status = count < 0 ? count : ktally_ftrace_read_page_header_format(ftrace, &format, err);
	if (status)
		return status;
	layout = tep_alloc();
	reader = calloc(1, sizeof(*reader) + (size_t)count * sizeof(struct cpu));
	if (!layout || !reader)
		status = error_no_memory(err);
	else if (tep_parse_header_page(layout, format, strlen(format), sizeof(long)) ||
		 tep_get_sub_buffer_size(layout) <= 0)
		status =
			error_set(err, -EBADMSG, "cannot understand events/header_page in tracefs");
	else
		status = open_cpus(reader, ftrace, layout, count, err);
	tep_free(layout);
	free(format);
	if (status)
		trace_reader_free(reader);
	else
		*result = reader;
	return status;
}

void trace_reader_free(struct trace_reader *reader)
{
	if (!reader)
		return;
	for (struct cpu *cpu = reader->cpus; cpu < reader->cpus + reader->cpu_count; cpu++) {
		while (cpu->first)
			drop_page(cpu);
		kbuffer_free(cpu->parser);
		close(cpu->pipe);
	}
	free(reader->spare);
	free(reader->heap);
	free(reader);
}
