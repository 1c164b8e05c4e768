/*
 * Searches the text for opcodes without decoding it, 64 bytes at a time, for syscalls.c and references.c. A
 * match may lie inside another instruction, and they allow for that.
 */
#include <emmintrin.h>
#include <string.h>

#include "arch/analysis/idioms.h"

#define BLOCK 64
#define TABLE_USE_REACH 32 /* bytes from taking a table's address to adding it to an item */

/* Which of 16 pairs of bytes are wanted. */
typedef __m128i pair_test(__m128i first, __m128i second);

static inline __m128i is_byte(__m128i bytes, uint8_t mask, uint8_t value)
{
	return _mm_cmpeq_epi8(bytes & _mm_set1_epi8((char)mask), _mm_set1_epi8((char)value));
}

/* A bit for each of the next BLOCK places where a wanted pair begins. `size` is at least 2. */
static inline __attribute__((always_inline)) uint64_t find_pairs(const uint8_t *bytes, size_t size,
								 pair_test *test)
{
	uint8_t padded[BLOCK + 1];
	uint64_t found = 0;
	if (size < sizeof(padded))
		bytes = memcpy(memset(padded, 0, sizeof(padded)), bytes, size);
#pragma GCC unroll 4
	for (unsigned at = 0; at < BLOCK; at += sizeof(__m128i)) {
		__m128i wanted = test(_mm_loadu_si128((const __m128i *)(bytes + at)),
				      _mm_loadu_si128((const __m128i *)(bytes + at + 1)));
		found |= (uint64_t)_mm_movemask_epi8(wanted) << at;
	}
	return found;
}

/* syscall, sysenter and int $0x80 */
static inline __m128i enters_kernel(__m128i first, __m128i second)
{
	return (is_byte(first, 0xff, 0x0f) & (is_byte(second, 0xff, 0x05) | is_byte(second, 0xff, 0x34))) |
	       (is_byte(first, 0xff, 0xcd) & is_byte(second, 0xff, 0x80));
}

size_t idiom_find_syscall(const uint8_t *bytes, size_t from, size_t size)
{
	for (; from + 1 < size; from += BLOCK) {
		uint64_t found = find_pairs(bytes + from, size - from, enters_kernel);
		if (found)
			return from + (size_t)__builtin_ctzll(found);
	}
	return size;
}

bool idiom_is_foreign_syscall(const uint8_t *bytes)
{
	return bytes[1] != 0x05;
}

static inline __m128i is_call(__m128i first, __m128i second __attribute__((unused)))
{
	return is_byte(first, 0xff, 0xe8);
}

static inline __m128i is_jump(__m128i first, __m128i second __attribute__((unused)))
{
	return is_byte(first, 0xff, 0xe9);
}

/* jCC and xbegin */
static inline __m128i is_branch(__m128i first, __m128i second)
{
	return (is_byte(first, 0xff, 0x0f) & is_byte(second, 0xf0, 0x80)) |
	       (is_byte(first, 0xff, 0xc7) & is_byte(second, 0xff, 0xf8));
}

/* lea DISTANCE(%rip), %REGISTER */
static inline __m128i takes_address(__m128i first, __m128i second)
{
	return is_byte(first, 0xff, 0x8d) & is_byte(second, 0xc7, 0x05);
}

static int32_t number_at(const uint8_t *bytes)
{
	int32_t number;
	memcpy(&number, bytes, sizeof(number));
	return number;
}

/*
 * Whether the lea that ends `at` bytes into `bytes` is followed by `add %BASE, %ITEM`, with the item's load
 * just before that or the jump just after.
 */
static bool is_table_use(const uint8_t *bytes, size_t at, size_t size)
{
	if (at < 7 || (bytes[at - 7] & 0xfb) != 0x48 || bytes[at - 6] != 0x8d)
		return false;
	uint8_t prefix = bytes[at - 7];
	uint8_t modrm = 0xc0 | (bytes[at - 5] & 0x38);
	for (size_t end = MIN(at + TABLE_USE_REACH, size - 7); at < end; at++) {
		const uint8_t *add = bytes + at;
		if (add[1] != 0x01 || (add[0] & 0xfe) != prefix || (add[2] & 0xf8) != modrm)
			continue;
		const uint8_t *jump = add + 3;
		jump += *jump == 0x3e; /* notrack */
		jump += *jump == 0x41;
		return add[-3] == 0x63 || (add[-4] == 0x63 && !add[-1]) ||
		       (jump[0] == 0xff && jump[1] == (0xe0 | (add[2] & 7)));
	}
	return false;
}

