#!/bin/bash
# The smallest real Go program has a megabyte, in which a fuzzer would seldom hit the table. These
# have one function with one inlined call, in each of the three layouts.
set -eu

# seed NAME MAGIC WORD TEXT_FIELD START_LINE_FIELD INLINED_CALL TREE
seed() {
	gcc -x assembler -nostdlib -static -Wl,-N,--no-warn-rwx-segments,--build-id=none,-s \
		-o "$folder/$1" - <<-END
			.globl _start
			_start: .fill 32, 1, 0x90
			.section .gopclntab, "a"
			.balign 8
			table: .long $2
			.byte 0, 0, 1, 8
			.quad 1, 1
			$4
			.quad names - table, units - table, files - table, steps - table, index - table
			names: .asciz "outer", "inner"
			units: .long 0
			files: .asciz "a.go"
			steps: .byte 0, 2, 4, 16, 28, 0, 2, 32, 0, 0, 4, 2, 28, 0
			.balign 8
			index: $3 0, record - index, 32, 0
			record: $3 0
			.long 0, 0, 0, 1, 6, 6, 3, 0 $5
			.byte 0, 0, 0, 4
			.long 0, 0, 9
			$3 0, 0, 0, $7
			.balign 8
			tree: .long $6
			.section .noptrdata, "aw"
			.balign 8
			.quad table, names
			.fill 20, 8, 0
			.quad _start
			.fill 15, 8, 0
			.quad tree
			.fill 9, 8, 0
		END
}

folder=$1
seed go1.16 0xfffffffa .quad '' '' '0, 0, 1, 6, 0' tree
seed go1.18 0xfffffff0 .long '.quad _start' '' '0, 0, 1, 6, 0' 0
seed go1.20 0xfffffff1 .long '.quad 0' ', 7' '0, 6, 0, 3' 0
