/* Keeps the state of each sequence, and hands each payload to the part that understands it. */
#include "formats/perfetto/reader.h"

#include <stdio.h>

#include "formats/perfetto/cpu_samples.h"
#include "formats/perfetto/java_heap.h"
#include "formats/perfetto/native_heap.h"
#include "formats/perfetto/packets.h"

#define MAX_SEQUENCES 500000
#define FLAG_BEGINS 1
#define FLAG_NEEDS_IDS 2

/* The packets of one writer. */
struct sequence {
	u32 id;
	u32 clock;  /* for packets that name none */
	bool whole; /* no packet has been lost since its tables began */
	struct id_tables tables;
	struct sample_counts samples;
	struct open_dump dump;
	struct open_graph *graph;
};

struct reader {
	struct reading reading;
	struct packets packets;
	struct map sequence_ids;
	VEC(struct sequence *) sequences;
	struct clocks clocks;
	struct catalog catalog;
	struct names names;
	struct renames renames;
	struct cpu_samples samples;
	struct native_heaps native_heaps;
	struct java_heaps java_heaps;
	struct stamp first, last; /* of the CPU samples, whether they are wanted or not */
	bool has_stamps;
	u32 kinds; /* a bit for each kind of profile that the trace holds */
};

static const struct {
	const char *content, *mode;
} kinds[] = {
	[PROFILE_SAMPLES] = { "CPU samples", "perf" },
	[PROFILE_HEAP] = { "native heap dumps", "heap" },
	[PROFILE_JAVA_HEAP] = { "Java heap graphs", "java-heap" },
};

/* The payload `field` of `packet` as a `type`, or NULL if it is absent or damaged. */
#define PAYLOAD(reader, packet, field, type, what)                                                 \
	((packet)->has_##field ? packets_unpack(&(reader)->packets, &pfread__##type##__descriptor, \
						(packet)->field, what)                             \
			       : NULL)

/*
 * Without --mode, a trace with several kinds of profile will be refused. So once a second kind
 * shows, stop reading payloads: the message needs only the list of kinds.
 */
static bool wants(const struct reader *reader, enum profile_kind kind)
{
	const struct perfetto_read_options *options = reader->reading.options;

	return options->has_kind ? options->kind == kind : !(reader->kinds & (reader->kinds - 1));
}

static struct sequence *find_sequence(struct reader *reader, u32 id)
{
	struct reading *reading = &reader->reading;
	struct map_entry *entry = reading_slot(reading, &reader->sequence_ids, id);
	struct sequence *sequence = entry->pointer;

	if (sequence)
		return sequence;
	if (reader->sequences.count == MAX_SEQUENCES)
		reading_fail(reading, -EFBIG, "it has more than the limit of %d packet sequences",
			     MAX_SEQUENCES);
	if (!reading_ok(reading, vec_reserve(&reader->sequences, 1)))
		return NULL;
	sequence = entry->pointer = reading_calloc(reading, 1, sizeof(*sequence));
	if (sequence) {
		sequence->id = id;
		reader->sequences.items[reader->sequences.count++] = sequence;
	}
	return sequence;
}

/*
 * Applies a packet's changes to its sequence. Returns whether the rest of the packet can be
 * understood.
 */
static bool update_sequence(struct reader *reader, struct sequence *sequence,
			    const Pfread__Packet *packet)
{
	const Pfread__Defaults *defaults =
		PAYLOAD(reader, packet, defaults, defaults, "a sequence's header");
	const Pfread__Interned *interned =
		PAYLOAD(reader, packet, interned, interned, "a table of interned data");

	if (packet->begins_sequence || packet->sequence_flags & FLAG_BEGINS) {
		cpu_samples_settle(&reader->samples, &sequence->samples, &sequence->tables);
		id_tables_free(&sequence->tables);
		sequence->clock = 0;
		sequence->whole = true;
	} else if (packet->follows_loss) {
		sequence->whole = false;
	}
	if (defaults)
		sequence->clock = defaults->clock;
	/* After packets were lost, the writer may have restarted its ids without our seeing it. */
	if (interned && sequence->whole)
		id_tables_add_interned(&sequence->tables, &reader->reading, interned);
	return sequence->whole || !(packet->sequence_flags & FLAG_NEEDS_IDS);
}

static void read_descriptions(struct reader *reader, const Pfread__Packet *packet)
{
	const Pfread__Clocks *clocks = PAYLOAD(reader, packet, clocks, clocks, "a clock snapshot");
	const Pfread__Symbols *symbols =
		PAYLOAD(reader, packet, symbols, symbols, "a list of symbols");
	const Pfread__Renames *renames =
		PAYLOAD(reader, packet, renames, renames, "a deobfuscation map");
	const Pfread__Processes *processes =
		PAYLOAD(reader, packet, processes, processes, "a list of processes");
	const Pfread__Packages *packages =
		PAYLOAD(reader, packet, packages, packages, "a list of packages");

	if (clocks)
		clocks_add_snapshot(&reader->clocks, packet->sequence, clocks);
	if (symbols)
		names_add_symbols(&reader->names, symbols);
	if (renames)
		renames_add(&reader->renames, renames);
	if (processes)
		renames_add_processes(&reader->renames, processes);
	if (packages)
		renames_add_packages(&reader->renames, packages);
}

