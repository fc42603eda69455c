#include "store/native.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/kinds.h"
#include "store/placement.h"

#define NOT_ASKED UINT32_MAX

/* One batch of questions, and the server's answer to it. */
struct batch {
	struct native *asked; /* the binary itself, or its stand-in */
	u64 *addresses;
	u32 *places; /* for each question: its index among the addresses, or NOT_ASKED */
	bool waiting;
	struct reply reply;
};

static const struct binary_kind native_kind;

struct native *native_of(struct binary *binary)
{
	return binary && binary->kind == &native_kind ? (struct native *)binary : NULL;
}

/* Lends the file's descriptor, or gives a negative code. */
static int native_file(struct native *native)
{
	int fd;

	if (native->fd >= 0)
		return native->fd;
	fd = native->source->open(native);
	if (fd >= 0)
		native->fd = store_keep(native->binary.store, fd);
	else if (!file_problem_is_passing(fd))
		native->problem = fd;
	return fd;
}

int binary_descriptor(struct binary_store *store, u64 id)
{
	struct native *native = native_of(store_get(store, id));

	return native && native->source->open && !native->problem ? native_file(native) : -ENOENT;
}

/* NULL with errno set. */
static struct errand *native_errand(struct native *native, struct request request,
				    void (*done)(struct errand *errand))
{
	bool seeks_files = request.type == REQUEST_TABLE || request.type == REQUEST_NAMES;
	int root = seeks_files && native->source->root ? native->source->root(native) : OWN_ROOT;
	struct binary_store *store = native->binary.store;
	struct errand *errand;

	request.binary = native->binary.id;
	errand = errand_new(&store->errands, &request, native->binary.path, root);
	if (errand) {
		errand->done = done;
		errand->context = store;
		errand->tag = native->opening.number;
	}
	return errand;
}

/* The binary that an answer is about. NULL if it has been forgotten meanwhile. */
static struct native *native_answered(const struct errand *errand)
{
	return native_of(store_get(errand->context, errand->job.request.binary));
}

static void forget_opening(struct native *native)
{
	struct opening *opening = &native->opening;

	native->binary.store->descriptors -= opening->descriptors;
	free(opening->segments);
	*opening = (struct opening){ .number = opening->number + 1 };
}

/* Notes what the server holds now. False if the binary has been closed since it was asked. */
static bool note_holdings(struct native *native, const struct errand *errand)
{
	const struct answer *answer = &errand->job.reply.answer;
	struct opening *opening = &native->opening;

	if (errand->tag != opening->number)
		return false;
	/* The server has closed it. */
	if (!answer->descriptors) {
		forget_opening(native);
		opening->failure = answer->status;
		return false;
	}
	native->binary.store->descriptors += answer->descriptors - opening->descriptors;
	opening->descriptors = answer->descriptors;
	opening->memory = answer->memory;
	opening->dwarf_memory = MIN_OF(answer->dwarf_memory, answer->memory);
	return true;
}

/* If memory has run out, the binary simply stays as it is. */
static bool native_tell(struct native *native, enum request_type type)
{
	struct errand *errand = native_errand(native, (struct request){ .type = type }, NULL);

	if (errand)
		errands_send(&native->binary.store->errands, errand);
	return errand;
}

static void native_close(struct native *native)
{
	if (native->opening.is_open && native_tell(native, REQUEST_CLOSE))
		forget_opening(native);
}

static void note_runtime(struct native *native, const struct runtime_layout *layout)
{
	if (native->runtime || !runtime_kind(layout->kind))
		return;
	/* If memory has run out, its stacks are only native. */
	native->runtime = malloc(sizeof(*layout));
	if (native->runtime)
		*native->runtime = *layout;
}

static void note_identity(struct native *native, const struct answer *answer)
{
	const struct build_id *now = &answer->identity.build_id;

	if (answer->status == FILE_CHANGED && now->size)
		native->has_other_build_id =
			memcmp(now->bytes, native->binary.build_id.bytes, now->size) != 0;
	if (answer->status && !file_problem_is_passing(answer->status))
		native->problem = answer->status;
	if (answer->status)
		return;
	native->stamp = answer->identity.stamp;
	note_runtime(native, &answer->identity.runtime);
	if (native->source->learns_build_id)
		native->binary.build_id = answer->identity.build_id;
}