bool idiom_is_table_use(const struct code *code, const struct instruction *taking)
{
	struct cursor bytes = described_bytes(&code->description, taking->address);
	return is_table_use(bytes.at, taking->end - taking->address, cursor_left(&bytes));
}

struct search {
	const struct code *code;
	struct references *references;
	const uint8_t *bytes;
	size_t size;
	uint64_t start; /* of the text, from `code->low` */
};

/* A distance follows each opcode. Room has been made for a whole block's branches. */
static inline size_t add_branches(const struct search *search, size_t after_opcode, uint64_t found,
				  struct far_branch *branches)
{
	size_t count = 0;
	for (; found; found &= found - 1) {
		size_t end = after_opcode + (size_t)__builtin_ctzll(found) + sizeof(int32_t);
		if (end > search->size)
			break;
		uint64_t target = search->start + end + (uint64_t)number_at(search->bytes + end - 4);
		branches[count] = (struct far_branch){ (uint32_t)(search->start + end), (uint32_t)target };
		count += target < search->code->span;
	}
	return count;
}

static void add_addresses(const struct search *search, size_t after_opcode, uint64_t found)
{
	for (; found; found &= found - 1) {
		size_t end = after_opcode + (size_t)__builtin_ctzll(found) + sizeof(int32_t);
		if (end > search->size)
			break;
		uint64_t address = search->code->low + search->start + end +
				   (uint64_t)number_at(search->bytes + end - 4);
		references_store(search->code, search->references, address);
		if (code_may_be_table(search->code, address))
			vec_push(&search->references->tables, address);
		if (is_table_use(search->bytes, end, search->size))
			vec_push(&search->references->certain, address);
	}
}

/* In a program with a fixed address, any four bytes may be an immediate that is an address. */
static void add_immediates(const struct search *search)
{
	const struct code *code = search->code;
	bool is_low = code->low + code->span <= UINT32_MAX;
	for (size_t at = 0; at + sizeof(int32_t) <= search->size; at++) {
		const uint8_t *bytes = search->bytes + at;
		uint64_t address = is_low ? (uint32_t)number_at(bytes) : (uint64_t)number_at(bytes);
		references_store(code, search->references, address);
		if (!is_low && at + sizeof(address) <= search->size) {
			memcpy(&address, bytes, sizeof(address));
			references_store(code, search->references, address);
		}
		/* jmp *TABLE(, %REGISTER, 8) */
		if (at >= 3 && bytes[-2] == 0x24 && bytes[-3] == 0xff && (bytes[-1] & 0xc7) == 0xc5)
			vec_push(&search->references->certain, (uint64_t)number_at(bytes));
	}
}

void idiom_find_references(const struct code *code, struct code_range text, struct references *references)
{
	size_t size = text.end - text.start;
	const uint8_t *bytes = code_bytes(code, text.start, size);
	const struct search search = { code, references, bytes, size, text.start - code->low };
	__auto_type calls = &references->calls;
	__auto_type jumps = &references->jumps;
	for (size_t at = 0; at + 1 < size; at += BLOCK) {
		vec_reserve(calls, BLOCK);
		vec_reserve(jumps, BLOCK);
		calls->count += add_branches(&search, at + 1, find_pairs(bytes + at, size - at, is_call),
					     calls->items + calls->count);
		jumps->count += add_branches(&search, at + 1, find_pairs(bytes + at, size - at, is_jump),
					     jumps->items + jumps->count);
		jumps->count += add_branches(&search, at + 2, find_pairs(bytes + at, size - at, is_branch),
					     jumps->items + jumps->count);
		add_addresses(&search, at + 2, find_pairs(bytes + at, size - at, takes_address));
	}
	if (code->description.has_fixed_address)
		add_immediates(&search);
}
