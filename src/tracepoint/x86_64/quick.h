#pragma once

#include "runtime/machine.h"

/* The conditions are those under which runtime/ring.c would write a compact header and do nothing more. */
__attribute__((always_inline)) static inline bool quick_write(const struct shortcut *shortcut, ptrdiff_t rseq,
							      uint32_t generation, uint64_t writer,
							      uint32_t id, const void *bytes, size_t size)
{
	uint64_t at;
	uint64_t ring;
	uint64_t head = generation;
	bool is_written;
	/* clang-format off */
	__asm__ volatile(
		".pushsection .data.rel.ro, \"aw\"\n"
		".balign 32\n"
		"9:	.long 0, 0\n"
		"	.quad 1f, 7f - 1f, 8f\n"
		".popsection\n"
		"	lea 9b(%%rip), %%rax\n"
		"	mov %%rax, %%fs:%c[section](%[rseq])\n"
		"1:	mov %%fs:%c[cpu_id](%[rseq]), %k[at]\n"
		"	cmp %c[cpu_count](%[shortcut]), %k[at]\n"
		"	jae 8f\n"
		"	mov %c[generation](%[shortcut]), %%rax\n"
		"	cmp %k[head], (%%rax)\n"
		"	jne 8f\n"
		"	cmp %c[size_limit](%[shortcut]), %[size]\n"
		"	ja 8f\n"
		"	imul %[control_size], %[at], %[ring]\n"
		"	add %c[rings](%[shortcut]), %[ring]\n"
		"	cmp %%rdx, %c[last_writer](%[ring])\n"
		"	jne 8f\n"
		"	mov (%[ring]), %[head]\n"
		"	mov %c[sub_buffer_mask](%[shortcut]), %%rdx\n"
		"	mov %%edx, %%eax\n"
		"	and %k[head], %%eax\n"
		"	jz 8f\n"
		"	lea %c[long_size](%%rax, %[size]), %%rax\n"
		"	cmp %%rdx, %%rax\n"
		"	ja 8f\n"
		"	imul %c[ring_size](%[shortcut]), %[at]\n"
		"	add %c[data](%[shortcut]), %[at]\n"
		"	mov %c[ring_mask](%[shortcut]), %%eax\n"
		"	and %k[head], %%eax\n"
		"	add %%rax, %[at]\n"
		"	mov %w[id], (%[at])\n"
		/* The fields: whole words from the end, and then the first word; or else bytes. */
		"	mov %[size], %%rdx\n"
		"	cmp $8, %%rdx\n"
		"	ja 2f\n"
		"	je 3f\n"
		"4:	dec %%rdx\n"
		"	js 5f\n"
		"	movzbl (%[bytes], %%rdx), %%eax\n"
		"	mov %%al, %c[compact_size](%[at], %%rdx)\n"
		"	jmp 4b\n"
		"2:	mov -8(%[bytes], %%rdx), %%rax\n"
		"	mov %%rax, %c[compact_size] - 8(%[at], %%rdx)\n"
		"	sub $8, %%rdx\n"
		"	cmp $8, %%rdx\n"
		"	ja 2b\n"
		"3:	mov (%[bytes]), %%rax\n"
		"	mov %%rax, %c[compact_size](%[at])\n"
		"5:	movabs %[one_event], %%rax\n"
		"	add %[size], %[head]\n"
		"	add %%rax, %[head]\n"
		"	rdtsc\n"
		"	cmp %%edx, %c[epoch](%[ring])\n"
		"	jne 8f\n"
		"	mov %%eax, 2(%[at])\n"
		"	mov %[head], (%[ring])\n"
		"7:	jmp 0f\n" /* The zero flag is set, and says that it was written. */
		"	.byte 0x0f, 0xb9, 0x3d\n" /* makes an instruction of the signature, for disassemblers */
		"	.long %c[signature]\n"
		"8:	or $1, %%eax\n"
		"0:	movq $0, %%fs:%c[section](%[rseq])\n"
		: [head] "+&r"(head), [at] "=&r"(at), [ring] "=&r"(ring), "+&d"(writer), "=@ccz"(is_written)
		: [rseq] "r"(rseq), [shortcut] "r"(shortcut), [bytes] "r"(bytes), [size] "r"(size), [id] "r"(id),
		  [section] "i"(offsetof(struct rseq, rseq_cs)),
		  [cpu_id] "i"(offsetof(struct rseq, cpu_id)),
		  [generation] "i"(offsetof(struct shortcut, generation)),
		  [rings] "i"(offsetof(struct shortcut, rings)),
		  [data] "i"(offsetof(struct shortcut, data)),
		  [ring_size] "i"(offsetof(struct shortcut, ring_size)),
		  [size_limit] "i"(offsetof(struct shortcut, size_limit)),
		  [sub_buffer_mask] "i"(offsetof(struct shortcut, sub_buffer_mask)),
		  [ring_mask] "i"(offsetof(struct shortcut, ring_mask)),
		  [cpu_count] "i"(offsetof(struct shortcut, cpu_count)),
		  [last_writer] "i"(offsetof(struct ring, writer)),
		  [epoch] "i"(offsetof(struct ring, epoch)),
		  [control_size] "i"(sizeof(struct ring)),
		  [long_size] "i"(sizeof(struct record_long)),
		  [compact_size] "i"(sizeof(struct record_compact)),
		  [one_event] "i"(HEAD_ONE_EVENT + sizeof(struct record_compact)),
		  [signature] "i"(MACHINE_RSEQ_SIGNATURE)
		: "rax", "memory");
	/* clang-format on */
	return is_written;
}

