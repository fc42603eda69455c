#include "capture/probes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "binaries/file.h"

#define MOVE(to, value)                                                                            \
	{                                                                                          \
		.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (value)               \
	}
#define RETURN_ZERO                                                                                \
	MOVE(BPF_REG_0, 0),                                                                        \
	{                                                                                          \
		.code = BPF_JMP | BPF_EXIT                                                         \
	}
#define MAX_TRACEPOINT_ARGUMENTS 12
#define SEPARATORS ", \t\r\n"

static const struct kernel_feature_info infos[KERNEL_FEATURE_COUNT] = {
	[KERNEL_LOOPS] = { "bpf_loop", "5.17", "loops with fixed bounds" },
	[KERNEL_DYNPTRS] = { "dynptr", "5.19", "stack copies in a few fixed sizes" },
	[KERNEL_COOKIES] = { "attach_cookie", "5.15", "a small program for each event" },
	[KERNEL_TASK_REGS] = { "task_pt_regs", "5.15", "registers read from the kernel's stack" },
	[KERNEL_GROWING_MAPS] = { "growing_maps", "6.1",
				  "maps that have their full size from the start" },
	[KERNEL_MAPLE_TREE] = { "maple_tree", "6.1", "kprobes that watch mappings" },
	[KERNEL_LOST_COUNTS] = { "lost_counts", "6.0", "a sum of the kernel's reports of losses" },
};

const struct kernel_feature_info *kernel_feature_info(enum kernel_feature feature)
{
	return &infos[feature];
}

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) != 0;
}

static int program_load(const struct bpf_insn *code, size_t length)
{
	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, length, NULL);
}

/* Loads a program that calls `helper` as if to read no bytes. Gives 0 or a negative errno. */
static int try_helper(enum bpf_func_id helper)
{
	const struct bpf_insn code[] = {
		MOVE(BPF_REG_2, 0),
		MOVE(BPF_REG_3, 0),
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_JMP | BPF_CALL, .imm = helper },
		RETURN_ZERO,
	};
	int fd = program_load(code, ARRAY_SIZE(code));

	return fd < 0 ? fd : close(fd);
}

/* Whether a perf event's program may use a hash map that allocates each element when it is added.
 */
static bool has_growing_maps(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
	int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 4, 4, 1, &options);
	const struct bpf_insn code[] = {
		{ .code = BPF_LD | BPF_DW, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map },
		{ 0 },
		RETURN_ZERO,
	};
	int program =
		bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, ARRAY_SIZE(code), NULL);
	bool found = program != -EINVAL;

	file_close(&program);
	file_close(&map);
	return found;
}

/* `program` reads more arguments than the tracepoint has, so it is never really attached. */
static bool has_tracepoint(int program, const char *name)
{
	int fd = bpf_raw_tracepoint_open(name, program);

	if (fd >= 0)
		close(fd);
	return fd != -ENOENT;
}

/* Whether one of the kernel's types, or one of their fields, has this name. */
static bool kernel_has_name(const char *name)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool found = btf && btf__find_str(btf, name) > 0;

	btf__free(btf);
	return found;
}

/*
 * A kernel with backports may have maple trees, and yet not keep mappings in them. Its types tell,
 * but take milliseconds to read. The tracepoint exit_mmap came with that use, and tells at once.
 */
static bool has_maple_tree(void)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_LDX | BPF_MEM | BPF_DW,
		  .src_reg = BPF_REG_1,
		  .off = (MAX_TRACEPOINT_ARGUMENTS - 1) * 8 },
		RETURN_ZERO,
	};
	int program = program_load(code, ARRAY_SIZE(code));
	bool found;

	/* Then the real programs fail too, and that is where the cause is given. */
	if (program < 0)
		return true;
	found = has_tracepoint(program, "ma_write") &&
		(has_tracepoint(program, "exit_mmap") || kernel_has_name("mm_mt"));
	close(program);
	return found;
}

/* The kernel checks the format first. The group that does not exist then saves it any real work. */
static bool has_lost_counts(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.read_format = PERF_FORMAT_LOST };

	return syscall(SYS_perf_event_open, &attr, 0, -1, INT_MAX, 0) < 0 && errno != EINVAL;
}

static int withhold(struct kernel_features *features, const char *name, size_t length,
		    struct ktally_error *err)
{
	for (size_t i = 0; i < KERNEL_FEATURE_COUNT; i++) {
		if (strlen(infos[i].name) == length && !strncasecmp(infos[i].name, name, length)) {
			features->has[i] = false;
			return 0;
		}
	}
	return error_set(err, -EINVAL,
			 "KTALLY_WITHOUT has '%.*s', which is no feature of the kernel: "
			 "without it, 'ktally doctor --json' lists them",
			 (int)MIN_OF(length, 64), name);
}

int probe_features(struct kernel_features *features, struct ktally_error *err)
{
	const char *list = secure_getenv("KTALLY_WITHOUT") ?: "";
	int ret = 0;

	features->has[KERNEL_LOOPS] = has_helper(BPF_FUNC_loop);
	features->has[KERNEL_DYNPTRS] = has_helper(BPF_FUNC_ringbuf_reserve_dynptr);
	features->has[KERNEL_COOKIES] = has_helper(BPF_FUNC_get_attach_cookie);
	features->has[KERNEL_TASK_REGS] = has_helper(BPF_FUNC_task_pt_regs);
	features->has[KERNEL_GROWING_MAPS] = has_growing_maps();
	features->has[KERNEL_MAPLE_TREE] = has_maple_tree();
	features->has[KERNEL_LOST_COUNTS] = has_lost_counts();
	while (!ret && *(list += strspn(list, SEPARATORS))) {
		size_t length = strcspn(list, SEPARATORS);

		ret = withhold(features, list, length, err);
		list += length;
	}
	return ret;
}

bool features_call_for_baseline(const struct kernel_features *features)
{
	return !features->has[KERNEL_LOOPS] || !features->has[KERNEL_DYNPTRS] ||
	       !features->has[KERNEL_COOKIES] || !features->has[KERNEL_TASK_REGS] ||
	       !features->has[KERNEL_GROWING_MAPS];
}

/* Lockdown hides the one helper and not the other. This works where securityfs is not mounted. */
bool probe_lockdown(void)
{
	return try_helper(BPF_FUNC_probe_read_kernel) == -EINVAL &&
	       try_helper(BPF_FUNC_probe_read_user) == 0;
}

/* This helper is as old as the youngest thing that the baseline programs use. */
bool probe_too_old(void)
{
	return !has_helper(BPF_FUNC_this_cpu_ptr);
}

/* This helper came with the version that charges BPF's memory to cgroups instead. */
bool probe_memlock_limit(void)
{
	struct rlimit limit;

	/* The last test fails if BPF is forbidden altogether. */
	return !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY &&
	       try_helper(BPF_FUNC_ktime_get_coarse_ns) && bpf_map_freeze(-1) != -EPERM;
}
