/*
 * Prints the layout of the CPython whose headers it is compiled with.
 * tests/unit/python_builds_test.c compares this with what ktally finds in that interpreter's
 * binary.
 */
#if __has_include(<Python.h>) /* the linters have no interpreter's headers */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, member) SHOW(name, offsetof(type, member))

static void show_thread(void)
{
	FIELD(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
	FIELD(thread_frame, PyThreadState, frame);
#elif PY_MINOR_VERSION >= 13
	FIELD(thread_frame, PyThreadState, current_frame);
#endif
#if PY_MINOR_VERSION == 10
	FIELD(thread_cframe, PyThreadState, cframe);
	FIELD(cframe_previous, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(thread_cframe, PyThreadState, cframe);
	FIELD(cframe_frame, _PyCFrame, current_frame);
	FIELD(cframe_previous, _PyCFrame, previous);
#endif
}

static void show_frame(void)
{
#if PY_MINOR_VERSION <= 10
	FIELD(frame_previous, PyFrameObject, f_back);
	FIELD(frame_code, PyFrameObject, f_code);
	FIELD(frame_position, PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_code);
	FIELD(frame_position, _PyInterpreterFrame, prev_instr);
#else
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_executable);
	FIELD(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
	FIELD(frame_owner, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
	FIELD(frame_owner, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	FIELD(frame_tlbc_index, _PyInterpreterFrame, tlbc_index);
#endif
}

static void show_code(void)
{
	FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 12
	FIELD(code_version, PyCodeObject, co_version);
#endif
	FIELD(code_file, PyCodeObject, co_filename);
#if PY_MINOR_VERSION <= 9
	FIELD(code_name, PyCodeObject, co_name);
	FIELD(code_lines, PyCodeObject, co_lnotab);
#elif PY_MINOR_VERSION == 10
	FIELD(code_name, PyCodeObject, co_name);
	FIELD(code_lines, PyCodeObject, co_linetable);
#else
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_lines, PyCodeObject, co_linetable);
	FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
	FIELD(code_bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	FIELD(code_tlbc, PyCodeObject, co_tlbc);
#endif
}

static void show_objects(void)
{
	PyASCIIObject text = { .state = { .kind = 1, .compact = 1, .ascii = 1 } };
	unsigned int state;

	/* The walker expects those two flags right after the three bits of the kind. */
	memcpy(&state, &text.state, sizeof(state));
	if (state >> __builtin_ctz(state) == 0x19)
		SHOW(str_kind_shift, __builtin_ctz(state));
	FIELD(object_type, PyObject, ob_type);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(str_length, PyASCIIObject, length);
	FIELD(str_state, PyASCIIObject, state);
	SHOW(str_ascii_data, sizeof(PyASCIIObject));
	SHOW(str_other_data, sizeof(PyCompactUnicodeObject));
	FIELD(bytes_size, PyVarObject, ob_size);
	FIELD(bytes_data, PyBytesObject, ob_sval);
}

int main(void)
{
	SHOW(minor, PY_MINOR_VERSION);
	show_thread();
	show_frame();
	show_code();
	show_objects();
	return 0;
}
#endif