/* Once the server's thread has stopped, nothing waits for an identity any more. */
static void identify_postponed(struct binary_store *store)
{
	while (store->postponed.count && !errands_are_crowded(&store->errands)) {
		struct native *native = native_of(
			store_get(store, store->postponed.items[--store->postponed.count]));

		if (!native)
			continue;
		native->binary.identifying = false;
		if (worker_fd(store->errands.worker) < 0)
			continue;
		store_make_room(store, false);
		native_identify(native);
	}
}

static void on_identity(struct errand *errand)
{
	struct native *native = native_answered(errand);

	if (native) {
		native->binary.identifying = false;
		note_identity(native, &errand->job.reply.answer);
	}
	identify_postponed(errand->context);
}

static void note_opening(struct errand *errand)
{
	struct native *native = native_answered(errand);
	struct reply *reply = &errand->job.reply;

	if (!native)
		return;
	note_identity(native, &reply->answer);
	if (!note_holdings(native, errand))
		return;
	native->opening.awaited = false;
	native->opening.failure = reply->answer.names_problem;
	native->opening.debug_only = reply->answer.identity.debug_only;
	native->opening.segments = reply->parts[PART_SEGMENTS];
	native->opening.segment_count = reply->answer.sizes[PART_SEGMENTS] / sizeof(struct segment);
	reply->parts[PART_SEGMENTS] = NULL;
}

static void on_open(struct errand *errand)
{
	note_opening(errand);
	identify_postponed(errand->context);
}

/* Prepares REQUEST_OPEN, or gives a negative code. */
static int open_errand(struct native *native, u32 flags, void (*done)(struct errand *errand),
		       struct errand **errand)
{
	struct request request = { .type = REQUEST_OPEN, .flags = flags };
	int fd = -1, status;

	if (native->problem)
		return native->problem;
	if (native->source->open && (fd = file_duplicate(native_file(native))) < 0)
		return fd;
	if (native->binary.store->options.no_lines)
		request.flags |= OPEN_NO_LINES;
	if (!strcmp(native->binary.path, "[vdso]"))
		request.flags |= OPEN_VDSO;
	request.stamp = native->stamp;
	request.build_id = native->binary.build_id;
	*errand = native_errand(native, request, done);
	if (*errand) {
		(*errand)->job.fd = fd;
		return 0;
	}
	status = errno ? -errno : -ENOMEM;
	file_close(&fd);
	return status;
}

void native_identify(struct native *native)
{
	struct binary_store *store = native->binary.store;
	struct errand *errand;

	if (native->binary.identifying || native->stamp.digest_kind != DIGEST_NONE)
		return;
	if (errands_are_crowded(&store->errands)) {
		native->binary.identifying = !vec_push(&store->postponed, native->binary.id);
	} else if (!open_errand(native, OPEN_BRIEFLY, on_identity, &errand)) {
		native->binary.identifying = true;
		errands_send(&store->errands, errand);
	}
}

/* Does not wait: later requests queue up behind this one. */
static void native_open(struct native *native)
{
	struct opening *opening = &native->opening;
	struct errand *errand;

	if (opening->is_open)
		return;
	opening->failure = open_errand(native, 0, on_open, &errand);
	if (opening->failure)
		return;
	opening->is_open = opening->awaited = true;
	errands_send(&native->binary.store->errands, errand);
}

static size_t table_size(const struct unwind_table *table)
{
	return table->row_count * sizeof(*table->rows) + table->rule_count * sizeof(*table->rules);
}