/*
 * The parts that the next two functions share. The first opens the section, and leaves in rdx an open row
 * that the hash leads to; a jump to 2 goes on to the next. The second commits. runtime/table.c has the same
 * in C.
 */
/* clang-format off */
#define FIND_ROW \
	".pushsection .data.rel.ro, \"aw\"\n" \
	".balign 32\n" \
	"9:	.long 0, 0\n" \
	"	.quad 1f, 7f - 1f, 8f\n" \
	".popsection\n" \
	"	lea 9b(%%rip), %%rax\n" \
	"	mov %%rax, %%fs:%c[section](%[rseq])\n" \
	"1:	mov %%fs:%c[cpu_id](%[rseq]), %%esi\n" \
	"	cmp %c[cpu_count](%[shortcut]), %%esi\n" \
	"	jae 8f\n" \
	"	mov %c[generation](%[shortcut]), %%rax\n" \
	"	cmp %[wanted], (%%rax)\n" \
	"	jne 8f\n" \
	/* The table is in rsi, and the places in the index run from r8 to r9. */ \
	"	imul %c[table_size](%[shortcut]), %%rsi\n" \
	"	add %c[tables](%[shortcut]), %%rsi\n" \
	"	mov %[hash], %%r8\n" \
	"	mov %c[hash_shift](%[shortcut]), %%ecx\n" \
	"	shr %%cl, %%r8\n" \
	"	lea %c[ways](%%r8), %%r9\n" \
	"2:	cmp %%r9, %%r8\n" \
	"	jae 8f\n" \
	"	mov %c[index](%%rsi, %%r8, 8), %%rdx\n" \
	"	inc %%r8\n" \
	"	cmp %c[open_from](%%rsi), %%rdx\n" \
	"	jbe 8f\n" \
	"	cmp (%%rsi), %%rdx\n" \
	"	ja 8f\n" \
	"	and %c[log_mask](%[shortcut]), %%edx\n" \
	"	add %c[log_offset](%[shortcut]), %%rdx\n" \
	"	add %%rsi, %%rdx\n"

#define RAISE_COUNT \
	"6:	incq 8(%%rdx)\n" \
	"7:	xor %%eax, %%eax\n" /* The zero flag says that it was added. */ \
	"	jmp 0f\n" \
	"	.byte 0x0f, 0xb9, 0x3d\n" \
	"	.long %c[signature]\n" \
	"8:	or $1, %%eax\n" \
	"0:	movq $0, %%fs:%c[section](%[rseq])\n"

#define TABLE_OPERANDS \
	[rseq] "r"(rseq), [shortcut] "r"(shortcut), [wanted] "r"(generation), \
	[section] "i"(offsetof(struct rseq, rseq_cs)), \
	[cpu_id] "i"(offsetof(struct rseq, cpu_id)), \
	[generation] "i"(offsetof(struct shortcut, generation)), \
	[cpu_count] "i"(offsetof(struct shortcut, cpu_count)), \
	[tables] "i"(offsetof(struct shortcut, tables)), \
	[table_size] "i"(offsetof(struct shortcut, table_size)), \
	[log_offset] "i"(offsetof(struct shortcut, log_offset)), \
	[log_mask] "i"(offsetof(struct shortcut, log_mask)), \
	[hash_shift] "i"(offsetof(struct shortcut, hash_shift)), \
	[index] "i"(offsetof(struct table, index)), \
	[open_from] "i"(offsetof(struct table, open_from)), \
	[ways] "i"(TABLE_WAYS), \
	[signature] "i"(MACHINE_RSEQ_SIGNATURE)
/* clang-format on */

