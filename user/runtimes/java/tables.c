#include "runtimes/java/tables.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"

#define MAX_ENTRIES 8192 /* real tables have about a thousand */
#define MAX_NAME_SIZE 64

const char *const java_export_names[EXPORT_COUNT] = {
	[EXPORT_FIELDS] = "gHotSpotVMStructs",
	[EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[EXPORT_FIELD_CLASS] = "gHotSpotVMStructEntryTypeNameOffset",
	[EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[EXPORT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[EXPORT_TYPES] = "gHotSpotVMTypes",
	[EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct java_tables {
	VEC(struct java_field) fields;
	struct map by_name; /* from a name's hash to an index */
};

static u16 width_of(const char *type)
{
	if (!strcmp(type, "u2") || !strcmp(type, "int16_t") || !strcmp(type, "uint16_t"))
		return 2;
	return strchr(type, '*') || !strcmp(type, "address") ? 8 : 4;
}

static int add(struct java_tables *tables, const char *name, struct java_field field)
{
	struct map_entry *entry = map_insert(&tables->by_name, hash_bytes(0, name, strlen(name)));

	if (!entry)
		return -ENOMEM;
	entry->value = tables->fields.count;
	return vec_push(&tables->fields, field);
}

static int read_fields(struct java_tables *tables, struct java_memory *memory, const u64 *values)
{
	char class[MAX_NAME_SIZE], field[MAX_NAME_SIZE], type[MAX_NAME_SIZE];
	char name[2 * MAX_NAME_SIZE + 2];
	u64 entry = values[EXPORT_FIELDS];
	int status = 0;

	for (u32 i = 0; i < MAX_ENTRIES && !status; i++, entry += values[EXPORT_FIELD_STRIDE]) {
		bool is_static = java_number(memory, entry + values[EXPORT_FIELD_IS_STATIC], 4);
		u64 column = values[is_static ? EXPORT_FIELD_ADDRESS : EXPORT_FIELD_OFFSET];

		java_string(memory, java_word(memory, entry + values[EXPORT_FIELD_CLASS]), class,
			    sizeof(class));
		if (!*class)
			break;
		java_string(memory, java_word(memory, entry + values[EXPORT_FIELD_NAME]), field,
			    sizeof(field));
		java_string(memory, java_word(memory, entry + values[EXPORT_FIELD_TYPE]), type,
			    sizeof(type));
		snprintf(name, sizeof(name), "%s::%s", class, field);
		status = add(
			tables, name,
			(struct java_field){ java_word(memory, entry + column), width_of(type) });
	}
	return status;
}

static int read_types(struct java_tables *tables, struct java_memory *memory, const u64 *values)
{
	u64 entry = values[EXPORT_TYPES];
	char name[MAX_NAME_SIZE];
	int status = 0;

	for (u32 i = 0; i < MAX_ENTRIES && !status; i++, entry += values[EXPORT_TYPE_STRIDE]) {
		u64 size = java_word(memory, entry + values[EXPORT_TYPE_SIZE]);

		java_string(memory, java_word(memory, entry + values[EXPORT_TYPE_NAME]), name,
			    sizeof(name));
		if (!*name)
			break;
		status = add(tables, name, (struct java_field){ size, sizeof(size) });
	}
	return status;
}

int java_tables_read(struct java_memory *memory, const u64 exports[EXPORT_COUNT],
		     struct java_tables **tables)
{
	u64 values[EXPORT_COUNT];
	int status;

	for (size_t i = 0; i < EXPORT_COUNT; i++)
		values[i] = java_word(memory, exports[i]);
	*tables = NULL;
	if (memory->failed || !values[EXPORT_FIELD_STRIDE] || !values[EXPORT_TYPE_STRIDE])
		return -EAGAIN;
	*tables = calloc(1, sizeof(**tables));
	if (!*tables)
		return -ENOMEM;
	status = read_fields(*tables, memory, values) ?: read_types(*tables, memory, values);
	if (!status && !memory->failed)
		return 0;
	java_tables_free(*tables);
	*tables = NULL;
	return status ?: -EAGAIN;
}

void java_tables_free(struct java_tables *tables)
{
	if (!tables)
		return;
	vec_free(&tables->fields);
	map_free(&tables->by_name);
	free(tables);
}

struct java_field java_tables_find(const struct java_tables *tables, const char *names)
{
	while (*names) {
		size_t size = strcspn(names, " ");
		const struct map_entry *entry =
			map_find(&tables->by_name, hash_bytes(0, names, size));

		if (entry)
			return tables->fields.items[entry->value];
		names += size + (names[size] == ' ');
	}
	return (struct java_field){ 0 };
}
