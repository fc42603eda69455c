/* A counter for each process: the bytes that it has in use. */
#pragma once

#include "base/map.h"
#include "formats/perfetto/write_packet.h"

/* `described` starts empty, and remembers the processes that have their track. */
void heap_counter_write(struct packet_out *out, struct map *described, u32 pid, u64 time,
			u64 bytes);
