/*
 * C++'s operators new and delete, by their mangled names.
 *
 * The standard ones, and those that come with an allocator, do what malloc() and free() do. Then
 * these call the allocator themselves, so that each block is counted once and its stack ends in the
 * program. If the program has any operator of its own, all calls are passed on as they are, and are
 * counted when they reach malloc().
 */
#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "preload/malloc.h"

/* Each with its name, and whether its second argument is an alignment. */
#define NEW_OPERATORS(each)                                                                        \
	each(_Znwm, 0) each(_Znam, 0) each(_ZnwmRKSt9nothrow_t, 0) each(_ZnamRKSt9nothrow_t, 0)    \
		each(_ZnwmSt11align_val_t, 1) each(_ZnamSt11align_val_t, 1)                        \
			each(_ZnwmSt11align_val_tRKSt9nothrow_t, 1)                                \
				each(_ZnamSt11align_val_tRKSt9nothrow_t, 1)
#define DELETE_OPERATORS(each)                                                                     \
	each(_ZdlPv) each(_ZdaPv) each(_ZdlPvm) each(_ZdaPvm) each(_ZdlPvRKSt9nothrow_t)           \
		each(_ZdaPvRKSt9nothrow_t) each(_ZdlPvSt11align_val_t) each(_ZdaPvSt11align_val_t) \
			each(_ZdlPvmSt11align_val_t) each(_ZdaPvmSt11align_val_t)                  \
				each(_ZdlPvSt11align_val_tRKSt9nothrow_t)                          \
					each(_ZdaPvSt11align_val_tRKSt9nothrow_t)

/* No operator has more than three arguments, and each is a word. Unused ones are passed along. */
typedef void *operator_fn(uintptr_t first, uintptr_t second, uintptr_t third);

#define AS_INDEX(name, ...) INDEX##name,
enum {
	NEW_OPERATORS(AS_INDEX) DELETE_OPERATORS(AS_INDEX) OPERATOR_COUNT
};

#define AS_NAME(name, ...) #name,
static const char *const names[] = { NEW_OPERATORS(AS_NAME) DELETE_OPERATORS(AS_NAME) };

static operator_fn *successors[OPERATOR_COUNT];
static enum {
	UNDECIDED,
	DIRECT,
	PASSED_ON
} route;

static bool is_standard(const void *code)
{
	Dl_info object;

	return next_owns(code) ||
	       (dladdr(code, &object) &&
		(strstr(object.dli_fname, "libstdc++") || strstr(object.dli_fname, "libc++")));
}

/* An executable at a fixed address has a stub for each function whose address it takes. */
static bool is_ours(const void *code)
{
	const Elf64_Sym *symbol = NULL;
	Dl_info theirs, ours;

	if (!dladdr1(code, &theirs, (void **)&symbol, RTLD_DL_SYMENT))
		return false;
	return (symbol && symbol->st_shndx == SHN_UNDEF) ||
	       (dladdr(names, &ours) && theirs.dli_fbase == ours.dli_fbase);
}

/* Other libraries' constructors may need it sooner. It is not left until there are threads. */
__attribute__((constructor)) static void decide(void)
{
	bool direct, was_busy = thread.busy;

	if (route)
		return;
	thread.busy = true;
	if (!next.munmap)
		next_find();
	direct = is_ours(dlsym(RTLD_DEFAULT, "malloc"));
	/* A program in C has none of them, until it loads a plug-in. */
	for (size_t i = 0; i < OPERATOR_COUNT && (!i || successors[0]); i++) {
		successors[i] = dlsym(RTLD_NEXT, names[i]);
		direct &= (!successors[i] || is_standard(successors[i])) &&
			  is_ours(dlsym(RTLD_DEFAULT, names[i]));
	}
	/* The first call fetches the message of a failed search, and the second frees it. */
	dlerror();
	dlerror();
	thread.busy = was_busy;
	__atomic_store_n(&route, direct ? DIRECT : PASSED_ON, __ATOMIC_RELEASE);
}

/* NULL if the operator is to do its work through malloc() or free(). */
static operator_fn *successor(size_t index)
{
	decide();
	return route == PASSED_ON ? successors[index] : NULL;
}

/* Only C++ can call the new-handler and throw bad_alloc, so its own operator tries again. */
static operator_fn *on_failure(size_t index)
{
	static const char *const libraries[] = { "libstdc++.so.6", "libc++.so.1" };
	operator_fn *found = successors[index];

	for (size_t i = 0; !found && i < sizeof(libraries) / sizeof(*libraries); i++) {
		void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);

		found = library ? dlsym(library, names[index]) : NULL;
	}
	return found;
}

static void *new_slowly(size_t index, size_t alignment, size_t size, uintptr_t second,
			uintptr_t third)
{
	operator_fn *other = successor(index);
	void *address = NULL;

	if (other)
		return other(size, second, third);
	if (!alignment)
		address = malloc(size ?: 1);
	else if (posix_memalign(&address, alignment < sizeof(void *) ? sizeof(void *) : alignment,
				size ?: 1))
		address = NULL;
	if (address)
		return address;
	other = on_failure(index);
	if (!other && !strstr(names[index], "nothrow"))
		abort();
	return other ? other(size, second, third) : NULL;
}

static void delete_slowly(size_t index, void *address, uintptr_t second, uintptr_t third)
{
	operator_fn *other = successor(index);

	if (other)
		other((uintptr_t)address, second, third);
	else
		free(address);
}

#define DEFINE_NEW(name, aligned)                                                                  \
	EXPORTED void *name(size_t size, uintptr_t second, uintptr_t third);                       \
	void *name(size_t size, uintptr_t second, uintptr_t third)                                 \
	{                                                                                          \
		void *address = NULL;                                                              \
		if (likely(route == DIRECT && !(aligned) && size))                                 \
			address = SAMPLED(size, next.malloc(size));                                \
		return address                                                                     \
			       ?: new_slowly(INDEX##name, (aligned) ? second : 0, size, second,    \
					     third);                                               \
	}

#define DEFINE_DELETE(name)                                                                        \
	EXPORTED void name(void *address, uintptr_t second, uintptr_t third);                      \
	void name(void *address, uintptr_t second, uintptr_t third)                                \
	{                                                                                          \
		if (likely(route == DIRECT))                                                       \
			malloc_free(address);                                                      \
		else                                                                               \
			delete_slowly(INDEX##name, address, second, third);                        \
	}

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
