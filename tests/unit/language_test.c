#include <inttypes.h>

#include "base/buffer.h"
#include "language/probe.h"
#include "unit.h"

static void describe_place(const struct probe *probe, struct buffer *text)
{
	static const char *const kinds[] = { "symbol", "address", "line", "symbol-line" };
	const struct place *place = &probe->place;
	const char *parts[] = { probe->name, probe->object, place->symbol, place->version, place->file };
	buffer_append_text(text, kinds[place->kind]);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		buffer_format(text, "|%s", parts[i] ? parts[i] : "");
	buffer_format(text, "|%s%" PRIu64 "%s|%zu", place->has_offset ? "+" : "", place->number,
		      place->at_return ? "r" : "", probe->fetch_count);
}

TEST(places)
{
	/* kind|name|object|symbol|version|file|number|fetches */
	static const char *const cases[][2] = {
		{ "main", "symbol|||main|||0|0" },
		{ " e=./a.out@main+0x42 a b", "symbol|e|./a.out|main|||+66|2" },
		{ "main+010", "symbol|||main|||+8|0" },
		{ "main+0", "symbol|||main|||+0|0" },
		{ "libstdc++.so.6@_Z*%return $retval", "symbol||libstdc++.so.6|_Z*|||0r|1" },
		{ "a.out@0x0000000000001139", "address||a.out||||4409|0" },
		{ "a.out@4409", "address||a.out||||4409|0" },
		{ "libc.so.6@\"memcpy@GLIBC_2.2.5\"", "symbol||libc.so.6|memcpy|GLIBC_2.2.5||0|0" },
		{ "\"memcpy@@GLIBC_2.14\"+4", "symbol|||memcpy|GLIBC_2.14||+4|0" },
		{ "\"/my dir/a@b\"@f", "symbol||/my dir/a@b|f|||0|0" },
		{ "shop.c:14 id", "line|||||shop.c|14|1" },
		{ "shop@c++/7z.cc:14", "line||shop|||c++/7z.cc|14|0" },
		{ "\"my shop.c\":14", "line|||||my shop.c|14|0" },
		{ "checkout:3", "symbol-line|||checkout|||3|0" },
		{ "f.part.0:3", "symbol-line|||f.part.0|||3|0" },
		{ "helper@util.c", "symbol|||helper||util.c|0|0" },
		{ "app@helper@util.c%return", "symbol||app|helper||util.c|0r|0" },
		{ "helper:2@util.c", "symbol-line|||helper||util.c|2|0" },
		{ "ns::f(int, char*) a", "symbol|||ns::f(int, char*)|||0|1" },
		{ "A::get() const%return", "symbol|||A::get() const|||0r|0" },
		{ "A::operator<< a", "symbol|||A::operator<<|||0|1" },
		{ "A::operator=", "symbol|||A::operator=|||0|0" },
		{ "operator==(A, A)", "symbol|||operator==(A, A)|||0|0" },
		{ "A::operator++4", "symbol|||A::operator++4|||0|0" },
		{ "A::operator()(int)+4", "symbol|||A::operator()(int)|||+4|0" },
		{ "operator new[] n", "symbol|||operator new[]|||0|1" },
		{ "max<std::pair<int, long> >:2", "symbol-line|||max<std::pair<int, long> >|||2|0" },
		{ "<a::B as c::D>::fmt self", "symbol|||<a::B as c::D>::fmt|||0|1" },
		{ "f iffy if(x)", "symbol|||f|||0|1" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(probe_destroy_at) struct probe *probe = NULL;
		scoped(buffer_deinit) struct buffer text = { 0 };
		assert_ok(probe_parse(cases[i][0], &probe));
		describe_place(probe, &text);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

TEST(field_names)
{
	static const char *const cases[][2] = {
		{ "f bio->bi_io_vec[0] $retval:s32 $arg1 %rdi @count ns::x",
		  "bi_io_vec retval arg1 rdi count x " },
		{ "f a->id b->id id", "a_id b_id id " },
		{ "f a->x.id b->x.id a->y.id", "a_x_id b_x_id y_id " },
		{ "f o->sizes[0] o->sizes[1]", "sizes_0 sizes_1 " },
		{ "f p *p p_2", "p p_3 p_2 " },
		{ "f (a + b) len(v) (struct s *)p $exit(errno) w[i - 1]:text[ n ]",
		  "value v_len p errno w " },
		{ "f id id=a->b", "id_2 id " },
		{ "f +8(+0($arg2)):string[2]", "arg2 " },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(probe_destroy_at) struct probe *probe = NULL;
		scoped(buffer_deinit) struct buffer text = { 0 };
		assert_ok(probe_parse(cases[i][0], &probe));
		for (size_t j = 0; j < probe->fetch_count; j++)
			buffer_format(&text, "%s ", probe->fetches[j].name);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

static void bracket(const struct expression *expression, struct buffer *text)
{
	if (!expression->right) {
		buffer_format(text, "%.*s", SPELLED(expression));
		return;
	}
	buffer_append_text(text, "{");
	bracket(expression->left, text);
	buffer_append_text(text, ", ");
	bracket(expression->right, text);
	buffer_append_text(text, "}");
}

TEST(precedence_is_that_of_lttng)
{
	static const char *const cases[][2] = {
		{ "2 & 2 == 2", "{{2, 2}, 2}" },
		{ "a | b ^ c & d << 1", "{a, {b, {c, {d, 1}}}}" },
		{ "a + b * c % d << 1 - e", "{{a, {{b, c}, d}}, {1, e}}" },
		{ "(a) * b - (long) * c + (t *) &d", "{{{a, b}, (long) * c}, (t *) &d}" },
		{ "(a) - 1 < (t) b && (v[1]) & 2", "{{{a, 1}, (t) b}, {v[1], 2}}" },
		{ "a == b < c", "{a, {b, c}}" },
		{ "a || b && !c || d", "{{a, {b, !c}}, d}" },
		{ "x[4] >> 12 <= 0x1234", "{{x[4], 12}, 0x1234}" },
		{ "-8(%rbp):s32 > -8 && *p->q&&(*p).x", "{{{-8(%rbp):s32, -8}, *p->q}, (*p).x}" },
		{ "$app.my:context == 17.34e9", "{$app.my:context, 17.34e9}" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(arena_deinit) struct arena arena = { 0 };
		scoped(buffer_deinit) struct buffer text = { 0 };
		const struct expression *filter = NULL;
		assert_ok(filter_parse(cases[i][0], &arena, &filter));
		bracket(filter, &text);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

TEST(errors_point_at_their_column)
{
	static const char *const cases[][2] = {
		{ "", "column 1: expected a function" },
		{ "a.out@", "column 7: expected a function" },
		{ "@main", "column 1: expected an executable" },
		{ "a.out@0000000000001139", "octal; write the address as 0x0000000000001139" },
		{ "main+09", "column 7: a number that begins with 0 is octal" },
		{ "main+", "column 6: expected an offset" },
		{ "main+0x10000000000000000", "does not fit" },
		{ "main%ret", "column 5: expected '%return'" },
		{ "shop.c", "column 7: expected ':' and a line" },
		{ "shop.c:0", "numbered from 1" },
		{ "libc.so.6@memcpy@GLIBC_2.2.5", "column 17: an '@'" },
		{ "f(int a", "column 2: this '(' is never closed" },
		{ "f a->", "column 6: expected the name of a member\n    f a->\n         ^" },
		{ "f \xc3\xa9[]", "column 5: expected a value" },
		{ "f a:u7", "column 5: expected a type" },
		{ "f a:u8[0]", "the count must be" },
		{ "f $arg0", "numbered from $arg1" },
		{ "f x=a x=b", "column 7: two fields" },
		{ "f *$vars", "by itself" },
		{ "f if", "column 5: expected a value" },
		{ "f if a = 1", "column 8: expected an operator; equality" },
		{ "f if a + > 2", "column 10: expected a value" },
		{ "f a:text", "column 9: expected a length" },
		{ "f a:bytes[-1]", "cannot be negative" },
		{ "f if a > 0.5ns", "no whole number" },
		{ "f if a > 99999999999G", "too large" },
		{ "f $exit(a", "column 10: expected ')'" },
		{ "f if a == \"x", "column 11: this quote" },
		{ "f if (a", "column 8: expected ')'" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct probe *probe = NULL;
		assert_fails_with(probe_parse(cases[i][0], &probe), cases[i][1]);
	}
}

static struct error *parse_repeated(const char *start, const char *piece, size_t count)
{
	scoped(probe_destroy_at) struct probe *probe = NULL;
	scoped(buffer_deinit) struct buffer text = { 0 };
	buffer_append_text(&text, start);
	while (count--)
		buffer_append_text(&text, piece);
	return probe_parse(buffer_text(&text), &probe);
}

TEST(limits)
{
	assert_ok(parse_repeated("f", "x", 2000));
	assert_fails_with(parse_repeated("f", "x", 70000), "too long");
	assert_fails_with(parse_repeated("f if ", "(", 10000), "nested too deeply");
	assert_fails_with(parse_repeated("f ", "*", 10000), "nested too deeply");
	assert_fails_with(parse_repeated("f if a", "|a", 10000), "operands and operators");
	assert_fails_with(parse_repeated("f", " a", 200), "too many fetches");
}

TEST(any_text_parses_or_is_refused_with_a_column)
{
	static const char *const pieces[] = {
		"f", " ",    "@",   ":",	"::", "+",     "-",    "0",	  "12",	    "0x", "(",	")",
		"<", ">",    "[",   "]",	"\"", "\\",    "'",    "%return", "->",	    ".",  "*",	"&",
		"=", " if ", "a.c", "operator", "u8", "$arg1", "len(", "text",	  "$exit(", "/",  "ms", "int"
	};
	unsigned seed = 1;
	for (int round = 0; round < 50000; round++) {
		scoped(probe_destroy_at) struct probe *probe = NULL;
		scoped(buffer_deinit) struct buffer text = { 0 };
		for (int count = rand_r(&seed) % 10; count >= 0; count--)
			buffer_append_text(&text, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
		scoped_error struct error *error = probe_parse(buffer_text(&text), &probe);
		if (error)
			assert_non_null(strstr(error->message, "at column"));
		else
			assert_true(probe->place.symbol || probe->place.file ||
				    probe->place.kind == PLACE_ADDRESS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places),
		cmocka_unit_test(field_names),
		cmocka_unit_test(precedence_is_that_of_lttng),
		cmocka_unit_test(errors_point_at_their_column),
		cmocka_unit_test(limits),
		cmocka_unit_test(any_text_parses_or_is_refused_with_a_column),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
