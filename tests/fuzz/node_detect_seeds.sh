#!/bin/bash
# Small look-alikes of a V8 that is known, and of one that is not.
set -eu

for major in 14 99; do
	gcc -O2 -nostdlib -fPIC -shared -o "$1/$major" -DMAJOR=$major -Wl,--build-id=none,--eh-frame-hdr \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -xc - <<-'END'
			const int _ZN2v88internal7Version6major_E = MAJOR, _ZN2v88internal7Version6minor_E = 6;
			const int v8dbg_SmiTagMask = 1, v8dbg_TaggedSize = 8, v8dbg_CodeKindBaseline = 11;
			const int v8dbg_class_JSFunction__shared__SharedFunctionInfo = 32;
			const int v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE = 288;
			const int v8dbg_type_Script__SCRIPT_TYPE = 166, v8dbg_type_Code__CODE_TYPE = 186;
			const int v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE = 286;
			const int v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE = 185;
			const int v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE = 192;
			const char release[] = "node.js/v99.0.0";
			__thread void *isolate;
			void *first(void) { return isolate; }
			void second(void) { isolate = 0; }
		END
done