static void on_table(struct errand *errand)
{
	struct native *native = native_answered(errand);
	int status = errand->job.reply.answer.status;
	struct binary_store *store = errand->context;
	char *path;

	if (!native)
		return;
	note_holdings(native, errand);
	native->table_state = status == -ECANCELED ? TABLE_ABSENT : TABLE_PRESENT;
	native->table_is_used = true;
	native->table = reply_take_table(&errand->job.reply);
	store->table_bytes += table_size(&native->table);
	if (status != -E2BIG && status != -ENOMEM)
		return;
	path = text_to_printable(native->binary.path);
	log_warn(store->options.log,
		 "no unwind table for %s: %s; its frames are walked by frame pointers",
		 path ? path : "a binary", status == -E2BIG ? "it is too large" : "out of memory");
	free(path);
}

void native_ask_for_table(struct native *native)
{
	bool was_open = native->opening.is_open;
	struct errand *errand = NULL;

	native_open(native);
	if (native->opening.is_open)
		errand = native_errand(native, (struct request){ .type = REQUEST_TABLE }, on_table);
	if (errand) {
		native->table_state = TABLE_ASKED_FOR;
		errands_send(&native->binary.store->errands, errand);
	} else if (native->problem) {
		native->table_state = TABLE_PRESENT;
	}
	/* Its names may not be wanted for hours, and the server's descriptors count too. */
	if (!was_open)
		native_close(native);
}

void native_drop_table(struct native *native)
{
	native->binary.store->table_bytes -= table_size(&native->table);
	unwind_table_free(&native->table);
	native->table_state = TABLE_ABSENT;
}

static void warn_of_names(struct native *native, int problem)
{
	const char *cure = NULL;

	if (problem == FILE_UNPROVEN)
		cure = "give it with --build-id, or the file's tree with --symfs";
	else if (problem == -EMFILE)
		cure = "raise `ulimit -n`";
	else if (native->problem)
		cure = native->source->cure;
	binary_warn(&native->binary, problem, cure);
}

static void on_names(struct errand *errand)
{
	struct native *native = native_answered(errand);

	note_holdings(native, errand);
	native->batch->reply = errand->job.reply;
	native->batch->waiting = false;
	errand->job.reply = (struct reply){ 0 };
}

static u32 place_questions(const struct native *native, const struct question *questions,
			   size_t count)
{
	const struct opening *opening = &native->opening;
	struct placement placement = { PLACE_BY_FILE_OFFSET, opening->segments,
				       opening->segment_count };
	struct batch *batch = native->batch;
	u32 placed = 0;

	if (native->key.type == KEY_LINKED)
		placement.rule = PLACE_AS_LINKED;
	else if (native->key.type == KEY_KERNEL_IMAGE)
		placement.rule = PLACE_FROM_FIRST_CODE;
	else if (opening->debug_only)
		placement.rule = PLACE_BY_SIZE;
	for (size_t i = 0; i < count; i++) {
		u64 address = questions[i].address;

		batch->places[i] = NOT_ASKED;
		if (!placement_to_linked(&placement, questions[i].mapping, &address))
			continue;
		batch->addresses[placed] = address;
		batch->places[i] = placed++;
	}
	return placed;
}

/* Gives 0 if the batch has its reply. */
static int ask_for_names(struct native *native, const struct question *questions, size_t count)
{
	struct errands *errands = &native->binary.store->errands;
	struct request request = { .type = REQUEST_NAMES };
	struct batch *batch = native->batch;
	struct errand *errand;

	native_open(native);
	errands_wait(errands, &native->opening.awaited);
	if (!native->opening.is_open)
		return native->opening.failure ? native->opening.failure : -EBADF;
	if (native->source->is_too_new && native->source->is_too_new(native))
		return FILE_CHANGED;
	if (native->opening.failure)
		warn_of_names(native, native->opening.failure);
	request.address_count = place_questions(native, questions, count);
	errand = native_errand(native, request, on_names);
	if (!errand)
		return errno ? -errno : -ENOMEM;
	errand->job.addresses = batch->addresses;
	batch->waiting = true;
	errands_send(errands, errand);
	errands_wait(errands, &batch->waiting);
	return batch->reply.answer.status;
}

