#include "formats/perfetto/renames.h"

#include <stdio.h>
#include <string.h>

#define APP_FOLDER "/data/app/"
#define CLASS_OBJECT "java.lang.Class<"
#define UIDS_PER_USER 100000
#define ANY_PACKAGE UINT32_MAX
/* Methods that differ in their parameters can share an obfuscated name. */
#define MAX_ORIGINALS 16

/* All are strings. A class has no method. */
struct rename_key {
	u32 package, type, method;
};

struct rename {
	u32 package;
	u32 first; /* 1 + an index of `originals` */
};

struct original {
	u32 type, method;
	u32 next;
};

void renames_free(struct renames *renames)
{
	map_free(&renames->uids);
	map_free(&renames->packages);
	intern_free(&renames->keys);
	vec_free(&renames->renames);
	vec_free(&renames->originals);
}

void renames_add_processes(struct renames *renames, const Pfread__Processes *processes)
{
	for (size_t i = 0; i < processes->n_processes; i++) {
		const Pfread__Processes__Process *process = processes->processes[i];

		if (process->has_uid)
			reading_slot(renames->reading, &renames->uids, process->pid)->value =
				process->uid % UIDS_PER_USER;
	}
}

void renames_add_packages(struct renames *renames, const Pfread__Packages *packages)
{
	for (size_t i = 0; i < packages->n_packages; i++) {
		const Pfread__Packages__Package *package = packages->packages[i];
		struct map_entry *entry = reading_slot(renames->reading, &renames->packages,
						       package->uid % UIDS_PER_USER);

		if (!entry->value)
			entry->value = reading_string(renames->reading, package->name);
	}
}

/*
 * A class has one original name, the last one given. Under ANY_PACKAGE, the names of the last
 * package replace those of earlier ones.
 */
static void add_under(struct renames *renames, struct rename_key key, u32 package,
		      struct original original)
{
	struct reading *reading = renames->reading;
	u32 id = reading_number(reading, &renames->keys, &key, sizeof(key));
	struct rename *rename;
	size_t count = 0;

	if (id > renames->renames.count)
		reading_ok(reading, vec_push(&renames->renames, (struct rename){ 0 }));
	if (reading->status)
		return;
	rename = &renames->renames.items[id - 1];
	if (rename->package != package || !key.method)
		*rename = (struct rename){ .package = package };
	for (u32 at = rename->first; at; at = renames->originals.items[at - 1].next) {
		const struct original *known = &renames->originals.items[at - 1];

		if (++count == MAX_ORIGINALS ||
		    (known->type == original.type && known->method == original.method))
			return;
	}
	original.next = rename->first;
	if (reading_ok(reading, vec_push(&renames->originals, original)))
		rename->first = (u32)renames->originals.count;
}

static void add_rename(struct renames *renames, struct rename_key key, struct original original)
{
	u32 package = key.package;

	if (package)
		add_under(renames, key, package, original);
	key.package = ANY_PACKAGE;
	add_under(renames, key, package, original);
}

void renames_add(struct renames *renames, const Pfread__Renames *given)
{
	struct reading *reading = renames->reading;
	u32 package = reading_string(reading, given->package_name);

	for (size_t i = 0; i < given->n_types; i++) {
		const Pfread__Renames__Type *type = given->types[i];
		struct rename_key key = { package, reading_string(reading, type->obfuscated), 0 };
		u32 name = reading_string(reading, type->original);

		if (key.type && name)
			add_rename(renames, key, (struct original){ .type = name });
		for (size_t j = 0; key.type && j < type->n_methods; j++) {
			struct original original = { .method = reading_string(
							     reading, type->methods[j]->original) };

			/* A method that was moved here from another class names that class. */
			if (!strchr(reading_text(reading, original.method), '.'))
				original.type = name ?: key.type;
			key.method = reading_string(reading, type->methods[j]->obfuscated);
			if (key.method && original.method)
				add_rename(renames, key, original);
		}
	}
}

