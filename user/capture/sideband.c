#include "capture/sideband.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The longest record is an mmap with the longest path. Each ends with its time. */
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
		u64 id, count;
	} lost;
	struct {
		struct perf_event_header header;
		u64 start;
		u32 size;
		u16 type, flags;
		char name[PATH_MAX];
	} ksymbol;
};

/*
 * Build-ids are not asked for: the kernel then marks other listeners' copies of the record as
 * having one too, which breaks a perf that runs at the same time.
 */
struct perf_event_attr sideband_attr(bool processes)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.mmap = processes,
		.mmap2 = processes,
		.comm = processes,
		.comm_exec = processes,
		.task = processes,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* At once: a binary must be opened while its process is still there. */
		.watermark = 1,
		.wakeup_watermark = 1,
	};
}

int sideband_map(struct sideband_ring *ring, int fd, size_t bytes, struct ktally_error *err)
{
	size_t page = (size_t)getpagesize();

	for (size_t pages = bytes / page; pages >= 4; pages /= 2) {
		size_t size = (pages + 1) * page;
		void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory != MAP_FAILED) {
			*ring = (struct sideband_ring){ memory, size };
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
	case PERF_RECORD_LOST:
		event->type = EVENT_LOST;
		event->lost = (struct lost_event){ .count = record->lost.count };
		return true;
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

int sideband_read(struct sideband_ring *ring, u32 cpu, struct queue *queue,
		  struct ktally_error *err)
{
	struct perf_event_mmap_page *page = ring->page;
	struct event gap = { .type = EVENT_LOST, .cpu = cpu };
	u64 head, tail;
	int ret = 0;

	if (!page)
		return 0;
	head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	for (tail = page->data_tail; !ret && tail != head;) {
		struct event event = { .cpu = cpu };
		union record record;

		ring_copy(page, tail, &record.header, sizeof(record.header));
		ring_copy(page, tail, &record, MIN_OF(record.header.size, sizeof(record)));
		tail += record.header.size;
		ring_copy(page, tail - sizeof(event.time), &event.time, sizeof(event.time));
		gap.time = event.time;
		if (record.header.size <= sizeof(record) && record_to_event(&record, &event))
			ret = queue_push(queue, &event, err);
	}
	if (tail == page->data_tail)
		return ret;
	/* The kernel reports a loss only with the next record that fits, which may never come. */
	if (!ret && tail - page->data_tail + sizeof(union record) > page->data_size)
		ret = queue_push(queue, &gap, err);
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
	return ret;
}
