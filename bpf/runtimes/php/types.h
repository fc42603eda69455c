/* What the BPF walker of PHP's frames shares with user space and with the tests. */
#pragma once

#include "bpf/layout_types.h"

/* These are the same in every version that is read. The tests check them against PHP's headers. */
#define PHP_CALL_TOP (1 << 17) /* the frame was entered from C */
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_CLASS_NAME 8
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define PHP_OP_LINE 24
#define PHP_OP_SIZE 32

enum php_function_type {
	PHP_TYPE_INTERNAL = 1,
	PHP_TYPE_USER = 2,
	PHP_TYPE_EVAL = 4,
};

/* The start of a zend_execute_data. */
struct php_frame {
	__u64 op, call, return_value, function;
	__u64 object;
	__u32 flags, argument_count;
	__u64 previous;
};

struct php_layout {
	struct layout_variable globals; /* executor_globals */
	__u32 globals_size;
	__u16 globals_frame;
	__u16 function_op_count, function_ops, function_file, function_start_line;
	/* The last two are the generator that it delegates to, and its placeholder frame. */
	__u16 generator_frame, generator_delegate, generator_placeholder;
	struct loop_code loop; /* execute_ex(), for user space */
};

/* The kinds of named code. Only a function has a scope and a name. */
enum php_code_kind {
	PHP_CODE_FUNCTION,
	PHP_CODE_MAIN,
	PHP_CODE_INCLUDE,
	PHP_CODE_EVAL,
};
