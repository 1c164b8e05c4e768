#include "unit.h"

#include <fnmatch.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/glob.h"
#include "base/map.h"
#include "base/nearest.h"
#include "base/quantity.h"
#include "base/sort.h"
#include "base/vec.h"

TEST(cursor_stops_at_the_end)
{
	struct cursor cursor = cursor_over("\xfe\xff\x7f"
					   "ab",
					   5);
	assert_int_equal(cursor_signed(&cursor, 2), -2);
	assert_int_equal(cursor_leb128(&cursor, true), -1);
	assert_false(cursor.failed);
	assert_null(cursor_string(&cursor));
	assert_true(cursor.failed);
	assert_int_equal(cursor_unsigned(&cursor, 1), 0);
}

TEST(map_keeps_every_key_as_it_grows)
{
	scoped(map_deinit) struct map map = { 0 };
	for (uint64_t key = 0; key < 5000; key++)
		map_put(&map, key << 12, key + 1);
	map_put(&map, 0, 77);
	assert_int_equal(map.count, 5000);
	assert_int_equal(map_get(&map, 0), 77);
	assert_int_equal(map_get(&map, 1), 0);
	for (uint64_t key = 1; key < 5000; key++)
		assert_int_equal(map_get(&map, key << 12), key + 1);
	for (uint64_t key = 1; key < 5000; key += 2)
		map_remove(&map, key << 12);
	map_remove(&map, 1);
	assert_int_equal(map.count, 2500);
	for (uint64_t key = 1; key < 5000; key++)
		assert_int_equal(map_get(&map, key << 12), key % 2 ? 0 : key + 1);
}

TEST(nearest_names_come_closest_first)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = "totla" };
	const char *names[] = { "order", "subtotal", "region", "total", "total", "tota1s" };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		nearest_offer(&nearest, names[i]);
	assert_fails_with(nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "no")),
			  "no; nearest: total, tota1s, subtotal");
}

TEST(quantities_take_units)
{
	uint64_t value;
	assert_ok(parse_size("128M", &value));
	assert_int_equal(value, 128 << 20);
	assert_ok(parse_duration("1.5s", &value));
	assert_int_equal(value, 1500000000);
	assert_ok(parse_duration("2m", &value));
	assert_int_equal(value, 120000000000);
	assert_fails_with(parse_duration("soon", &value), "not a duration");
	assert_fails_with(parse_size("99999999999999G", &value), "not a size");
	assert_fails_with(parse_count("-1", &value), "not a count");
}

struct pair {
	uint64_t second;
	uint64_t first;
};

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left;
	const struct pair *b = right;
	return a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(a->second, b->second);
}

TEST(sorting_by_a_number_agrees_with_qsort)
{
	for (unsigned bits = 1; bits <= 64; bits++) {
		struct pair sorted[300];
		struct pair expected[COUNT_OF(sorted)];
		for (size_t i = 0; i < COUNT_OF(sorted); i++)
			sorted[i] = expected[i] =
				(struct pair){ hash_number(0, i), hash_number(bits, i) >> (64 - bits) };
		qsort(expected, COUNT_OF(expected), sizeof(*expected), compare_pairs);
		sort_by_number(sorted, COUNT_OF(sorted), sizeof(*sorted), offsetof(struct pair, first),
			       compare_pairs);
		assert_memory_equal(sorted, expected, sizeof(sorted));
	}
}

TEST(globs_of_names_match_as_fnmatch_does)
{
	static const char *const parts[] = { "a",     "b",     "1",    "*",    "*",	"?",
					     "\\*",   "\\?",   "]",    "-",    "[ab]",	"[!a]",
					     "[^b1]", "[a-c]", "[]a]", "[a-]", "[\\]]", "[[:digit:]b]",
					     "[*]" };
	size_t matched = 0;
	for (uint64_t seed = 0; seed < 50000; seed++) {
		scoped(buffer_deinit) struct buffer glob = { 0 };
		char name[5] = "";
		for (size_t i = 0; i < seed % 5; i++)
			buffer_append_text(&glob, parts[hash_number(seed, i) % COUNT_OF(parts)]);
		for (size_t i = 0; i < seed / 5 % 5; i++)
			name[i] = "aabbc1*?]-"[hash_number(seed, 8 + i) % 10];
		bool expected = !fnmatch(buffer_text(&glob), name, 0);
		assert_int_equal(glob_matches(buffer_text(&glob), name), expected);
		matched += expected;
	}
	assert_true(matched > 2000);
	assert_true(glob_matches("a[*", "a[b"));
	assert_true(glob_matches("f[abi:cxx11]", "f[abi:cxx11]"));
	assert_true(glob_matches_text("a?[b]*", "a?[b]c"));
	assert_false(glob_matches_text("a?", "ab"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(globs_of_names_match_as_fnmatch_does),
		cmocka_unit_test(map_keeps_every_key_as_it_grows),
		cmocka_unit_test(nearest_names_come_closest_first),
		cmocka_unit_test(quantities_take_units),
		cmocka_unit_test(sorting_by_a_number_agrees_with_qsort),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
