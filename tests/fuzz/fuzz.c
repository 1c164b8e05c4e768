#include "fuzz.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sanitizer/common_interface_defs.h>

#include "analyze/live.h"
#include "resolve/resolve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unsetenv("DEBUGINFOD_URLS");
	fuzz(cursor_over(data, size));
	return 0;
}

/* The fuzzers' own stderr is closed. */
void fuzz_fail(const char *what)
{
	__sanitizer_report_error_summary(what);
	abort();
}

void fuzz_require_ok(struct error *error)
{
	if (error)
		fuzz_fail(error->message);
}

const char *fuzz_folder(void)
{
	static char *folder;
	if (!folder) {
		folder = xformat("%s/fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
		REQUIRE(mkdtemp(folder));
	}
	return folder;
}

const char *fuzz_write(const char *name, const void *bytes, size_t size)
{
	static char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", fuzz_folder(), name);
	unlink(path);
	scoped_close int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	REQUIRE(file_write_all(file, bytes, size));
	return path;
}

char *fuzz_text(struct cursor *input)
{
	char *text = xstrndup(cursor_left(input) ? (const char *)input->at : "", cursor_left(input));
	cursor_take(input, strlen(text) + 1);
	return text;
}

struct resolve_scope fuzz_scope(struct object *const *object)
{
	static const struct resolve_options options = { .string_size = DEFAULT_STRING_SIZE,
							.stays_offline = true };
	return (struct resolve_scope){ .options = &options, .objects = object, .object_count = 1 };
}

void fuzz_ask(struct object *object, const struct query_kind *kind, const char *argument, bool on_calls)
{
	struct query query = { .scope = fuzz_scope(&object), .argument = argument, .on_calls = on_calls };
	json_object *answers = json_object_new_array();
	bool failed = error_report(kind->answer(&query, answers));
	for (size_t i = 0; !failed && i < json_object_array_length(answers); i++)
		kind->print(&query, json_object_array_get_idx(answers, i));
	json_object_put(answers);
}

void fuzz_ask_about_subject(struct object *object)
{
	fuzz_ask(object, &query_functions, NULL, false);
	fuzz_ask(object, &query_events, NULL, false);
	fuzz_ask(object, &query_lines, "checkout", false);
	fuzz_ask(object, &query_variables, "checkout:3", false);
	fuzz_ask(object, &query_explanation, "checkout:3 $vars *order order->item->label if id > 1", false);
	fuzz_ask(object, &query_explanation, "subject.c:33 $vars stock sold", false);
	fuzz_ask(object, &query_explanation, "* $params $retval", true);
}

static GElf_Shdr find_section(const char *path, const char *name)
{
	scoped(object_destroy_at) struct object *object = NULL;
	REQUIRE_OK(object_open(path, &object));
	Elf *elf = object_elf(object);
	size_t names;
	REQUIRE(!elf_getshdrstrndx(elf, &names));
	for (Elf_Scn *section = NULL;;) {
		GElf_Shdr header;
		section = elf_nextscn(elf, section);
		REQUIRE(gelf_getshdr(section, &header));
		if (!strcmp(elf_strptr(elf, names, header.sh_name), name))
			return header;
	}
}

void fuzz_events_with_section(const char *path, const char *name, struct cursor input)
{
	static struct buffer file;
	static GElf_Shdr replaced;
	if (!file.size) {
		REQUIRE_OK(file_read(path, &file));
		replaced = find_section(path, name);
	}
	memset(file.bytes + replaced.sh_offset, 0, replaced.sh_size);
	cursor_read(&input, file.bytes + replaced.sh_offset, MIN(replaced.sh_size, cursor_left(&input)));
	scoped(object_destroy_at) struct object *object = NULL;
	REQUIRE_OK(object_open(fuzz_write("object", file.bytes, file.size), &object));
	fuzz_ask(object, &query_events, NULL, false);
	scoped(probe_destroy_at) struct probe *probe = NULL;
	REQUIRE_OK(probe_for_events("*", &(struct event_choice){ 0 }, &probe));
	struct resolve_scope scope = fuzz_scope(&object);
	scoped(plan_set_deinit) struct plan_set plans = { 0 };
	error_report(resolve_probe(probe, PROBE_ON_EVENTS, &scope, &plans));
}

size_t fuzz_mutate_in_place(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	const size_t window = 48;
	if (size <= window)
		return LLVMFuzzerMutate(data, size, max_size);
	LLVMFuzzerMutate(data + seed % (size - window + 1), window, window);
	return size;
}

struct checker {
	struct live_consumer consumer;
	uint64_t *event_count;
};

static struct error *check_events(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
				  int64_t until)
{
	(void)start;
	for (const struct ctf_event *event;;) {
		REQUIRE_OK(ctf_reader_next(reader, until, &event));
		if (!event)
			return NULL;
		*((struct checker *)consumer)->event_count += event->class != NULL;
	}
}

static struct error *close_checker(struct live_consumer *consumer, const struct ctf_reader *reader)
{
	(void)reader;
	free(consumer);
	return NULL;
}

struct ctf_sink *fuzz_checking_sink(uint64_t *event_count)
{
	struct checker *checker = xalloc(1, sizeof(*checker));
	*checker = (struct checker){ { .consume = check_events, .close = close_checker }, event_count };
	*event_count = 0;
	return live_create(&checker->consumer);
}
