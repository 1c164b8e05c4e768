#include "arch/analysis/references.h"

#include <string.h>

#include "arch/analysis/idioms.h"
#include "base/cursor.h"

#define READS_AT_LEAST 1000000

void references_destroy(struct references *references)
{
	if (!references)
		return;
	vec_deinit(&references->calls);
	vec_deinit(&references->jumps);
	free(references->stored);
	vec_deinit(&references->tables);
	vec_deinit(&references->certain);
	free(references);
}

/* As in jump_tables.c, but with no instructions to go by, a table goes on while it leads into the text. */
static bool read_tables(const struct code *code, struct references *references)
{
	uint64_t reads_left = code->span + READS_AT_LEAST;
	addresses_sort(&references->tables);
	addresses_sort(&references->certain);
	vec_for_each(table, &references->tables) {
		struct cursor bytes = described_bytes(&code->description, *table);
		uint64_t room = addresses_next(&references->certain, *table) - *table;
		struct cursor items = cursor_over(bytes.at, MIN(cursor_left(&bytes), room));
		for (;;) {
			uint64_t target = *table + (uint64_t)cursor_signed(&items, sizeof(int32_t));
			/* A case that cannot happen may lead to the very end. */
			if (items.failed || target - code->low > code->span)
				break;
			if (!reads_left--)
				return false;
			references_store(code, references, target);
		}
	}
	return true;
}

static void store_words(const struct code *code, struct references *references)
{
	vec_for_each(segment, &code->description.segments) {
		uint64_t word;
		for (uint64_t at = -segment->address % sizeof(word); at + sizeof(word) <= segment->size;
		     at += sizeof(word)) {
			memcpy(&word, segment->bytes + at, sizeof(word));
			references_store(code, references, word);
		}
	}
}

const struct references *code_references(struct code *code)
{
	if (code->references)
		return code->references;
	struct references *references = code->references = xalloc(1, sizeof(*references));
	references->stored = xalloc(code->span / 64 + 1, sizeof(*references->stored));
	vec_for_each(text, &code->description.texts)
		idiom_find_references(code, *text, references);
	vec_for_each(pointer, &code->description.pointers)
		references_store(code, references, *pointer);
	if (code->description.has_fixed_address)
		store_words(code, references);
	references->lacks_tables = !read_tables(code, references);
	return references;
}
