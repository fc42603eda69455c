#include "capture/sideband.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* The kernel lifts a throttle at its next tick, but an idle CPU may put that tick off. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)

/* The longest record is an mmap with the longest path. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		u32 pid, tid;
		u64 start, size, offset;
		u32 major, minor;
		u64 inode, inode_generation;
		u32 prot, flags;
		char path[PATH_MAX + 2 * sizeof(u64)];
	} mmap;
	struct {
		struct perf_event_header header;
		u32 pid, tid;
		char name[16];
	} comm;
	struct {
		struct perf_event_header header;
		u32 pid, parent_pid, tid, parent_tid;
	} task;
	struct {
		struct perf_event_header header;
		u64 time, id, stream_id;
		u32 pid, tid;
	} throttle;
	struct {
		struct perf_event_header header;
		u64 id, count;
	} lost;
	struct {
		struct perf_event_header header;
		u64 time;
		u32 size;
		u8 notice[sizeof(struct notice) + 4]; /* padded to a multiple of 8 */
	} output;
	struct {
		struct perf_event_header header;
		u64 start;
		u32 size;
		u16 type, flags;
		char name[PATH_MAX];
	} ksymbol;
};

/*
 * This does not ask for build-ids. If it did, the kernel would mark other listeners' copies of a
 * record as having one too, which breaks a perf that runs at the same time.
 */
struct perf_event_attr sideband_attr(const struct engine *engine, bool processes)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.read_format =
			PERF_FORMAT_TOTAL_TIME_RUNNING |
			(engine_kernel_has(engine, KERNEL_LOST_COUNTS) ? PERF_FORMAT_LOST : 0),
		.mmap = processes,
		.mmap2 = processes,
		.comm = processes,
		.comm_exec = processes,
		.task = processes,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* Wake up for every record, to open a binary while its process is still there. */
		.watermark = 1,
		.wakeup_watermark = 1,
	};
}

/* Events that share a ring must share a clock. */
void sideband_prepare_sampler(struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_TID;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

int sideband_map(struct sideband_ring *ring, int fd, size_t bytes, struct ktally_error *err)
{
	size_t page = (size_t)getpagesize();

	for (size_t pages = MAX_OF(bytes / page, 4); pages >= 4; pages /= 2) {
		size_t size = (pages + 1) * page;
		void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory != MAP_FAILED) {
			ring->page = memory;
			ring->size = size;
			ring->complete_until = clock_ns(CLOCK_MONOTONIC);
			ring->was_full = false;
			return 0;
		}
	}
	return error_set(err, -errno,
			 "cannot map a perf buffer: %m; raise 'ulimit -l' or "
			 "kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK");
}

void sideband_unmap(struct sideband_ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->size);
	ring->page = NULL;
}

static bool notice_to_event(const union record *record, struct event *event)
{
	struct notice notice;

	if (record->header.size != sizeof(record->output))
		return false;
	memcpy(&notice, record->output.notice, sizeof(notice));
	event->type = notice.type == NOTICE_REMAP ? EVENT_REMAP : EVENT_LOST;
	event->pid = notice.pid;
	event->tid = notice.tid;
	event->time = record->output.time;
	if (event->type == EVENT_REMAP)
		event->remap = (struct remap_event){
			.old_start = notice.old_start,
			.old_size = notice.old_size,
			.new_size = notice.new_size,
			.start = notice.start,
			.end = notice.end,
			.inode = notice.inode,
			.offset = notice.offset,
			.major = notice.major,
			.minor = notice.minor,
			.fixed = notice.fixed,
			.keeps_source = notice.keeps_source,
		};
	return true;
}

