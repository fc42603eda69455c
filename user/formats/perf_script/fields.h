/*
 * The fields of one line of `perf script`. A sample is a header line, and then a line for each
 * frame if the recording has call graphs:
 *
 *	COMM PID/TID [CPU] TIME: PERIOD EVENT: PAYLOAD
 *		ADDRESS SYMBOL+0xOFFSET (BINARY)
 *
 * Without call graphs, the one frame ends the header line. -F can leave out any field, and names
 * may hold spaces and digits. So a field is recognized by its shape, and where that is not enough
 * by the width of the column that perf prints it in.
 */
#pragma once

#include "formats/span.h"

struct script_header {
	struct span comm, event; /* empty if absent */
	struct span frame;	 /* the text of the frame on this line; may be empty */
	u64 time, period;
	u32 pid, tid, cpu;
	bool has_pid, has_tid, has_cpu, has_time, has_period;
	bool frame_in_column; /* its address is padded as perf pads it */
	bool has_full_time;   /* with six decimals or more, as perf prints it */
};

struct script_frame {
	u64 address;
	struct span symbol, binary; /* empty if absent */
	bool inlined;
};

struct script_source {
	struct span file; /* empty if perf found none */
	u32 line;
	bool inlined; /* said of the frame on the line before */
};

/* Takes any line as a header. Whether it is one shows in the fields that were found. */
void script_parse_header(struct span line, struct script_header *header);

/*
 * False if the text does not start with an address. Without `expect_binary`, brackets at the end
 * are part of the symbol unless they clearly hold a path.
 */
bool script_parse_frame(struct span text, bool expect_binary, struct script_frame *frame);

/* Whether the line starts with an indented address in a full column, as a call graph's lines do. */
bool script_is_chain_line(struct span line);

/* Parses the line that -F srcline puts after each frame. False for any other line. */
bool script_parse_source(struct span line, struct script_source *source);
