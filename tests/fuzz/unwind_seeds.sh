#!/bin/bash
# Small programs with .eh_frame, with .debug_frame, and with neither.
set -euo pipefail

sources=$(dirname "$0")/../workloads/unwind
build() {
	gcc -O2 -D_GNU_SOURCE -s -Wl,-z,noseparate-code,-z,norelro "$@"
}

build -o "$1/assembly" "$sources/assembly.c"
build -o "$1/frames" "$sources/frames.c"
build -o "$1/no-cfi" -fno-asynchronous-unwind-tables "$sources/frames.c"
gcc -O2 -D_GNU_SOURCE -g1 -fno-asynchronous-unwind-tables -Wl,-z,noseparate-code,-z,norelro \
	-o "$1/debug-frame" "$sources/assembly.c"
