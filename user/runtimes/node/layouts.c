#include "runtimes/node/layouts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtimes/symbol_finder.h"
#include "symbols/frame_index.h"

#define RELEASE_PREFIX "node.js/v"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define CURRENT_ISOLATE "_ZN2v88internal18g_current_isolate_E"
#define MIN_BUILTINS_SIZE (1 << 20)
#define BUILTINS_ALIGNMENT 4096

/* V8 exports some offsets for debuggers, but too few. A release line of Node.js keeps its V8. */
static const struct release {
	u32 v8_major, v8_minor;
	struct node_layout layout;
} releases[] = {
	{ 11,
	  3,
	  { .major = 20,
	    .isolate = { 272, 72, 416, 384, 232, 240, false },
	    .closure_shared = 24,
	    .shared = { 16, 32, 52 },
	    .bytecode = { 32, 54 },
	    .code = { 16, 24, 48, 56 },
	    .stream_start = 16,
	    .deopt = { 2, 5, 6, 7, false },
	    .position_flag_bits = 1 } },
	{ 12,
	  4,
	  { .major = 22,
	    .isolate = { 368, 80, 424, 272, 240, 248, false },
	    .closure_shared = 32,
	    .shared = { 16, 32, 52 },
	    .bytecode = { 24, 64 },
	    .code = { 8, 16, 48, 52 },
	    .stream_start = 32,
	    .deopt = { 2, 5, 6, 7, false },
	    .position_flag_bits = 1 } },
	{ 13,
	  6,
	  { .major = 24,
	    .isolate = { 416, 88, 472, 320, 296, 288, true },
	    .closure_shared = 32,
	    .shared = { 24, 40, 60 },
	    .bytecode = { 24, 64 },
	    .code = { 8, 16, 52, 56 },
	    .stream_start = 32,
	    .deopt = { 3, 6, 7, 8, true },
	    .scope_has_header = true,
	    .position_flag_bits = 1 } },
	{ 14,
	  6,
	  { .major = 26,
	    .isolate = { 424, 88, 480, 328, 304, 296, true },
	    .closure_shared = 32,
	    .shared = { 24, 40, 60 },
	    .bytecode = { 24, 64 },
	    .code = { 8, 16, 52, 56 },
	    .stream_start = 32,
	    .deopt = { 3, 6, 7, 8, true },
	    .scope_has_header = true,
	    .position_flag_bits = 2 } },
};

/* The value of an exported int, or 0. */
static u32 constant(const struct symbol_finder *finder, const char *name)
{
	GElf_Sym symbol;
	u32 value;

	return symbol_finder_find(finder, name, &symbol) &&
			       symbol_finder_read(finder, symbol.st_value, &value, sizeof(value))
		       ? value
		       : 0;
}

/* These numbers depend on how V8 was configured. With compressed pointers, all offsets do. */
static bool find_constants(const struct symbol_finder *finder, struct node_layout *layout)
{
#define TYPE(name) (u16) constant(finder, "v8dbg_type_" name "_TYPE")
	layout->types.shared = TYPE("SharedFunctionInfo__SHARED_FUNCTION_INFO");
	layout->types.script = TYPE("Script__SCRIPT");
	layout->types.scope = TYPE("ScopeInfo__SCOPE_INFO");
	layout->types.bytecode = TYPE("BytecodeArray__BYTECODE_ARRAY");
	layout->types.code = TYPE("Code__CODE");
	layout->types.stream = TYPE("InstructionStream__INSTRUCTION_STREAM");
#undef TYPE
	layout->sparkplug_kind = (u8)constant(finder, "v8dbg_CodeKindBaseline");
	layout->wasm_frame = (u8)constant(finder, "v8dbg_frametype_WasmFrame");
	return layout->types.shared && layout->types.script && layout->types.scope &&
	       layout->types.bytecode && layout->types.code && layout->types.stream &&
	       layout->sparkplug_kind && constant(finder, "v8dbg_TaggedSize") == sizeof(u64) &&
	       constant(finder, "v8dbg_class_JSFunction__shared__SharedFunctionInfo") ==
		       layout->closure_shared;
}

/*
 * The builtins are not exported. But they are one block of megabytes without call frame
 * information, and so the widest gap between two functions that have some. They fill whole pages,
 * and on x86-64 come after a page of padding.
 */
