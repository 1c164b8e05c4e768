/*
 * Drives the CTF writer from a script on stdin, so that tests can make any trace. Text is in hexadecimal,
 * after an 'h'.
 *
 *     write_trace (FOLDER | --live=text | --live=json) FREQUENCY START_VALUE START_WALL_NS
 *
 *     event ID NAME FIELDS FIELDS        the context, then the fields
 *     marker ID NAME FIELDS FIELDS FORMAT
 *     stream NAME CPU
 *     packet STREAM BEGIN END LOST BYTES
 *     advance TIME
 *     mark                               prints a line, to show what was printed before it
 *
 *     FIELDS = COUNT { NAME TYPE }
 *     TYPE   = integer SIZE SIGNED HEX | enum SIZE SIGNED COUNT { NAME VALUE } | bool | float SIZE | string
 *            | array COUNT TYPE | struct FIELDS | optional TYPE | sequence TYPE | character
 */
#include <signal.h>
#include <string.h>

#include "analyze/live.h"
#include "base/vec.h"

static struct arena arena;

static void check(struct error *error)
{
	if (error_report(error))
		exit(1);
}

static const char *word(void)
{
	static char *text;
	static size_t capacity;
	if (getdelim(&text, &capacity, ' ', stdin) <= 0)
		return "";
	text[strcspn(text, " ")] = 0;
	return text;
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 0);
}

static uint8_t *bytes(size_t *size)
{
	const char *digits = word() + 1;
	*size = strlen(digits) / 2;
	uint8_t *to =
		(uint8_t *)arena_alloc(&arena, CTF_PACKET_HEADROOM + *size + 1, 1) + CTF_PACKET_HEADROOM;
	for (size_t i = 0; i < *size * 2; i++)
		to[i / 2] = to[i / 2] << 4 | (digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10);
	return to;
}

static const char *text(void)
{
	size_t size;
	return (const char *)bytes(&size);
}

static const struct type *read_type(void);

static const struct field *read_fields(size_t *count)
{
	*count = number();
	struct field *fields = arena_alloc(&arena, *count, sizeof(*fields));
	for (size_t i = 0; i < *count; i++) {
		fields[i].name = text();
		fields[i].type = read_type();
	}
	return fields;
}

static void read_enumerators(struct type *type)
{
	type->count = number();
	struct enumerator *names = arena_alloc(&arena, type->count, sizeof(*names));
	for (size_t i = 0; i < type->count; i++) {
		names[i].name = text();
		names[i].value = number();
	}
	type->enumerators = names;
}

static const struct type *read_type(void)
{
	const char *kind = arena_strdup(&arena, word());
	if (!strcmp(kind, "bool"))
		return type_bool();
	if (!strcmp(kind, "string"))
		return type_string();
	if (!strcmp(kind, "float"))
		return type_float(number());
	if (!strcmp(kind, "character"))
		return type_character();
	if (!strcmp(kind, "sequence"))
		return type_sequence(&arena, read_type());
	if (!strcmp(kind, "optional"))
		return type_optional(&arena, read_type());
	if (!strcmp(kind, "array")) {
		size_t count = number();
		return type_array(&arena, read_type(), count);
	}
	struct type *type = arena_new(&arena, struct type);
	if (!strcmp(kind, "struct")) {
		type->kind = TYPE_STRUCT;
		type->members = read_fields(&type->count);
		return type;
	}
	type->kind = strcmp(kind, "enum") ? TYPE_INTEGER : TYPE_ENUM;
	type->size = number();
	type->is_signed = number();
	if (type->kind == TYPE_ENUM)
		read_enumerators(type);
	else
		type->is_hex = number();
	return type;
}

static void declare(struct ctf_writer *writer, bool is_marker)
{
	uint32_t id = number();
	struct event_description event = { .name = text() };
	event.context = read_fields(&event.context_count);
	event.fields = read_fields(&event.field_count);
	event.format = is_marker ? text() : NULL;
	ctf_writer_declare(writer, id, &event);
}

static struct error *write_packet(struct ctf_stream_writer *stream)
{
	struct ctf_packet packet = { .begin = number() };
	packet.end = number();
	packet.lost = number();
	packet.events = bytes(&packet.size);
	return ctf_stream_write(stream, &packet);
}

static void run_script(struct ctf_sink *sink, struct ctf_writer *writer)
{
	scoped_vec VEC(struct ctf_stream_writer *) streams = { 0 };
	for (const char *command; *(command = word());) {
		if (!strcmp(command, "event") || !strcmp(command, "marker")) {
			declare(writer, !strcmp(command, "marker"));
		} else if (!strcmp(command, "stream")) {
			const char *name = text();
			vec_push(&streams, ctf_writer_add_stream(writer, name, number()));
		} else if (!strcmp(command, "packet")) {
			check(write_packet(streams.items[number()]));
		} else if (!strcmp(command, "advance")) {
			check(sink->advance(sink, number()));
		} else {
			dprintf(STDOUT_FILENO, "mark\n");
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;
	signal(SIGXFSZ, SIG_IGN);
	struct ctf_sink *sink;
	if (!strncmp(argv[1], "--live=", strlen("--live="))) {
		enum print_format format;
		check(print_format_parse(argv[1] + strlen("--live="), &format));
		sink = live_printer_create(STDOUT_FILENO, format);
	} else {
		enum ctf_version version;
		check(ctf_version_parse(getenv("TRACE_FORMAT") ?: "default", &version));
		check(ctf_folder_create(argv[1], &sink));
		ctf_folder_choose_version(sink, version);
	}
	struct ctf_clock clock = { "a \"test\" clock", strtoull(argv[2], NULL, 0), strtoull(argv[3], NULL, 0),
				   strtoull(argv[4], NULL, 0) };
	struct ctf_writer *writer;
	check(ctf_writer_create(sink, CTF_DOMAIN_USER, &clock, &writer));
	run_script(sink, writer);
	check(ctf_writer_mark_closed(writer, true));
	ctf_writer_destroy(writer);
	check(sink->close(sink));
	arena_deinit(&arena);
	return 0;
}
