#include "capture/heap_doubts.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "capture/heap_library.h"
#include "preload/protocol.h"

#define HOW_TO_PRELOAD                                                                             \
	"start it with LD_PRELOAD=" HEAP_LIBRARY_NAME ", which is installed with ktally, or let "  \
	"record start it, by naming it after --. -e page-faults shows which stacks make any "      \
	"process grow"

enum cause {
	CAUSE_STATIC,
	CAUSE_NOT_PRELOADED,
	CAUSE_OWN_ALLOCATOR,
	CAUSE_OTHER_COPY,
	CAUSE_COUNT,
};

/* What a descendant of the command has mapped since its exec. */
struct image {
	char *program;
	u32 other_files;
	bool has_library, has_other_copy;
};

struct heap_doubts {
	const struct capture_options *options;
	const struct sampler *sampler; /* NULL if allocations are not sampled */
	struct map images;
	bool warned[CAUSE_COUNT], warned_at_all, seen_library;
};

struct heap_doubts *heap_doubts_new(const struct capture_options *options)
{
	struct heap_doubts *doubts = calloc(1, sizeof(*doubts));

	if (!doubts)
		return NULL;
	doubts->options = options;
	for (size_t i = 0; i < options->sampler_count; i++)
		if (options->samplers[i].unit == WEIGHT_BYTES)
			doubts->sampler = &options->samplers[i];
	return doubts;
}

static void image_free(struct image *image)
{
	if (image)
		free(image->program);
	free(image);
}

void heap_doubts_free(struct heap_doubts *doubts)
{
	if (!doubts)
		return;
	map_for_each(entry, &doubts->images)
		image_free(entry->pointer);
	map_free(&doubts->images);
	free(doubts);
}

static void warn_once(struct heap_doubts *doubts, enum cause cause, u32 pid)
{
	static const char *const reasons[CAUSE_COUNT] = {
		[CAUSE_STATIC] = "it is linked statically, so no library can be preloaded; link it "
				 "dynamically",
		[CAUSE_NOT_PRELOADED] = "it did not load " HEAP_LIBRARY_NAME
					"; keep LD_PRELOAD set and its file in reach",
		[CAUSE_OWN_ALLOCATOR] =
			"its own malloc comes first, of which only mmap shows; link the allocator "
			"as a shared library, and preload it after " HEAP_LIBRARY_NAME,
		[CAUSE_OTHER_COPY] = "it preloads a copy of " HEAP_LIBRARY_NAME
				     " in place of this recording's; attach to it with -p",
	};
	const struct image *image = map_get(&doubts->images, pid);

	if (!doubts->warned[cause])
		log_warn(doubts->options->log,
			 "the allocations of %s (pid %u) are not seen: %s, or use -e page-faults",
			 image && image->program ? image->program : "a program", pid,
			 reasons[cause]);
	doubts->warned[cause] = doubts->warned_at_all = true;
}

/* The kernel maps the loader. With no file beyond that one, the program did not get to start. */
static void image_judge(struct heap_doubts *doubts, u32 pid)
{
	const struct image *image = map_get(&doubts->images, pid);

	if (!image || !image->program || image->has_library)
		return;
	if (image->has_other_copy)
		warn_once(doubts, CAUSE_OTHER_COPY, pid);
	else if (image->other_files != 1)
		warn_once(doubts, image->other_files ? CAUSE_NOT_PRELOADED : CAUSE_STATIC, pid);
}

static void image_end(struct heap_doubts *doubts, u32 pid)
{
	image_judge(doubts, pid);
	image_free(map_get(&doubts->images, pid));
	map_remove(&doubts->images, pid);
}

static int image_begin(struct heap_doubts *doubts, u32 pid, struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&doubts->images, pid);

	if (entry)
		entry->pointer = calloc(1, sizeof(struct image));
	return entry && entry->pointer ? 0 : error_no_memory(err);
}

static int image_map(struct heap_doubts *doubts, u32 pid, const struct mmap_event *mmap,
		     struct ktally_error *err)
{
	struct image *image = map_get(&doubts->images, pid);

	if (!image || !mmap->inode)
		return 0;
	if (!image->program)
		return (image->program = strdup(mmap->path)) ? 0 : error_no_memory(err);
	image->other_files += strcmp(mmap->path, image->program) != 0;
	if (heap_library_is_offered(doubts->options->heap_library, mmap->path))
		image->has_library = true;
	else if (heap_library_is_at(mmap->path))
		image->has_other_copy = true;
	return 0;
}

int heap_doubts_note(struct heap_doubts *doubts, const struct event *event,
		     struct ktally_error *err)
{
	bool execs = event->type == EVENT_COMM && event->comm.exec;

	if (!doubts->sampler)
		return 0;
	doubts->seen_library |= event->type == EVENT_MMAP && heap_library_is_at(event->mmap.path);
	if (!doubts->options->heap_library)
		return 0;
	if (event->type == EVENT_MMAP)
		return image_map(doubts, event->pid, &event->mmap, err);
	if (execs || (event->type == EVENT_EXIT && event->pid == event->tid))
		image_end(doubts, event->pid);
	return execs && !event->comm.may_go_on ? image_begin(doubts, event->pid, err) : 0;
}

void heap_doubts_note_own_allocator(struct heap_doubts *doubts, u32 pid)
{
	warn_once(doubts, CAUSE_OWN_ALLOCATOR, pid);
}

int heap_doubts_start(const struct heap_doubts *doubts, const struct uprobes *uprobes,
		      struct ktally_error *err)
{
	const struct capture_options *options = doubts->options;
	const struct target *target = &options->target;
	/* An agent's target may come to have the library later. */
	bool is_fatal =
		!doubts->seen_library && options->sampler_count == 1 && !options->memory_budget;
	struct ktally_error why;

	if (!doubts->sampler || target->kind == TARGET_COMMAND)
		return 0;
	/* A server's first process may be a shell, which has no need of the library. */
	if (target->descendants && doubts->seen_library)
		return 0;
	if (!target->pid_count && !doubts->seen_library)
		log_warn(options->log,
			 "no process can report its allocations yet; to let one, " HOW_TO_PRELOAD);
	for (size_t i = 0; i < target->pid_count; i++) {
		if (uprobes_have_library(uprobes, target->pids[i]))
			continue;
		error_format(&why, -ENOTSUP,
			     "process %u cannot report its allocations: " HOW_TO_PRELOAD,
			     target->pids[i]);
		if (is_fatal)
			return error_set(err, why.code, "%s", why.message);
		log_warn(options->log, "%s", why.message);
	}
	return 0;
}

void heap_doubts_finish(struct heap_doubts *doubts, const struct capture_stats *stats)
{
	map_for_each(entry, &doubts->images)
		image_judge(doubts, (u32)entry->key);
	if (doubts->sampler && !stats->allocations && !doubts->warned_at_all &&
	    (doubts->seen_library || doubts->options->heap_library))
		log_warn(doubts->options->log,
			 "no allocation was sampled, at one in every %" PRIu64
			 " bytes: lower --alloc-bytes or record for longer; if the program is "
			 "set-user-ID or has its own allocator linked in, use -e page-faults",
			 doubts->sampler->period);
}
