/* The rules that keep, drop and rename workloads by their labels. docs/labels.md has the syntax. */
#pragma once

#include "agent/label_list.h"
#include "agent/settings.h"
#include "base/error.h"

#define RULE_PREFIX "rule."

struct rules;

/* Checks the syntax of one rule. */
int rule_check(const char *text, struct ktally_error *err);

/*
 * `known` has every label that a workload can have. A rule that reads any other is refused, since
 * a misspelt one would silently never match.
 */
int rules_new(const struct named_texts *texts, const struct label_list *known, struct rules **rules,
	      struct ktally_error *err);
void rules_free(struct rules *rules);

/* Whether any rule is a keep or a drop. */
bool rules_can_drop(const struct rules *rules);

/*
 * Applies all rules in their order, and returns whether one drops the workload. A keep or drop
 * whose outcome is in doubt is passed over, and its doubts are added to `doubts`.
 */
bool rules_apply(const struct rules *rules, struct label_list *list, u32 *doubts);
