/* Machine code as text. libcapstone is loaded only now, because it would slow every start. */
#pragma once

#include "base/error.h"
#include "symbols/code_reader.h"

struct disassembler;

struct instruction {
	u32 size;
	u64 target; /* of a direct jump or call, or 0 */
	char text[256];
};

/* `machine` is that of the ELF header. */
int disassembler_open(u16 machine, struct disassembler **disassembler, struct ktally_error *err);
/* Accepts NULL. */
void disassembler_free(struct disassembler *disassembler);

/* Reads the first instruction of the code. False if the library does not know it. */
bool disassembler_read(struct disassembler *disassembler, struct code code,
		       struct instruction *instruction);
