/*
 * Plays a binary server that has been taken over. The first byte chooses a request, and the rest is
 * XORed into what a sound server would send. Whatever the caller accepts is then put to use.
 */
#include <sys/socket.h>

#include "binaries/file.h"
#include "binaries/places.h"
#include "runtimes/kinds.h"
#include "runtimes/node/node.h"
#include "server/remote.h"
#include "store/placement.h"
#include "tests/fuzz/walks.h"
#include "tests/workloads/node/small_heap.h"

#define ADDRESS_COUNT 2
#define WITH_QUERY 0x80

struct stream {
	u8 bytes[16384];
	size_t size;
};

static void add(struct stream *stream, const void *data, size_t size)
{
	memcpy(stream->bytes + stream->size, data, size);
	stream->size += size;
}

static void add_answer(struct stream *stream, u32 type)
{
	static const struct segment segment = { 0, 0x1000, 0x1000, true };
	static const struct unwind_row rows[] = { { 0, 0 }, { 16, 1 }, { 32, 0 } };
	static const struct unwind_rule rules[] = { { RULE_OFFSET, 7, .cfa_offset = 8 },
						    { RULE_DEREF, 6, .cfa_offset = 16 } };
	static const struct name_result results[ADDRESS_COUNT] = { { 0, 1, 0 } };
	static const struct name_line line = { 0, 6, 10, 3, 1 };
	static const char text[] = "_Z1fv\0f()\0a.cc";
	static const struct iovec parts[][PART_COUNT] = {
#define PART(object) { (void *)&(object), sizeof(object) }
		[REQUEST_OPEN] = { PART(segment) },
		[REQUEST_TABLE] = { PART(rows), PART(rules) },
		[REQUEST_NAMES] = { PART(results), PART(line), PART(text) },
	};
	struct message message = { MESSAGE_ANSWER, { .descriptors = 1 } };
	struct runtime_layout *layout = &message.answer.identity.runtime;

	while (runtime_kind(layout->kind) != &node_runtime)
		layout->kind++;
	layout->readable = true;
	memcpy(layout->words, &small_layout, sizeof(small_layout));
	for (int i = 0; i < PART_COUNT; i++)
		message.answer.sizes[i] = parts[type][i].iov_len;
	add(stream, &message, sizeof(message));
	for (int i = 0; i < PART_COUNT && parts[type][i].iov_len; i++)
		add(stream, parts[type][i].iov_base, parts[type][i].iov_len);
}

/* Only the checks of the query are of interest, and no file of this machine should be opened. */
static int open_nothing(UNUSED void *context, struct file_query *query)
{
	struct places places = { .path = "/bin/a", .root = -1 };

	return query->build_id.size && query->build_id.size <= BUILD_ID_MAX
		       ? -ENOENT
		       : places_open_next(&places, query);
}

static void use_layout(const struct runtime_layout *layout, const struct unwind_table *table)
{
	const struct runtime_kind *runtime = runtime_kind(layout->kind);
	struct runtime_process process = { .layout = layout };
	char version[RUNTIME_VERSION_SIZE] = "";
	struct generated_rules rules = { 0 };
	static struct small_heap heap;
	u64 words[PROCESS_WORDS] = { 0 };
	void *state = NULL;

	if (!runtime || strlen(layout->version) >= sizeof(layout->version))
		return;
	if (runtime->is_anchor)
		runtime->is_anchor(layout, 16);
	if (runtime->continues_loop)
		runtime->continues_loop(layout, (u64[RUNTIME_LOOP_CALLERS]){ 0, 16, 32 });
	if (runtime->generated_rules && table->row_count)
		runtime->generated_rules(layout, table, &rules);
	small_heap_make(&heap);
	process.memory = file_from_memory(heap.words, sizeof(heap.words));
	if (runtime->prepare && !runtime->prepare(&process, words, version, &state)) {
		for (size_t i = 0; runtime->fetch_code && i < ARRAY_SIZE(heap.references); i++) {
			runtime_code code = { 0 };

			runtime->fetch_code(&process, state, &heap.references[i],
					    sizeof(*heap.references), &code);
			vec_free(&code);
		}
		if (state)
			runtime->free(state);
	}
	close(process.memory);
}

static void use_segments(const struct reply *reply)
{
	struct placement placement = { 0, reply->parts[PART_SEGMENTS],
				       reply->answer.sizes[PART_SEGMENTS] /
					       sizeof(struct segment) };
	static const enum placement_rule rules[] = { PLACE_BY_FILE_OFFSET, PLACE_BY_SIZE };

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		placement.rule = rules[i];
		placement_to_linked(&placement, &(struct profile_mapping){ .limit = 0x1000 },
				    &(u64){ 16 });
	}
}

static void use_names(const struct reply *reply)
{
	static struct source_lines lines;

	for (size_t i = 0; i < ADDRESS_COUNT; i++) {
		reply_get_lines(reply, i, &lines);
		for (const struct source_line *line = lines.items; line < lines.items + lines.count;
		     line++)
			if (MAX_OF(strlen(line->name), strlen(line->file)) +
				    strlen(line->system_name) >=
			    2 * reply->answer.sizes[PART_TEXT])
				abort();
	}
}

static void use(struct reply *reply, u32 type, const struct stream *stream)
{
	struct unwind_table table = { 0 };

	/* As in the store, a table is taken whatever the status is. */
	if (type == REQUEST_TABLE)
		table = reply_take_table(reply);
	else if (type == REQUEST_OPEN)
		use_segments(reply);
	else if (!reply->answer.status)
		use_names(reply);
	if (table.row_count)
		walk_from_rows(&table, stream->bytes, stream->size);
	file_problem(reply->answer.status);
	use_layout(&reply->answer.identity.runtime, &table);
	unwind_table_free(&table);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct stream stream;
	struct call call = { .fd = -1,
			     .addresses = (u64[ADDRESS_COUNT]){ 0 },
			     .finder.open_next = open_nothing };
	struct allowance allowance = { .memory = 1 << 20, .dwarf = true, .scratch = -1 };
	struct reply reply = { 0 };
	int ends[2];

	if (!size || size > sizeof(stream.bytes) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 0;
	call.request.type = (data[0] & ~WITH_QUERY) % (REQUEST_NAMES + 1);
	call.request.address_count = call.request.type == REQUEST_NAMES ? ADDRESS_COUNT : 0;
	stream = (struct stream){ 0 };
	if (data[0] & WITH_QUERY) {
		add(&stream, &(struct message){ .type = MESSAGE_QUERY }, sizeof(struct message));
		add(&stream, &(struct file_query){ .kind = FILE_KIND_DEBUG, .name = "a.debug" },
		    sizeof(struct file_query));
	}
	add_answer(&stream, call.request.type);
	for (size_t i = 1; i < size; i++)
		stream.bytes[i - 1] ^= data[i];
	stream.size = MAX_OF(stream.size, size - 1);
	if (write(ends[1], stream.bytes, stream.size) < 0 || shutdown(ends[1], SHUT_WR))
		abort();
	if (!remote_call(&(struct channel){ .fd = ends[0] }, &call, &allowance, &reply))
		use(&reply, call.request.type, &stream);
	else if (size == 1)
		abort();
	reply_clear(&reply);
	close(ends[0]);
	close(ends[1]);
	return 0;
}
