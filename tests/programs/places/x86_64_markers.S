/*
 * Line tables as gcc 14 to 16 write them, for an imaginary markers.c. Each function takes one number, and
 * main() calls them all with 0 to 4. The function step(value) is declared at 10:6, and has one statement at 12:2.
 */
	.macro marker line, column, is_statement=1
	.loc 1 \line \column is_stmt \is_statement view .Lview\@
	.endm

	.macro instruction_of line, column
	marker \line, \column, 0
	.endm

	.macro enter_step
	marker 10, 6
	marker 12, 2
	.endm

	.file 1 "markers.c"
	.text
.Ltext:

	.macro begin name, line
	.type \name, @function
\name:
	.cfi_startproc
	.loc 1 \line 1 is_stmt 1 view -0
	.endm

	.macro end name
	.cfi_endproc
.Lend_\name:
	.size \name, . - \name
	.endm

begin nothing, 5
	movl $0, %eax
	ret
end nothing

/* The copy of step() for 0 has no instruction, and its markers stand before the label that the other jumps to. */
	.macro threaded name, line, last:vararg
begin \name, \line
	instruction_of \line, 9
	testq %rdi, %rdi
	jnz 2f
	\last
.Lentry_\name:
	enter_step
1:	instruction_of \line, 20
	movl $0, %eax
	ret
2:	movq %rdi, %rsi
.Lcopy_\name:
	enter_step
	instruction_of 12, 2
	movl $99, %esi
	jmp 1b
end \name
	.endm

	threaded after_move, 20, movl $7, %esi
	threaded after_call, 25, call nothing

/* A loop over step() whose first round is peeled off. Its markers stand after the label, and all jumps count. */
begin peeled, 30
	movl $3, %ecx
	movl $0, %esi
.Lentry_peeled:
	enter_step
	instruction_of 12, 2
	movl $0, %eax
	testq %rdi, %rdi
	marker 32, 2
	instruction_of 32, 2
	jz 1f
	movl $0, %eax
.Lcopy_peeled:
1:	enter_step
	instruction_of 12, 2
	movl $0, %eax
	decl %ecx
	jnz 1b
	ret
end peeled

/* The first two markers of the rest are in the head too. */
begin split, 40
	marker 42, 2
	instruction_of 42, 6
	testq %rdi, %rdi
	jz 1f
	marker 44, 2
	marker 45, 2
	marker 46, 2
	instruction_of 46, 2
	movl $0, %eax
	jmp split.part.0
1:	ret
end split

begin split.part.0, 40
	marker 45, 2
	marker 46, 2
	instruction_of 46, 2
	movl $0, %eax
	ret
end split.part.0

/* The same, with the rest inlined back. */
begin rejoined, 50
	marker 52, 2
	instruction_of 52, 6
	testq %rdi, %rdi
	jz 1f
	marker 54, 2
.Lrest:
	marker 50, 6
	marker 54, 2
	instruction_of 54, 2
	movl $0, %eax
.Lend_rest:
	instruction_of 55, 1
1:	ret
end rejoined

/* A statement that calls its own function looks like a head, but each of its markers is an execution. */
begin recursive, 60
	marker 62, 2
	instruction_of 62, 6
	movl $0, %eax
	subq $2, %rdi
	js 1f
	marker 62, 2
	instruction_of 62, 20
	movl $0, %eax
	call recursive
1:	ret
end recursive

/* Its only instructions follow a marker at once, so no row here is other than a statement. */
begin terse, 70
	marker 72, 2
	marker 73, 2
	movl $0, %eax
	ret
end terse

/* No markers, as in a clone made with -flto, and a loop that is unrolled twice. */
begin unmarked, 80
	movl $2, %ecx
1:	marker 83, 8
	movq %rcx, sink(%rip)
	marker 82, 20
	decl %ecx
	marker 83, 8
	movq %rcx, sink(%rip)
	marker 82, 20
	jnz 1b
	ret
end unmarked
.Lend_text:

	.globl main
	.type main, @function
main:
	.cfi_startproc
	pushq %rbx
	.cfi_adjust_cfa_offset 8
	xorl %ebx, %ebx
1:
	.irp name, after_move, after_call, peeled, split, rejoined, recursive, terse, unmarked
	movq %rbx, %rdi
	call \name
	.endr
	incl %ebx
	cmpl $5, %ebx
	jne 1b
	xorl %eax, %eax
	popq %rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size main, . - main

	.lcomm sink, 8

