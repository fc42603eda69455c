/*
 * Walking CPython's frames. All that is read here comes from the target and may be anything, so
 * each length is bounded, and a pointer counts only once what it leads to has proved itself.
 */
#pragma once

#include "bpf/runtimes/python/state.h"

#include "bpf/script_frames.h"

/*
 * One read of this size usually has both an object's header and its text. A running program does
 * not touch these, so each cache line that is read is a miss.
 */
#define NAME_READ 96
#define FILE_READ 160
#define LINES_READ 128
#define MAX_SEARCH_STEPS 1024
/* From 3.12, an owner from this one on marks the frame by which C has entered the loop. */
#define OWNER_ENTRY 3
/* From 3.14, a reference to an object has flags in its lowest bits. */
#define REFERENCE_FLAGS 3
#define STR_COMPACT 8 /* these two follow the three bits of the kind */
#define STR_ASCII 16
#define STR_WIDTHS (1 << 1 | 1 << 2 | 1 << 4)

_Static_assert(sizeof(struct python_layout) <= LAYOUT_WORDS * 8, "the layout fits its slot");
_Static_assert(PYTHON_CODE_SIZE <= FIELD_REACH && PYTHON_FRAME_SIZE <= FIELD_REACH, "buffers");
_Static_assert(PYTHON_MAX_TLS_SIZE <= SEARCH_WORDS * 8 && PYTHON_MAX_FILE_SIZE <= MAX_HASHED, "");

/* The contents of a str or a bytes object. */
struct python_text {
	__u64 address;
	__u32 size, width;
	__u32 offset, have; /* where they start in the text buffer, and how much of them is there */
};

static __always_inline const struct python_layout *
python_layout(const struct script_scratch *script)
{
	return (const struct python_layout *)script->layout.words;
}

static __always_inline bool python_read(const struct script_context *context, bool current,
					void *buffer, __u64 size, __u64 address)
{
	return task_read(context->task, current, buffer, size, address);
}

/* Reads the start of an object into the text buffer, and gives how much. The next page may be
 * absent. */
static __always_inline __u32 python_read_start(const struct script_context *context, bool current,
					       __u64 object, __u32 least, __u32 most)
{
	__u64 size = SMALLEST_PAGE - object % SMALLEST_PAGE;

	size = size > most ? most : size < least ? least : size;
	size = bounded(size, FIELD_REACH);
	return python_read(context, current, context->script->text, size, object) ? size : 0;
}

static __always_inline void python_text_place(struct python_text *text, __u64 object, __u32 offset,
					      __u32 read)
{
	text->address = object + offset;
	text->offset = offset;
	text->have = read > offset ? read - offset : 0;
}

static __always_inline bool python_str(const struct script_context *context, bool current,
				       __u64 object, __u32 limit, struct python_text *text)
{
	const struct python_layout *layout = python_layout(context->script);
	__u32 read = python_read_start(context, current, object, layout->str_ascii_data,
				       limit == PYTHON_MAX_FILE_SIZE ? FILE_READ : NAME_READ);
	const __u8 *bytes = context->script->text;
	__u32 state = FIELD(__u32, bytes, layout->str_state) >> (layout->str_kind_shift & 31);
	__u64 length = FIELD(__u64, bytes, layout->str_length);

	text->width = state & 7;
	/* An instance of a subclass of str is not compact, and keeps its text elsewhere. */
	if (!read || !(state & STR_COMPACT) || length >> 31 || !(STR_WIDTHS >> text->width & 1))
		return false;
	length *= text->width;
	text->size = length < limit ? length : limit;
	python_text_place(text, object,
			  state & STR_ASCII ? layout->str_ascii_data : layout->str_other_data,
			  read);
	return true;
}

static __always_inline bool python_bytes(const struct script_context *context, bool current,
					 __u64 object, struct python_text *text)
{
	const struct python_layout *layout = python_layout(context->script);
	__u32 read = python_read_start(context, current, object, layout->bytes_data, LINES_READ);
	__u64 size = FIELD(__u64, context->script->text, layout->bytes_size);

	text->size = size <= PYTHON_MAX_LINES_SIZE ? size : 0;
	python_text_place(text, object, layout->bytes_data, read);
	return read && size <= PYTHON_MAX_LINES_SIZE;
}

