#include "runtimes/java/fetch.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/java/scopes.h"

#define MAX_STUBS 2048
#define MAX_STUB_NAME 128

/* A StubCodeDesc, which the JVM's tables do not describe. */
struct stub {
	u64 next, group, name;
	u64 words[3]; /* its start and end; JDK 8 has an index before them */
};

static bool stamp_fits(const struct java_vm *vm, struct java_memory *memory,
		       const struct java_reference *reference)
{
	const struct java_process *process = &vm->process;
	u64 blob = reference->address;

	if (reference->kind == JAVA_INTERPRETED) {
		struct java_method_stamp stamp = java_method_stamp(vm, memory, reference->address);

		return !memcmp(&stamp, &reference->stamp, sizeof(stamp));
	}
	if (!java_number(memory, blob - process->block_size + process->block_used, 1))
		return false;
	if (reference->kind == JAVA_STUB)
		return java_word(memory, blob + process->blob.name) == reference->owner;
	/* When its class is unloaded, an nmethod loses its method some time before it is freed. */
	return java_number(memory, blob + process->blob.compile_id, 4) == reference->compile_id &&
	       java_word(memory, blob + process->blob.method) == reference->owner;
}

/* Intrinsics share a few large blobs, and only a list that is not exported names each of them. */
static u64 stub_name(const struct java_vm *vm, struct java_memory *memory,
		     const struct java_reference *reference)
{
	struct stub stub = { .next = vm->stub_list ? java_word(memory, vm->stub_list) : 0 };
	const u64 *range = stub.words + (vm->process.major == 8);

	for (u32 i = 0; i < MAX_STUBS && stub.next; i++) {
		java_read(memory, stub.next, &stub, sizeof(stub));
		if (reference->pc >= range[0] && reference->pc < range[1])
			return stub.name;
	}
	return reference->owner;
}

static int add_stub(const struct java_vm *vm, struct java_memory *memory,
		    const struct java_reference *reference, runtime_code *code)
{
	char text[MAX_STUB_NAME], *name;
	int status;

	java_string(memory, reference->owner, text, sizeof(text));
	if (strstr(text, "StubRoutines") || strstr(text, "MethodHandles"))
		java_string(memory, stub_name(vm, memory, reference), text, sizeof(text));
	if (!*text)
		return -ESTALE;
	name = text_to_printable(text);
	status = name ? java_code_add(code, (struct java_call){ 0 }, name, "", NULL) : -ENOMEM;
	free(name);
	return status;
}

int java_fetch(const struct java_vm *vm, struct java_memory *memory,
	       const struct java_reference *reference, runtime_code *code)
{
	int status;

	if (reference->kind > JAVA_STUB || !stamp_fits(vm, memory, reference))
		return -ESTALE;
	if (reference->kind == JAVA_INTERPRETED)
		status = java_method_add(vm, memory, reference->address, JAVA_ALL_LINES, code);
	else if (reference->kind == JAVA_COMPILED)
		status = java_scopes_add(vm, memory, reference->address, reference->pc, code);
	else
		status = add_stub(vm, memory, reference, code);
	if (status)
		return status;
	/* The code may have been freed while it was being read. */
	java_memory_forget(memory);
	return stamp_fits(vm, memory, reference) && !memory->failed ? 0 : -ESTALE;
}
