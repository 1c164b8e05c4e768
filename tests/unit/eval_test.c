/* The interpreter's floating point, text and seccomp reading, against the processor and libc. */
#include "unit.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/seccomp.h>
#include <math.h>

#include "base/map.h"
#include "eval/float.h"
#include "eval/seccomp.h"
#include "eval/text.h"
#include "model/program.h"

static uint64_t bits_of(double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static void assert_same_double(uint64_t bits, double expected)
{
	double value;
	memcpy(&value, &bits, sizeof(value));
	if (isnan(expected))
		assert_true(isnan(value));
	else
		assert_int_equal(bits, bits_of(expected));
}

TEST(floats_convert_and_compare_as_the_processor_does)
{
	static const double specials[] = { 0.0, -0.0, 1.5, -1.5, 5e-324, INFINITY, -INFINITY, NAN };
	for (uint64_t i = 0; i < 100000; i++) {
		uint64_t random = hash_number(1, i) >> i % 64;
		float single;
		memcpy(&single, &(uint32_t){ (uint32_t)random }, sizeof(single));
		assert_same_double(float_from_single((uint32_t)random), single);
		assert_same_double(float_from_integer(random, false), (double)random);
		assert_same_double(float_from_integer(-random, true), (double)(int64_t)-random);

		uint64_t significand = hash_number(2, i) << i % 60 | (uint64_t)1 << 63;
		int exponent = (int)(hash_number(3, i) % 2300) - 1150;
		assert_same_double(float_from_extended(significand, (uint16_t)(16383 + exponent)),
				   (double)ldexpl((long double)significand, exponent - 63));
	}
	for (size_t i = 0; i < COUNT_OF(specials) * COUNT_OF(specials); i++) {
		double a = specials[i / COUNT_OF(specials)];
		double b = specials[i % COUNT_OF(specials)];
		assert_int_equal(float_compare(bits_of(a), bits_of(b)),
				 isunordered(a, b) ? OUTCOME_UNORDERED : OUTCOME(a, b));
	}
}

static void random_word(uint64_t seed, const char *letters, char word[8])
{
	size_t length = seed % 7;
	for (size_t i = 0; i < length; i++)
		word[i] = letters[hash_number(seed, i) % strlen(letters)];
	word[length] = 0;
}

TEST(patterns_match_as_fnmatch_does)
{
	size_t matched = 0;
	for (uint64_t i = 0; i < 50000; i++) {
		char text[8];
		char pattern[8];
		uint64_t matches;
		random_word(hash_number(4, i), "aab*", text);
		random_word(hash_number(5, i), "ab**\\", pattern);
		if (pattern[0] && pattern[strlen(pattern) - 1] == '\\')
			continue;
		struct text subject = { (uintptr_t)text, UINT64_MAX, OP_TRUSTED };
		assert_int_equal(
			text_match(NULL, subject, (const uint8_t *)pattern, strlen(pattern), &matches),
			VALUE_OK);
		assert_int_equal(matches, !fnmatch(pattern, text, 0));
		matched += matches;
	}
	assert_true(matched >= 5000 && matched <= 45000);
}

/* One page of 'x' at MACHINE_MIN_PAGE, with nothing around it. */
static enum value_status read_one_page(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	(void)input;
	memset(to, 'x', size);
	return address / MACHINE_MIN_PAGE == 1 && (address + size - 1) / MACHINE_MIN_PAGE == 1
		       ? VALUE_OK
		       : VALUE_BAD_ADDRESS;
}

static void assert_text(uint64_t address, uint64_t length, const char *expected, size_t size)
{
	scoped_vec op_list ops = { 0 };
	size_t attempt = ops_open(&ops, OP_TRY);
	ops_add(&ops, OP_CONSTANT, .value = (int64_t)address);
	ops_add(&ops, OP_CONSTANT, .value = (int64_t)length);
	ops_add(&ops, OP_PUT_TEXT, .value = 4);
	ops_close(&ops, attempt);
	uint8_t bytes[6];
	struct eval_output output = { .bytes = bytes };
	assert_int_equal(
		eval_run(ops.items, ops.count, &(struct eval_input){ .read = read_one_page }, &output),
		VALUE_OK);
	assert_int_equal(output.size, size);
	assert_memory_equal(bytes, expected, size);
}

TEST(text_is_whole_cut_or_missing)
{
	assert_text(MACHINE_MIN_PAGE, 4, "\0xxxx", 6);
	assert_text(MACHINE_MIN_PAGE, 5, "\1xxxx", 6);
	assert_text(2 * MACHINE_MIN_PAGE - 2, UINT64_MAX, "\1xx", 4);
	assert_text(0, UINT64_MAX, "\2", 1);
	assert_text(0, 0, "\0", 2);
}

TEST(unsound_programs_are_refused)
{
	struct program_facts facts;
	const struct op pops_nothing[] = { { .code = OP_PUT, .size = 1 } };
	const struct op skips_out[] = { { .code = OP_SKIP, .value = 2 }, { .code = OP_CONSTANT } };
	const struct op writes_too_much[] = { { .code = OP_CONSTANT },
					      { .code = OP_PUT_MEMORY, .value = 1 << 20 } };
	assert_fails_with(program_check((struct program){ pops_nothing, 1 }, 0, &facts), "malformed");
	assert_fails_with(program_check((struct program){ skips_out, 2 }, 1, &facts), "malformed");
	assert_fails_with(program_check((struct program){ writes_too_much, 2 }, 0, &facts),
			  "the limit is 32768");
}

static bool fetch(const void *filter, uint32_t index, struct sock_filter *step)
{
	(void)filter;
	static const struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 6, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 2, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 3, 0, 5),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 7, 3, 2),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	*step = steps[index % COUNT_OF(steps)];
	return index < COUNT_OF(steps);
}

TEST(a_call_is_spared_only_if_no_argument_can_be_punished)
{
	assert_true(seccomp_spares(fetch, NULL, 0, 1));
	assert_true(seccomp_spares(fetch, NULL, 0, 2));
	assert_false(seccomp_spares(fetch, NULL, 0, 3));
	assert_false(seccomp_spares(fetch, NULL, 0, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floats_convert_and_compare_as_the_processor_does),
		cmocka_unit_test(patterns_match_as_fnmatch_does),
		cmocka_unit_test(text_is_whole_cut_or_missing),
		cmocka_unit_test(unsound_programs_are_refused),
		cmocka_unit_test(a_call_is_spared_only_if_no_argument_can_be_punished),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
