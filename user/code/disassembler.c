#include "code/disassembler.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LINKED_STATICALLY

int disassembler_open(UNUSED u16 machine, UNUSED struct disassembler **disassembler,
		      struct ktally_error *err)
{
	return error_set(
		err, -ENOTSUP,
		"the self-contained ktally cannot disassemble: use one from 'make install' "
		"or 'make deb'");
}

void disassembler_free(UNUSED struct disassembler *disassembler)
{
}

bool disassembler_read(UNUSED struct disassembler *disassembler, UNUSED struct code code,
		       UNUSED struct instruction *instruction)
{
	return false;
}

#else

#define TEXT_OF(number) #number
#define SONAME_OF(major) "libcapstone.so." TEXT_OF(major)
#define CALL(self, function) ((__typeof__(function) *)dlsym((self)->library, #function))

struct disassembler {
	void *library;
	csh handle;
	cs_insn *decoded;
};

void disassembler_free(struct disassembler *self)
{
	if (!self)
		return;
	if (self->decoded)
		CALL(self, cs_free)(self->decoded, 1);
	if (self->handle)
		CALL(self, cs_close)(&self->handle);
	if (self->library)
		dlclose(self->library);
	free(self);
}

static int start(struct disassembler *self, u16 machine, struct ktally_error *err)
{
	bool is_arm = machine == EM_AARCH64;
	cs_err code;

	if (!is_arm && machine != EM_X86_64)
		return error_set(err, -ENOTSUP, "only x86-64 and arm64 can be disassembled");
	self->library = dlopen(SONAME_OF(CS_API_MAJOR), RTLD_NOW);
	if (!self->library)
		return error_set(err, -ENOENT, "to disassemble, install libcapstone%d (%s)",
				 CS_API_MAJOR, dlerror());
	code = CALL(self, cs_open)(is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86,
				   is_arm ? CS_MODE_ARM : CS_MODE_64, &self->handle);
	code = code ?: CALL(self, cs_option)(self->handle, CS_OPT_DETAIL, CS_OPT_ON);
	/* As objdump and perf write it. */
	if (!code && !is_arm)
		code = CALL(self, cs_option)(self->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	if (code)
		return error_set(err, -ENOTSUP, "libcapstone cannot disassemble this code: %s",
				 CALL(self, cs_strerror)(code));
	self->decoded = CALL(self, cs_malloc)(self->handle);
	return self->decoded ? 0 : error_no_memory(err);
}

int disassembler_open(u16 machine, struct disassembler **disassembler, struct ktally_error *err)
{
	struct disassembler *self = calloc(1, sizeof(*self));
	int status = self ? start(self, machine, err) : error_no_memory(err);

	if (status)
		disassembler_free(self);
	else
		*disassembler = self;
	return status;
}

/* On both CPUs, the target of a direct jump or call is its last operand, and a bare number. */
static u64 target_of(const cs_insn *decoded)
{
	const cs_detail *detail = decoded->detail;
	const char *last = strrchr(decoded->op_str, ' ') ?: decoded->op_str;
	char *end;
	u64 target;

	if (!memchr(detail->groups, CS_GRP_BRANCH_RELATIVE, detail->groups_count))
		return 0;
	target = strtoull(last + strspn(last, " #"), &end, 0);
	return *end ? 0 : target;
}

bool disassembler_read(struct disassembler *self, struct code code, struct instruction *instruction)
{
	const cs_insn *decoded = self->decoded;

	if (!CALL(self, cs_disasm_iter)(self->handle, &code.bytes, &code.size, &code.address,
					self->decoded))
		return false;
	instruction->size = decoded->size;
	instruction->target = target_of(decoded);
	snprintf(instruction->text, sizeof(instruction->text), "%-*s%s%s", *decoded->op_str ? 7 : 0,
		 decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
	return true;
}

#endif
