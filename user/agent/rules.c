#include "agent/rules.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "agent/label_names.h"

#define MAX_CONDITIONS 8
#define MAX_GROUPS 10
#define SPACES " \t"

enum action {
	ACTION_KEEP,
	ACTION_DROP,
	ACTION_SET,
	ACTION_RENAME,
};

struct condition {
	const char *label;
	bool negated;
	regex_t pattern;
};

struct rule {
	char words[CONFIG_TEXT]; /* the other texts point into this */
	enum action action;
	const char *target;
	const char *source; /* the template of a set, or the old name of a rename */
	struct condition conditions[MAX_CONDITIONS];
	size_t condition_count;
};

struct rules {
	size_t count;
	struct rule items[];
};

/* A part of a template: $0 to $9, ${LABEL}, or one character. "$$" stands for "$". */
struct piece {
	int group; /* or -1 */
	char label[CONFIG_TEXT];
	char character;
};

/* Returns what follows the piece, or NULL if it is malformed. */
static const char *piece_parse(const char *text, struct piece *piece)
{
	size_t length;

	piece->group = -1;
	*piece->label = '\0';
	piece->character = *text;
	if (*text != '$' || text[1] == '$')
		return text + (*text == '$' ? 2 : 1);
	if (isdigit((u8)text[1])) {
		piece->group = text[1] - '0';
		return text + 2;
	}
	length = text[1] == '{' ? strcspn(text + 2, "}") : 0;
	if (!length || !text[2 + length])
		return NULL;
	snprintf(piece->label, sizeof(piece->label), "%.*s", (int)length, text + 2);
	return text + length + 3;
}

static void rule_free(struct rule *rule)
{
	for (size_t i = 0; i < rule->condition_count; i++)
		regfree(&rule->conditions[i].pattern);
}

/* regcomp() would take \d for a "d", and the rule would silently match something else. */
static bool has_foreign_escape(const char *pattern)
{
	for (; (pattern = strchr(pattern, '\\')) && pattern[1]; pattern += 2) {
		if (isalnum((u8)pattern[1]))
			return true;
	}
	return false;
}

static int rule_add_condition(struct rule *rule, char *word, struct ktally_error *err)
{
	struct condition *condition = &rule->conditions[rule->condition_count];
	char *equals = strchr(word, '='), why[128];
	int code;

	if (rule->condition_count == MAX_CONDITIONS)
		return error_set(err, -EINVAL, "more than %d conditions", MAX_CONDITIONS);
	if (!equals || equals == word)
		return error_set(
			err, -EINVAL,
			"'%s' is not LABEL=PATTERN or LABEL!=PATTERN; a condition has no spaces",
			word);
	if (equals[1] && strchr("~=\"'", equals[1]))
		return error_set(err, -EINVAL,
				 "in '%s', the pattern follows a single = and has no quotes", word);
	if (has_foreign_escape(equals))
		return error_set(
			err, -EINVAL,
			"in '%s', write classes as POSIX does, such as [0-9] or [[:space:]]", word);
	condition->label = word;
	condition->negated = equals[-1] == '!';
	*(equals - condition->negated) = '\0';
	code = regcomp(&condition->pattern, equals + 1, REG_EXTENDED);
	if (code) {
		regerror(code, &condition->pattern, why, sizeof(why));
		return error_set(err, -EINVAL, "'%s' is not a regular expression: %s", equals + 1,
				 why);
	}
	rule->condition_count++;
	return 0;
}

static int rule_check_template(const struct rule *rule, struct ktally_error *err)
{
	const struct condition *first = rule->conditions;
	int groups = rule->condition_count && !first->negated ? (int)first->pattern.re_nsub : -1;
	struct piece piece;

	for (const char *text = rule->source; *text;) {
		text = piece_parse(text, &piece);
		if (!text)
			return error_set(err, -EINVAL, "in '%s', write ${LABEL}, $1 or $$",
					 rule->source);
		if (piece.group > groups)
			return error_set(err, -EINVAL, "the first condition has no group for $%d",
					 piece.group);
	}
	return 0;
}

