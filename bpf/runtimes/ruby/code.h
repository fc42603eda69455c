/*
 * Giving a method or block its id, and sending it.
 *
 * The collector frees and moves code, classes and their names, and uses the room again at once. So
 * no address counts: an id is a hash of the very texts that name the frame. Only the label of a
 * method in C goes by its ID, which a process never gives to another name.
 */
#pragma once

#include "bpf/runtimes/ruby/classes.h"

_Static_assert(sizeof(struct ruby_code) + RUBY_PARTS * RUBY_MAX_TEXT_SIZE <= 2 * TEXT_REACH &&
		       3 * TEXT_REACH <= MAX_SCRIPT_CODE_SIZE,
	       "the body has room");

/*
 * The label of a file's code is a constant in Ruby's binary, on a page that a forked worker may
 * never touch. BPF cannot read that, but there are only two such labels, and their lengths differ.
 */
static __always_inline int ruby_file_label(struct script_scratch *script)
{
	const __u64 *string = script->walker.object;
	__u64 *text = (__u64 *)script->text;

	if ((string[0] & (T_MASK | STRING_IS_STATIC)) != (T_STRING | STRING_IS_STATIC))
		return -1;
	if (string[STRING_LENGTH] == sizeof("<main>") - 1) {
		text[0] = RUBY_LETTERS("<main>\0");
		return sizeof("<main>") - 1;
	}
	text[0] = RUBY_LETTERS("<top (re");
	text[1] = RUBY_LETTERS("quired)>");
	return string[STRING_LENGTH] == 16 ? 16 : -1;
}

/* Reads one part's string into the text buffer, and gives its size or -1. */
static __always_inline int ruby_read_part(const struct script_context *context, bool current,
					  __u32 part)
{
	struct walker_state *walk = &context->script->walker;
	struct ruby_method *method = &walk->method;
	__u64 string = method->strings[part];
	int size;

	if (part == RUBY_LABEL && method->name_id)
		string = ruby_symbol_name(context, current, walk->process.symbols,
					  ruby_id_serial(method->name_id));
	if (part == RUBY_OWNER && method->owner) {
		if (!ruby_find_owner_name(context, current))
			return -1;
		string = method->strings[RUBY_OWNER];
	}
	/* If the path differs from the real path, the two are in an array. */
	if (part == RUBY_PATH && string)
		string = ruby_element(context, current, string, 0) ?: string;
	size = string ? ruby_string(context, current, string) : 0;
	return size < 0 && part == RUBY_LABEL && method->is_file ? ruby_file_label(context->script)
								 : size;
}

static __always_inline __u64 ruby_part_hash(struct script_scratch *script, __u32 part, int size)
{
	__u64 hash = ruby_text_hash(script, size);

	return hash && part == RUBY_OWNER && script->walker.method.singleton ? ~hash | 1 : hash;
}

/* `object` is what the part is found from. Many frames share it, so it is read once in a sample. */
static __always_inline bool ruby_hash_part(const struct script_context *context, bool current,
					   __u32 part, __u64 object)
{
	struct script_scratch *script = context->script;
	struct memo *memo = memo_slot(script, object);

	script->walker.method.hashes[part] = 0;
	if (!object)
		return true;
	if (!memo_holds(script, memo, object)) {
		memo->hash = ruby_part_hash(script, part, ruby_read_part(context, current, part));
		memo->address = object;
		memo->time = script->record.header.time;
	}
	script->walker.method.hashes[part] = memo->hash;
	return memo->hash;
}

/* Another thread may have changed a text since it was hashed. The id would not stand for it then.
 */
static __always_inline bool ruby_append_part(const struct script_context *context, bool current,
					     __u32 part)
{
	struct script_scratch *script = context->script;
	struct ruby_code *head = (struct ruby_code *)script->code_body;
	__u64 hash = script->walker.method.hashes[part];
	int size = ruby_read_part(context, current, part);
	__u32 at = sizeof(*head) + head->sizes[RUBY_LABEL] + head->sizes[RUBY_OWNER];

	if (size < 0 || (hash && hash != ruby_part_hash(script, part, size)))
		return false;
	head->sizes[part] = size;
	return !bpf_probe_read_kernel(script->code_body + bounded(at, 2 * TEXT_REACH),
				      bounded(size, TEXT_REACH), script->text);
}

static __always_inline __u64 ruby_send_code(const struct script_context *context, bool current,
					    __u64 id)
{
	struct script_scratch *script = context->script;
	struct ruby_code *head = (struct ruby_code *)script->code_body;

	*head = (struct ruby_code){ .first_line = script->walker.method.first_line };
	if (script->code_bytes > MAX_CODE_BYTES ||
	    !ruby_append_part(context, current, RUBY_LABEL) || !head->sizes[RUBY_LABEL] ||
	    !ruby_append_part(context, current, RUBY_OWNER) ||
	    !ruby_append_part(context, current, RUBY_PATH))
		return 0;
	head->singleton = script->walker.method.singleton;
	return code_send(script, id,
			 sizeof(*head) + head->sizes[RUBY_LABEL] + head->sizes[RUBY_OWNER] +
				 head->sizes[RUBY_PATH]);
}

/* Gives 0 if the owner's name cannot be read. */
static __always_inline __u64 ruby_id_with_owner(const struct script_context *context, bool current,
						__u64 code_hash)
{
	const struct ruby_method *method = &context->script->walker.method;

	if (!ruby_hash_part(context, current, RUBY_OWNER, method->owner))
		return 0;
	return hash_add(code_hash, method->hashes[RUBY_OWNER]) | 1;
}

/* The id of the method at hand, which is sent if user space lacks it. 0 if it cannot be named. */
static __always_inline __u64 ruby_code_id(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct ruby_method *method = &script->walker.method;
	__u64 id;

	if (!ruby_hash_part(context, current, RUBY_LABEL, method->strings[RUBY_LABEL]) ||
	    !ruby_hash_part(context, current, RUBY_PATH, method->strings[RUBY_PATH]))
		return 0;
	/* Forked workers share the ids of their Ruby code. */
	id = method->name_id ? hash_add(script->seed, method->name_id) : method->hashes[RUBY_LABEL];
	method->code_hash = hash_add(hash_add(id, method->first_line), method->hashes[RUBY_PATH]);
	id = ruby_id_with_owner(context, current, method->code_hash);
	return !id || code_is_sent(script, id) ? id : ruby_send_code(context, current, id);
}
