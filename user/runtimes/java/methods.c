#include "runtimes/java/methods.h"

#include <string.h>

#include "runtimes/java/names.h"

#define SYMBOL_ROOM 1024 /* longer names are cut */
#define MAX_LINES 4096	 /* a method with more is shown without lines */
#define FIRST_MAJOR_WITHOUT_ZERO_BYTES 20
#define LAST_BYTE_LIMIT 192
#define TAG_UTF8 1
#define ARRAY_DATA 4 /* an array of bytes has its length first */

/* These bytecodes jump by the 16 bits that follow them. */
#define OP_IFEQ 153
#define OP_GOTO 167
#define OP_IFNULL 198
#define OP_IFNONNULL 199

typedef VEC(struct java_line) line_table;

u32 java_numbers_next(struct java_numbers *numbers)
{
	u32 bias = numbers->vm->process.major >= FIRST_MAJOR_WITHOUT_ZERO_BYTES, sum = 0;

	for (u32 shift = 0; shift <= 24; shift += 6) {
		u32 byte = (u32)java_number(numbers->memory, numbers->at++, 1);

		sum += (byte - bias) << shift;
		if (byte < LAST_BYTE_LIMIT)
			break;
	}
	return sum;
}

static u16 next_step(struct java_numbers *numbers)
{
	u32 zigzag = java_numbers_next(numbers);

	return (u16)(zigzag >> 1 ^ -(zigzag & 1));
}

static u64 pool_slot(const struct java_vm *vm, struct java_memory *memory, u64 pool, u64 index)
{
	return java_word(memory, pool + vm->process.method.pool_size + index * sizeof(u64));
}

/* Where the table of lines starts, or 0 if the method has none. */
static u64 lines_start(const struct java_vm *vm, struct java_memory *memory,
		       const struct java_method_stamp *stamp)
{
	if (!(java_number(memory, stamp->const_method + vm->process.method.flags, 1) &
	      JAVA_HAS_LINES))
		return 0;
	return stamp->const_method + vm->process.method.header_size + stamp->code_size;
}

struct java_method_stamp java_method_stamp(const struct java_vm *vm, struct java_memory *memory,
					   u64 method)
{
	const __typeof__(vm->process.method) *fields = &vm->process.method;
	struct java_method_stamp stamp = { .const_method = java_word(
						   memory, method + fields->const_method) };
	u64 class, lines;

	stamp.pool = java_word(memory, stamp.const_method + fields->pool);
	stamp.code_size = java_number(memory, stamp.const_method + fields->code_size, 2);
	class = java_word(memory, stamp.pool + fields->pool_class);
	stamp.class_symbol = java_word(memory, class + fields->class_name);
	stamp.class_head = java_word(memory, stamp.class_symbol) & vm->process.symbol_mask;
	stamp.name_symbol =
		pool_slot(vm, memory, stamp.pool,
			  java_number(memory, stamp.const_method + fields->name_index, 2));
	stamp.name_head = java_word(memory, stamp.name_symbol) & vm->process.symbol_mask;
	lines = lines_start(vm, memory, &stamp);
	stamp.first_lines = lines ? java_first_lines((u32)java_number(memory, lines, 4)) : 0;
	return stamp;
}

static int read_lines(const struct java_vm *vm, struct java_memory *memory,
		      const struct java_method_stamp *stamp, line_table *table)
{
	struct java_numbers numbers = { vm, memory, lines_start(vm, memory, stamp) };
	struct java_line line = { 0 };

	while (numbers.at) {
		u8 step = (u8)java_number(memory, numbers.at++, 1);

		if (!step)
			break;
		if (table->count == MAX_LINES) {
			table->count = 0;
			break;
		}
		line.index += step == JAVA_LONG_STEP ? next_step(&numbers) : step >> 3;
		line.line += step == JAVA_LONG_STEP ? next_step(&numbers) : step & 7;
		if (vec_push(table, line))
			return -ENOMEM;
	}
	return 0;
}

/* False unless it is text: Java never writes a zero byte into a name. */
static bool read_symbol(const struct java_vm *vm, struct java_memory *memory, u64 symbol,
			char text[SYMBOL_ROOM])
{
	size_t size = java_number(memory, symbol + vm->symbol_length, 2);

	size = MIN_OF(size, SYMBOL_ROOM - 1);
	java_read(memory, symbol + vm->symbol_body, text, size);
	text[size] = '\0';
	return size && strlen(text) == size;
}

/* The Symbol that names the class's source file, or 0. */
static u64 file_symbol(const struct java_vm *vm, struct java_memory *memory, u64 pool)
{
	u64 holder = vm->file_index_in_pool
			     ? pool
			     : java_word(memory, pool + vm->process.method.pool_class);
	u64 index = java_number(memory, holder + vm->file_index, 2);

	/* The index in a class that has been redefined is for a newer pool than its old methods'.
	 */
	if (!index || index >= java_number(memory, pool + vm->pool_length, 4) ||
	    java_number(memory, java_word(memory, pool + vm->pool_tags) + ARRAY_DATA + index, 1) !=
		    TAG_UTF8)
		return 0;
	return pool_slot(vm, memory, pool, index);
}

static struct java_call call_at(const line_table *table, s32 index)
{
	struct java_call call = { .first_line = java_line_at(table->items, table->count, 0) };

	if (index == JAVA_ALL_LINES)
		call.line_count = (u16)table->count;
	else if (index != JAVA_NO_LINE) /* -1 is the method's entry */
		call.line = java_line_at(table->items, table->count, (u32)MAX_OF(index, 0));
	return call;
}

int java_method_add(const struct java_vm *vm, struct java_memory *memory, u64 method, s32 index,
		    runtime_code *code)
{
	struct java_method_stamp stamp = java_method_stamp(vm, memory, method);
	char class[SYMBOL_ROOM], name[SYMBOL_ROOM], file[SYMBOL_ROOM] = "";
	u64 source = file_symbol(vm, memory, stamp.pool);
	line_table table = { 0 };
	char *function, *path;
	int status = -ENOMEM;

	if (!read_symbol(vm, memory, stamp.class_symbol, class) ||
	    !read_symbol(vm, memory, stamp.name_symbol, name) ||
	    (source && !read_symbol(vm, memory, source, file)) || memory->failed)
		return -ESTALE;
	function = java_function_name(class, name);
	path = java_file_name(class, file);
	if (function && path && !read_lines(vm, memory, &stamp, &table))
		status = java_code_add(code, call_at(&table, index), function, path, table.items);
	vec_free(&table);
	free(path);
	free(function);
	return status;
}

bool java_method_loops_at(const struct java_vm *vm, struct java_memory *memory, u64 method,
			  s32 index)
{
	u64 const_method = java_word(memory, method + vm->process.method.const_method);
	u8 bytes[2];

	if (index < 0 ||
	    (u64)index >= java_number(memory, const_method + vm->process.method.code_size, 2))
		return false;
	java_read(memory, const_method + vm->process.method.header_size + (u64)index, bytes,
		  sizeof(bytes));
	return ((bytes[0] >= OP_IFEQ && bytes[0] <= OP_GOTO) || bytes[0] == OP_IFNULL ||
		bytes[0] == OP_IFNONNULL) &&
	       bytes[1] & 0x80;
}
