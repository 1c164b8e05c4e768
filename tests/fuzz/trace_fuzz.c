/* One file of a trace, its metadata or its stream, under each command that reads traces. */
#include <getopt.h>

#include "cli/command.h"
#include "fuzz.h"

#ifndef FUZZES_METADATA
#define FUZZES_METADATA false
#endif
#define SAMPLE_COUNT 6

static const struct {
	const struct command *command;
	char *options[5];
} readers[] = {
	{ &view_command, { NULL } },
	{ &view_command, { "--format=json" } },
	{ &view_command,
	  { "--filter=id:u8 > 1 || label == \"t*\" || label[1] == 'e' || label < \"b\" || !label" } },
	{ &report_command, { NULL } },
	{ &report_command, { "--html=/dev/null" } },
	{ &export_command, { "--format=perfetto", "--output=-" } },
	{ &export_command, { "--format=clickhouse", "--output=-" } },
};

/* The input is the number of a sample trace, that of a reader, and the file's bytes. */
void fuzz(struct cursor input)
{
	const char *other = FUZZES_METADATA ? "stream" : "metadata";
	scoped_free char *path =
		xformat("trace%u/%s", (unsigned)cursor_unsigned(&input, 1) % SAMPLE_COUNT, other);
	size_t reader = cursor_unsigned(&input, 1) % COUNT_OF(readers);
	scoped(buffer_deinit) struct buffer sound = { 0 };
	REQUIRE_OK(file_read(path, &sound));
	fuzz_write(other, sound.bytes, sound.size);
	fuzz_write(FUZZES_METADATA ? "metadata" : "stream", input.at, cursor_left(&input));

	char *arguments[8] = { "sonde", (char *)fuzz_folder() };
	int count = 2;
	for (char *const *option = readers[reader].options; *option; option++)
		arguments[count++] = *option;
	optind = 0;
	int status = readers[reader].command->run(count, arguments);
	REQUIRE(status == EXIT_SUCCESS || status == EXIT_FAILURE);
}