static void note_stamp(struct reader *reader, struct stamp stamp)
{
	if (!reader->has_stamps)
		reader->first = reader->last = stamp;
	reader->has_stamps = true;
	if (stamp.clock == reader->first.clock) {
		reader->first.ns = MIN_OF(reader->first.ns, stamp.ns);
		reader->last.ns = MAX_OF(reader->last.ns, stamp.ns);
	}
}

static void read_measurements(struct reader *reader, struct sequence *sequence,
			      const Pfread__Packet *packet)
{
	const Pfread__Sample *sample = PAYLOAD(reader, packet, sample, sample, "a CPU sample");
	const Pfread__Heap *heap = PAYLOAD(reader, packet, heap, heap, "a heap dump");
	const Pfread__Graph *graph = PAYLOAD(reader, packet, graph, graph, "a heap graph");
	struct stamp stamp = { 0 };

	if (packet->has_time)
		stamp = clocks_stamp(&reader->clocks, sequence->id,
				     packet->has_clock ? packet->clock : sequence->clock,
				     packet->time);
	reader->kinds |= (sample && cpu_sample_has_stack(sample)) << PROFILE_SAMPLES |
			 (heap && native_heap_has_samples(heap)) << PROFILE_HEAP |
			 (graph && graph->n_objects) << PROFILE_JAVA_HEAP;
	if (sample && packet->has_time && cpu_sample_has_stack(sample))
		note_stamp(reader, stamp);
	if (sample && wants(reader, PROFILE_SAMPLES))
		cpu_samples_add(&reader->samples, &sequence->samples, sample, stamp);
	if (heap && wants(reader, PROFILE_HEAP))
		native_heaps_add(&reader->native_heaps, sequence->id, &sequence->dump,
				 &sequence->tables, heap);
	if (graph && wants(reader, PROFILE_JAVA_HEAP))
		java_heaps_add(&reader->java_heaps, &sequence->graph, graph, stamp);
}

static void read_packets(struct reader *reader)
{
	struct reading *reading = &reader->reading;
	const Pfread__Packet *packet;

	while ((packet = packets_next(&reader->packets))) {
		struct sequence *sequence = find_sequence(reader, packet->sequence);

		if (sequence && update_sequence(reader, sequence, packet)) {
			read_descriptions(reader, packet);
			read_measurements(reader, sequence, packet);
		} else if (packet->has_sample || packet->has_heap || packet->has_graph) {
			reading_note(reading, FLAW_PACKET_WITHOUT_IDS, 1);
		}
	}
	for (size_t i = 0; i < reader->sequences.count && !reading->status; i++) {
		struct sequence *sequence = reader->sequences.items[i];

		cpu_samples_settle(&reader->samples, &sequence->samples, &sequence->tables);
		id_tables_free(&sequence->tables);
		reading_note(reading, FLAW_UNFINISHED_DUMP, sequence->dump.samples.count);
		java_heaps_abandon(&reader->java_heaps, &sequence->graph);
	}
}

static enum profile_kind choose_kind(struct reader *reader)
{
	const struct perfetto_read_options *options = reader->reading.options;
	enum profile_kind kind = options->kind;
	size_t size = 0, count = 0;
	char held[160] = "";

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!(reader->kinds & 1U << i))
			continue;
		size += (size_t)sprintf(held + size, "%s%s (--mode %s)", count++ ? ", " : "",
					kinds[i].content, kinds[i].mode);
		kind = options->has_kind ? kind : i;
	}
	if (!count)
		reading_fail(&reader->reading, -ENODATA,
			     "this Perfetto trace has no CPU samples, heap dumps or heap graphs");
	else if (!options->has_kind && count > 1)
		reading_fail(&reader->reading, -EINVAL, "choose one of what this trace holds: %s",
			     held);
	else if (!(reader->kinds & 1U << kind))
		reading_fail(&reader->reading, -ENODATA, "this trace has no %s; it holds %s",
			     kinds[kind].content, held);
	return kind;
}

