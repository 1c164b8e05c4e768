/* Makes an object large: 9 MB of functions with no unwinding entries, and constants that look like system calls. */
	.text
	.rept 72
	.rept 128
1:	call 1b
	.fill 254, 4, 0x08c08348 /* add $8, %rax */
	ret
	int3
	int3
	.endr
	mov $0x80cd050f, %eax
	ret
	.balign 16, 0xcc
	.endr
	.section .note.GNU-stack, "", @progbits
