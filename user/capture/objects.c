#include "capture/objects.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "binaries/file.h"
#include "capture/kernel_types.h"

/* The Makefile lists the objects in objects.inc, each as OBJECT(name, baseline, path). */
#define OBJECT(name, baseline, path)                                                               \
	__asm__(".pushsection .rodata\n.balign 8\n" #name #baseline "_start: .incbin \"" path      \
		"\"\n" #name #baseline "_end:\n.popsection");                                      \
	extern const char name##baseline##_start[] __attribute__((visibility("hidden")));          \
	extern const char name##baseline##_end[] __attribute__((visibility("hidden")));
#include <objects.inc>
#undef OBJECT

static const struct embedded {
	const char *name;
	bool baseline;
	const char *start, *end;
} objects[] = {
#define OBJECT(name, baseline, path)                                                               \
	{ #name, baseline, name##baseline##_start, name##baseline##_end },
#include <objects.inc>
};

static const struct embedded *find(const char *name, bool baseline)
{
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		if (objects[i].baseline == baseline && !strcmp(objects[i].name, name))
			return &objects[i];
	return NULL;
}

static struct bpf_object *embedded_open(const struct embedded *embedded, const char *types_path)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = embedded->name,
		    .btf_custom_path = types_path);

	return bpf_object__open_mem(embedded->start, (size_t)(embedded->end - embedded->start),
				    &options);
}

/* libbpf takes the path now, but reads the file only when it loads the object. */
static struct bpf_object *embedded_open_with_excerpt(const struct embedded *embedded, int types)
{
	struct bpf_object *object;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", types);
	object = embedded_open(embedded, path);
	if (object && !kernel_types_excerpt(KERNEL_TYPES_PATH, bpf_object__btf(object), types))
		return object;
	bpf_object__close(object);
	return NULL;
}

struct bpf_object *object_open(const char *name, bool baseline, int *types)
{
	const struct embedded *embedded = find(name, baseline);
	struct bpf_object *object;

	*types = -1;
	if (!embedded) {
		errno = ENOENT;
		return NULL;
	}
	*types = file_from_memory("", 0);
	object = *types < 0 ? NULL : embedded_open_with_excerpt(embedded, *types);
	if (object)
		return object;
	/* A later kernel may have a kind of type that only its own libbpf knows. */
	file_close(types);
	return embedded_open(embedded, NULL);
}

bool object_runs(const struct bpf_object *object, const char *program)
{
	const struct bpf_program *found = bpf_object__find_program_by_name(object, program);

	return found && bpf_program__autoload(found);
}