__attribute__((always_inline)) static inline bool quick_count(const struct shortcut *shortcut, ptrdiff_t rseq,
							      uint32_t generation, struct quick_key own)
{
	bool is_added;
	/* clang-format off */
	__asm__ volatile(
		FIND_ROW
		"	cmp (%%rdx), %[tag]\n"
		"	jne 2b\n"
		"	cmp (%%rdx, %[at]), %[word]\n"
		"	jne 2b\n"
		RAISE_COUNT
		: "=@ccz"(is_added)
		: TABLE_OPERANDS, [hash] "rm"(own.hash), [tag] "r"(own.tag), [word] "r"(own.word), [at] "r"(own.at)
		: "rax", "rcx", "rdx", "rsi", "r8", "r9", "memory");
	/* clang-format on */
	return is_added;
}

__attribute__((always_inline)) static inline bool quick_add(const struct shortcut *shortcut, ptrdiff_t rseq,
							    uint32_t generation, const struct quick_row *own)
{
	bool is_added;
	/* clang-format off */
	__asm__ volatile(
		"	mov %c[row](%[own]), %%rdi\n"
		FIND_ROW
		/* The row in rdx must have the tag and key of the hit's own, which is in rdi. */
		"	mov %c[size](%[own]), %%rcx\n"
		"	mov (%%rdi), %%rax\n"
		"	cmp (%%rdx), %%rax\n"
		"3:	jne 2b\n"
		"	sub $8, %%rcx\n"
		"	cmp %c[key_offset](%[own]), %%ecx\n"
		"	jb 4f\n"
		"	mov (%%rdi, %%rcx), %%rax\n"
		"	cmp (%%rdx, %%rcx), %%rax\n"
		"	jmp 3b\n"
		/* The measures that hold are at r8, and the next at r9. rsi is the offset in them of the one whose bit is in ecx. */
		"4:	mov %c[copy_size](%[own]), %%r9d\n"
		"	test %%r9, %%r9\n"
		"	jz 6f\n"
		"	add %%rdx, %%r9\n"
		"	mov %%rdx, %%r8\n"
		"	testb $1, 8(%%rdx)\n"
		"	cmovnz %%r9, %%r8\n"
		"	cmovnz %%rdx, %%r9\n"
		"	xor %%esi, %%esi\n"
		"	mov $1, %%ecx\n"
		"5:	mov 16(%%rdi, %%rsi), %%rax\n"
		"	test %%ecx, %c[signs](%[own])\n"
		"	jz 51f\n"
		"	add 16(%%r8, %%rsi), %%rax\n"
		"	jo 8f\n"
		"	jmp 52f\n"
		"51:	add 16(%%r8, %%rsi), %%rax\n"
		"	jc 8f\n"
		"52:	mov %%rax, 16(%%r9, %%rsi)\n"
		"	test %%ecx, %c[histograms](%[own])\n"
		"	jz 53f\n"
		"	mov 24(%%r8, %%rsi), %%rax\n"
		"	cmp 16(%%rdi, %%rsi), %%rax\n"
		"	cmova 16(%%rdi, %%rsi), %%rax\n"
		"	mov %%rax, 24(%%r9, %%rsi)\n"
		"	mov 32(%%r8, %%rsi), %%rax\n"
		"	cmp 16(%%rdi, %%rsi), %%rax\n"
		"	cmovb 16(%%rdi, %%rsi), %%rax\n"
		"	mov %%rax, 32(%%r9, %%rsi)\n"
		"	add $16, %%rsi\n"
		"53:	add $8, %%rsi\n"
		"	add %%ecx, %%ecx\n"
		"	cmp %c[copy_size](%[own]), %%esi\n"
		"	jb 5b\n"
		RAISE_COUNT
		: "=@ccz"(is_added)
		: TABLE_OPERANDS, [hash] "rm"(own->hash), [own] "r"(own),
		  [row] "i"(offsetof(struct quick_row, row)),
		  [key_offset] "i"(offsetof(struct quick_row, form.key_offset)),
		  [size] "i"(offsetof(struct quick_row, size)),
		  [copy_size] "i"(offsetof(struct quick_row, form.copy_size)),
		  [histograms] "i"(offsetof(struct quick_row, form.histograms)),
		  [signs] "i"(offsetof(struct quick_row, form.signs))
		: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "memory");
	/* clang-format on */
	return is_added;
}

_Static_assert(!offsetof(struct table, head) && offsetof(struct row, count) == 8 && sizeof(struct row) == 16,
	       "quick_add() has these offsets as numbers");

/* Storing the x87 environment masks every exception, until it is loaded again. */
static inline double quietly_narrowed(long double value)
{
	uint8_t environment[28];
	double narrowed;
	__asm__ volatile("fnstenv %0; fldt %2; fstpl %1; fldenv %0"
			 : "=m"(environment), "=m"(narrowed)
			 : "m"(value)
			 : "st");
	return narrowed;
}
