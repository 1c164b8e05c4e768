#include "resolve/dwarf/sections.h"

#include <gelf.h>
#include <sys/mman.h>

#include "resolve/elf/compression.h"
#include "resolve/elf/sections.h"

#define HUGE_PAGE (2 << 20)
/* libdw reads a few bytes past the end of some damaged sections. */
#define SLACK 16

typedef VEC(struct section_content) content_list;

Elf_Scn *debug_section(Elf *elf, const char *kind)
{
	char name[32];
	snprintf(name, sizeof(name), ".debug_%s", kind);
	Elf_Scn *section = section_named(elf, name);
	snprintf(name, sizeof(name), ".zdebug_%s", kind);
	return section ?: section_named(elf, name);
}

/* NULL for a section that is not wanted. Macros can be a third of the whole, and Sonde has no use for them.
 */
static const char *plain_name(const char *name, struct arena *arena)
{
	if (*name++ != '.')
		return NULL;
	name += *name == 'z';
	if (strncmp(name, "debug_", strlen("debug_")) != 0 ||
	    !strncmp(name, "debug_mac", strlen("debug_mac")))
		return NULL;
	const char *suffix = strchrnul(name, '.');
	return *suffix && strcmp(suffix, ".dwo") != 0
		       ? NULL
		       : arena_format(arena, ".%.*s", (int)(suffix - name), name);
}

static struct error *damaged(const struct elf_file *file, const char *name)
{
	return error_new(ERROR_DAMAGED, "%s of %s is damaged, or is compressed with neither zlib nor zstd",
			 name, file->path);
}

static struct error *list_contents(const struct elf_file *file, struct debug_sections *sections,
				   content_list *contents)
{
	elf_for_each_section(section, file->elf) {
		const char *name = section.header.sh_type == SHT_NOBITS
					   ? NULL
					   : plain_name(section.name, &sections->arena);
		struct section_content content = { 0 };
		if (name && !section_content_of(section.name, section.header.sh_flags,
						section_bytes(section.handle), &content))
			return damaged(file, name);
		if (!content.size)
			continue;
		vec_push(contents, content);
		vec_push(&sections->list, (struct named_bytes){ name, content.bytes });
	}
	return NULL;
}

/* Returns room for that many bytes, or NULL. */
static uint8_t *make_room(struct debug_sections *sections, size_t size)
{
	size_t spare = size >= HUGE_PAGE / 2 ? HUGE_PAGE : 0;
	uint8_t *room = mmap(NULL, size + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return NULL;
	sections->inflated = room;
	sections->inflated_size = size + spare;
	if (spare) {
		/* Faulting small pages in one by one would cost as much as the inflating. */
		room += HUGE_PAGE - (uintptr_t)room % HUGE_PAGE;
		madvise(room, size, MADV_HUGEPAGE);
	}
	return room;
}

struct error *debug_sections_read(const struct elf_file *file, struct debug_sections *sections)
{
	scoped_vec content_list contents = { 0 };
	TRY(list_contents(file, sections, &contents));
	size_t size = 0;
	vec_for_each(content, &contents) {
		if (content->compression && __builtin_add_overflow(size, content->size + SLACK, &size))
			return damaged(file, "a debug section");
	}
	uint8_t *room = size ? make_room(sections, size) : NULL;
	if (size && !room)
		return error_system("cannot inflate the debug information in %s", file->path);
	vec_for_each(content, &contents) {
		struct named_bytes *section = &sections->list.items[content - contents.items];
		if (!content->compression)
			continue;
		if (!section_content_inflate(content, room))
			return damaged(file, section->name);
		section->bytes = cursor_over(room, content->size);
		room += content->size + SLACK;
	}
	return NULL;
}

void debug_sections_deinit(struct debug_sections *sections)
{
	if (sections->inflated)
		munmap(sections->inflated, sections->inflated_size);
	vec_deinit(&sections->list);
	arena_deinit(&sections->arena);
	*sections = (struct debug_sections){ 0 };
}

struct cursor section_list_find(const section_list *list, const char *name)
{
	vec_for_each(section, list) {
		if (!strcmp(section->name, name))
			return section->bytes;
	}
	return cursor_over(NULL, 0);
}
