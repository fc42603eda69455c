/* What ktally knows about one running JVM. */
#pragma once

#include "bpf/runtimes/java/types.h"
#include "runtimes/java/tables.h"

struct unwind_cpu;

/* What libjvm's file tells. Addresses are as linked. */
struct java_library {
	u64 exports[EXPORT_COUNT];
	u64 stub_list; /* StubCodeDesc::_list; 0 if the file is stripped */
	u16 major;
};

/* A table that belongs to an nmethod: at the sum of a pointer in it, or itself, and two fields. */
struct java_part {
	struct java_place base, offset, more;
};

struct java_vm {
	struct java_process process;
	const struct unwind_cpu *cpu;
	bool records_all_code; /* -XX:+DebugNonSafepoints */
	u64 stub_list;

	struct java_part pc_table, pc_table_end, scopes, metadata;
	u16 pool_length, pool_tags;
	u16 file_index;
	bool file_index_in_pool; /* and not in the class */
	u16 symbol_length, symbol_body;
};

/* Gives 0, -EAGAIN while the JVM is starting, -ENOTSUP if it lacks a field, or -ENOMEM. */
int java_vm_read(struct java_vm *vm, struct java_memory *memory, const struct java_library *library,
		 u64 bias);

/* The address of a place within the blob at `blob`. */
u64 java_place_address(struct java_memory *memory, u64 blob, struct java_place place);
u64 java_part_address(struct java_memory *memory, u64 blob, const struct java_part *part);
