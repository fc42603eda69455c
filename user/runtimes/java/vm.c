#include "runtimes/java/vm.h"

#include <errno.h>
#include <string.h>

#include "unwind/cpus.h"

#define MAX_FLAGS 4096
#define MAX_SEGMENT_SHIFT 10

/* Looks fields up, and remembers if one that is needed is missing or out of reach. */
struct finder {
	const struct java_tables *tables;
	struct java_memory *memory;
	bool lacking;
};

static bool has(const struct finder *finder, const char *names)
{
	return java_tables_find(finder->tables, names).width;
}

static u64 value_of(struct finder *finder, const char *names, u64 limit)
{
	struct java_field field = java_tables_find(finder->tables, names);

	finder->lacking |= !field.width || field.value > limit;
	return field.value;
}

static u16 offset_of(struct finder *finder, const char *names)
{
	return (u16)value_of(finder, names, UINT16_MAX);
}

static u64 static_word(struct finder *finder, const char *names)
{
	u64 address = value_of(finder, names, UINT64_MAX);

	return address ? java_word(finder->memory, address) : 0;
}

static u64 word_in(struct finder *finder, u64 object, const char *names)
{
	return java_word(finder->memory, object + offset_of(finder, names));
}

static struct java_place place_of(struct finder *finder, const char *names)
{
	return (struct java_place){ offset_of(finder, names),
				    java_tables_find(finder->tables, names).width };
}

static void find_heap(struct finder *finder, struct java_process *process, u32 index, u64 heap)
{
	u64 space = heap + offset_of(finder, "CodeHeap::_memory");
	u64 map = heap + offset_of(finder, "CodeHeap::_segmap");
	u64 shift = java_number(finder->memory,
				heap + offset_of(finder, "CodeHeap::_log2_segment_size"), 4);

	process->heaps[index] = (struct java_heap){
		word_in(finder, space, "VirtualSpace::_low_boundary"),
		word_in(finder, space, "VirtualSpace::_high_boundary"),
		word_in(finder, map, "VirtualSpace::_low_boundary"),
	};
	process->segment_shift = (u16)shift;
	finder->lacking |= shift > MAX_SEGMENT_SHIFT;
}

static void find_heaps(struct finder *finder, struct java_process *process)
{
	u64 list, items, count;

	if (!has(finder, "CodeCache::_heaps")) {
		find_heap(finder, process, 0, static_word(finder, "CodeCache::_heap"));
		return;
	}
	list = static_word(finder, "CodeCache::_heaps");
	count = (u32)word_in(finder, list, "GrowableArrayBase::_len GenericGrowableArray::_len");
	items = word_in(finder, list, "GrowableArray<int>::_data");
	finder->lacking |= !count || count > JAVA_MAX_HEAPS;
	for (u32 i = 0; i < count && i < JAVA_MAX_HEAPS; i++)
		find_heap(finder, process, i, java_word(finder->memory, items + i * sizeof(u64)));
}

static void find_blob_fields(struct finder *finder, struct java_process *process)
{
	__typeof__(process->blob) *blob = &process->blob;

	process->block_size = offset_of(finder, "HeapBlock");
	process->block_used = offset_of(finder, "HeapBlock::Header::_used");
	blob->name = offset_of(finder, "CodeBlob::_name");
	blob->header_size = offset_of(finder, "CodeBlob::_header_size");
	blob->frame_size = offset_of(finder, "CodeBlob::_frame_size");
	blob->frame_complete = offset_of(finder, "CodeBlob::_frame_complete_offset");
	blob->code = place_of(finder, "CodeBlob::_code_begin CodeBlob::_code_offset");
	blob->nmethod_size = offset_of(finder, "nmethod");
	blob->method = offset_of(finder, "nmethod::_method CompiledMethod::_method");
	blob->compile_id = offset_of(finder, "nmethod::_compile_id");
	blob->original_pc = offset_of(finder, "nmethod::_orig_pc_offset");
	blob->stubs = offset_of(finder, "nmethod::_stub_offset");
	blob->deopt_handler =
		place_of(finder, "nmethod::_deoptimize_offset nmethod::_deopt_handler_offset "
				 "CompiledMethod::_deopt_handler_begin");
	blob->deopt_mh_handler =
		place_of(finder, "nmethod::_deoptimize_mh_offset nmethod::_deopt_mh_handler_offset "
				 "CompiledMethod::_deopt_mh_handler_begin");
	blob->read_size = process->block_size + blob->nmethod_size;
	finder->lacking |= process->block_size + blob->nmethod_size > JAVA_BLOB_REACH;
}

