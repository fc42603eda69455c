#include "runtimes/ruby/layouts.h"

#include <pthread.h>
#include <string.h>

/*
 * Ruby installs no headers for these structures from 3.3 on. tests/e2e/ruby_versions.bats checks
 * each row against the backtraces of a running interpreter.
 */
static const struct ruby_version versions[] = {
	{ "3.1.",
	  238,
	  { .class_style = RUBY_CLASS_TABLE,
	    .short_strings = true,
	    .tagged_first_line = true,
	    .frame_size = 64,
	    .context_machine = 144,
	    .thread_context = 40,
	    .body_lines = 120,
	    .body_parent = 168,
	    .singleton_flag = 1 << 12 } },
	{ "3.2.",
	  241,
	  { .class_style = RUBY_CLASS_SHAPE,
	    .frame_size = 64,
	    .context_machine = 152,
	    .thread_context = 48,
	    .body_lines = 112,
	    .body_parent = 160,
	    .singleton_flag = 1 << 12,
	    .vm_shapes = 296 + 2 * sizeof(pthread_mutex_t) } },
	{ "3.3.",
	  241,
	  { .class_style = RUBY_CLASS_FIELDS,
	    .frame_size = 56,
	    .context_machine = 152,
	    .thread_context = 48,
	    .body_lines = 112,
	    .body_parent = 160,
	    .singleton_flag = 1 << 12,
	    .class_name = 152,
	    .class_attached = 128 } },
	{ "3.4.",
	  246,
	  { .class_style = RUBY_CLASS_FIELDS,
	    .frame_size = 56,
	    .context_machine = 144,
	    .thread_context = 48,
	    .body_lines = 112,
	    .body_parent = 160,
	    .singleton_flag = 1 << 13,
	    .class_name = 152,
	    .class_attached = 128 } },
	{ "4.0.",
	  251,
	  { .class_style = RUBY_CLASS_FIELDS,
	    .frame_size = 56,
	    .context_machine = 176,
	    .thread_context = 48,
	    .body_lines = 112,
	    .body_parent = 168,
	    .singleton_flag = 1 << 13,
	    .class_name = 152,
	    .class_attached = 136 } },
};

const struct ruby_version *ruby_version_find(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (!strncmp(text, versions[i].series, strlen(versions[i].series)))
			return &versions[i];
	return NULL;
}