/* DWARF 4. An abbreviation is its number, its tag, whether it has children, and pairs of attribute and form. */
#define NAME 0x03, 0x08
#define PC_RANGE 0x11, 0x01, 0x12, 0x01
#define DECLARED 0x3a, 0x0b, 0x3b, 0x0b, 0x39, 0x0b
#define CALLED 0x58, 0x0b, 0x59, 0x0b, 0x57, 0x0b
#define ORIGIN 0x31, 0x13
#define TYPE 0x49, 0x13
	.section .debug_abbrev
.Labbreviations:
	.uleb128 1, 0x11, 1, 0x25, 0x08, 0x13, 0x0b, NAME, PC_RANGE, 0x10, 0x17, 0, 0 /* the unit */
	.uleb128 2, 0x24, 0, NAME, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0                       /* a base type */
	.uleb128 3, 0x2e, 1, NAME, DECLARED, 0, 0                                     /* a function's source */
	.uleb128 4, 0x05, 0, NAME, TYPE, 0, 0                                         /* and its parameter */
	.uleb128 5, 0x2e, 1, ORIGIN, PC_RANGE, 0, 0                                   /* its code */
	.uleb128 6, 0x1d, 1, ORIGIN, 0x52, 0x01, 0x55, 0x17, CALLED, 0, 0             /* an inlined copy */
	.uleb128 7, 0x05, 0, ORIGIN, 0x02, 0x18, 0, 0                                 /* and its parameter */
	.uleb128 8, 0x34, 0, NAME, TYPE, 0x02, 0x17, 0, 0                             /* a variable that moves */
	.byte 0

	.macro source name, line
.Lsource_\name:
	.byte 3
	.string "\name"
	.byte 1, \line, 6
	.endm

	.macro code name, source
	.byte 5
	.long .Lsource_\source - .Lunit
	.quad \name, .Lend_\name
	.endm

	.macro function name, line
	source \name, \line
	.byte 0
	code \name, \name
	.endm

	.macro inlined source, entry, line, ranges:vararg
	.pushsection .debug_ranges
1:	.irp address, \ranges
	.quad \address - .Ltext
	.endr
	.quad 0, 0
	.popsection
	.byte 6
	.long .Lsource_\source - .Lunit
	.quad \entry
	.long 1b
	.byte 1, \line, 6
	.endm

	.macro with_step name, line, ranges:vararg
	function \name, \line
	inlined step, .Lentry_\name, \line + 1, \ranges
	.byte 7
	.long .Lvalue - .Lunit
	.byte 1, 0x54 /* in rsi */
	.byte 0, 0
	.endm

	.section .debug_loc
.Lmoves:
	.quad unmarked + 5 - .Ltext, .Lend_unmarked - .Ltext
	.short 1
	.byte 0x52 /* in rcx */
	.quad 0, 0

	.section .debug_line
.Llines:

	.section .debug_info
.Lunit:
	.long .Lend_unit - .Lunit - 4
	.short 4
	.long .Labbreviations
	.byte 8
	.byte 1
	.string "GNU C23 16.1.0 -g -O2"
	.byte 0x0c
	.string "markers.c"
	.quad .Ltext, .Lend_text
	.long .Llines
.Llong:
	.byte 2
	.string "long"
	.byte 8, 5
	source step, 10
.Lvalue:
	.byte 4
	.string "value"
	.long .Llong - .Lunit
	.byte 0
	with_step after_move, 20, .Lentry_after_move, .Lentry_after_move, .Lcopy_after_move, .Lend_after_move
	with_step after_call, 25, .Lentry_after_call, .Lentry_after_call, .Lcopy_after_call, .Lend_after_call
	with_step peeled, 30, .Lentry_peeled, .Lentry_peeled+8, .Lcopy_peeled, .Lend_peeled-1
	function split, 40
	.byte 0
	code split.part.0, split
	.byte 0
	function rejoined, 50
	inlined rejoined, .Lrest, 50, .Lrest, .Lend_rest
	.byte 0, 0
	function recursive, 60
	.byte 0
	function terse, 70
	.byte 0
	function unmarked, 80
	.byte 8
	.string "i"
	.long .Llong - .Lunit, .Lmoves
	.byte 0
	.byte 0
.Lend_unit:

	.section .note.GNU-stack, "", @progbits