/* Reads what comes between the action and the conditions. */
static int rule_parse_operands(struct rule *rule, char **rest, struct ktally_error *err)
{
	char *first = strtok_r(NULL, SPACES, rest), *equals = first ? strchr(first, '=') : NULL;
	const char *next;

	if (rule->action == ACTION_RENAME) {
		rule->source = first;
		rule->target = strtok_r(NULL, SPACES, rest);
	} else if (equals) {
		*equals = '\0';
		rule->target = first;
		rule->source = equals + 1;
	}
	next = strtok_r(NULL, SPACES, rest);
	if (!rule->target || (next && (strcmp(next, "if") != 0 || !(*rest)[strspn(*rest, SPACES)])))
		return error_set(err, -EINVAL, "expected '%s', perhaps with 'if' and conditions",
				 rule->action == ACTION_SET ? "set LABEL=VALUE" : "rename OLD NEW");
	return label_check_target(rule->target, err);
}

/* The caller frees the rule, also after a failure. */
static int rule_parse(const char *text, struct rule *rule, struct ktally_error *err)
{
	static const char *const actions[] = { [ACTION_KEEP] = "keep",
					       [ACTION_DROP] = "drop",
					       [ACTION_SET] = "set",
					       [ACTION_RENAME] = "rename" };
	char *word, *rest;
	int ret = 0;

	memset(rule, 0, sizeof(*rule));
	snprintf(rule->words, sizeof(rule->words), "%s", text);
	word = strtok_r(rule->words, SPACES, &rest);
	while (!word || strcasecmp(word, actions[rule->action]) != 0) {
		if (++rule->action == ARRAY_SIZE(actions))
			return error_set(err, -EINVAL,
					 "a rule starts with keep, drop, set or rename");
	}
	if (rule->action >= ACTION_SET)
		ret = rule_parse_operands(rule, &rest, err);
	while (!ret && (word = strtok_r(NULL, SPACES, &rest)))
		ret = rule_add_condition(rule, word, err);
	if (!ret && rule->action < ACTION_SET && !rule->condition_count)
		return error_set(err, -EINVAL, "give a condition, such as namespace=kube-system");
	return ret || rule->action != ACTION_SET ? ret : rule_check_template(rule, err);
}

int rule_check(const char *text, struct ktally_error *err)
{
	struct rule rule;
	int ret = rule_parse(text, &rule, err);

	rule_free(&rule);
	return ret;
}

/* Whether the last of the rules can read this label. */
static int rules_check_label(const struct rules *rules, const struct label_list *known,
			     const char *name, struct ktally_error *err)
{
	for (size_t i = 0; i + 1 < rules->count; i++) {
		if (rules->items[i].target && strcmp(rules->items[i].target, name) == 0)
			return 0;
	}
	if (label_list_find(known, name))
		return 0;
	return error_set(err, -EINVAL,
			 "no workload has the label '%s'; check its spelling, and the keys "
			 "kubernetes and pod_labels",
			 name);
}

static int rules_add(struct rules *rules, const char *text, const struct label_list *known,
		     struct ktally_error *err)
{
	struct rule *rule = &rules->items[rules->count++];
	int ret = rule_parse(text, rule, err);
	struct piece piece;

	for (size_t i = 0; !ret && i < rule->condition_count; i++)
		ret = rules_check_label(rules, known, rule->conditions[i].label, err);
	if (!ret && rule->action == ACTION_RENAME)
		return rules_check_label(rules, known, rule->source, err);
	for (text = rule->source; !ret && text && *text;) {
		text = piece_parse(text, &piece);
		if (*piece.label)
			ret = rules_check_label(rules, known, piece.label, err);
	}
	return ret;
}

int rules_new(const struct named_texts *texts, const struct label_list *known, struct rules **out,
	      struct ktally_error *err)
{
	struct rules *rules = calloc(1, sizeof(*rules) + texts->count * sizeof(struct rule));

