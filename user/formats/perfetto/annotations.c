#include "formats/perfetto/annotations.h"

#include <string.h>

#define STARTS_WITH_ANY(text, ...) starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; text && *prefixes; prefixes++) {
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	}
	return false;
}

enum frame_role annotation_role(const char *path, const char *name)
{
	const char *extension = strrchr(path, '.');

	if (strcmp(name, "art_jni_trampoline") == 0)
		return ROLE_TRAMPOLINE;
	if (STARTS_WITH_ANY(path, "/memfd:jit-cache", "/memfd:jit-zygote-cache"))
		return ROLE_JIT;
	if (STARTS_WITH_ANY(strrchr(path, '/'), "/libart.so", "/libartd.so"))
		return STARTS_WITH_ANY(name, "nterp_", "Nterp", "ExecuteNterp", "ExecuteSwitchImpl",
				       "_ZN3art11interpreter")
			       ? ROLE_INTERPRETER
			       : ROLE_RUNTIME;
	if (STARTS_WITH_ANY(extension, ".dex", ".vdex", ".jar", ".apk"))
		return ROLE_INTERPRETED;
	return STARTS_WITH_ANY(extension, ".oat", ".odex") ? ROLE_AOT : ROLE_NATIVE;
}

enum frame_role annotator_step(struct annotator *annotator, enum frame_role role)
{
	/*
	 * The trampoline calls a native method. That method gets no tag, even if it is part of the
	 * runtime.
	 */
	if (annotator->after_trampoline) {
		*annotator = (struct annotator){ .managed = true };
		return ROLE_NATIVE;
	}
	if (role == ROLE_RUNTIME || role == ROLE_INTERPRETER)
		return annotator->managed ? role : ROLE_NATIVE;
	annotator->after_trampoline = role == ROLE_TRAMPOLINE;
	annotator->managed |= role != ROLE_NATIVE;
	return role;
}

const char *annotation_suffix(enum frame_role role)
{
	static const char *const suffixes[] = {
		[ROLE_NATIVE] = "",
		[ROLE_TRAMPOLINE] = " [common-frame]",
		[ROLE_JIT] = " [jit]",
		[ROLE_INTERPRETED] = " [interp]",
		[ROLE_AOT] = " [aot]",
		[ROLE_RUNTIME] = " [common-frame]",
		[ROLE_INTERPRETER] = " [common-frame-interp]",
	};

	return suffixes[role];
}
