/* Telling a call's result from what the kernel has put in its place. */
#include "../unit.h"

#include <sys/syscall.h>

#include "arch/thread.h"

static bool has_result(uint64_t result, const char *code)
{
	struct thread_registers registers = { .raw = { .orig_rax = SYS_write, .rax = result } };
	return thread_has_result(&registers, (const uint8_t *)code);
}

TEST(a_count_follows_the_instruction)
{
	assert_true(has_result(4096, "\x0f\x05\x48\x3d"));
	assert_true(has_result(SYS_write, "\x0f\x05\x48\x3d"));
}

TEST(the_number_of_a_call_that_starts_again_is_no_count)
{
	assert_false(has_result(SYS_write, "\x00\x00\x0f\x05"));
	assert_false(has_result(SYS_write, "\x0f\x05\x0f\x05"));
}

TEST(a_handler_begins_with_no_result)
{
	assert_false(has_result(0, "\x66\x90\xf3\x0f"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_follows_the_instruction),
		cmocka_unit_test(the_number_of_a_call_that_starts_again_is_no_count),
		cmocka_unit_test(a_handler_begins_with_no_result),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
