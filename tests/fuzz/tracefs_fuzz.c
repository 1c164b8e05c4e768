/*
 * A filter and a NUL; the kind of an event; the number, types, offsets and sizes of its fields; and then
 * pages of raw records.
 */
#include <fcntl.h>

#include "fuzz.h"
#include "kernel/conversion.h"
#include "kernel/pages.h"
#include "kernel/prefilter.h"
#include "kernel/stacks.h"
#include "session/catalog.h"
#include "session/kernel/contexts.h"
#include "session/programs/field_filter.h"

/* The text is always grammatical, as the kernel's is: libtraceevent parses it, and crashes on some that is
 * not. */
static char *make_format(struct cursor *input)
{
	static const char *const fields[] = {
		"char prev_comm[8]",
		"__data_loc u32[] list",
		"int prio",
		"pid_t child_pid",
		"long prev_state",
		"u8 raw[3]",
		"__rel_loc char[] near",
		"char rest[]",
		"struct pair pairs[2]",
		"void * ip",
		"int __syscall_nr",
		"const char * filename",
		"umode_t mode",
		"__data_loc char[] __filename_val",
		"int size",
		"unsigned long caller[8]",
	};
	struct buffer text = { 0 };
	buffer_append_text(&text, "name: sample\nID: 7\nformat:\n"
				  "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
				  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n");
	for (uint64_t count = cursor_unsigned(input, 1) % 32; count; count--) {
		uint8_t field[3] = { 0 };
		cursor_read(input, field, sizeof(field));
		buffer_format(&text, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:0;\n",
			      fields[field[0] % COUNT_OF(fields)], field[1], field[2]);
	}
	buffer_append_text(&text, "\nprint fmt: \"\"\n");
	return buffer_take_text(&text);
}

static bool find_process(void *context, uint32_t tid, uint32_t *pid)
{
	(void)context;
	*pid = tid;
	return tid % 2;
}

/* What comes out must be exactly one event of the declared fields. */
static void convert(const struct conversion *conversion, struct program filter, struct kernel_record record)
{
	static uint8_t bytes[EVENT_SIZE_LIMIT];
	scoped_free const uint8_t **starts = xalloc(conversion->count, sizeof(*starts));
	struct conversion_output output = { bytes, 0, starts, find_process, NULL };
	if (!conversion_run(conversion, record, &output))
		return;
	struct event_description event = { "event", .fields = conversion->fields,
					   .field_count = conversion->count };
	scoped(catalog_deinit) struct catalog catalog;
	struct event_binding binding;
	catalog_init(&catalog, (struct channel_geometry){ 0 });
	REQUIRE_OK(catalog_add(&catalog, catalog_add_source(&catalog), &event, &binding));
	catalog_catch_up(&catalog);
	struct cursor cursor = cursor_over(bytes, output.size);
	REQUIRE(catalog_skip_event(&catalog.entries.items[binding.id], &cursor, &(bool){ false }));
	REQUIRE(!cursor_left(&cursor));

	/* The filter reads Sonde's own memory, so it gets a copy whose end the sanitizer guards. */
	scoped_free uint8_t *copy = memcpy(xalloc(MAX(output.size, 1), 1), bytes, output.size);
	for (size_t i = 0; i < conversion->count; i++)
		starts[i] = copy + (starts[i] - bytes);
	struct kernel_filter_input current;
	kernel_filter_input_init(&current);
	current.thread = &(struct kernel_thread){ 0 };
	current.fields = conversion->fields;
	current.starts = starts;
	eval_filter(filter.ops, filter.count, &current.input);
}

/* Gives an empty program for a filter that is refused. */
static struct program compile(const char *text, const struct conversion *conversion, struct arena *arena)
{
	const struct expression *tree;
	struct program filter;
	if (error_drop(filter_parse(text, arena, &tree)) ||
	    error_drop(field_filter_compile(tree, conversion->fields, conversion->count, arena, &filter)))
		return (struct program){ 0 };
	kernel_prefilter(filter, conversion, false, arena);
	return filter;
}

void fuzz(struct cursor input)
{
	static const struct kernel_event events[] = {
		{ KERNEL_TRACEPOINT, .group = "sched", .own_name = "sched_switch" },
		{ KERNEL_SYSTEM_CALL_ENTRY, .group = "syscalls", .own_name = "openat" },
	};
	scoped_free char *condition = fuzz_text(&input);
	const struct kernel_event *event = &events[cursor_unsigned(&input, 1) % COUNT_OF(events)];
	scoped_free char *text = make_format(&input);
	scoped(arena_deinit) struct arena arena = { 0 };
	struct kernel_format format;
	REQUIRE(kernel_format_parse(text, &arena, &format));
	free(conversion_fetches(event, &format, KERNEL_EVENT_PROBE));
	free(conversion_fetches(event, &format, KERNEL_PROBE));
	struct conversion conversion = conversion_make(event, &format, NULL, &arena);
	struct program filter = compile(condition, &conversion, &arena);
	scoped(kernel_pages_close) struct kernel_pages pages;
	kernel_pages_init(&pages);
	pages.descriptor = open(fuzz_write("pages", input.at, cursor_left(&input)), O_RDONLY);
	for (kernel_pages_next(&pages); pages.record.bytes; kernel_pages_next(&pages)) {
		REQUIRE(pages.record.bytes >= pages.page && pages.record.size < (size_t)getpagesize());
		REQUIRE(pages.record.bytes + pages.record.size <= pages.page + getpagesize());
		struct cursor addresses;
		if (kernel_stack_format_is_known(&format) &&
		    kernel_stack_find(&pages, &format, &addresses) <= KERNEL_STACK_IN_LATER_PAGE)
			while (cursor_left(&addresses))
				REQUIRE(cursor_read(&addresses, &(uint64_t){ 0 }, sizeof(uint64_t)));
		if (pages.record.size < format.least_size)
			continue;
		kernel_record_interrupts(&format, pages.record);
		convert(&conversion, filter, pages.record);
	}
}
