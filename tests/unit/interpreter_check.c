#include "interpreter_check.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/elf_file.h"
#include "bpf/named_code_types.h"

const char *runtime_folder(const char *build, bool needed_in_ci)
{
	const char *cache = getenv("RUNTIME_CACHE"), *ci = getenv("CI");
	static char folder[4096];

	snprintf(folder, sizeof(folder), "%s/%s", cache ? cache : "build/runtimes", build);
	if (!access(folder, X_OK))
		return folder;
	print_message("needs %s: run tools/runtimes %s\n", folder, build);
	if (needed_in_ci && ci && !strcmp(ci, "true"))
		fail();
	skip();
	return NULL;
}

const char *shell_output(const char *format, ...)
{
	static char text[4096];
	va_list arguments;
	char *command;
	FILE *output;

	va_start(arguments, format);
	assert_true(vasprintf(&command, format, arguments) > 0);
	va_end(arguments);
	output = popen(command, "r"); // NOLINT(cert-env33-c)
	free(command);
	assert_non_null(output);
	text[fread(text, 1, sizeof(text) - 1, output)] = '\0';
	assert_int_equal(pclose(output), 0);
	return text;
}

struct runtime_layout runtime_layout_of(const struct runtime_kind *runtime, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct runtime_layout layout = { 0 };
	Elf *elf = elf_file_begin(fd);

	assert_non_null(elf);
	assert_int_equal(runtime->detect(elf, fd, &layout), 0);
	elf_end(elf);
	close(fd);
	return layout;
}

const char *named_frame(const struct runtime_kind *runtime, u16 kind, const char *scope,
			const char *name, const char *file)
{
	struct named_code head = { 3, kind, { strlen(scope), strlen(name), strlen(file) } };
	static struct source_lines lines;
	static char code[2048], frame[4096];
	struct arena arena = { 0 };
	size_t size = sizeof(head);
	int status;

	memcpy(code, &head, size);
	size += (size_t)snprintf(code + size, sizeof(code) - size, "%s%s%s", scope, name, file);
	assert_int_not_equal(runtime->describe_code(code, size - 1, 7, &arena, &lines), 0);
	status = runtime->describe_code(code, size, 7, &arena, &lines);
	if (!status)
		snprintf(frame, sizeof(frame), "%s %s:%u", lines.items[0].name,
			 lines.items[0].file ? lines.items[0].file : "", lines.items[0].line);
	arena_free(&arena);
	return status ? NULL : frame;
}