/* Nothing says when a trace of dumps ends, so it is taken to go on for ever. */
static bool find_extent(const struct reader *reader, enum profile_kind kind, struct extent *whole)
{
	u64 snapshot = clocks_first_snapshot(&reader->clocks);
	s64 first = (s64)snapshot, last = INT64_MAX;

	if (kind == PROFILE_SAMPLES &&
	    (!reader->has_stamps || !clocks_convert(&reader->clocks, reader->first, &first) ||
	     !clocks_convert(&reader->clocks, reader->last, &last) || first < 0 || last < first))
		return false;
	whole->start = MIN_OF(snapshot ?: UINT64_MAX, (u64)first);
	whole->end = (u64)last;
	whole->start_ns = clocks_wall_time(&reader->clocks, whole->start);
	return true;
}

/* Returns whether the part's times are known. */
static bool choose_part(struct reader *reader, enum profile_kind kind)
{
	struct reading *reading = &reader->reading;
	const struct time_range *range = &reading->options->range;
	struct extent whole = { 0 };
	struct ktally_error why;
	bool known = find_extent(reader, kind, &whole);

	if (!known && time_range_is_set(range))
		reading_fail(reading, -ETIME, "its samples have no times that can be used");
	if (!known || !time_range_cut(range, whole, &reading->part, &why))
		return known;
	/* A range that misses all dumps is answered with a list of them, later. */
	if (kind != PROFILE_SAMPLES && why.code == -ERANGE)
		reading->part = (struct extent){ .is_cut_short = true };
	else
		reading_fail(reading, why.code, "%s", why.message);
	return known;
}

static void date_samples(const struct reading *reading, struct profile_list *list)
{
	vec_for_each(entry, &list->entries) {
		profile_set_extent(entry->profile, reading->part);
		if (reading->options->keep_times)
			profile_edit_header(entry->profile)->start_timestamp = reading->part.start;
	}
}

static void deliver(struct reader *reader, struct profile_list *list)
{
	struct reading *reading = &reader->reading;
	struct results results = {
		.reading = reading,
		.catalog = &reader->catalog,
		.names = &reader->names,
		.renames = &reader->renames,
		.list = list,
		.kind = choose_kind(reader),
	};
	bool dated;

	clocks_link(&reader->clocks);
	dated = choose_part(reader, results.kind) && results.kind == PROFILE_SAMPLES;
	names_find(&reader->names, &reader->catalog);
	if (reading->status)
		return;
	if (results.kind == PROFILE_HEAP)
		native_heaps_deliver(&reader->native_heaps, &reader->clocks, &results);
	else if (results.kind == PROFILE_JAVA_HEAP)
		java_heaps_deliver(&reader->java_heaps, &reader->clocks, &results);
	else
		cpu_samples_deliver(&reader->samples, &reader->clocks, &results);
	if (!results.begun && reading->options->pid)
		reading_fail(reading, -ENODATA, "this trace has no %s of process %u",
			     kinds[results.kind].content, reading->options->pid);
	else if (!results.begun)
		reading_fail(reading, -ENODATA, "none of this trace's %s can be used",
			     kinds[results.kind].content);
	else
		reading_ok(reading, profile_status(results.profile, NULL));
	if (dated && !reading->status)
		date_samples(reading, list);
	results_free(&results);
}

static void reader_free(struct reader *reader)
{
	for (size_t i = 0; i < reader->sequences.count; i++) {
		struct sequence *sequence = reader->sequences.items[i];

		id_tables_free(&sequence->tables);
		sample_counts_free(&sequence->samples);
		open_dump_free(&sequence->dump);
		open_graph_free(sequence->graph);
		free(sequence);
	}
	vec_free(&reader->sequences);
	map_free(&reader->sequence_ids);
	java_heaps_free(&reader->java_heaps);
	native_heaps_free(&reader->native_heaps);
	cpu_samples_free(&reader->samples);
	renames_free(&reader->renames);
	names_free(&reader->names);
	catalog_free(&reader->catalog);
	clocks_free(&reader->clocks);
	packets_free(&reader->packets);
	reading_free(&reader->reading);
}

int perfetto_read(struct input *input, const struct perfetto_read_options *options,
		  struct profile_list *list, struct ktally_error *err)
{
	struct reader reader = {
		.reading = { .options = options, .name = input_name(input), .err = err },
		.packets = { .reading = &reader.reading, .input = input },
		.clocks = { .reading = &reader.reading },
		.catalog = { .reading = &reader.reading },
		.names = { .reading = &reader.reading, .profile = profile_new() },
		.renames = { .reading = &reader.reading },
		.samples = { .reading = &reader.reading, .catalog = &reader.catalog },
		.native_heaps = { .reading = &reader.reading, .catalog = &reader.catalog },
		.java_heaps = { .reading = &reader.reading },
	};

	reader.reading.status =
		reader.names.profile ? input_inflate(input, err) : error_no_memory(err);
	read_packets(&reader);
	if (!reader.reading.status) {
		deliver(&reader, list);
		reading_warn_of_flaws(&reader.reading);
	}
	reader_free(&reader);
	return reader.reading.status;
}
