/* A filter, a NUL, and a program's descriptions of its tracepoints. What is taken must make valid metadata.
 */
#include <fcntl.h>

#include "fuzz.h"
#include "language/probe.h"
#include "session/output.h"
#include "session/programs/field_filter.h"
#include "session/programs/registry_file.h"

static void write_registry(struct cursor entries)
{
	struct registry_header header = { REGISTRY_MAGIC, REGISTRY_VERSION,
					  .entries_end = REGISTRY_ENTRIES + (uint32_t)cursor_left(&entries) };
	scoped(buffer_deinit) struct buffer file = { 0 };
	buffer_append(&file, &header, sizeof(header));
	buffer_align(&file, REGISTRY_ENTRIES);
	buffer_append(&file, entries.at, cursor_left(&entries));
	fuzz_write("registry", file.bytes, file.size);
}

static void declare(struct catalog *catalog)
{
	struct ctf_sink *sink = fuzz_checking_sink(&(uint64_t){ 0 });
	struct trace_output output = { .catalog = catalog };
	REQUIRE_OK(ctf_writer_create(sink, CTF_DOMAIN_USER, &(struct ctf_clock){ "clock", 1000000000, 0, 0 },
				     &output.writer));
	output_catch_up(&output);
	REQUIRE_OK(ctf_writer_flush(output.writer));
	ctf_writer_destroy(output.writer);
	REQUIRE_OK(sink->close(sink));
}

void fuzz(struct cursor input)
{
	scoped_free char *filter = fuzz_text(&input);
	scoped(probe_destroy_at) struct probe *probe = NULL;
	REQUIRE_OK(probe_for_events("*", &(struct event_choice){ 0 }, &probe));
	bool has_filter = !error_drop(probe_add_filter(probe, filter));
	write_registry(input);
	scoped_close int folder = open(fuzz_folder(), O_RDONLY | O_DIRECTORY);
	scoped(registry_file_deinit) struct registry_file file;
	REQUIRE_OK(registry_file_open(folder, "registry", geteuid(), NULL, &file));
	registry_file_catch_up(&file);

	scoped(catalog_deinit) struct catalog catalog;
	catalog_init(&catalog, (struct channel_geometry){ 0 });
	size_t source = catalog_add_source(&catalog);
	vec_for_each(event, &file.events) {
		scoped_vec op_list ops = { 0 };
		if (has_filter)
			error_report(field_filter_add(probe->filter, &event->offered, &ops));
		struct event_description described = offered_event_describe(&event->offered, &file.arena);
		REQUIRE_OK(catalog_add(&catalog, source,
				       arena_copy(&file.arena, &described, 1, sizeof(described)),
				       &(struct event_binding){ 0 }));
	}
	declare(&catalog);
}
