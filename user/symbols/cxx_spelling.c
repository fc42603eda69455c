#include "symbols/cxx_spelling.h"

#include <string.h>

#include "base/text.h"
#include "symbols/symtab.h"

static const struct cxx_builtin builtins[] = {
	{ "int", "int", "" },
	{ "unsigned int", "unsigned int", "u" },
	{ "long int", "long", "l" },
	{ "long unsigned int", "unsigned long", "ul" },
	{ "long long int", "long long", "ll" },
	{ "long long unsigned int", "unsigned long long", "ull" },
	{ "short int", "short", NULL },
	{ "short unsigned int", "unsigned short", NULL },
	{ "__int128 unsigned", "unsigned __int128", NULL },
	{ "complex float", "float _Complex", NULL },
	{ "complex double", "double _Complex", NULL },
};

struct cxx_builtin cxx_builtin(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		if (!strcmp(name, builtins[i].stored))
			return builtins[i];
	return (struct cxx_builtin){ name, name, NULL };
}

const char *cxx_find_arguments(const char *name)
{
	if (text_starts_with(name, "operator<"))
		name += strlen("operator<") + (name[strlen("operator<")] == '<');
	return strchr(name, '<');
}

size_t cxx_count_arguments(const char *text)
{
	size_t count = text[1] != '>', depth = 0;

	for (size_t i = 0; text[i] && i < MAX_NAME_SIZE; i++) {
		depth += text[i] == '<' || text[i] == '(';
		depth -= text[i] == '>' || text[i] == ')';
		count += text[i] == ',' && depth == 1;
	}
	return count;
}

bool cxx_is_conversion(const char *name)
{
	static const char *const others[] = { "new", "new []", "delete", "delete []", "co_await" };

	if (!text_starts_with(name, "operator "))
		return false;
	name += strlen("operator ");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strcspn(name, "<") == strlen(others[i]) && text_starts_with(name, others[i]))
			return false;
	return true;
}

const char *cxx_abbreviate(const char *name)
{
	static const char *const names[][2] = {
		{ "basic_istream<char, std::char_traits<char> >", "istream" },
		{ "basic_ostream<char, std::char_traits<char> >", "ostream" },
		{ "basic_iostream<char, std::char_traits<char> >", "iostream" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i][0]))
			return names[i][1];
	return name;
}