static bool record_to_event(const union record *record, struct event *event)
{
	switch (record->header.type) {
	case PERF_RECORD_MMAP2:
		event->type = EVENT_MMAP;
		event->pid = record->mmap.pid;
		event->tid = record->mmap.tid;
		event->mmap = (struct mmap_event){
			.start = record->mmap.start,
			.size = record->mmap.size,
			.offset = record->mmap.offset,
			.path = record->mmap.path,
			.major = record->mmap.major,
			.minor = record->mmap.minor,
			.inode = record->mmap.inode,
			.prot = record->mmap.prot,
			.flags = record->mmap.flags,
		};
		return true;
	case PERF_RECORD_COMM:
		event->type = EVENT_COMM;
		event->pid = record->comm.pid;
		event->tid = record->comm.tid;
		event->comm = (struct comm_event){
			.name = record->comm.name,
			.exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC,
		};
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = record->header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		event->pid = record->task.pid;
		event->tid = record->task.tid;
		event->task =
			(struct task_event){ record->task.parent_pid, record->task.parent_tid };
		return true;
	case PERF_RECORD_SAMPLE:
		return notice_to_event(record, event);
	case PERF_RECORD_KSYMBOL:
		event->type = EVENT_KSYMBOL;
		event->pid = KERNEL_PID;
		event->ksymbol = (struct ksymbol_event){
			.start = record->ksymbol.start,
			.size = record->ksymbol.size,
			.removed = record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
			.name = record->ksymbol.name,
		};
		return true;
	default:
		return false;
	}
}

static void ring_copy(const struct perf_event_mmap_page *page, u64 position, void *to, size_t size)
{
	const u8 *data = (const u8 *)page + page->data_offset;
	size_t start = position % page->data_size;
	size_t first = MIN_OF(size, page->data_size - start);

	memcpy(to, data + start, first);
	memcpy((u8 *)to + first, data, size - first);
}

/* The kernel says when it stops an event and when it restarts it, but not what was missed. */
static void note_throttle(struct sideband_ring *ring, const union record *record,
			  const struct engine *engine)
{
	for (size_t i = 0; i < ARRAY_SIZE(ring->samplers); i++) {
		struct sideband_sampler *sampler = &ring->samplers[i];
		u64 time = record->throttle.time, interval = sampler->interval_ns, stopped;

		if (sampler->id != record->throttle.id)
			continue;
		if (record->header.type == PERF_RECORD_THROTTLE) {
			sampler->throttled_at =
				engine_samples_process(engine, record->throttle.pid) ? time : 0;
		} else if (sampler->throttled_at) {
			stopped = MIN_OF(time - sampler->throttled_at, LONGEST_TICK_NS);
			ring->throttled += interval ? (stopped + interval / 2) / interval : 1;
			sampler->throttled_at = 0;
		}
	}
}

static int report_gap(struct sideband_ring *ring, u32 cpu, struct queue *queue,
		      struct ktally_error *err)
{
	struct event gap = { .type = EVENT_LOST, .cpu = cpu, .time = ring->complete_until };

	ring->overflowed = true;
	return queue_push(queue, &gap, err);
}

int sideband_read(struct sideband_ring *ring, u32 cpu, const struct engine *engine,
		  struct queue *queue, struct ktally_error *err)
{
	struct perf_event_mmap_page *page = ring->page;
	u64 head, tail;
	int ret = 0;

	if (!page)
		return 0;
	head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	for (tail = page->data_tail; !ret && tail != head; ring->was_full = false) {
		struct event event = { .cpu = cpu };
		union record record;

		ring_copy(page, tail, &record.header, sizeof(record.header));
		ring_copy(page, tail, &record, MIN_OF(record.header.size, sizeof(record)));
		tail += record.header.size;
		/* Records about processes end with their time. */
		ring_copy(page, tail - sizeof(event.time), &event.time, sizeof(event.time));
		if (record.header.type == PERF_RECORD_THROTTLE ||
		    record.header.type == PERF_RECORD_UNTHROTTLE) {
			note_throttle(ring, &record, engine);
		} else if (record.header.type == PERF_RECORD_LOST) {
			ring->reported_lost += record.lost.count - ring->was_full;
			if (!ring->was_full)
				ret = report_gap(ring, cpu, queue, err);
		} else if (record.header.size <= sizeof(record) &&
			   record_to_event(&record, &event)) {
			ring->complete_until = event.time;
			ret = queue_push(queue, &event, err);
		}
	}
	if (tail == page->data_tail)
		return ret;
	/* The kernel reports a loss only with the next record that fits, which may never come. */
	ring->was_full = tail - page->data_tail + sizeof(union record) > page->data_size;
	ring->reported_lost += ring->was_full;
	if (!ret && ring->was_full)
		ret = report_gap(ring, cpu, queue, err);
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
	return ret;
}