/* Gives 0 if the text cannot be read. */
static __always_inline __u64 python_hash(const struct script_context *context, bool current,
					 __u64 hash, const struct python_text *text, __u32 size)
{
	__u32 offset = text->offset;

	if (size > text->have) {
		offset = 0;
		if (!python_read(context, current, context->script->text, bounded(size, TEXT_REACH),
				 text->address))
			return 0;
	}
	return script_hash_text(context->script, hash, offset, size) | 1;
}

/*
 * The memory of freed code is used again at once, and so is that of its name. So an id cannot go by
 * addresses. From 3.12 each code object has a serial number, but those start again in each
 * subinterpreter and after Py_Finalize(). So the contents count too.
 */
static __always_inline __u64 python_code_id(const struct script_context *context, bool current,
					    __u64 code)
{
	struct script_scratch *script = context->script;
	const struct python_layout *layout = python_layout(script);
	const __u8 *bytes = script->walker.python.code_bytes;
	__u64 name = FIELD(__u64, bytes, layout->code_name),
	      file = FIELD(__u64, bytes, layout->code_file);
	__u64 version = layout->code_version ? FIELD(__u32, bytes, layout->code_version) : 0;
	__u64 id = hash_add(hash_add(script->seed, code),
			    version << 32 | FIELD(__u32, bytes, layout->code_first_line));
	struct memo *memo = memo_slot(script, file);
	struct python_text text;

	if (!memo_holds(script, memo, file)) {
		*memo = (struct memo){ .address = file, .time = script->record.header.time };
		if (python_str(context, current, file, PYTHON_MAX_FILE_SIZE, &text))
			memo->hash = python_hash(context, current, script->seed, &text, text.size);
	}
	if (!python_str(context, current, name, PYTHON_MAX_NAME_SIZE, &text))
		return 0;
	id = python_hash(context, current, hash_add(id, memo->hash), &text, text.size);
	if (!id || !python_bytes(context, current, FIELD(__u64, bytes, layout->code_lines), &text))
		return id;
	return python_hash(context, current, id + text.size, &text,
			   text.size < LINES_READ - layout->bytes_data
				   ? text.size
				   : LINES_READ - layout->bytes_data);
}

/* Appends to the code body, at `at`. Gives the size, which is 0 if the text cannot be read. */
static __always_inline __u32 python_append(const struct script_context *context, bool current,
					   __u32 at, const struct python_text *text)
{
	__u64 size = text->size;

	barrier_var(size);
	if (size > PYTHON_MAX_LINES_SIZE ||
	    !python_read(context, current, context->script->code_body + bounded(at, TEXT_REACH),
			 size, text->address))
		return 0;
	return size;
}

_Static_assert(sizeof(struct python_code) + PYTHON_MAX_NAME_SIZE + PYTHON_MAX_FILE_SIZE <
			       TEXT_REACH &&
		       TEXT_REACH + PYTHON_MAX_LINES_SIZE <= MAX_SCRIPT_CODE_SIZE,
	       "the body has room");

/* Sends the code object that has been read. Code without a name is of no use; the rest may lack. */
static __always_inline __u64 python_send_code(const struct script_context *context, bool current,
					      __u64 id)
{
	struct script_scratch *script = context->script;
	struct python_code *head = (struct python_code *)script->code_body;
	const struct python_layout *layout = python_layout(script);
	const __u8 *bytes = script->walker.python.code_bytes;
	__u32 at = sizeof(*head);
	struct python_text text;

	if (script->code_bytes > MAX_CODE_BYTES)
		return 0;
	*head = (struct python_code){ .first_line = FIELD(__u32, bytes, layout->code_first_line),
				      .file_width = 1,
				      .minor = layout->minor,
				      .lines_left_out = 1 };
	if (!python_str(context, current, FIELD(__u64, bytes, layout->code_name),
			PYTHON_MAX_NAME_SIZE, &text))
		return 0;
	head->name_width = text.width;
	head->name_size = python_append(context, current, at, &text);
	if (!head->name_size)
		return 0;
	at += head->name_size;
	if (python_str(context, current, FIELD(__u64, bytes, layout->code_file),
		       PYTHON_MAX_FILE_SIZE, &text)) {
		head->file_width = text.width;
		head->file_size = python_append(context, current, at, &text);
	}
	at += head->file_size;
	if (python_bytes(context, current, FIELD(__u64, bytes, layout->code_lines), &text)) {
		head->lines_size = python_append(context, current, at, &text);
		head->lines_left_out = head->lines_size != text.size;
	}
	return code_send(script, id, at + head->lines_size);
}

