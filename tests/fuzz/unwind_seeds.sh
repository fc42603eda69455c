#!/bin/bash
# Small programs with .eh_frame, with .debug_frame, and with neither.
set -euo pipefail

sources=$(dirname "$0")/../workloads/unwind
build() {
	gcc -O2 -D_GNU_SOURCE -s -Wl,-z,noseparate-code,-z,norelro "$@"
}

build -o "$1/assembly" "$sources/assembly.c"
build -o "$1/frames" "$sources/frames.c"
build -o "$1/registers" "$sources/registers.c"
build -o "$1/no-cfi" -fno-asynchronous-unwind-tables "$sources/frames.c"
gcc -O2 -D_GNU_SOURCE -g1 -fno-asynchronous-unwind-tables -Wl,-z,noseparate-code,-z,norelro \
	-o "$1/debug-frame" "$sources/assembly.c"

arm64() {
	aarch64-linux-gnu-gcc -O2 -D_GNU_SOURCE -s -mbranch-protection=standard \
		-Wl,-z,max-page-size=4096,-z,norelro "$@" "$sources/stepped.c"
}

arm64 -o "$1/arm64"
arm64 -o "$1/arm64-no-cfi" -fno-asynchronous-unwind-tables -fno-unwind-tables

# A Go program in a kilobyte: the runtime's functions that switch stacks, and their table.
gcc -x assembler -nostdlib -static -s -Wl,-N,--no-warn-rwx-segments,--build-id=none -o "$1/go" - <<-'END'
	.macro each action
	.irp name, systemstack, morestack, asmcgocall, mcall, sigreturn, asyncPreempt, goexit
	\action \name
	.endr
	.endm
	.macro code name
	\name: cmp 0xc0(%rbx), %rax; mov %rbx, %rsp; mov %rdi, 8(%rsp); call *%rdi; mov %rsi, %rsp
	pop %r12; syscall; push %r12; ret
	.balign 32
	.endm
	.macro text name
	\name\()_name: .asciz "runtime.\name"
	.endm
	.macro entry name
	.long \name - _start, \name\()_record - index
	.endm
	.macro record name
	\name\()_record: .long \name - _start, \name\()_name - names, 0, 0, 1, 0, 0, 0, 0, 0
	.endm

	.globl _start
	.balign 32
	_start: each code
	end:
	.section .gopclntab, "a"
	.balign 8
	table: .long 0xfffffff0
	.byte 0, 0, 1, 8
	.quad 7, 0, _start, names - table, steps - table, steps - table, steps - table, index - table
	names: each text
	steps: .byte 0, 2, 22, 15, 4, 16, 1, 0
	.balign 8
	index: each entry
	.long end - _start, 0
	each record
END
