# Symbols with neither size nor type. The test strips those that start with "gone", and expects no
# name for their code. Each "is_NAME_*" marks a place that must be called NAME, and is stripped too.
	.text
	.globl main
	.type main, @function
main:	xor %eax, %eax
is_main_1:
inner_label:
	ret
	.size main, . - main

	.globl loop
loop:	dec %rdi
	jnz loop
is_loop_1:
	ret
gone_after_return:
	inc %rax
	ret

	.type typed, @function
typed:	test %rdi, %rdi
	jz 1f
	ret
	.p2align 4
is_typed_1:
1:	inc %rax
is_typed_2:
	ret
	.p2align 4
gone_after_padding:
	inc %rax
	ret

rotated:
	jmp 2f
is_rotated_1:
1:	inc %rax
2:	dec %rdi
	jnz 1b
is_rotated_2:
	ret

tail_call:
	inc %rax
is_tail_call_1:
	jmp gone_after_jump
gone_after_jump:
	inc %rax
	ret

caller:	call gone_helper
is_caller_1:
	ret
gone_helper:
	inc %rax
	jmp caller

	.p2align 4
fatal:	inc %rax
is_fatal_1:
	call main
	.p2align 4
gone_after_call:
	inc %rax
	ret
end_marker:
	.p2align 4
gone_after_marker:
	inc %rax
	ret

	.p2align 4
aligned:
	push %rbx
	call main
	.p2align 4
is_aligned_1:
1:	dec %rbx
	jnz 1b
	pop %rbx
	ret

table:	sub $24, %rsp
	jmp *%rdi
is_table_1:
	add $24, %rsp
	ret
is_table_2:
	add $24, %rsp
	ret
gone_after_table:
	sub $24, %rsp
	jmp *%rdi
gone_case:
	add $24, %rsp
	ret

falls:	inc %rax
is_falls_1:
	inc %rax
gone_with_cfi:
	.cfi_startproc
	inc %rax
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
