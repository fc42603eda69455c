#include "store/kernel_binary.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "binaries/places.h"
#include "store/listed.h"
#include "store/recorded.h"
#include "symbols/kernel.h"

/* Where an image may be whose address is hidden. On arm64 that is anywhere in the kernel's half. */
#define NARROW_AREA_START UINT64_C(0xffffffff80000000)
#define WIDE_AREA_START UINT64_C(0xffff000000000000)
#ifdef __x86_64__
#define IMAGE_AREA_START NARROW_AREA_START
#define IMAGE_AREA_END UINT64_C(0xffffffffc0000000)
#else
#define IMAGE_AREA_START WIDE_AREA_START
#define IMAGE_AREA_END UINT64_C(0xffffffffffff0000)
#endif

struct kernel_binary {
	struct binary binary;
	bool live;
	u64 anchor; /* the address that _text, _stext or the module had */

	/* Where its names come from in this run, if from anywhere. */
	bool running;
	struct kallsyms cached;
	struct binary *image;
	u64 shift;	     /* from a sampled address to one in that source */
	const char *only_of; /* the owner that a symbol must have, or NULL */

	char module[MODULE_NAME_SIZE];
};

/* The running kernel, which is read when it is first needed. NULL if out of memory. */
static struct kernel *kernel_of(struct binary_store *store)
{
	if (!store->kernel)
		store->kernel = kernel_new(store->options.log);
	return store->kernel;
}

static bool is_anchored_at_stext(const struct binary *binary)
{
	return strstr(binary->path, "_stext");
}

static u64 anchor_among(const struct kernel_binary *self, u64 text, u64 stext)
{
	return is_anchored_at_stext(&self->binary) || !text ? stext : text;
}

static u64 anchor_in(const struct kernel_binary *self, const struct kallsyms *symbols)
{
	return anchor_among(self, symbols->text, symbols->stext);
}

static int read_cached_symbols(struct kernel_binary *self)
{
	int fd = perf_cache_open(&self->binary.build_id, "kallsyms"), status;
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file) {
		file_close(&fd);
		return 0;
	}
	status = kallsyms_read(&self->cached, file);
	fclose(file);
	if (!anchor_in(self, &self->cached))
		kallsyms_free(&self->cached);
	return status == -ENOMEM ? status : 0;
}

static int begin_vmlinux(struct kernel_binary *self, const struct question *questions, size_t count)
{
	struct binary_key key = { .type = KEY_KERNEL_IMAGE, .build_id = self->binary.build_id };
	struct question *from_text = calloc(count, sizeof(*from_text));
	struct binary *image = recorded_refer(self->binary.store, key, "vmlinux", 0);
	struct profile_mapping text = { .start = self->anchor };
	int status = -ENOMEM;

	if (image && from_text) {
		for (size_t i = 0; i < count; i++)
			from_text[i] = (struct question){ questions[i].address, &text, ANY_TIME };
		self->image = image;
		status = image->kind->begin(image, from_text, count);
	}
	free(from_text);
	return status;
}

static int begin_recorded_image(struct kernel_binary *self, struct kernel *kernel,
				const struct question *questions, size_t count)
{
	const struct build_id *build_id = &self->binary.build_id;
	bool same = build_id->size ? build_id_matches(build_id, &kernel->build_id)
				   : self->binary.store->host.recorded_ns;
	int status = 0;

	if (!self->anchor) {
		binary_warn(&self->binary, FILE_UNPLACED, NULL);
		return 0;
	}
	if (same && kernel->text) {
		self->shift = anchor_among(self, kernel->text, kernel->stext) - self->anchor;
		self->running = build_id->size || !self->shift;
		/* After another boot, only the image is where it was, relative to its start. */
		self->only_of = self->shift || !self->binary.store->host.recorded_ns ? "" : NULL;
	}
	if (self->running)
		return 0;
	if (!build_id->size) {
		binary_warn(&self->binary, FILE_UNPROVEN, "give it with --build-id");
		return 0;
	}
	if (!self->cached.table.symbols.count)
		status = read_cached_symbols(self);
	if (status || !self->cached.table.symbols.count)
		return status ? status : begin_vmlinux(self, questions, count);
	self->shift = anchor_in(self, &self->cached) - self->anchor;
	self->only_of = "";
	return 0;
}

static int begin_module(struct kernel_binary *self, struct kernel *kernel)
{
	const struct build_id *wanted = &self->binary.build_id;
	bool this_boot = self->live || self->binary.store->host.recorded_ns;
	int status = kernel_read_modules(kernel);
	struct build_id actual;

	vec_for_each(module, &kernel->modules) {
		if (strcmp(module->name, self->module) != 0)
			continue;
		kernel_module_build_id(module, &actual);
		self->shift = module->start - self->anchor;
		self->running = wanted->size ? build_id_matches(wanted, &actual)
					     : this_boot && !self->shift;
		/* A module's size counts its data too, so its mapping may cover later code. */
		self->only_of = this_boot && !self->shift ? NULL : self->module;
	}
	if (!self->running && !kernel->text)
		kernel_warn_if_hidden(kernel);
	else if (!self->running)
		binary_warn(&self->binary, -ENOENT, "modules are named only while they are loaded");
	return status;
}

static int kernel_begin(struct binary *binary, const struct question *questions, size_t count)
{
	struct kernel_binary *self = (struct kernel_binary *)binary;
	struct kernel *kernel = kernel_of(binary->store);

	if (!kernel)
		return -ENOMEM;
	self->running = false;
	if (*self->module)
		return begin_module(self, kernel);
	if (!self->live)
		return begin_recorded_image(self, kernel, questions, count);
	self->running = true;
	return 0;
}

