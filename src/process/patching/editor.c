#include "process/patching/editor.h"

#include <string.h>

#include "process/ptrace/text_write.h"

_Static_assert(PATCH_WRITE_LIMIT <= TEXT_WORD_SIZE, "one poke makes a whole change");

struct edit {
	size_t offset;
	size_t size;
};

struct page {
	bool is_mapped;
	uint64_t hash; /* of the bytes as they were read */
	VEC(struct edit) edits;
	uint8_t bytes[MACHINE_MIN_PAGE];
};

void editor_deinit(struct editor *editor)
{
	map_for_each(entry, &editor->pages) {
		struct page *page = (struct page *)entry->value;
		vec_deinit(&page->edits);
		free(page);
	}
	map_deinit(&editor->pages);
}

static struct page *page_of(struct editor *editor, uint64_t address)
{
	uint64_t start = ALIGN_DOWN(address, MACHINE_MIN_PAGE);
	struct page *page = (struct page *)map_get(&editor->pages, start);
	if (!page) {
		page = xalloc(1, sizeof(*page));
		page->is_mapped = target_read(editor->target, start, page->bytes, MACHINE_MIN_PAGE);
		page->hash = hash_bytes(0, page->bytes, MACHINE_MIN_PAGE);
		map_put(&editor->pages, start, (uintptr_t)page);
	}
	return page->is_mapped ? page : NULL;
}

bool editor_read(struct editor *editor, uint64_t address, void *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const struct page *page = page_of(editor, address + done);
		size_t offset = (address + done) % MACHINE_MIN_PAGE;
		if (!page)
			return false;
		part = MIN(size - done, MACHINE_MIN_PAGE - offset);
		memcpy((uint8_t *)to + done, page->bytes + offset, part);
	}
	return true;
}

bool editor_has(struct editor *editor, uint64_t address, const void *bytes, size_t size)
{
	scoped_free uint8_t *present = xalloc(size, 1);
	return editor_read(editor, address, present, size) && !memcmp(present, bytes, size);
}

bool editor_is_current(const struct editor *editor, uint64_t start, uint64_t end)
{
	uint8_t bytes[MACHINE_MIN_PAGE];
	map_for_each(entry, &editor->pages) {
		const struct page *page = (const struct page *)entry->value;
		if (entry->key < start || entry->key >= end)
			continue;
		bool is_mapped = target_read(editor->target, entry->key, bytes, MACHINE_MIN_PAGE);
		if (is_mapped != page->is_mapped ||
		    (is_mapped && hash_bytes(0, bytes, MACHINE_MIN_PAGE) != page->hash))
			return false;
	}
	return true;
}

void editor_write(struct editor *editor, uint64_t address, const void *bytes, size_t size)
{
	struct page *page = page_of(editor, address);
	size_t offset = address % MACHINE_MIN_PAGE;
	if (!page || size > MACHINE_MIN_PAGE - offset || !memcmp(page->bytes + offset, bytes, size))
		return;
	memcpy(page->bytes + offset, bytes, size);
	vec_push(&page->edits, (struct edit){ offset, size });
}

static struct error *flush_page(struct target *target, pid_t tid, uint64_t address, const struct page *page)
{
	size_t start = MACHINE_MIN_PAGE;
	size_t end = 0;
	vec_for_each(edit, &page->edits) {
		start = MIN(start, edit->offset);
		end = MAX(end, edit->offset + edit->size);
	}
	if (!end || text_try_write(target, tid, address + start, page->bytes + start, end - start))
		return NULL;
	/* Each edit gets its own word. Words that merely covered the range could split a jump. */
	vec_for_each(edit, &page->edits)
		TRY(text_poke(target, tid, address + edit->offset, page->bytes + edit->offset, edit->size));
	return NULL;
}

struct error *editor_flush(struct editor *editor)
{
	pid_t tid = all_stop_any_thread(editor->stopped);
	map_for_each(entry, &editor->pages) {
		struct page *page = (struct page *)entry->value;
		TRY(flush_page(editor->stopped->target, tid, entry->key, page));
		page->edits.count = 0;
	}
	return NULL;
}

#define BREAKPOINT_SIZE (sizeof(MACHINE_BREAKPOINT) - 1)

/* Its size, or 0 if there is none. */
static size_t breakpoint_at(struct editor *editor, uint64_t address)
{
	return editor_has(editor, address, MACHINE_BREAKPOINT, BREAKPOINT_SIZE) ? BREAKPOINT_SIZE : 0;
}

/* A jump still counts where a uprobe has since been put on its first byte. */
static bool is_made(struct editor *editor, const struct recorded_write *write)
{
	size_t skipped = breakpoint_at(editor, write->address);
	if (!memcmp(write->original, MACHINE_BREAKPOINT, skipped) ||
	    !memcmp(write->patched + skipped, write->original + skipped, write->size - skipped))
		skipped = 0;
	return editor_has(editor, write->address + skipped, write->patched + skipped, write->size - skipped);
}

void editor_undo(struct editor *editor, const struct recorded_write *write)
{
	size_t skipped = breakpoint_at(editor, write->address);
	editor_write(editor, write->address + skipped, write->original + skipped, write->size - skipped);
}

size_t editor_count_made(struct editor *editor, const struct patch_record *record)
{
	size_t made = 0;
	for (const struct recorded_write *write = record->writes; made < record->write_count;
	     write++, made++) {
		if (!is_made(editor, write))
			break;
	}
	return made;
}

void editor_undo_all(struct editor *editor, const struct code_store *store)
{
	vec_for_each(record, &store->records) {
		for (size_t made = editor_count_made(editor, record); made-- > 0;)
			editor_undo(editor, &record->writes[made]);
	}
}
