#include "server/reply.h"

#include <string.h>

#include "runtimes/kinds.h"
#include "symbols/symtab.h"

#define MAX_ERRNO 4095
/* The binary and its debug file. */
#define MAX_HELD_DESCRIPTORS 2

#define COUNT_OF(reply, part, type) ((reply)->answer.sizes[part] / sizeof(type))

void reply_clear(struct reply *reply)
{
	for (int i = 0; i < PART_COUNT; i++) {
		free(reply->parts[i]);
		reply->parts[i] = NULL;
		reply->answer.sizes[i] = 0;
	}
}

static bool is_code(s32 code)
{
	return code <= 0 && code >= -MAX_ERRNO;
}

/* Any other byte in a bool is undefined behaviour. */
static bool is_bool(const bool *value)
{
	return *(const u8 *)value <= 1;
}

static bool layout_is_sound(const struct runtime_layout *layout)
{
	const struct runtime_kind *runtime = runtime_kind(layout->kind);

	return (!layout->kind || (runtime && runtime->detect)) && is_bool(&layout->readable) &&
	       !layout->version[sizeof(layout->version) - 1];
}

/* What every answer has, even one that tells of a failure. */
static bool answer_is_sound(const struct answer *answer)
{
	const struct identity *identity = &answer->identity;

	return is_code(answer->status) && is_code(answer->names_problem) &&
	       is_code(answer->lines_problem) && answer->descriptors <= MAX_HELD_DESCRIPTORS &&
	       identity->build_id.size <= BUILD_ID_MAX && is_bool(&identity->debug_only) &&
	       identity->stamp.digest_kind <= DIGEST_CONCLUSIVE &&
	       is_bool(&identity->stamp.settled) && layout_is_sound(&identity->runtime);
}

/* BPF keeps RULE_GENERATED for itself. */
static bool rule_is_sound(const struct unwind_rule *rule)
{
	return rule->kind < RULE_GENERATED && rule->cfa_register < MAX_REGISTERS &&
	       rule->other_register < MAX_REGISTERS;
}

static bool table_is_sound(const struct reply *reply)
{
	u64 row_count = COUNT_OF(reply, PART_ROWS, struct unwind_row);
	u64 rule_count = COUNT_OF(reply, PART_RULES, struct unwind_rule);
	const struct unwind_row *rows = reply->parts[PART_ROWS];
	const struct unwind_rule *rules = reply->parts[PART_RULES];

	if (row_count > UNWIND_MAX_ROWS || rule_count > UNWIND_MAX_RULES ||
	    (row_count && rows[0].offset))
		return false;
	for (u64 i = 0; i < rule_count; i++)
		if (!rule_is_sound(&rules[i]))
			return false;
	for (u64 i = 0; i < row_count; i++)
		if (rows[i].rule >= rule_count || (i && rows[i].offset < rows[i - 1].offset))
			return false;
	return true;
}

/* The text ends with a NUL. */
static bool strings_are_short(const char *text, u64 size)
{
	for (u64 at = 0, length; at < size; at += length + 1) {
		length = strlen(text + at);
		if (length >= MAX_NAME_SIZE)
			return false;
	}
	return true;
}

/* The caller copies each string, so those that overlap could take far more room than the text. */
static bool starts_string(const char *text, u64 size, u32 offset)
{
	return offset < size && (!offset || !text[offset - 1]);
}

static bool names_are_sound(const struct reply *reply, u32 address_count)
{
	u64 line_count = COUNT_OF(reply, PART_LINES, struct name_line);
	const struct name_result *results = reply->parts[PART_RESULTS];
	const struct name_line *lines = reply->parts[PART_LINES];
	u64 text_size = reply->answer.sizes[PART_TEXT];
	const char *text = reply->parts[PART_TEXT];

	if (COUNT_OF(reply, PART_RESULTS, struct name_result) != address_count ||
	    (text_size && text[text_size - 1]) || !strings_are_short(text, text_size))
		return false;
	for (u32 i = 0; i < address_count; i++)
		if (results[i].line_count > MAX_INLINE_DEPTH ||
		    (u64)results[i].first_line + results[i].line_count > line_count)
			return false;
	for (u64 i = 0; i < line_count; i++)
		if (!starts_string(text, text_size, lines[i].system_name) ||
		    !starts_string(text, text_size, lines[i].name) ||
		    !starts_string(text, text_size, lines[i].file))
			return false;
	return true;
}

bool reply_is_sound(const struct reply *reply, const struct request *request)
{
	const struct answer *answer = &reply->answer;

	if (!answer_is_sound(answer))
		return false;
	if (answer->status)
		return !answer->sizes[0] && !answer->sizes[1] && !answer->sizes[2];
	switch (request->type) {
	case REQUEST_OPEN:
		return COUNT_OF(reply, PART_SEGMENTS, struct segment) <= MAX_SEGMENTS &&
		       (answer->descriptors || request->flags & OPEN_BRIEFLY);
	case REQUEST_TABLE:
		return table_is_sound(reply);
	case REQUEST_NAMES:
		return names_are_sound(reply, request->address_count);
	default:
		return true;
	}
}

void reply_get_lines(const struct reply *reply, size_t index, struct source_lines *lines)
{
	const struct name_result *result = (struct name_result *)reply->parts[PART_RESULTS] + index;
	const struct name_line *all = reply->parts[PART_LINES];
	const char *text = reply->parts[PART_TEXT];

	lines->count = result->line_count;
	lines->inset = result->inset;
	for (size_t i = 0; i < lines->count; i++) {
		const struct name_line *line = &all[result->first_line + i];

		lines->items[i] = (struct source_line){ .system_name = text + line->system_name,
							.name = text + line->name,
							.file = text + line->file,
							.line = line->line,
							.start_line = line->start_line };
	}
}

struct unwind_table reply_take_table(struct reply *reply)
{
	struct unwind_table table = {
		.rows = reply->parts[PART_ROWS],
		.rules = reply->parts[PART_RULES],
		.row_count = (u32)COUNT_OF(reply, PART_ROWS, struct unwind_row),
		.rule_count = (u32)COUNT_OF(reply, PART_RULES, struct unwind_rule),
	};

	reply->parts[PART_ROWS] = reply->parts[PART_RULES] = NULL;
	reply_clear(reply);
	return table;
}
