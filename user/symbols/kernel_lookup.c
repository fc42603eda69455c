#include "symbols/kernel_lookup.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "binaries/file.h"

#define NAME "ktally_names"

#define INSTRUCTION(operation, target, source, offset, value)                                      \
	{                                                                                          \
		.code = (operation), .dst_reg = (target), .src_reg = (source), .off = (offset),    \
		.imm = (value)                                                                     \
	}
#define POINT_TO_MAP(target, fd)                                                                   \
	INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, target, BPF_PSEUDO_MAP_VALUE, 0, fd),               \
		INSTRUCTION(0, 0, 0, 0, 0)
#define SET(target, value) INSTRUCTION(BPF_ALU64 | BPF_MOV, target, 0, 0, value)

static const u32 only_key;

/* The library does not link libbpf. */
static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static union bpf_attr *cleared(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int create_map(u32 size, u32 flags)
{
	union bpf_attr attr;

	cleared(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(only_key);
	attr.value_size = size;
	attr.max_entries = 1;
	attr.map_flags = flags;
	memcpy(attr.map_name, NAME, sizeof(NAME));
	return bpf(BPF_MAP_CREATE, &attr);
}

static int access_map(enum bpf_cmd command, int map, void *value)
{
	union bpf_attr attr;

	cleared(&attr)->map_fd = (u32)map;
	if (value) {
		attr.key = (uintptr_t)&only_key;
		attr.value = (uintptr_t)value;
	}
	return bpf(command, &attr);
}

/* snprintf(answer, LOOKUP_TEXT_SIZE, format, first argument) */
static int load_program(int answers, int format)
{
	const struct bpf_insn code[] = {
		INSTRUCTION(BPF_LDX | BPF_DW | BPF_MEM, BPF_REG_0, BPF_REG_1, 0, 0),
		INSTRUCTION(BPF_STX | BPF_DW | BPF_MEM, BPF_REG_10, BPF_REG_0, -8, 0),
		POINT_TO_MAP(BPF_REG_1, answers),
		SET(BPF_REG_2, LOOKUP_TEXT_SIZE),
		POINT_TO_MAP(BPF_REG_3, format),
		INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0),
		INSTRUCTION(BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8),
		SET(BPF_REG_5, sizeof(u64)),
		INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf),
		INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	};
	union bpf_attr attr;

	cleared(&attr)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.license = (uintptr_t) "GPL";
	memcpy(attr.prog_name, NAME, sizeof(NAME));
	return bpf(BPF_PROG_LOAD, &attr);
}

struct kernel_lookup *kernel_lookup_new(void)
{
	struct kernel_lookup *lookup = calloc(1, sizeof(*lookup));
	char text[] = "%pS";
	int format;

	if (!lookup)
		return NULL;
	lookup->program = -1;
	lookup->answers = create_map(LOOKUP_TEXT_SIZE, 0);
	format = create_map(sizeof(text), BPF_F_RDONLY_PROG);
	if (lookup->answers >= 0 && format >= 0 && !access_map(BPF_MAP_UPDATE_ELEM, format, text) &&
	    !access_map(BPF_MAP_FREEZE, format, NULL))
		lookup->program = load_program(lookup->answers, format);
	file_close(&format);
	if (lookup->program >= 0)
		return lookup;
	kernel_lookup_free(lookup);
	return NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	file_close(&lookup->program);
	file_close(&lookup->answers);
	free(lookup);
}

static bool ask(struct kernel_lookup *lookup, u64 address)
{
	union bpf_attr attr;

	cleared(&attr)->test.prog_fd = (u32)lookup->program;
	attr.test.ctx_in = (uintptr_t)&address;
	attr.test.ctx_size_in = sizeof(address);
	return !bpf(BPF_PROG_TEST_RUN, &attr) && attr.test.retval <= LOOKUP_TEXT_SIZE &&
	       !access_map(BPF_MAP_LOOKUP_ELEM, lookup->answers, lookup->text);
}

/* The answer is "name+0xOFFSET/0xSIZE", perhaps with " [module]", or else a bare number. */
bool kernel_lookup_find(struct kernel_lookup *lookup, u64 address)
{
	char *rest;

	if (address - lookup->start < lookup->size)
		return true;
	lookup->size = 0;
	rest = ask(lookup, address) ? strchr(lookup->text, '+') : NULL;
	if (!rest)
		return false;
	*rest = '\0';
	lookup->start = address - strtoull(rest + 1, &rest, 16);
	if (*rest != '/' || kallsyms_is_marker(lookup->text))
		return false;
	lookup->size = strtoull(rest + 1, &rest, 16);
	lookup->owner = rest + (*rest == ' ');
	return address - lookup->start < lookup->size;
}
