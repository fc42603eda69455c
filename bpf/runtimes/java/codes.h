/* Gives Java's code its ids, and tells user space where to read the names. */
#pragma once

#include "bpf/runtimes/java/memory.h"

#define METHOD_FIELD(type, script, offset)                                                         \
	(*(const type *)((script)->walker.method_bytes + bounded(offset, JAVA_METHOD_REACH)))

/* Sends the walker's reference, unless user space has it. Gives the id, or 0. */
SUBPROGRAM(__u64, reference_send, struct script_scratch *, script, __u64, id)
{
	if (!script || code_is_sent(script, id))
		return id;
	*(struct java_reference *)script->code_body = script->walker.reference;
	return code_send(script, id, sizeof(struct java_reference));
}

/* Adds a frame for an instruction of the blob that was read last. Gives 1 if there is no room. */
SUBPROGRAM(int, blob_add, struct script_scratch *, script, __u64, id, __u64, pc)
{
	const struct java_blob *blob;

	if (!script)
		return 1;
	blob = &script->walker.blob;
	if (!code_is_sent(script, id)) {
		script->walker.reference = (struct java_reference){
			.kind = blob->is_nmethod ? JAVA_COMPILED : JAVA_STUB,
			.compile_id = blob->compile_id,
			.address = blob->address,
			.pc = pc,
			.owner = blob->owner,
		};
		id = reference_send(script, id);
	}
	return script_add(script, id, 0);
}

/* Makes the walker's reference one to a Method. Gives its id, or 0 if it is no method. */
static __always_inline __u64 method_stamp_body(const struct script_context *context, bool current,
					       __u64 method)
{
	struct script_scratch *script = context->script;
	const struct java_process *process = java_process(script);
	struct java_reference *reference = &script->walker.reference;
	struct java_method_stamp *stamp = &reference->stamp;
	__u64 hash = hash_add(script->seed, method), word;

	*reference = (struct java_reference){ .kind = JAVA_INTERPRETED, .address = method };
	stamp->const_method = java_word(context, current, method + process->method.const_method);
	task_read(context->task, current, script->walker.method_bytes,
		  bounded(process->method.header_size - 1, JAVA_METHOD_REACH) + 1,
		  stamp->const_method);
	stamp->pool = METHOD_FIELD(__u64, script, process->method.pool);
	stamp->code_size = METHOD_FIELD(__u16, script, process->method.code_size);
	word = java_word(context, current, stamp->pool + process->method.pool_class);
	stamp->class_symbol = java_word(context, current, word + process->method.class_name);
	stamp->class_head = java_word(context, current, stamp->class_symbol) & process->symbol_mask;
	word = METHOD_FIELD(__u16, script, process->method.name_index);
	stamp->name_symbol =
		java_word(context, current, stamp->pool + process->method.pool_size + 8 * word);
	stamp->name_head = java_word(context, current, stamp->name_symbol) & process->symbol_mask;
	if (METHOD_FIELD(__u8, script, process->method.flags) & JAVA_HAS_LINES)
		stamp->first_lines = java_first_lines(java_number(
			context, current,
			stamp->const_method + process->method.header_size + stamp->code_size, 4));
	for (__u32 i = 0; i < sizeof(*stamp) / 8; i++)
		hash = hash_add(hash, ((const __u64 *)stamp)[i]);
	return stamp->class_head && stamp->name_head ? hash | 1 : 0;
}

WALKER_FUNCTION(method_stamp)

/* A bytecode's position in the method that was stamped last, or 0 if it is not in that method. */
static __always_inline __u32 method_position(const struct script_scratch *script, __u64 bytecode)
{
	const struct java_method_stamp *stamp = &script->walker.reference.stamp;
	__u64 index = bytecode - stamp->const_method - java_process(script)->method.header_size;

	return index < stamp->code_size ? index + 1 : 0;
}
