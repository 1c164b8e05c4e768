#include "resolve/elf/usdt.h"

#include <gelf.h>

#include "resolve/elf/sections.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"
#define SEMAPHORE_SIZE 2

/* Returns the length of a size prefix such as "-4@" or "8f@" at the start of the text, or 0. */
static size_t size_prefix_length(const char *text)
{
	size_t length = strspn(text, "-0123456789");
	length += length && text[length] == 'f';
	return length && text[length] == '@' ? length + 1 : 0;
}

static void split_arguments(const char *text, struct arena *arena, struct usdt_note *note)
{
	const char *found[USDT_ARGUMENT_LIMIT];
	for (text += strspn(text, " "); *text && note->argument_count < COUNT_OF(found);
	     text += strspn(text, " ")) {
		size_t prefix = size_prefix_length(text);
		size_t length = prefix + operand_length(text + prefix);
		const char *argument = arena_strndup(arena, text, length);
		note->syntax |= operand_syntax_of(argument + prefix);
		found[note->argument_count++] = argument;
		text += length;
	}
	note->arguments = arena_copy(arena, found, note->argument_count, sizeof(*found));
}

/* Sonde writes to a semaphore, so it must lie among the object's own variables. */
static bool is_variable(const struct object *object, uint64_t address)
{
	const struct object_segment *segment = object_segment_at(object, address);
	return segment && segment->is_writable && address % SEMAPHORE_SIZE == 0;
}

static void add_note(const struct object *object, struct cursor cursor, uint64_t base, struct arena *arena,
		     usdt_list *notes)
{
	struct usdt_note note = { .address = cursor_unsigned(&cursor, sizeof(uint64_t)) };
	/* Prelinking moves the sections but not the addresses in the notes, so the difference is added. */
	uint64_t noted_base = cursor_unsigned(&cursor, sizeof(uint64_t));
	uint64_t shift = base ? base - noted_base : 0;
	note.semaphore = cursor_unsigned(&cursor, sizeof(uint64_t));
	const char *provider = cursor_string(&cursor);
	const char *event = cursor_string(&cursor);
	const char *arguments = cursor_string(&cursor);
	note.address += shift;
	note.semaphore += note.semaphore ? shift : 0;
	if (cursor.failed || !object_segment_at(object, note.address) ||
	    (note.semaphore && !is_variable(object, note.semaphore)))
		return;
	note.name = arena_format(arena, "%s:%s", provider, event);
	split_arguments(arguments, arena, &note);
	vec_push(notes, note);
}

static int compare_notes(const void *first, const void *second)
{
	const struct usdt_note *a = first;
	const struct usdt_note *b = second;
	return strcmp(a->name, b->name) ?: COMPARE(a->address, b->address);
}

void usdt_read_notes(const struct object *object, struct arena *arena, usdt_list *notes)
{
	Elf *elf = object_elf(object);
	GElf_Shdr header;
	uint64_t base = gelf_getshdr(section_named(elf, ".stapsdt.base"), &header) ? header.sh_addr : 0;
	struct cursor section = section_bytes(section_named(elf, ".note.stapsdt"));
	for (struct cursor note; note_next(&section, sizeof(Elf64_Word), NOTE_OWNER, NOTE_TYPE, &note);)
		add_note(object, note, base, arena, notes);
	enum operand_syntax of_object = OPERAND_SYNTAX_UNKNOWN;
	vec_for_each(each, notes)
		of_object |= each->syntax;
	vec_for_each(each, notes)
		each->syntax = each->syntax ?: of_object;
	vec_sort(notes, compare_notes);
}
