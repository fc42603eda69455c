#!/bin/bash
# Small look-alikes of CPython, one for each way to find the symbols and the version. Each has an
# evaluation loop with a cold part.
set -eu

# seed NAME FLAG...
seed() {
	gcc -O2 -nostdlib -fPIC -o "$folder/$1" -Wl,--build-id=none,--eh-frame-hdr \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 "${@:2}" \
		"$(dirname "$0")/../workloads/python/exports.c" -xc - <<-'END'
			volatile int work;
			__attribute__((cold, noinline)) static void rare(void) { work = 1; }
			void _PyEval_EvalFrameDefault(void) { while (work) if (work == 2) rare(); }
		END
}

folder=$1
seed old -shared -s -DTEXT='"3.9.2"' -DMARKER=PyFrame_GetCode
seed sysv -shared -s -Wl,--hash-style=sysv
seed narrow -shared -s -m32
seed static -static -e 0 -DVERSION=0x030f00f0