static int native_begin(struct binary *binary, const struct question *questions, size_t count)
{
	struct native *self = (struct native *)binary;
	struct native *native = self->source->stand_in ? self->source->stand_in(self) : NULL;
	struct batch *batch = calloc(1, sizeof(*batch));
	struct answer *answer;
	int status;

	if (!batch)
		return -ENOMEM;
	native = native ? native : self;
	self->batch = native->batch = batch;
	batch->asked = native;
	batch->addresses = calloc(count, sizeof(*batch->addresses));
	batch->places = calloc(count, sizeof(*batch->places));
	answer = &batch->reply.answer;
	status = batch->addresses && batch->places ? ask_for_names(native, questions, count)
						   : -ENOMEM;
	answer->status = status;
	if (status == -ENOMEM)
		return status;
	binary->build_id_misleads = status == FILE_CHANGED && !native->has_other_build_id;
	if (status || answer->names_problem)
		warn_of_names(native, status ? status : answer->names_problem);
	else if (answer->lines_problem)
		binary_warn_of(&native->binary, "lines or inlined calls", native->binary.path,
			       answer->lines_problem, NULL);
	return 0;
}

static int native_find(struct binary *binary, UNUSED const struct question *question, size_t index,
		       struct source_lines *lines)
{
	const struct batch *batch = ((struct native *)binary)->batch;

	if (!batch->reply.answer.status && batch->places[index] != NOT_ASKED)
		reply_get_lines(&batch->reply, batch->places[index], lines);
	return 0;
}

static void native_end(struct binary *binary)
{
	struct native *native = (struct native *)binary;
	struct batch *batch = native->batch;

	if (!batch)
		return;
	native->batch = batch->asked->batch = NULL;
	reply_clear(&batch->reply);
	free(batch->addresses);
	free(batch->places);
	free(batch);
}

static size_t native_memory(const struct binary *binary)
{
	return ((const struct native *)binary)->opening.memory;
}

static void native_shed(struct binary *binary, enum shed what)
{
	struct native *native = (struct native *)binary;
	struct opening *opening = &native->opening;

	/* Other binaries may be opened while this one waits for its names. */
	if (native->batch)
		return;
	switch (what) {
	case SHED_DWARF:
		if (opening->dwarf_memory && native_tell(native, REQUEST_DROP_DWARF)) {
			opening->memory -= opening->dwarf_memory;
			opening->dwarf_memory = 0;
		}
		break;
	case SHED_DESCRIPTORS:
		store_close(binary->store, &native->fd);
		/* fall through */
	case SHED_TABLES:
		native_close(native);
		break;
	case SHED_UNUSED:
		if (native->source->leave_stale_mount)
			native->source->leave_stale_mount(native);
		break;
	}
}

void native_adopt(struct native *native, int fd)
{
	native_close(native);
	store_close(native->binary.store, &native->fd);
	native->fd = store_keep(native->binary.store, fd);
	/* A file that was lost has been found again, but one that has changed stays changed. */
	if (native->problem != FILE_CHANGED)
		native->problem = 0;
}

void native_stamp_afresh(struct native *native, int fd)
{
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		native->stamp = file_stamp_from(&status);
}

static bool native_is_irreplaceable(const struct binary *binary)
{
	const struct native *native = (const struct native *)binary;
	struct stat status;

	return native->fd >= 0 && !fstat(native->fd, &status) && !status.st_nlink;
}

static void native_destroy(struct binary *binary)
{
	struct native *native = (struct native *)binary;

	native_shed(binary, SHED_DESCRIPTORS);
	forget_opening(native);
	native_drop_table(native);
	free(native->runtime);
	if (native->source->destroy)
		native->source->destroy(native);
}

static const struct binary_kind native_kind = {
	.begin = native_begin,
	.find = native_find,
	.end = native_end,
	.memory = native_memory,
	.shed = native_shed,
	.is_irreplaceable = native_is_irreplaceable,
	.destroy = native_destroy,
};

void *native_new(struct binary_store *store, const struct native_source *source, size_t size,
		 const struct binary_key *key, const char *path)
{
	struct native *native = store_add(store, &native_kind, size, path, &key->build_id);

	if (!native)
		return NULL;
	native->source = source;
	native->key = *key;
	native->fd = -1;
	return store_index(&native->binary, key) ? native : NULL;
}