static __always_inline bool may_be_code_size(const struct python_layout *layout, __u64 size)
{
	return layout->code_bytecode ? size == layout->code_bytecode
				     : size > layout->code_lines && size <= PYTHON_CODE_SIZE;
}

/* Whether the object that has been read is code. The first one in a walk is asked for its type's
 * name. */
static __always_inline bool python_is_code(const struct script_context *context, bool current)
{
	const struct python_layout *layout = python_layout(context->script);
	struct python_walk *walk = &context->script->walker.python;
	__u64 type = FIELD(__u64, walk->code_bytes, layout->object_type);
	__u64 fields[2], letters = 0;

	if (walk->code_type)
		return type == walk->code_type;
	if (!python_read(context, current, fields, sizeof(fields), type + layout->type_name))
		return false;
	/*
	 * The name is in a page of the file, which a forked child does not have until it touches
	 * it. Then the size of the type's objects, which is the next field, has to do.
	 */
	if (python_read(context, current, &letters, sizeof("code"), fields[0])
		    ? letters != ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24)
		    : !may_be_code_size(layout, fields[1]) || fields[0] < LOWEST_ADDRESS)
		return false;
	walk->known_seed = context->script->seed;
	walk->known_type = walk->code_type = type;
	return true;
}

/* Reads a code object, and sends it if user space lacks it. False if it is none. */
static __always_inline bool python_read_code(const struct script_context *context, bool current,
					     __u64 code)
{
	struct script_scratch *script = context->script;
	struct python_walk *walk = &script->walker.python;
	struct memo *memo = memo_slot(script, code);
	__u64 id;

	if (!python_read(context, current, walk->code_bytes, bounded(walk->code_size, FIELD_REACH),
			 code) ||
	    !python_is_code(context, current))
		return false;
	if (!memo_holds(script, memo, code)) {
		id = python_code_id(context, current, code);
		/* The memo is in the cache, and the list of all that has been sent is not. */
		if (id && (id != memo->hash || memo->period != code_period(script) + 1) &&
		    !code_is_sent(script, id))
			id = python_send_code(context, current, id);
		*memo = (struct memo){ code, id, script->record.header.time,
				       code_period(script) + 1 };
	}
	walk->last_code = code;
	walk->last_id = memo->hash;
	return true;
}

/* The index of the frame's instruction; -1 before the first. */
static __always_inline __s64 python_instruction(const struct script_context *context, bool current)
{
	const struct python_layout *layout = python_layout(context->script);
	const struct python_walk *walk = &context->script->walker.python;
	__u64 bytecode = walk->last_code + layout->code_bytecode, copies;

	if (!layout->code_bytecode)
		return FIELD(__s32, walk->frame_bytes, layout->frame_position);
	if (layout->code_tlbc) {
		copies = FIELD(__u64, walk->code_bytes, layout->code_tlbc);
		python_read(
			context, current, &bytecode, sizeof(bytecode),
			copies + 8 +
				8ULL * FIELD(__u32, walk->frame_bytes, layout->frame_tlbc_index));
	}
	return (__s64)(FIELD(__u64, walk->frame_bytes, layout->frame_position) - bytecode) >> 1;
}

/* Moves out by one cframe. One that cannot be read gives zeroes, which match nothing. */
static __always_inline void python_next_cframe(const struct script_context *context, bool current)
{
	const struct python_layout *layout = python_layout(context->script);
	struct python_walk *walk = &context->script->walker.python;

	walk->cframe = walk->outer_cframe;
	walk->outer_cframe = walk->next_cframe;
	walk->outer_frame = 0;
	/* Reading a bad address would take a page fault, which costs as much as the whole walk. */
	if (!may_be_pointer(walk->outer_cframe))
		return;
	python_read(context, current, walk->frame_bytes,
		    bounded(layout->cframe_previous, FIELD_REACH) + 8, walk->outer_cframe);
	walk->outer_frame = FIELD(__u64, walk->frame_bytes, layout->cframe_frame);
	walk->next_cframe = FIELD(__u64, walk->frame_bytes, layout->cframe_previous);
}

