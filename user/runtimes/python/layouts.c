#include "runtimes/python/layouts.h"

#define OLDEST_MINOR 8
#define NEWEST_MINOR 15
/* Without the GIL, the header of every object is this much longer. */
#define FREE_THREADED_EXTRA 16
/* Up to 3.10, bytecode is an object of its own, and a code object has this size. */
#define OLD_CODE_SIZE 176

/* Each version is told as what it has changed. */
static void apply_changes(struct python_layout *layout, u8 minor)
{
	if (minor >= 10) {
		layout->thread_cframe = 48;
		layout->cframe_previous = 8;
		layout->frame_position = 96;
	}
	if (minor >= 11) {
		layout->thread_id = 152;
		layout->thread_frame = 0;
		layout->thread_cframe = 56;
		layout->cframe_frame = 8;
		layout->cframe_previous = 16;
		layout->frame_previous = 48;
		layout->frame_position = 56;
		layout->frame_owner = 68;
		layout->code_first_line = 72;
		layout->code_file = 112;
		layout->code_name = 128;
		layout->code_lines = 136;
		layout->code_first_traceable = 168;
		layout->code_bytecode = 184;
	}
	if (minor >= 12) {
		layout->thread_id = 136;
		layout->cframe_frame = 0;
		layout->cframe_previous = 8;
		layout->frame_previous = 8;
		layout->frame_code = 0;
		layout->frame_owner = 70;
		layout->code_first_line = 68;
		layout->code_version = 92;
		layout->code_first_traceable = 176;
		layout->code_bytecode = 192;
		layout->str_ascii_data = 40;
		layout->str_other_data = 56;
	}
	if (minor >= 13) {
		layout->thread_id = 152;
		layout->thread_frame = 72;
		layout->thread_cframe = 0;
		layout->cframe_previous = 0;
		layout->code_first_traceable = 184;
		layout->code_bytecode = 200;
	}
	if (minor >= 14) {
		layout->frame_owner = 74;
		layout->code_first_traceable = 192;
		layout->code_bytecode = 208;
	}
	if (minor >= 15)
		layout->thread_id = 176;
}

static void remove_gil(struct python_layout *layout)
{
	u16 *in_objects[] = {
		&layout->code_first_line, &layout->code_version, &layout->code_file,
		&layout->code_name,	  &layout->code_lines,	 &layout->code_first_traceable,
		&layout->code_bytecode,	  &layout->object_type,	 &layout->type_name,
		&layout->str_length,	  &layout->str_state,	 &layout->str_ascii_data,
		&layout->str_other_data,  &layout->bytes_size,	 &layout->bytes_data,
	};

	for (size_t i = 0; i < ARRAY_SIZE(in_objects); i++)
		*in_objects[i] += FREE_THREADED_EXTRA;
	if (layout->minor >= 14) {
		layout->frame_tlbc_index = 72;
		layout->frame_owner = 78;
		layout->code_tlbc = 224;
		layout->code_bytecode = 232;
		layout->str_kind_shift = 8;
	}
}

static struct python_layout layout_of(const struct python_version *version)
{
	/* That of 3.8 and 3.9. */
	struct python_layout layout = {
		.minor = version->minor,
		.str_kind_shift = 2,
		.thread_id = 176,
		.thread_frame = 24,
		.frame_previous = 24,
		.frame_code = 32,
		.frame_position = 104,
		.code_first_line = 40,
		.code_file = 104,
		.code_name = 112,
		.code_lines = 120,
		.object_type = 8,
		.type_name = 24,
		.str_length = 16,
		.str_state = 32,
		.str_ascii_data = 48,
		.str_other_data = 72,
		.bytes_size = 16,
		.bytes_data = 32,
	};

	apply_changes(&layout, version->minor);
	if (version->is_free_threaded)
		remove_gil(&layout);
	return layout;
}

static bool agrees_with_debug_offsets(const struct python_layout *layout,
				      const struct python_debug_offsets *offsets)
{
	/* The words that give current_frame, thread_id, previous and co_filename, from 3.13. */
	static const struct {
		u8 thread_frame, thread_id, frame, code;
	} places[] = { { 23, 24, 29, 35 }, { 26, 27, 32, 40 }, { 26, 30, 40, 48 } };
	const u64 *words = offsets->words;
	size_t row = layout->minor - 13U;
	const u64 *frame = words + places[row].frame, *code = words + places[row].code;

	_Static_assert(ARRAY_SIZE(places) == NEWEST_MINOR - 12, "one row for each version");
	return words[places[row].thread_frame] == layout->thread_frame &&
	       words[places[row].thread_id] == layout->thread_id &&
	       frame[0] == layout->frame_previous && frame[1] == layout->frame_code &&
	       frame[2] == layout->frame_position && frame[4] == layout->frame_owner &&
	       code[0] == layout->code_file && code[2] == layout->code_name &&
	       code[3] == layout->code_lines && code[4] == layout->code_first_line &&
	       code[8] == layout->code_bytecode;
}

/*
 * The type of code objects states their size, in the word after its name. That gives away a build
 * with Py_TRACE_REFS, and a fork that has added fields.
 */
static bool agrees_with_code_type(const struct python_layout *layout,
				  const struct symbol_finder *finder, u64 type)
{
	u64 size;

	return symbol_finder_read(finder, type + layout->type_name + sizeof(u64), &size,
				  sizeof(size)) &&
	       size == (layout->code_bytecode ? layout->code_bytecode : OLD_CODE_SIZE);
}

bool python_find_layout(const struct symbol_finder *finder, const struct python_version *version,
			struct python_layout *layout)
{
	GElf_Sym type;

	if (version->major != 3 || version->minor < OLDEST_MINOR || version->minor > NEWEST_MINOR ||
	    !version->is_settled || version->has_debug_offsets != (version->minor >= 13))
		return false;
	*layout = layout_of(version);
	if (version->has_debug_offsets &&
	    !agrees_with_debug_offsets(layout, &version->debug_offsets))
		return false;
	if (symbol_finder_find(finder, "PyCode_Type", &type))
		return agrees_with_code_type(layout, finder, type.st_value);
	return version->has_debug_offsets;
}
