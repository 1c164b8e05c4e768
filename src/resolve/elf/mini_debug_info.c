#include "resolve/elf/mini_debug_info.h"

#include "resolve/elf/compression.h"
#include "resolve/elf/sections.h"

#define SIZE_LIMIT (512 << 20)

struct mini_debug_info {
	struct buffer image;
	Elf *elf; /* NULL if it is damaged */
	struct symbol_table symbols;
};

static void destroy_mini_debug_info(void *part)
{
	struct mini_debug_info *mini = part;
	symbol_table_deinit(&mini->symbols);
	elf_end(mini->elf);
	buffer_deinit(&mini->image);
	free(mini);
}

static struct mini_debug_info *read_mini_debug_info(struct object *object, struct cursor bytes)
{
	struct mini_debug_info *mini = xalloc(1, sizeof(*mini));
	if (stream_inflate(bytes, SIZE_LIMIT, &mini->image))
		mini->elf = elf_memory(buffer_text(&mini->image), mini->image.size);
	if (mini->elf && elf64_getehdr(mini->elf)) {
		symbol_table_merge(&mini->symbols, object, mini->elf);
		return mini;
	}
	say("the symbols in .gnu_debugdata of %s are left out: it is damaged, or holds over %d MB",
	    object_path(object), SIZE_LIMIT >> 20);
	elf_end(take(mini->elf));
	buffer_deinit(&mini->image);
	return mini;
}

struct symbol_table *object_carried_symbols(struct object *object)
{
	struct mini_debug_info *mini = object_part(object, OBJECT_PART_MINI_DEBUG_INFO);
	Elf_Scn *section = mini ? NULL : section_named(object_elf(object), ".gnu_debugdata");
	if (section && !section_named(object_elf(object), ".symtab")) {
		mini = read_mini_debug_info(object, section_bytes(section));
		object_set_part(object, OBJECT_PART_MINI_DEBUG_INFO, mini, destroy_mini_debug_info);
	}
	return mini && mini->elf ? &mini->symbols : object_symbol_table(object);
}