static int kernel_find(struct binary *binary, const struct question *question, size_t index,
		       struct source_lines *lines)
{
	struct kernel_binary *self = (struct kernel_binary *)binary;
	u64 address = question->address + self->shift;
	struct kernel_symbol symbol = { 0 };

	if (self->image)
		return self->image->kind->find(self->image, question, index, lines);
	if (!self->running)
		symbol.owner = kallsyms_find(&self->cached, address, lines->buffer);
	else if (kernel_find_symbol(binary->store->kernel, address, lines->buffer, &symbol))
		return -ENOMEM;
	/* A program that was announced has its own mapping, so this sample is from before it. */
	if (symbol.size &&
	    listed_has_ksymbol(binary->store, lines->buffer, symbol.start, symbol.size))
		return 0;
	if (symbol.owner && (!self->only_of || !strcmp(symbol.owner, self->only_of)))
		source_lines_set(lines, lines->buffer);
	return 0;
}

static void kernel_end(struct binary *binary)
{
	struct kernel_binary *self = (struct kernel_binary *)binary;

	if (self->image)
		self->image->kind->end(self->image);
	self->image = NULL;
}

static void kernel_destroy(struct binary *binary)
{
	kallsyms_free(&((struct kernel_binary *)binary)->cached);
}

/* "[name]" from that, or from the path of the module's file. */
static void module_name(const char *path, char name[MODULE_NAME_SIZE])
{
	const char *base = *path == '[' ? path + 1 : basename(path);

	snprintf(name, MODULE_NAME_SIZE, "[%.*s]",
		 (int)MIN_OF(strcspn(base, "]."), MODULE_NAME_SIZE - 3), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
}

static u64 add_binary(struct binary_store *store, enum key_type type, const struct mmap_event *mmap)
{
	static const struct binary_kind kind = { .begin = kernel_begin,
						 .find = kernel_find,
						 .end = kernel_end,
						 .destroy = kernel_destroy };
	bool image = !strncmp(mmap->path, KERNEL_NAME, strlen(KERNEL_NAME)) ||
		     !strncmp(basename(mmap->path), "vmlinux", strlen("vmlinux"));
	u64 anchor = image && mmap->offset ? mmap->offset : mmap->start;
	struct binary_key key = { .type = type, .build_id = mmap->build_id, .numbers = { anchor } };
	struct kernel_binary *self = store_find(store, &key, mmap->path);

	if (self)
		return self->binary.id;
	self = store_add(store, &kind, sizeof(*self), mmap->path, &mmap->build_id);
	if (!self)
		return 0;
	self->live = type == KEY_KERNEL;
	self->anchor =
		image && (anchor == NARROW_AREA_START || anchor == WIDE_AREA_START) ? 0 : anchor;
	if (!image)
		module_name(mmap->path, self->module);
	return store_index(&self->binary, &key);
}

u64 kernel_refer(struct binary_store *store, const struct mmap_event *mmap)
{
	return add_binary(store, KEY_RECORDED_KERNEL, mmap);
}

void binary_store_note_unloaded(struct binary_store *store, const struct ksymbol_event *ksymbol)
{
	if (store->kernel && store->kernel->live)
		kernel_note_unloaded(store->kernel, ksymbol);
}

static int send_mapping(struct binary_store *store, u64 time, struct mmap_event mmap,
			const struct event_sink *sink, struct ktally_error *err)
{
	struct event event = { .type = EVENT_MMAP, .pid = KERNEL_PID, .time = time, .mmap = mmap };

	event.mmap.prot = PROT_READ | PROT_EXEC;
	event.mmap.flags = MAP_PRIVATE;
	event.mmap.binary = add_binary(store, KEY_KERNEL, &mmap);
	if (!event.mmap.binary)
		return error_no_memory(err);
	return sink->event(sink->context, &event, err);
}

/* Ends a mapping where the next module starts. */
static u64 clipped_size(struct kernel *kernel, u64 start, u64 size)
{
	vec_for_each(module, &kernel->modules)
		if (module->start > start)
			return MIN_OF(size, module->start - start);
	return size;
}

static struct mmap_event image_mapping(struct kernel *kernel)
{
	struct mmap_event mmap = { .start = IMAGE_AREA_START,
				   .size = IMAGE_AREA_END - IMAGE_AREA_START,
				   .offset = kernel->text,
				   .path = KERNEL_NAME "_text",
				   .build_id = kernel->build_id };

	if (kernel->text) {
		mmap.start = kernel->text;
		mmap.size = clipped_size(kernel, mmap.start,
					 MIN_OF(IMAGE_SIZE, IMAGE_AREA_END - mmap.start));
	}
	return mmap;
}

int binary_store_describe_kernel(struct binary_store *store, u64 time,
				 const struct event_sink *sink, struct ktally_error *err)
{
	struct kernel *kernel = kernel_of(store);
	int status;

	kernel_expire(kernel);
	if (!kernel || kernel_read_modules(kernel))
		return error_no_memory(err);
	kernel->live = true;
	kernel_warn_if_hidden(kernel);
	status = send_mapping(store, time, image_mapping(kernel), sink, err);
	for (size_t i = 0; i < kernel->modules.count && !status; i++) {
		struct kernel_module module = kernel->modules.items[i];
		struct mmap_event mmap = { .start = module.start,
					   .size = clipped_size(kernel, module.start, module.size),
					   .path = module.name };

		kernel_module_build_id(&module, &mmap.build_id);
		status = send_mapping(store, time, mmap, sink, err);
	}
	return status;
}
