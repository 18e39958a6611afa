/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* dlsym and dlvsym: jump, with the arguments and return address intact, where dlsym.c says. */

.macro entry name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
#if defined(__x86_64__)
	endbr64
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, (%rsp)
	mov %rsi, 8(%rsp)
	mov %rdx, 16(%rsp)
	mov 24(%rsp), %rdx
	call route_\name
	mov (%rsp), %rdi
	mov 8(%rsp), %rsi
	mov 16(%rsp), %rdx
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	jmp *%rax
#else
	hint 34 /* bti c */
	stp x0, x1, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	stp x2, x30, [sp, 16]
	.cfi_offset x30, -8
	mov x2, x30
	bl route_\name
	mov x16, x0
	ldp x2, x30, [sp, 16]
	.cfi_restore x30
	ldp x0, x1, [sp], 32
	.cfi_adjust_cfa_offset -32
	br x16
#endif
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
	.balign 16
	entry dlsym
	entry dlvsym

	.section .note.GNU-stack, "", %progbits