/* Before 3.12, ends the group if the frame that has been read is its outermost. */
static __always_inline void python_leave_frame(const struct script_context *context, bool current)
{
	const struct python_layout *layout = python_layout(context->script);
	struct python_walk *walk = &context->script->walker.python;

	/* throw() links a generator's frame without a call of the loop, though it is marked as an
	 * entry. */
	if (layout->minor == 11 && (!FIELD(__u8, walk->frame_bytes, layout->frame_owner) ||
				    walk->frame != walk->outer_frame))
		return;
	script_end_group(context->script, walk->cframe);
	if (layout->thread_cframe)
		python_next_cframe(context, current);
}

/*
 * Reads a frame. From 3.11 most frames lie one after the other, so one read fetches the callers
 * too. It keeps to the frame's page. A frame that lies elsewhere is read alone, and leaves the
 * window.
 */
static __always_inline bool python_read_frame(const struct script_context *context, bool current,
					      __u64 frame)
{
	struct python_walk *walk = &context->script->walker.python;
	__u64 size = bounded(walk->frame_size, FIELD_REACH), end = frame + size;
	__u64 start = end - FRAME_WINDOW, page = frame & ~(__u64)(SMALLEST_PAGE - 1);
	const __u64 *words;

	if (frame < walk->window_start || end > walk->window_end) {
		if (python_layout(context->script)->minor < 11 ||
		    (walk->window_end && walk->window_start - frame > FRAME_WINDOW &&
		     walk->strays++ < 2))
			return python_read(context, current, walk->frame_bytes, size, frame);
		start = (start > page ? start + 7 : page) & ~7ULL;
		walk->window_start = start;
		walk->window_end = end;
		if (!python_read(context, current, walk->window,
				 bounded(end - start - 1, FRAME_WINDOW) + 1, start))
			return false;
	}
	walk->strays = 0;
	words = (const __u64 *)(walk->window + bounded(frame - walk->window_start, FRAME_WINDOW));
#pragma unroll
	for (int i = 0; i < PYTHON_FRAME_SIZE / 8; i++)
		((__u64 *)walk->frame_bytes)[i] = words[i];
	return true;
}

/* Takes one frame, and moves on to its caller. Gives 1 when the walk is over. */
static __always_inline int python_step(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct python_layout *layout = python_layout(script);
	struct python_walk *walk = &script->walker.python;
	__u64 frame = walk->frame, code;
	__s64 instruction;

	if (!frame)
		return script_stop(script, SCRIPT_WHOLE);
	if (!python_read_frame(context, current, frame))
		return script_stop(script, SCRIPT_BAD_FRAME);
	walk->frame = FIELD(__u64, walk->frame_bytes, layout->frame_previous);
	if (layout->minor >= 12 &&
	    FIELD(__u8, walk->frame_bytes, layout->frame_owner) >= OWNER_ENTRY) {
		script_end_group(script, frame);
		return 0;
	}
	/* From 3.12 only an entry frame ends a chain. A generator is unlinked while it yields. */
	if (layout->minor >= 12 && !walk->frame)
		return script_stop(script, SCRIPT_BAD_FRAME);
	code = FIELD(__u64, walk->frame_bytes, layout->frame_code) & ~(__u64)REFERENCE_FLAGS;
	if ((!code || code != walk->last_code) && !python_read_code(context, current, code))
		return script_stop(script, SCRIPT_BAD_FRAME);
	instruction = python_instruction(context, current);
	if ((__u64)(instruction + 1) >> SCRIPT_POSITION_BITS)
		return script_stop(script, SCRIPT_BAD_FRAME);
	/* A frame that has not reached its first real instruction is in no traceback either. */
	if ((!layout->code_first_traceable ||
	     instruction >= FIELD(__s32, walk->code_bytes, layout->code_first_traceable)) &&
	    script_add(script, walk->last_id, instruction + 1))
		return 1;
	if (layout->minor < 12)
		python_leave_frame(context, current);
	return 0;
}

/*
 * Reads the next block in which the pointer to the thread's state may be: the values of pthread
 * keys as glibc keeps them, and as musl does; or, from 3.15, each module's thread-local variables.
 * False if there is none left. Those are the places that stay set while the thread does not hold
 * the GIL.
 */
