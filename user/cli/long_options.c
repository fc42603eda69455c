#include "cli/long_options.h"

#include <string.h>

#include "base/nearest.h"
#include "cli/cli.h"

/* The options that could be abbreviated in ktally 0.1. Never add to these. */
static const struct {
	const char *command, *names;
} first_options[] = {
	{ "agent", "config set check help" },
	{ "convert", "output format labels split pid since until symfs no-symbolize no-lines "
		     "build-id fail-on-main-mapping-mismatch data-addresses drop-lost mode "
		     "timestamps annotate-frames help" },
	{ "doctor", "json help" },
	{ "record", "all pid cgroup duration idle event frequency period min-off-cpu unwind "
		    "timeline spare-bystanders output format labels no-lines no-symbolize stats "
		    "quiet map-entries ring-kb table-kb help" },
	{ "report",
	  "sort tree min-percent function by top sample-type focus ignore hide label "
	  "since until pid mode timestamps diff normalize normalise diff-since diff-until "
	  "diff-timestamps output format json symfs no-lines help" },
	{ "trace", "all pid cgroup duration event list buffer-size clock frequency unwind output "
		   "format stats quiet help" },
};

/* Whoever types one of these words wants this option, and not --timeline or --timestamps. */
static const struct {
	const char *word, *option;
} misleading[] = {
	{ "time", "from" },
	{ "time", "duration" },
	{ "diff-time", "diff-from" },
};

/* A name within a longer text. */
struct name {
	const char *text;
	size_t size;
};

static bool name_is(struct name name, const char *text)
{
	return strlen(text) == name.size && strncmp(text, name.text, name.size) == 0;
}

static const struct option *find_exact(const struct option *longs, struct name name)
{
	while (longs->name && !name_is(name, longs->name))
		longs++;
	return longs->name ? longs : NULL;
}

/* The option that is meant by a misleading word, or NULL. */
static const struct option *find_intended(const struct option *longs, struct name typed)
{
	const struct option *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(misleading) && !found; i++) {
		struct name option = { misleading[i].option, strlen(misleading[i].option) };

		if (name_is(typed, misleading[i].word))
			found = find_exact(longs, option);
	}
	return found;
}

static const struct option *find_abbreviated(const char *command, const struct option *longs,
					     struct name typed)
{
	const struct option *found = NULL;
	const char *names = "";

	for (size_t i = 0; i < ARRAY_SIZE(first_options); i++) {
		if (strcmp(first_options[i].command, command) == 0)
			names = first_options[i].names;
	}
	for (; *names; names += strspn(names, " ")) {
		struct name name = { names, strcspn(names, " ") };
		const struct option *option = find_exact(longs, name);

		names += name.size;
		if (!option || strncmp(option->name, typed.text, typed.size) != 0)
			continue;
		if (found && found->val != option->val)
			return NULL;
		found = option;
	}
	return found;
}

static void report_unknown(const char *command, const struct option *longs, struct name typed)
{
	const struct option *intended = find_intended(longs, typed);
	struct nearest nearest = { 0 };
	char word[64], name[64];

	snprintf(word, sizeof(word), "--%.*s", (int)typed.size, typed.text);
	if (intended) {
		cli_usage_error(command, "unknown option %s; did you mean --%s?", word,
				intended->name);
		return;
	}
	for (; longs->name; longs++) {
		snprintf(name, sizeof(name), "--%s", longs->name);
		nearest_offer(&nearest, word, name);
	}
	cli_usage_error(command, "unknown option %s; the nearest are %s", word,
			nearest_list(&nearest));
}

/* Takes the word at `optind`, which starts with "--". */
static int take_long(const char *command, int argc, char **argv, const char *shorts,
		     const struct option *longs)
{
	struct name typed = { argv[optind] + 2, strcspn(argv[optind] + 2, "=") };
	const struct option *found = find_exact(longs, typed);
	int option;

	if (!found && typed.size && !find_intended(longs, typed))
		found = find_abbreviated(command, longs, typed);
	if (!found) {
		report_unknown(command, longs, typed);
		return OPTION_WRONG;
	}
	option = getopt_long(argc, argv, shorts, (const struct option[]){ *found, { 0 } }, NULL);
	if (option != ':' && option != '?')
		return option;
	cli_usage_error(command, "--%s %s", found->name,
			option == ':' ? "needs a value" : "takes no value");
	return OPTION_WRONG;
}

int cli_getopt(const char *command, int argc, char **argv, const char *shorts,
	       const struct option *longs)
{
	/* With no table, it stops after each long option, and leaves `optopt` 0. */
	int option = getopt_long(argc, argv, shorts, (const struct option[]){ { 0 } }, NULL);

	if (option != ':' && option != '?')
		return option;
	if (!optopt) {
		optind--;
		return take_long(command, argc, argv, shorts, longs);
	}
	cli_usage_error(command, option == ':' ? "-%c needs a value" : "unknown option -%c",
			optopt);
	return OPTION_WRONG;
}