	if (!rules)
		return error_no_memory(err);
	for (const struct named_text *text = texts->items; text < texts->items + texts->count;
	     text++) {
		int ret = *text->value ? rules_add(rules, text->value, known, err) : 0;

		if (ret) {
			error_prefix(err, RULE_PREFIX "%s", text->name);
			rules_free(rules);
			return ret;
		}
	}
	*out = rules;
	return 0;
}

void rules_free(struct rules *rules)
{
	for (size_t i = 0; rules && i < rules->count; i++)
		rule_free(&rules->items[i]);
	free(rules);
}

bool rules_can_drop(const struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		if (rules->items[i].action < ACTION_SET)
			return true;
	}
	return false;
}

/* How a rule's conditions came out. */
struct match {
	bool holds;
	u32 doubts;
	const char *value; /* of the first condition's label */
	regmatch_t groups[MAX_GROUPS];
};

static struct list_label read_label(const struct label_list *list, const char *name)
{
	const struct list_label *label = label_list_find(list, name);

	return label ? *label : (struct list_label){ name, "", 0 };
}

static struct match rule_match(const struct rule *rule, const struct label_list *list)
{
	struct match match = { .holds = true, .value = "" };

	/* Backwards, so that the groups of the first condition remain. */
	for (size_t i = rule->condition_count; i--;) {
		const struct condition *condition = &rule->conditions[i];
		struct list_label label = read_label(list, condition->label);
		/* POSIX finds the longest match, so it is the whole value if that can match. */
		bool whole =
			!regexec(&condition->pattern, label.value, MAX_GROUPS, match.groups, 0) &&
			!match.groups->rm_so && !label.value[match.groups->rm_eo];

		if (whole == condition->negated && !label.doubts)
			return (struct match){ .holds = false };
		match.holds &= whole != condition->negated;
		match.doubts |= label.doubts;
		match.value = label.value;
	}
	return match;
}

/* NULL if the template names a label that the workload lacks. */
static const char *rule_expand(const struct rule *rule, struct match *match,
			       struct label_list *list)
{
	char value[MAX_LABEL_VALUE + 1] = "";
	bool complete = match->holds;
	struct piece piece;

	for (const char *text = rule->source; text && *text;) {
		const char *part = &piece.character;
		size_t used = strlen(value);
		int length = 1;

		text = piece_parse(text, &piece);
		if (*piece.label) {
			struct list_label label = read_label(list, piece.label);

			part = label.value;
			length = (int)strlen(part);
			complete &= length > 0;
			match->doubts |= label.doubts;
		} else if (piece.group >= 0 && match->holds) {
			part = match->value + MAX_OF(match->groups[piece.group].rm_so, 0);
			length =
				match->groups[piece.group].rm_eo - match->groups[piece.group].rm_so;
		}
		snprintf(value + used, sizeof(value) - used, "%.*s", length, part);
	}
	return complete ? label_list_keep(list, value) : NULL;
}

/* A doubt about whether or what a rule writes becomes a doubt about the label. */
static void rule_write(const struct rule *rule, struct match *match, struct label_list *list)
{
	struct list_label target = read_label(list, rule->target), source;
	const char *value;

	if (rule->action == ACTION_SET) {
		value = rule_expand(rule, match, list);
	} else {
		source = read_label(list, rule->source);
		value = match->holds && *source.value ? source.value : NULL;
		match->doubts |= source.doubts;
		label_list_set(list, rule->source, value ? "" : source.value, match->doubts);
	}
	label_list_set(list, rule->target, value ?: target.value,
		       match->doubts | (value && !match->doubts ? 0 : target.doubts));
}

bool rules_apply(const struct rules *rules, struct label_list *list, u32 *doubts)
{
	bool dropped = false;

	for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
		struct match match = rule_match(rule, list);

		if (rule->action >= ACTION_SET) {
			if (match.holds || match.doubts)
				rule_write(rule, &match, list);
		} else if (match.doubts) {
			*doubts |= match.doubts;
		} else {
			dropped |= match.holds == (rule->action == ACTION_DROP);
		}
	}
	return dropped;
}
