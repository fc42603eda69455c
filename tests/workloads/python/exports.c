/*
 * The symbols by which a binary looks like CPython. It needs no C library, so it builds for any
 * CPU.
 *
 *   -DVERSION=0x030c01f0  as PY_VERSION_HEX; the offsets are those of 3.12 or 3.15
 *   -DTEXT='"3.9.1"'      instead, for a version before 3.11; -DMARKER=NAME is a function it has
 *   -DCODE_SIZE=N         the size of a code object, if not the true one
 *   -DPREVIOUS=N          what _Py_DebugOffsets says about a frame's link, if not the truth
 */
#ifndef VERSION
#define VERSION 0x030c01f0
#endif
#ifndef PREVIOUS
#define PREVIOUS 8
#endif

#ifdef TEXT
#define TRUE_CODE_SIZE 176
const char version_text[] = TEXT;

void MARKER(void)
{
}
#else
#define TRUE_CODE_SIZE (VERSION >= 0x030d0000 ? 208 : 192)
const unsigned long Py_Version = VERSION;
#endif

#ifndef CODE_SIZE
#define CODE_SIZE TRUE_CODE_SIZE
#endif

struct type {
	long header[3];
	const char *name;
	long size;
} PyCode_Type = { .name = "code", .size = CODE_SIZE };

#if VERSION >= 0x030d0000
__thread void *thread_state;
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((section(".PyRuntime"))) unsigned long long _PyRuntime[128] = {
	0x7970677562656478, VERSION,	[26] = 72, [30] = 176, [40] = PREVIOUS, 0, 56, [44] = 74,
	[48] = 112,	    [50] = 128, 136,	   68,	       [56] = 208,
};
#endif

void PyEval_EvalFrameEx(void)
{
}
