/*
 * Functions that are entered at their second instruction from far away, where filler.S lies in between. A jump over
 * the first five bytes of any would break the program. Each returns its argument plus 3.
 */
.macro entered name
	.globl \name
	.type \name, @function
	.balign 16, 0xcc
\name:	.cfi_startproc
	inc %edi
.L\name:
	add $2, %edi
	mov %edi, %eax
	ret
	.cfi_endproc
	.size \name, . - \name
	.fill 16384, 1, 0xcc
.endm

	.text
	entered by_jump
	entered by_address
	entered by_table

#include "filler.S"

	.text
	.globl from_afar
	.type from_afar, @function
from_afar:
	.cfi_startproc
	inc %edi
	cmp $1, %esi
	jb .Lby_jump
	lea .Lby_address(%rip), %rax
	je 1f
	lea table(%rip), %rdx
	movslq -8(%rdx, %rsi, 4), %rax
	add %rdx, %rax
1:	jmp *%rax
	.cfi_endproc
	.size from_afar, . - from_afar

	.section .rodata
	.balign 4
table:	.long .Lby_table - table
