#include "formats/perfetto/write_packet.h"

#include <errno.h>

void packet_write(struct packet_out *out, u32 sequence, Pftrace__Packet *packet)
{
	Pftrace__Trace trace = PFTRACE__TRACE__INIT;
	size_t size;

	packet->sequence = sequence;
	trace.packet = packet;
	size = pftrace__trace__get_packed_size(&trace);
	if (!out->status)
		out->status = vec_reserve(&out->buffer, size);
	if (out->status)
		return;
	pftrace__trace__pack(&trace, out->buffer.items);
	if (fwrite(out->buffer.items, 1, size, out->file) != size)
		out->status = errno ? -errno : -EIO;
}
