/* Pairs the kernel's records with their stacks, in pages that are made up. */
#include <sys/mman.h>

#include "base/buffer.h"
#include "kernel/stacks.h"
#include "unit.h"

#define EVENT_ID 7
#define STACK_ID 4
#define IN_INTERRUPT 0x08
#define MUST_RESCHEDULE 0x04
#define OVERWRITTEN (1U << 31)

static const char format_text[] = "name: kernel_stack\nID: 4\nformat:\n"
				  "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
				  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
				  "\tfield:int size;\toffset:8;\tsize:4;\tsigned:1;\n"
				  "\tfield:unsigned long caller[8];\toffset:16;\tsize:64;\tsigned:0;\n"
				  "\nprint fmt: \"\"\n";

/* In a script, a small letter is an event, and its capital is its stack, whose one address is that letter. */
static void put_record(struct buffer *entries, char letter)
{
	char event = (char)(letter | ' ');
	struct {
		uint16_t id;
		uint8_t flags, preemption;
		uint32_t tid;
		uint64_t size, address;
	} record = { letter == event ? EVENT_ID : STACK_ID,
		     (event == 'i' ? IN_INTERRUPT : 0) | (letter == 'A' ? MUST_RESCHEDULE : 0),
		     event == 'p',
		     event == 't' ? 43 : 42,
		     letter == 'B' ? 1000 : 1,
		     (uint64_t)letter };
	buffer_append(entries, &(uint32_t){ sizeof(record) / sizeof(uint32_t) }, sizeof(uint32_t));
	buffer_append(entries, &record, sizeof(record));
}

/* '|' begins a page, and '!' one that follows overwritten records. */
static int pages_of(const char *script)
{
	int descriptor = memfd_create("pages", 0);
	for (off_t offset = 0; *script; offset += getpagesize()) {
		scoped(buffer_deinit) struct buffer entries = { 0 };
		uint64_t header[2] = { 0, *script++ == '!' ? OVERWRITTEN : 0 };
		for (; *script && !strchr("|!", *script); script++)
			put_record(&entries, *script);
		header[1] |= entries.size;
		assert_int_equal(pwrite(descriptor, header, sizeof(header), offset), sizeof(header));
		assert_int_equal(pwrite(descriptor, entries.bytes, entries.size, offset + sizeof(header)),
				 entries.size);
	}
	return descriptor;
}

/* `expected` has, for each event, its stack; '?' after one from a later page; '-' for none; '.' for not yet.
 */
static void check(const char *script, const char *expected)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped(buffer_deinit) struct buffer found = { 0 };
	scoped(kernel_pages_close) struct kernel_pages pages;
	struct kernel_format format;
	kernel_pages_init(&pages);
	assert_true(kernel_format_parse(format_text, &arena, &format) &&
		    kernel_stack_format_is_known(&format));
	pages.descriptor = pages_of(script);
	for (kernel_pages_next(&pages); pages.record.bytes; kernel_pages_next(&pages)) {
		struct cursor addresses;
		if (*pages.record.bytes != EVENT_ID)
			continue;
		enum kernel_stack_search result = kernel_stack_find(&pages, &format, &addresses);
		if (result == KERNEL_STACK_MISSING || result == KERNEL_STACK_NOT_YET) {
			buffer_append_text(&found, result == KERNEL_STACK_MISSING ? "-" : ".");
			continue;
		}
		assert_int_equal(cursor_left(&addresses), sizeof(uint64_t));
		buffer_format(&found, "%c%s", *addresses.at, result == KERNEL_STACK_FOUND ? "" : "?");
	}
	assert_string_equal(buffer_text(&found), expected);
}

TEST(stacks_are_found_past_what_nests)
{
	check("|aAbB", "AB");
	check("|aiIiIA", "AII");
	check("|apiIPA", "API");
	check("|atAT", "AT");
	check("|ai|IiI|Ab|B", "A?I?IB?");
}

TEST(no_event_gets_the_stack_of_another)
{
	check("|abB", "-B");
	check("|aiA", "A.");
	check("|aI|bB", "-B");
	check("|a!BcC", "-C");
	check("|aA|Bc", "A.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_are_found_past_what_nests),
		cmocka_unit_test(no_event_gets_the_stack_of_another),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
