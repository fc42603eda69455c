#include "runtimes/python/version.h"

#include <stdio.h>
#include <string.h>

#include "binaries/elf_file.h"

#define TEXT_SIZE sizeof(((struct python_version *)NULL)->text)

enum release_level {
	ALPHA = 0xa,
	BETA = 0xb,
	CANDIDATE = 0xc,
	FINAL = 0xf
};

/* Versions without Py_Version, newest first, each with a function that no older one has. */
static const struct {
	u8 major, minor;
	const char *function;
} markers[] = {
	{ 3, 11, "PyType_GetName" },	 { 3, 10, "Py_NewRef" },    { 3, 9, "PyFrame_GetCode" },
	{ 3, 8, "PyConfig_Read" },	 { 3, 7, "PyContext_New" }, { 3, 6, "PyOS_FSPath" },
	{ 2, 7, "PyString_FromString" },
};

/* `number` is a PY_VERSION_HEX. */
static void set_number(struct python_version *version, u32 number)
{
	u8 level = number >> 4 & 0xf;
	const char *suffix = level == ALPHA ? "a" : level == BETA ? "b" : "rc";
	char text[32];

	version->major = (u8)(number >> 24);
	version->minor = (u8)(number >> 16);
	version->is_settled = level == CANDIDATE || level == FINAL;
	snprintf(text, sizeof(text), "%u.%u.%u%s%.0u", version->major, version->minor,
		 number >> 8 & 0xff, level == FINAL ? "" : suffix, number & 0xf);
	memcpy(version->text, text, strnlen(text, TEXT_SIZE - 1));
}

static bool read_debug_offsets(const struct symbol_finder *finder, struct python_version *version)
{
	const u64 *words = version->debug_offsets.words;
	GElf_Shdr section;
	GElf_Sym symbol;

	if (!symbol_finder_find(finder, "_PyRuntime", &symbol)) {
		if (!elf_file_section(finder->elf, ".PyRuntime", &section))
			return false;
		symbol.st_value = section.sh_addr;
	}
	if (!symbol_finder_read(finder, symbol.st_value, &version->debug_offsets,
				sizeof(version->debug_offsets)) ||
	    memcmp(words, "xdebugpy", sizeof(*words)) != 0)
		return false;
	set_number(version, (u32)words[1]);
	version->is_free_threaded = words[2];
	version->has_debug_offsets = true;
	return true;
}

static bool read_py_version(const struct symbol_finder *finder, struct python_version *version)
{
	GElf_Sym symbol;
	u32 number;

	if (!symbol_finder_find(finder, "Py_Version", &symbol) ||
	    !symbol_finder_read(finder, symbol.st_value, &number, sizeof(number)))
		return false;
	set_number(version, number);
	return true;
}

/* Is this the rest of a version after "3.8.", such as "20", "0rc1" or "10+"? */
static bool is_rest_of_version(const char *rest)
{
	size_t digits = strspn(rest, "0123456789");

	rest += digits;
	if (*rest == 'a' || *rest == 'b' || !strncmp(rest, "rc", 2)) {
		rest += *rest == 'r' ? 2 : 1;
		rest += strspn(rest, "0123456789");
	}
	return digits && (!*rest || !strcmp(rest, "+"));
}

/* The linker may have made the version the tail of a longer string, so it need not follow a NUL. */
static bool is_version(char before, const char *rest)
{
	return before != '.' && (before < '0' || before > '9') && is_rest_of_version(rest);
}

/* The functions give the minor version. A string of that version has to confirm it. */
static int infer_version(const struct symbol_finder *finder, struct python_version *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		char prefix[TEXT_SIZE];
		int status;

		if (!symbol_finder_find(finder, markers[i].function, NULL))
			continue;
		snprintf(prefix, sizeof(prefix), "%u.%u.", markers[i].major, markers[i].minor);
		status = symbol_finder_search(finder, prefix, is_version, version->text, TEXT_SIZE);
		version->major = markers[i].major;
		version->minor = markers[i].minor;
		version->is_settled = *version->text && !strpbrk(version->text, "ab");
		return status;
	}
	return 0;
}

int python_find_version(const struct symbol_finder *finder, struct python_version *version)
{
	*version = (struct python_version){ 0 };
	if (read_debug_offsets(finder, version) || read_py_version(finder, version))
		return 0;
	return infer_version(finder, version);
}
