/* Compiles only if ktally's offsets are those of PHP's headers. LAYOUT lists those that vary. */
#ifdef LAYOUT /* the linters have no headers of PHP */
#include <php.h>
#include <zend_generators.h>

#include "bpf/runtimes/php/types.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define AT(ours, type, field) SAME(ours, offsetof(type, field))
#define FRAME(ours, theirs) AT(offsetof(struct php_frame, ours), zend_execute_data, theirs)

#define CHECK(current, op_count, ops, file, start_line, frame, delegate, placeholder)              \
	AT(current, zend_executor_globals, current_execute_data);                                  \
	AT(op_count, zend_op_array, last);                                                         \
	AT(ops, zend_op_array, opcodes);                                                           \
	AT(file, zend_op_array, filename);                                                         \
	AT(start_line, zend_op_array, line_start);                                                 \
	AT(frame, zend_generator, execute_data);                                                   \
	AT(delegate, zend_generator, node.parent);                                                 \
	AT(placeholder, zend_generator, execute_fake)
#define CHECK_ALL(...) CHECK(__VA_ARGS__)

CHECK_ALL(LAYOUT);
FRAME(op, opline);
FRAME(function, func);
FRAME(object, This.value);
FRAME(flags, This.u1.type_info);
FRAME(previous, prev_execute_data);
AT(0, zend_function, type);
AT(PHP_FUNCTION_NAME, zend_function, common.function_name);
AT(PHP_FUNCTION_SCOPE, zend_function, common.scope);
AT(PHP_CLASS_NAME, zend_class_entry, name);
AT(PHP_STRING_LENGTH, zend_string, len);
AT(PHP_STRING_TEXT, zend_string, val);
AT(PHP_OP_LINE, zend_op, lineno);
AT(offsetof(zend_executor_globals, exception_op) - 8, zend_executor_globals,
   opline_before_exception);
SAME(PHP_OP_SIZE, sizeof(zend_op));
SAME(PHP_CALL_TOP, ZEND_CALL_TOP);
SAME(PHP_TYPE_INTERNAL, ZEND_INTERNAL_FUNCTION);
SAME(PHP_TYPE_USER, ZEND_USER_FUNCTION);
SAME(PHP_TYPE_EVAL, ZEND_EVAL_CODE);
#endif
