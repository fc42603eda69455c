/*
 * The programs are compiled twice. The full build needs Linux 6.1. The baseline build, with
 * BASELINE defined, does the same work with what Linux 5.10 has. For that, code that is in both
 * builds keeps to these rules:
 *   - It reads the kernel's structures with KERNEL_READ(), never with an arrow.
 *   - A function that is not static and takes a pointer is declared with SUBPROGRAM(). Its pointers
 *     can only lead to this CPU's `struct script_scratch`, or into its `struct scratch`.
 *   - The callback of a bpf_loop() is declared with LOOP_STEP().
 */
#pragma once

#include "bpf/maps.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

/* As in the kernel's SYSCALL_DEFINE(), parameters come as pairs of a type and a name. */
#define PAIRS_1(f, type, name) f(type, name)
#define PAIRS_2(f, type, name, ...) f(type, name), PAIRS_1(f, __VA_ARGS__)
#define PAIRS_3(f, type, name, ...) f(type, name), PAIRS_2(f, __VA_ARGS__)
#define PAIRS_4(f, type, name, ...) f(type, name), PAIRS_3(f, __VA_ARGS__)
#define PAIRS_5(f, type, name, ...) f(type, name), PAIRS_4(f, __VA_ARGS__)
#define ELEVENTH(a, b, c, d, e, f, g, h, i, j, chosen, ...) chosen
#define EACH_PAIR(f, ...)                                                                          \
	ELEVENTH(__VA_ARGS__, PAIRS_5, , PAIRS_4, , PAIRS_3, , PAIRS_2, , PAIRS_1, )(f, __VA_ARGS__)
#define AS_PARAMETER(type, name) type name

#ifndef BASELINE

#define ARROWS_1(from, field) (from)->field
#define ARROWS_2(from, field, ...) ARROWS_1((from)->field, __VA_ARGS__)
#define ARROWS_3(from, field, ...) ARROWS_2((from)->field, __VA_ARGS__)
#define ARROWS_4(from, field, ...) ARROWS_3((from)->field, __VA_ARGS__)
/* KERNEL_READ(task, mm, exec_vm) is task->mm->exec_vm. */
#define KERNEL_READ(from, ...)                                                                     \
	ELEVENTH(__VA_ARGS__, , , , , , , ARROWS_4, ARROWS_3, ARROWS_2, ARROWS_1, )                \
	(from, __VA_ARGS__)

#define SUBPROGRAM(result, name, ...) __noinline result name(EACH_PAIR(AS_PARAMETER, __VA_ARGS__))
/* For a function with few callers, which the baseline build can afford to inline. */
#define SUBPROGRAM_OR_INLINE __noinline

#define LOOP_STEP(name, type, context)                                                             \
	static long name(__u32 index __attribute__((unused)), type *context)

#else

/* Before Linux 5.11, the current task is a plain number to the verifier. */
#define KERNEL_READ(from, ...)                                                                     \
	({                                                                                         \
		__auto_type from_ = (from);                                                        \
		BPF_CORE_READ(from_, __VA_ARGS__);                                                 \
	})
#define bpf_get_current_task_btf() ((struct task_struct *)bpf_get_current_task())

/* Before 6.1, a perf event's program cannot use a map that allocates as it goes. */
#define BPF_F_NO_PREALLOC 0

/* Before 5.12, no atomic operation gives a result. A relaxed one is never compiled as if it did. */
#define __sync_fetch_and_add(address, value)                                                       \
	({                                                                                         \
		barrier();                                                                         \
		__atomic_fetch_add(address, value, __ATOMIC_RELAXED);                              \
		barrier();                                                                         \
	})

/*
 * Before 5.12, a function that is verified on its own takes only numbers. So a pointer is
 * passed as an offset, if at all, and the function looks up this CPU's memory again.
 */
struct script_scratch;
#ifdef WITH_SCRIPTS
static struct script_scratch *own_script(void);
#else
#define own_script() NULL
#endif

static __always_inline struct scratch *own_scratch(void)
{
	return array_at(&scratches, bpf_get_smp_processor_id());
}

static __always_inline __u64 scratch_offset(const void *part)
{
	const void *scratch = own_scratch();

	return scratch ? part - scratch : -1;
}

static __always_inline void *scratch_part(__u64 offset, __u64 size)
{
	void *scratch = own_scratch();

	barrier_var(offset);
	if (!scratch || offset > sizeof(struct scratch) - size)
		return NULL;
	scratch += offset;
	barrier_var(scratch);
	return scratch;
}

#define IF_POINTER(type, then, otherwise)                                                          \
	__builtin_choose_expr(__builtin_classify_type((type)0) == __builtin_classify_type(NULL),   \
			      then, otherwise)
#define TARGET_SIZE(type) sizeof(*IF_POINTER(type, (type)0, ""))
#define AS_NUMBER_PARAMETER(type, name) __u64 name
/* clang would not set an argument that is unused, and the verifier wants every one. */
#define KEEP_ARGUMENT(type, name) ({ asm volatile("" : : "r"(name)); })
// clang-format off
#define BY_TYPE(type, if_scratch, if_script, otherwise)                                            \
	_Generic((type)0, struct scratch *: if_scratch, const struct scratch *: if_scratch,        \
		 struct script_scratch *: if_script, const struct script_scratch *: if_script,     \
		 default: otherwise)
// clang-format on
#define TO_NUMBER(type, name)                                                                      \
	BY_TYPE(type, 0, 0, IF_POINTER(type, scratch_offset((const void *)(long)name), name))
