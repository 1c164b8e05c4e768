/* A JIT compiler's map file, read in two parts as it grows. */
#include <string.h>

#include "analyze/jit_map.h"
#include "fuzz.h"

void fuzz(struct cursor input)
{
	scoped(jit_map_deinit) struct jit_map map = { 0 };
	const char *text = (const char *)input.at;
	size_t size = cursor_left(&input);
	size_t done = jit_map_parse(&map, text, size / 2);
	REQUIRE(done <= size / 2 && done + jit_map_parse(&map, text + done, size - done) <= size);
	vec_for_each(function, &map.functions) {
		size_t overlapping = 0;
		vec_for_each(other, &map.functions)
			overlapping += other->start < function->end && function->end <= other->end;
		scoped_free char *name = jit_map_name_at(&map, function->end - 1);
		REQUIRE(name ? strstr(name, function->name) != NULL : overlapping > 4);
	}
}
