/* Reads the names of Perl's subs, packages and files. */
#pragma once

#include "bpf/runtimes/perl/state.h"

#include "bpf/named_code.h"

#define FILE_GLOB_PREFIX 2 /* "_<" */

static __always_inline const struct perl_layout *perl_layout(const struct script_scratch *script)
{
	return (const struct perl_layout *)script->layout.words;
}

static __always_inline void perl_key(const struct script_context *context, bool current,
				     struct named_text *text, __u64 key)
{
	text_read_counted(context, current, text, key, PERL_KEY_LENGTH, PERL_KEY_TEXT,
			  NAMED_MAX_NAME_SIZE);
}

/* The key that is a package's name, or 0. A package is a hash. */
static __always_inline __u64 perl_package_key(const struct script_context *context, bool current,
					      __u64 package)
{
	struct walker_state *state = &context->script->walker;
	__u64 offset = perl_layout(context->script)->hash_extras, extras;

	if (!READ_OBJECT(context, current, &state->value, package) ||
	    !(state->value.flags & PERL_HASH_HAS_EXTRAS))
		return 0;
	if (offset)
		extras = state->value.body + offset;
	else
		extras = state->value.data + 8 +
			 8 * read_field(context, current, state->value.body, PERL_HASH_LAST_BUCKET);
	if (!READ_OBJECT(context, current, &state->extras, extras))
		return 0;
	return state->extras.name_count ? read_field(context, current, state->extras.name, 0)
					: state->extras.name;
}

static __always_inline bool perl_read_sub(const struct script_context *context, bool current,
					  __u64 sub)
{
	__u64 body = read_field(context, current, sub, 0);

	return READ_OBJECT(context, current, &context->script->walker.sub, body);
}

/* Fills in the package and the name of the sub that has been read. False if it has no name. */
static __always_inline bool perl_name_sub(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *state = &script->walker;
	struct named_text *parts = state->naming.parts;
	__u64 name = state->sub.glob, package = state->sub.package;

	if (!(state->sub.flags & PERL_SUB_IS_NAMED)) {
		__u64 body = read_field(context, current, state->sub.glob, 0);

		if (!READ_OBJECT(context, current, &state->glob, body))
			return false;
		name = state->glob.name;
		package = state->glob.package;
	}
	if (!(state->sub.flags & PERL_SUB_IS_LEXICAL) &&
	    !text_recall(script, package, &parts[NAMED_SCOPE])) {
		perl_key(context, current, &parts[NAMED_SCOPE],
			 perl_package_key(context, current, package));
		text_remember(script, package, &parts[NAMED_SCOPE]);
	}
	perl_key(context, current, &parts[NAMED_NAME], name);
	return parts[NAMED_NAME].size;
}

/* Fills in the file of the statement that has been read. */
static __always_inline void perl_name_file(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct named_text *text = &script->walker.naming.parts[NAMED_FILE];
	__u64 file = script->walker.statement.file, string = file;

	if (text_recall(script, file, text))
		return;
	if (!perl_layout(script)->interpreter_place)
		string = read_field(context, current, read_field(context, current, file, 0),
				    __builtin_offsetof(struct perl_glob_body, name)) +
			 PERL_KEY_TEXT + FILE_GLOB_PREFIX;
	text_read_terminated(context, current, text, string);
	text_remember(script, file, text);
}

/* Fills in the name by which a file was required, which is a scalar. */
static __always_inline void perl_name_required(const struct script_context *context, bool current,
					       __u64 scalar)
{
	text_read_terminated(
		context, current, &context->script->walker.naming.parts[NAMED_NAME],
		read_field(context, current, scalar, __builtin_offsetof(struct perl_value, data)));
}