#define FROM_NUMBER(type, name)                                                                    \
	BY_TYPE(type, own_scratch(), own_script(),                                                 \
		IF_POINTER(type, scratch_part(name, TARGET_SIZE(type)), name))

#define SUBPROGRAM(result, name, ...)                                                              \
	static __always_inline result name##_body(EACH_PAIR(AS_PARAMETER, __VA_ARGS__));           \
	__noinline result name##_global(EACH_PAIR(AS_NUMBER_PARAMETER, __VA_ARGS__))               \
	{                                                                                          \
		EACH_PAIR(KEEP_ARGUMENT, __VA_ARGS__);                                             \
		return name##_body(EACH_PAIR(FROM_NUMBER, __VA_ARGS__));                           \
	}                                                                                          \
	static __always_inline result name(EACH_PAIR(AS_UNUSED_PARAMETER, __VA_ARGS__))            \
	{                                                                                          \
		return name##_global(EACH_PAIR(TO_NUMBER, __VA_ARGS__));                           \
	}                                                                                          \
	static __always_inline result name##_body(EACH_PAIR(AS_PARAMETER, __VA_ARGS__))
#define AS_UNUSED_PARAMETER(type, name) type name __attribute__((unused))
#define SUBPROGRAM_OR_INLINE static __always_inline

/*
 * Before 5.17 there is no bpf_loop(), and the verifier goes through every round of a plain loop.
 * So a step is a function of its own, and a second function runs a batch of steps. A loop of 3,072
 * steps is then verified as one step, one batch and 48 calls. Each step makes its context anew,
 * with the context_restore() for its type.
 */
#define LOOP_BATCH 64
#define MAX_LOOP_STEPS 8192

static __always_inline __attribute__((overloadable)) bool context_restore(struct scratch **scratch)
{
	*scratch = own_scratch();
	return *scratch;
}

#define LOOP_STEP(name, type, context)                                                             \
	static __always_inline long name##_body(__u32 index, type *context);                       \
	__noinline int name##_step(__u32 index)                                                    \
	{                                                                                          \
		type restored;                                                                     \
		KEEP_ARGUMENT(__u32, index);                                                       \
		return !context_restore(&restored) || name##_body(index, &restored);               \
	}                                                                                          \
	__noinline int name(__u32 first, __u32 count)                                              \
	{                                                                                          \
		_Pragma("nounroll") for (__u32 i = 0; i < LOOP_BATCH; i++)                         \
		{                                                                                  \
			if (first + i >= count || name##_step(first + i))                          \
				return 1;                                                          \
		}                                                                                  \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline long name##_body(__u32 index __attribute__((unused)), type *context)

#define bpf_loop(count, batch, context, flags)                                                     \
	({                                                                                         \
		__u32 count_ = (count) < MAX_LOOP_STEPS ? (count) : MAX_LOOP_STEPS;                \
		_Static_assert(!__builtin_constant_p(count) || (count) <= MAX_LOOP_STEPS,          \
			       "too long");                                                        \
		(void)(context);                                                                   \
		_Pragma("nounroll") for (__u32 first_ = 0; first_ < count_; first_ += LOOP_BATCH)  \
		{                                                                                  \
			if ((batch)(first_, count_))                                               \
				break;                                                             \
		}                                                                                  \
	})

/* What stands in for two helpers of Linux 5.15. */
struct stand_ins {
	__u64 user_regs[2]
		       [48]; /* the current task's, and another's, whose reader may be preempted */
	__u64 samplers[2]; /* only a uprobe's program, the second, can be interrupted by another */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stand_ins);
} stand_ins SEC(".maps");

/* The program that the event is attached to has noted this. See entries.h. */
static __always_inline __u64 noted_sampler(bool uprobe)
{
	const struct stand_ins *own = array_at(&stand_ins, 0);

	return own ? own->samplers[uprobe] : 0;
}

struct pt_regs___whole {
} __attribute__((preserve_access_index));

/* A copy of the registers at the top of the task's kernel stack. It lasts until the next call. */
static __always_inline const void *copy_user_regs(struct task_struct *task)
{
	static const struct stand_ins none;
	struct stand_ins *own = array_at(&stand_ins, 0);
	__u32 size = bpf_core_type_size(struct pt_regs___whole);
	__u64 *copy;

	if (!own || size > sizeof(own->user_regs[0]))
		return none.user_regs;
	copy = own->user_regs[bounded((__u64)task != bpf_get_current_task(), 2)];
	bpf_probe_read_kernel(copy, size, BPF_CORE_READ(task, stack) + self.stack_top - size);
	return copy;
}

#define bpf_get_attach_cookie(ctx)                                                                 \
	noted_sampler(_Generic(ctx, struct pt_regs * : true, default : false))
#define bpf_task_pt_regs(task) copy_user_regs(task)
/* Before 5.18, no program can read another task's memory. As when a read fails, it gets zeroes. */
#define bpf_copy_from_user_task(to, size, from, task, flags)                                       \
	((void)(task), bpf_probe_read_kernel(to, size, NULL) ?: -1)

#endif

// NOLINTEND(bugprone-macro-parentheses)

/* The address that the task has given to set_robust_list(). */
static __always_inline __u64 task_robust_list(struct task_struct *task)
{
	/* Read with an arrow, it would be a pointer to the verifier, which allows no sums. */
	if (bpf_core_field_exists(task->robust_list))
		return (__u64)BPF_CORE_READ(task, robust_list);
	return (__u64)BPF_CORE_READ((struct task_struct___with_futex_data *)task,
				    futex.robust_list);
}
