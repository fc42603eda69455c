#include "formats/perfetto/write_heap.h"

#define UNIT_BYTES 3
#define EVENT_IS_COUNTER 4

static u64 process_track(u32 pid)
{
	return (u64)pid << 1;
}

static u64 counter_track(u32 pid)
{
	return process_track(pid) | 1;
}

static void write_track(struct packet_out *out, Pftrace__Track *track)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;

	packet.track = track;
	packet_write(out, MAIN_SEQUENCE, &packet);
}

static void describe_tracks(struct packet_out *out, u32 pid)
{
	Pftrace__Track parent = PFTRACE__TRACK__INIT, track = PFTRACE__TRACK__INIT;
	Pftrace__Track__Process process = PFTRACE__TRACK__PROCESS__INIT;
	Pftrace__Track__Counter counter = PFTRACE__TRACK__COUNTER__INIT;

	process.pid = pid;
	parent.id = process_track(pid);
	parent.process = &process;
	write_track(out, &parent);
	counter.unit = UNIT_BYTES;
	track.id = counter_track(pid);
	track.name = "heap in use";
	track.counter = &counter;
	SET_FIELD(track, parent, parent.id);
	write_track(out, &track);
}

void heap_counter_write(struct packet_out *out, struct map *described, u32 pid, u64 time, u64 bytes)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__TrackEvent event = PFTRACE__TRACK_EVENT__INIT;
	struct map_entry *known = map_insert(described, pid);

	if (!known) {
		out->status = -ENOMEM;
		return;
	}
	if (!known->value++)
		describe_tracks(out, pid);
	event.type = EVENT_IS_COUNTER;
	event.track = counter_track(pid);
	event.value = bytes;
	packet.track_event = &event;
	SET_FIELD(packet, time, time);
	packet_write(out, MAIN_SEQUENCE, &packet);
}