/* From /data/app/[~~RANDOM/]PACKAGE-RANDOM/..., also within the name of an unpacked copy. */
static bool package_of_path(const struct renames *renames, const char *path, u32 *package)
{
	const char *name = strstr(path, APP_FOLDER);
	size_t size;

	if (!name)
		return false;
	name += strlen(APP_FOLDER);
	if (*name == '~' && strchr(name, '/'))
		name = strchr(name, '/') + 1;
	size = strcspn(name, "-/");
	*package = reading_find_string(renames->reading, name, size);
	return name[size] == '-' && strchr(name, '/');
}

static const struct rename *find(const struct renames *renames, struct rename_key key, u32 package)
{
	u32 id;

	key.package = package;
	return intern_find(&renames->keys, &key, sizeof(key), &id) ? &renames->renames.items[id]
								   : NULL;
}

/*
 * Takes the package from the file's path, or else from the process. If neither gives a name and
 * `any` is set, a name from any package is accepted.
 */
static const struct rename *choose(const struct renames *renames, u32 pid, const char *path,
				   struct rename_key key, bool any)
{
	const struct map_entry *uid = map_find(&renames->uids, pid);
	const struct map_entry *own = uid ? map_find(&renames->packages, uid->value) : NULL;
	const struct rename *rename;
	u32 package;

	if (package_of_path(renames, path, &package))
		return find(renames, key, package);
	rename = own ? find(renames, key, (u32)own->value) : NULL;
	return rename || !any ? rename : find(renames, key, ANY_PACKAGE);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Several are joined as "A | B", in order. */
static const char *spell_methods(const struct renames *renames, const struct rename *rename,
				 char buffer[RENAME_SIZE])
{
	char(*names)[RENAME_SIZE] = reading_calloc(renames->reading, MAX_ORIGINALS, RENAME_SIZE);
	size_t count = 0, size = 0;

	if (!names)
		return NULL;
	for (u32 at = rename->first; at; at = renames->originals.items[at - 1].next) {
		const struct original *original = &renames->originals.items[at - 1];

		snprintf(names[count++], RENAME_SIZE, "%s%s%s",
			 reading_text(renames->reading, original->type), original->type ? "." : "",
			 reading_text(renames->reading, original->method));
	}
	qsort(names, count, RENAME_SIZE, compare_names);
	for (size_t i = 0; i < count && size < RENAME_SIZE; i++)
		size += (size_t)snprintf(buffer + size, RENAME_SIZE - size, "%s%s", i ? " | " : "",
					 names[i]);
	free(names);
	return buffer;
}

const char *renames_method(const struct renames *renames, u32 pid, const char *path,
			   const char *name, char buffer[RENAME_SIZE])
{
	const char *dot = strrchr(name, '.');
	struct rename_key key = { 0 };
	const struct rename *rename;

	if (!dot || !renames->renames.count)
		return NULL;
	key.type = reading_find_string(renames->reading, name, (size_t)(dot - name));
	key.method = reading_find_string(renames->reading, dot + 1, strlen(dot + 1));
	if (!key.method)
		return NULL;
	rename = choose(renames, pid, path, key, strncmp(path, "/memfd:", strlen("/memfd:")) == 0);
	return rename ? spell_methods(renames, rename, buffer) : NULL;
}

const char *renames_class(const struct renames *renames, u32 pid, const char *path,
			  const char *name, char buffer[RENAME_SIZE])
{
	const char *start = name, *end = name + strlen(name);
	struct rename_key key = { 0 };
	const struct rename *rename;

	if (strncmp(name, CLASS_OBJECT, strlen(CLASS_OBJECT)) == 0 && end[-1] == '>') {
		start += strlen(CLASS_OBJECT);
		end--;
	}
	while (end - start >= 2 && end[-2] == '[' && end[-1] == ']')
		end -= 2;
	key.type = reading_find_string(renames->reading, start, (size_t)(end - start));
	rename = choose(renames, pid, path, key, true);
	if (!rename)
		return NULL;
	snprintf(buffer, RENAME_SIZE, "%.*s%s%s", (int)(start - name), name,
		 reading_text(renames->reading, renames->originals.items[rename->first - 1].type),
		 end);
	return buffer;
}