/* An nmethod's tables were within it up to JDK 22. Since then they have moved out one by one. */
static void find_parts(struct finder *finder, struct java_vm *vm)
{
	vm->pc_table.offset = place_of(finder, "nmethod::_scopes_pcs_offset");
	if (has(finder, "CompiledMethod::_scopes_data_begin"))
		vm->scopes.base = place_of(finder, "CompiledMethod::_scopes_data_begin");
	else
		vm->scopes.offset = place_of(finder, "nmethod::_scopes_data_offset");
	if (!has(finder, "nmethod::_immutable_data")) {
		vm->pc_table_end.offset = place_of(finder, "nmethod::_dependencies_offset");
		vm->metadata.offset = place_of(finder, "nmethod::_metadata_offset");
		return;
	}
	vm->pc_table.base = vm->scopes.base = place_of(finder, "nmethod::_immutable_data");
	vm->pc_table_end = vm->scopes;
	if (has(finder, "CodeBlob::_mutable_data")) {
		vm->metadata.base = place_of(finder, "CodeBlob::_mutable_data");
		vm->metadata.offset = place_of(finder, "CodeBlob::_relocation_size");
	} else {
		vm->metadata.offset = place_of(finder, "CodeBlob::_data_offset");
		vm->metadata.more = place_of(finder, "nmethod::_metadata_offset");
	}
}

static void find_method_fields(struct finder *finder, struct java_vm *vm)
{
	__typeof__(vm->process.method) *method = &vm->process.method;
	u64 count = value_of(finder, "Symbol::_refcount Symbol::_hash_and_refcount", 6);

	vm->process.symbol_mask = ~((u64)UINT16_MAX << count % 8 * 8);
	method->const_method = offset_of(finder, "Method::_constMethod");
	method->pool = offset_of(finder, "ConstMethod::_constants");
	method->code_size = offset_of(finder, "ConstMethod::_code_size");
	method->name_index = offset_of(finder, "ConstMethod::_name_index");
	method->flags = offset_of(finder, "ConstMethod::_flags ConstMethod::_flags._flags");
	method->header_size = (u16)value_of(finder, "ConstMethod", JAVA_METHOD_REACH);
	method->pool_size = offset_of(finder, "ConstantPool");
	method->pool_class = offset_of(finder, "ConstantPool::_pool_holder");
	method->class_name = offset_of(finder, "Klass::_name");
	vm->pool_length = offset_of(finder, "ConstantPool::_length");
	vm->pool_tags = offset_of(finder, "ConstantPool::_tags");
	vm->file_index_in_pool = has(finder, "ConstantPool::_source_file_name_index");
	vm->file_index = offset_of(finder, "ConstantPool::_source_file_name_index "
					   "InstanceKlass::_source_file_name_index");
	vm->symbol_length = offset_of(finder, "Symbol::_length");
	vm->symbol_body = offset_of(finder, "Symbol::_body Symbol::_body[0]");
}

static void find_thread_fields(struct finder *finder, struct java_process *process)
{
	process->thread.anchor = offset_of(finder, "JavaThread::_anchor");
	process->thread.stack_base =
		offset_of(finder, "JavaThread::_stack_base Thread::_stack_base");
	process->thread.stack_size =
		offset_of(finder, "JavaThread::_stack_size Thread::_stack_size");
	process->thread.wrapper_anchor = offset_of(finder, "JavaCallWrapper::_anchor");
	finder->lacking |= offset_of(finder, "JavaFrameAnchor::_last_Java_pc") !=
				   offsetof(struct java_anchor, pc) ||
			   offset_of(finder, "JavaFrameAnchor::_last_Java_fp") !=
				   offsetof(struct java_anchor, fp);
}

