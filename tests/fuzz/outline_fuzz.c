/* A source file, as the outline of a function, a constructor, a closure and a function of Rust. */
#include "fuzz.h"
#include "resolve/dwarf/outline.h"

static void check_outline(const struct outline *outline)
{
	for (uint64_t line = outline->first; line <= outline->last; line++) {
		const struct statement *statement = outline_at(outline, line);
		REQUIRE(!statement || (statement->first <= line && line <= statement->last));
		for (; statement && statement->parent; statement = statement->parent)
			REQUIRE(statement->parent->first <= statement->first);
	}
}

void fuzz(struct cursor input)
{
	static const char *const names[] = { "f", "~f", "operator()", "{closure#0}" };
	scoped_free char *text = fuzz_text(&input);
	scoped(arena_deinit) struct arena arena = { 0 };
	struct source_token start = { text, 0, text, 1, true };
	source_next_token(&start);
	for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
		const struct outline *outline = outline_parse(start, names[i / 2], i % 2, &arena);
		if (outline)
			check_outline(outline);
	}
}