static bool find_builtins(Elf *elf, int fd, struct node_layout *layout)
{
	struct frame_index index = { .elf = elf, .fd = fd };
	u64 before = 0, after = 0;
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || !frame_index_read(&index))
		return false;
	for (size_t i = 1; i < index.count; i++) {
		u64 previous = index.base + (u64)index.pairs[2 * (i - 1)];
		u64 next = index.base + (u64)index.pairs[2 * i];

		if (next > previous && next - previous > after - before) {
			before = previous;
			after = next;
		}
	}
	before += frame_index_size(&index, before);
	if (header.e_machine == EM_X86_64)
		before += BUILTINS_ALIGNMENT;
	layout->builtins = (before + BUILTINS_ALIGNMENT - 1) & -(u64)BUILTINS_ALIGNMENT;
	layout->builtins_size = after - layout->builtins;
	return after > layout->builtins && layout->builtins_size >= MIN_BUILTINS_SIZE;
}

static void find_text(Elf *elf, struct node_layout *layout)
{
	GElf_Phdr segment;
	u64 start = UINT64_MAX;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		start = MIN_OF(start, segment.p_vaddr);
		layout->text_size = segment.p_vaddr + segment.p_filesz - start;
	}
}

/* From Node.js 24, V8's own symbols are only in .symtab. */
static bool find_internal(struct symbol_finder finder, const char *name, GElf_Sym *symbol)
{
	return symbol_finder_find(&finder, name, symbol) ||
	       (symbol_finder_use_symtab(&finder) && symbol_finder_find(&finder, name, symbol));
}

/* BPF searches all of Node's own small block, but not that of a larger program. */
static bool find_tls(const struct symbol_finder *finder, struct node_layout *layout)
{
	GElf_Phdr block;
	GElf_Sym symbol;

	if (!elf_file_segment(finder->elf, PT_TLS, &block) || block.p_memsz < sizeof(u64))
		return false;
	if (block.p_memsz <= NODE_MAX_TLS_SIZE) {
		layout->tls_size = (u32)block.p_memsz;
		return true;
	}
	if (!find_internal(*finder, CURRENT_ISOLATE, &symbol))
		return false;
	layout->tls_offset = (u32)symbol.st_value;
	layout->tls_size = sizeof(u64);
	return true;
}

/* Without them, Sparkplug's frames have no lines. */
static void find_bytecode_sizes(const struct symbol_finder *finder, struct node_layout *layout)
{
	GElf_Sym symbol;

	if (find_internal(*finder, BYTECODE_SIZES, &symbol) && !(symbol.st_size % NODE_WIDTHS) &&
	    symbol.st_size / NODE_WIDTHS <= NODE_MAX_BYTECODES) {
		layout->bytecode_sizes = symbol.st_value;
		layout->bytecode_count = (u32)(symbol.st_size / NODE_WIDTHS);
	}
}

static bool is_release(UNUSED char before, const char *rest)
{
	return isdigit((u8)*rest);
}

/* Says, for example, "18.20.5 (V8 10.2)". Gives -ENOTSUP or -ENOMEM. */
static int refuse(const struct symbol_finder *finder, u32 v8_major, u32 v8_minor,
		  char version[RUNTIME_VERSION_SIZE])
{
	char text[32];
	int status = symbol_finder_search(finder, RELEASE_PREFIX, is_release, text, sizeof(text));

	snprintf(version, RUNTIME_VERSION_SIZE, "%.12s%s(V8 %u.%u)",
		 *text ? text + strlen(RELEASE_PREFIX) : "", *text ? " " : "", v8_major % 1000,
		 v8_minor % 1000);
	return status ?: -ENOTSUP;
}

int node_find_layout(Elf *elf, int fd, struct node_layout *layout,
		     char version[RUNTIME_VERSION_SIZE])
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	u32 v8_major, v8_minor;

	if (!symbol_finder_find(&finder, "v8dbg_SmiTagMask", NULL))
		return -ENOENT;
	v8_major = constant(&finder, "_ZN2v88internal7Version6major_E");
	v8_minor = constant(&finder, "_ZN2v88internal7Version6minor_E");
	for (const struct release *known = releases; known < releases + ARRAY_SIZE(releases);
	     known++) {
		if (known->v8_major != v8_major || known->v8_minor != v8_minor)
			continue;
		/* Layouts are compared as bytes, padding included. */
		memcpy(layout, &known->layout, sizeof(*layout));
		if (!find_constants(&finder, layout) || !find_builtins(elf, fd, layout) ||
		    !find_tls(&finder, layout))
			break;
		find_text(elf, layout);
		find_bytecode_sizes(&finder, layout);
		snprintf(version, RUNTIME_VERSION_SIZE, "%u (V8 %u.%u)", layout->major % 1000,
			 v8_major % 1000, v8_minor % 1000);
		return 0;
	}
	return refuse(&finder, v8_major, v8_minor, version);
}