/* Takes a copy of the finder: a JVM whose flags cannot be read is still of use. */
static bool flag_is_set(struct finder finder, const char *wanted)
{
	u64 flag = static_word(&finder, "JVMFlag::flags Flag::flags");
	u64 count = static_word(&finder, "JVMFlag::numFlags Flag::numFlags");
	u16 size = offset_of(&finder, "JVMFlag Flag");
	u16 name_field = offset_of(&finder, "JVMFlag::_name Flag::_name");
	u16 address_field = offset_of(&finder, "JVMFlag::_addr Flag::_addr");
	char name[32];

	for (u64 i = 0; !finder.lacking && i < MIN_OF(count, MAX_FLAGS); i++, flag += size) {
		java_string(finder.memory, java_word(finder.memory, flag + name_field), name,
			    sizeof(name));
		if (!strcmp(name, wanted))
			return java_number(finder.memory,
					   java_word(finder.memory, flag + address_field), 1);
	}
	return false;
}

static int find_all(struct finder *finder, struct java_vm *vm)
{
	struct java_process *process = &vm->process;
	u64 interpreter = static_word(finder, "AbstractInterpreter::_code");

	/* The interpreter's bounds shrink once it is built, which is before a second thread runs.
	 */
	if (!interpreter || (u32)static_word(finder, "Threads::_number_of_threads") < 2)
		return -EAGAIN;
	process->interpreter_start = word_in(finder, interpreter, "StubQueue::_stub_buffer");
	process->interpreter_end = process->interpreter_start +
				   (u32)word_in(finder, interpreter, "StubQueue::_buffer_limit");
	process->call_stub_return = static_word(finder, "StubRoutines::_call_stub_return_address");
	find_heaps(finder, process);
	find_blob_fields(finder, process);
	find_parts(finder, vm);
	find_method_fields(finder, vm);
	find_thread_fields(finder, process);
	if (finder->memory->failed)
		return -EAGAIN;
	if (finder->lacking)
		return -ENOTSUP;
	vm->records_all_code = flag_is_set(*finder, "DebugNonSafepoints");
	return 0;
}

static int read_once(struct java_vm *vm, struct java_memory *memory,
		     const struct java_library *library, u64 bias)
{
	struct java_tables *tables;
	u64 exports[EXPORT_COUNT];
	int status;

	for (size_t i = 0; i < EXPORT_COUNT; i++)
		exports[i] = library->exports[i] + bias;
	*vm = (struct java_vm){
		.cpu = unwind_cpu_native(),
		.process.major = library->major,
		.stub_list = library->stub_list ? library->stub_list + bias : 0,
	};
	status = java_tables_read(memory, exports, &tables);
	if (!status)
		status = find_all(&(struct finder){ tables, memory, false }, vm);
	java_tables_free(tables);
	return status;
}

int java_vm_read(struct java_vm *vm, struct java_memory *memory, const struct java_library *library,
		 u64 bias)
{
	int status = read_once(vm, memory, library, bias);

	/*
	 * The library's constructors fill in the tables, and may have been doing so during that
	 * read. They have finished by the time that an interpreter exists.
	 */
	if (status && status != -ENOTSUP)
		return status;
	java_memory_forget(memory);
	memory->failed = false;
	return read_once(vm, memory, library, bias);
}

u64 java_place_address(struct java_memory *memory, u64 blob, struct java_place place)
{
	u64 value = java_number(memory, blob + place.offset, place.width);

	return place.width == sizeof(u64) ? value : blob + value;
}

u64 java_part_address(struct java_memory *memory, u64 blob, const struct java_part *part)
{
	return java_place_address(memory, blob, part->base) +
	       java_number(memory, blob + part->offset.offset, part->offset.width) +
	       java_number(memory, blob + part->more.offset, part->more.width);
}