static __always_inline bool python_next_block(const struct script_context *context, bool current)
{
	struct thread_search *search = &context->script->walker.search;
	__u64 size = python_layout(context->script)->tls_size, address = 0;
	__u32 block = search->block++;

	if (block >= (size ? SEARCH_WORDS : 2))
		return false;
	if (size)
		address = search->modules[bounded(block, SEARCH_WORDS)] +
			  python_layout(context->script)->tls_offset;
	else if (!block)
		address = search->self + GLIBC_KEYS;
	else
		python_read(context, current, &address, sizeof(address),
			    search->self + MUSL_KEYS_POINTER);
	size = bounded((size ? size : sizeof(search->words)) - 1, sizeof(search->words)) + 1;
	search->word = 0;
	search->word_count = may_be_pointer(address) && python_read(context, current, search->words,
								    size, address)
				     ? size / 8
				     : 0;
	return true;
}

/* Tries one word. A thread's state proves itself by naming the thread. Gives 1 when the search is
 * over. */
static __always_inline int python_search_step(const struct script_context *context, bool current)
{
	const struct python_layout *layout = python_layout(context->script);
	struct thread_search *search = &context->script->walker.search;
	struct python_walk *walk = &context->script->walker.python;
	__u64 state;

	if (search->word >= search->word_count)
		return !python_next_block(context, current);
	state = search->words[bounded(search->word++, SEARCH_WORDS)];
	if (!may_be_pointer(state) ||
	    !python_read(context, current, walk->frame_bytes,
			 bounded(layout->thread_id, FIELD_REACH) + 8, state) ||
	    FIELD(__u64, walk->frame_bytes, layout->thread_id) != search->self)
		return 0;
	if (layout->thread_frame)
		walk->frame = FIELD(__u64, walk->frame_bytes, layout->thread_frame);
	if (layout->thread_cframe)
		walk->next_cframe = FIELD(__u64, walk->frame_bytes, layout->thread_cframe);
	return 1;
}

LOOP_STEP(python_step_loop, struct script_context, context)
{
	return (long)bounded(python_step(context, true), 2);
}

LOOP_STEP(python_search_loop, struct script_context, context)
{
	return (long)bounded(python_search_step(context, true), 2);
}

LOOP_STEP(python_step_other, struct script_context, context)
{
	return (long)bounded(python_step(context, false), 2);
}

LOOP_STEP(python_search_other, struct script_context, context)
{
	return (long)bounded(python_search_step(context, false), 2);
}

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

/* A read must not pass an object's last field that is needed: the next page may be absent. */
static __always_inline void python_begin(struct script_scratch *script, struct task_struct *task)
{
	const struct python_layout *layout = python_layout(script);
	struct python_walk *walk = &script->walker.python;

	__builtin_memset(walk, 0, __builtin_offsetof(struct python_walk, frame_bytes));
	walk->frame_size = larger(layout->frame_position + 8, layout->frame_owner + 1);
	walk->code_size = larger(larger(layout->code_lines, layout->code_tlbc) + 8,
				 layout->code_first_traceable + 4);
	if (walk->known_seed == script->seed)
		walk->code_type = walk->known_type;
	script->walker.search.self = task_pthread(task);
	script->walker.search.block = script->walker.search.word =
		script->walker.search.word_count = 0;
}

/* Fills in the frames and the end of the script record. It has no frames if the thread runs none.
 */
static __always_inline void walker_walk(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct python_layout *layout = python_layout(script);
	struct thread_search *search = &script->walker.search;
	__u64 modules = 0;

	python_begin(script, context->task);
	if (layout->tls_size) {
		python_read(context, current, &modules, sizeof(modules),
			    task_modules_pointer(context->task));
		python_read(context, current, search->modules, sizeof(search->modules), modules);
	}
	bpf_loop(MAX_SEARCH_STEPS, current ? python_search_loop : python_search_other, context, 0);
	if (script->walker.python.next_cframe) {
		python_next_cframe(context, current);
		if (!layout->thread_frame)
			script->walker.python.frame = script->walker.python.outer_frame;
		if (layout->minor < 12)
			python_next_cframe(context, current);
	}
	/* A chain that never ends, and yet has few frames to show, is damaged. */
	script->record.end = SCRIPT_BAD_FRAME;
	bpf_loop(3 * MAX_SCRIPT_FRAMES, current ? python_step_loop : python_step_other, context, 0);
}
