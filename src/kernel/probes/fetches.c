#include "kernel/probes/fetches.h"

#include <string.h>

#include "base/buffer.h"
#include "eval/eval.h"
#include "expr/location.h"

#define FETCH_COUNT_LIMIT 128
/* An event must fit in one page of the kernel's buffer, with its strings. */
#define NUMBERS_SIZE_LIMIT 2560
/* The most bytes under one guard. Its two ends vouch for the middle only while that is less than a page. */
#define GUARD_SPAN 512
#define WINDOW_PART_SIZE (FETCH_ARRAY_LIMIT * sizeof(uint64_t))
/* Even for a few bytes: the more that a uprobe's window holds, the likelier it is to show that it was read.
 */
#define SMALLEST_WANTED_WINDOW 256
/* What Linux 6.0 to 6.4 store for a string that faults. */
#define FAULT_TEXT "(fault)"
/* No kernel tries to read there. */
#define NOWHERE "+0(@0x8000000000000000):string"
#define USER_SPACE_END (UINT64_C(1) << 56)

void fetches_deinit(struct fetches *fetches)
{
	vec_deinit(&fetches->slots);
	vec_deinit(&fetches->guards);
}

static uint32_t add_slot(struct fetches *fetches, struct slot slot, size_t size)
{
	vec_for_each(other, &fetches->slots) {
		if (other->kind == slot.kind && !strcmp(other->fetch, slot.fetch) &&
		    other->addend == slot.addend && other->guard == slot.guard && !other->window)
			return (uint32_t)(other - fetches->slots.items);
	}
	fetches->size += size;
	vec_push(&fetches->slots, slot);
	return (uint32_t)fetches->slots.count - 1;
}

static struct error *guard_bytes(struct fetches *fetches, const struct term *address, int64_t offset,
				 size_t size, uint8_t flags, const struct guard **guard);

/* The guard that holds if the address itself could be read. */
static struct error *guard_pointer(struct fetches *fetches, const struct term *address,
				   const struct guard **guard)
{
	int64_t offset = 0;
	const struct term *base = term_base(address, &offset);
	*guard = NULL;
	return base->kind == TERM_LOAD
		       ? guard_bytes(fetches, base->left, base->number, base->size, base->flags, guard)
		       : NULL;
}

/* Adds a slot for the pointer, to tell whether it is in user space. Returns NO_SLOT if that is moot. */
static uint32_t add_pointer(struct fetches *fetches, const struct term *address)
{
	int64_t offset = 0;
	const struct term *base = term_base(address, &offset);
	struct spelling spelling;
	uint32_t slot;
	bool is_added = fetches->dialect->kind != KERNEL_UPROBE &&
			(base->kind == TERM_REGISTER || base->kind == TERM_LOAD) &&
			!error_drop(spell_leaf(fetches->dialect, base, fetches->arena, &spelling)) &&
			!error_drop(fetches_add_word(fetches, spelling, "u64", &slot));
	return is_added ? slot : NO_SLOT;
}

static struct error *spell_string(struct fetches *fetches, const struct term *address, int64_t offset,
				  const char **fetch)
{
	const char *text;
	TRY(spell_memory(fetches->dialect, address, offset, fetches->arena, &text));
	return spell_fetch(text, "string", fetches->arena, fetch);
}

static struct error *guard_bytes(struct fetches *fetches, const struct term *address, int64_t offset,
				 size_t size, uint8_t flags, const struct guard **guard)
{
	TRY(guard_pointer(fetches, address, guard));
	if (flags & OP_TRUSTED)
		return NULL;
	const struct term *base = term_base(address, &offset);
	struct guard wanted = { *guard, .first = offset, .last = offset + (int64_t)size - 1 };
	TRY(spell_memory(fetches->dialect, base, 0, fetches->arena, &wanted.key));
	struct guard *shared = NULL;
	vec_for_each(other, &fetches->guards) {
		int64_t first = MIN((*other)->first, wanted.first);
		int64_t last = MAX((*other)->last, wanted.last);
		if (!shared && (*other)->key && !strcmp((*other)->key, wanted.key) &&
		    last - first < GUARD_SPAN) {
			shared = *other;
			wanted.first = first;
			wanted.last = last;
		}
	}
	TRY(spell_string(fetches, base, wanted.first, &wanted.texts[0]));
	TRY(spell_string(fetches, base, wanted.last, &wanted.texts[1]));
	wanted.pointer = add_pointer(fetches, base);
	if (!shared) {
		shared = arena_new(fetches->arena, struct guard);
		vec_push(&fetches->guards, shared);
	}
	*shared = wanted;
	*guard = shared;
	return NULL;
}

struct error *fetches_add_word(struct fetches *fetches, struct spelling spelling, const char *type,
			       uint32_t *slot)
{
	struct slot added = { .addend = spelling.addend, .pointer = NO_SLOT };
	TRY(spell_fetch(spelling.text, type, fetches->arena, &added.fetch));
	*slot = add_slot(fetches, added, sizeof(uint64_t));
	return NULL;
}

static struct error *check_room(const struct fetches *fetches, size_t size)
{
	if (fetches->size + size <= NUMBERS_SIZE_LIMIT)
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "the kernel's event would take more than %d bytes; fetch members or elements",
			 NUMBERS_SIZE_LIMIT);
}

struct error *fetches_add_bytes(struct fetches *fetches, const struct term *address, int64_t offset,
				size_t size, uint8_t flags, uint32_t *slot)
{
	struct slot added = { .pointer = NO_SLOT };
	const char *text;
	TRY(check_room(fetches, size));
	TRY(spell_memory(fetches->dialect, address, offset, fetches->arena, &text));
	TRY(spell_fetch(text, spell_bytes_type(size, fetches->arena), fetches->arena, &added.fetch));
	TRY(guard_bytes(fetches, address, offset, size, flags, &added.guard));
	*slot = add_slot(fetches, added, size);
	return NULL;
}

struct error *fetches_add_text(struct fetches *fetches, const struct term *address, uint32_t *slot)
{
	struct slot added = { .kind = SLOT_TEXT };
	TRY(spell_string(fetches, address, 0, &added.fetch));
	TRY(guard_pointer(fetches, address, &added.guard));
	added.pointer = add_pointer(fetches, address);
	*slot = add_slot(fetches, added, 0);
	return NULL;
}

/* Adds what will tell how much of the window was read. */
static struct error *watch_window(struct fetches *fetches, const struct term *base, struct window *window)
{
	struct spelling start = { .addend = base->number };
	int64_t offset = window->offset;
	if (base->kind != TERM_CONSTANT)
		TRY(spell_leaf(fetches->dialect, base, fetches->arena, &start));
	if (start.text)
		TRY(fetches_add_word(fetches, start, "u64", &window->start));
	window->offset = offset_sum(offset, start.addend);
	if (fetches->dialect->kind == KERNEL_UPROBE)
		return NULL;
	struct guard *ends = arena_new(fetches->arena, struct guard);
	*ends = (struct guard){ .first = offset, .last = offset_sum(offset, (int64_t)window->size - 1) };
	TRY(spell_string(fetches, base, ends->first, &ends->texts[0]));
	TRY(spell_string(fetches, base, ends->last, &ends->texts[1]));
	ends->pointer = add_pointer(fetches, base);
	vec_push(&fetches->guards, ends);
	window->ends = ends;
	/* A buffer is often a long text, which the guards then fetch. */
	fetches->has_open_text = true;
	return NULL;
}

static struct error *spell_window_part(struct fetches *fetches, const struct term *base, int64_t offset,
				       size_t size, const char **fetch)
{
	const char *text;
	TRY(spell_memory(fetches->dialect, base, offset, fetches->arena, &text));
	return spell_fetch(text, spell_bytes_type(size, fetches->arena), fetches->arena, fetch);
}

struct error *fetches_add_window(struct fetches *fetches, const struct term *address, int64_t offset,
				 size_t wanted, bool is_trusted, uint32_t *slot)
{
	const struct term *base = term_base(address, &offset);
	const char *key;
	TRY(spell_memory(fetches->dialect, base, offset, fetches->arena, &key));
	wanted = MIN(ALIGN_UP(MAX(wanted, SMALLEST_WANTED_WINDOW), sizeof(uint64_t)), WINDOW_SIZE_LIMIT);
	for (*slot = 0; *slot < fetches->slots.count; ++*slot) {
		const struct window *known = fetches->slots.items[*slot].window;
		if (known && !strcmp(known->key, key) && known->wanted >= wanted &&
		    known->is_trusted == is_trusted)
			return NULL;
	}
	/* Each window leaves half of the room for the values after it. */
	TRY(check_room(fetches, 4 * sizeof(uint64_t)));
	size_t size = MIN(wanted, ALIGN_DOWN((NUMBERS_SIZE_LIMIT - fetches->size) / 2, sizeof(uint64_t)));
	struct window *window = arena_new(fetches->arena, struct window);
	*window = (struct window){ key, size, wanted, is_trusted, .start = NO_SLOT, .offset = offset };
	struct slot parts[WINDOW_SIZE_LIMIT / WINDOW_PART_SIZE] = { { .window = window } };
	size_t count = 0;
	for (size_t done = 0; done < size; done += WINDOW_PART_SIZE) {
		parts[count].pointer = NO_SLOT;
		TRY(spell_window_part(fetches, base, offset_sum(offset, (int64_t)done),
				      MIN(size - done, WINDOW_PART_SIZE), &parts[count++].fetch));
	}
	TRY(guard_pointer(fetches, base, &parts[0].guard));
	if (!is_trusted)
		TRY(watch_window(fetches, base, window));
	*slot = (uint32_t)fetches->slots.count;
	for (size_t i = 0; i < count; i++)
		vec_push(&fetches->slots, parts[i]);
	fetches->size += size;
	return NULL;
}

static size_t append(struct buffer *line, struct fetch_table *table, const char *fetch)
{
	buffer_format(line, "%sv%zu=%s", table->count ? " " : "", table->count, fetch);
	return table->count++;
}

static enum sentinel choose_sentinel(const struct fetches *fetches)
{
	vec_for_each(slot, &fetches->slots) {
		if (slot->kind == SLOT_TEXT && fetches->dialect->kind == KERNEL_UPROBE)
			return SENTINEL_ROOM;
		if (slot->pointer != NO_SLOT)
			return SENTINEL_SLACK;
	}
	return SENTINEL_NONE;
}

struct error *fetches_finish(struct fetches *fetches, struct fetch_table *table, const char **text)
{
	vec_for_each(guard, &fetches->guards) {
		for (size_t i = 0; i < 2; i++)
			(*guard)->slots[i] = add_slot(
				fetches,
				(struct slot){ SLOT_GUARD, (*guard)->texts[i], .pointer = (*guard)->pointer },
				0);
	}
	scoped(buffer_deinit) struct buffer line = { 0 };
	*table = (struct fetch_table){ .slot_count = fetches->slots.count,
				       .sentinel = choose_sentinel(fetches) };
	for (enum slot_kind kind = SLOT_NUMBERS; kind <= SLOT_TEXT; kind++) {
		vec_for_each(slot, &fetches->slots) {
			if (slot->kind == kind)
				slot->position = append(&line, table, slot->fetch);
		}
	}
	if (table->sentinel)
		append(&line, table, table->sentinel == SENTINEL_ROOM ? "$comm" : NOWHERE);
	if (table->count > FETCH_COUNT_LIMIT)
		return error_new(
			ERROR_USAGE,
			"the values need %zu fetches, with those that reveal faults, and tracefs takes %d; "
			"fetch fewer values, or members in place of whole structs",
			table->count, FETCH_COUNT_LIMIT);
	table->slots = arena_copy_vec(fetches->arena, &fetches->slots);
	*text = arena_strdup(fetches->arena, buffer_text(&line));
	return NULL;
}

static uint64_t word_in(const struct fetch_table *table, uint32_t slot, const struct kernel_hit *hit)
{
	struct kernel_value fetched = hit->values[table->slots[slot].position];
	uint64_t word = 0;
	memcpy(&word, fetched.bytes, MIN(fetched.size, sizeof(word)));
	return word;
}

static bool may_be_empty(const struct fetch_table *table, const struct slot *slot,
			 const struct kernel_hit *hit)
{
	if (slot->pointer == NO_SLOT || hit->values[slot->position].size)
		return false;
	uint64_t pointer = word_in(table, slot->pointer, hit);
	return pointer >= MACHINE_MIN_PAGE && pointer < USER_SPACE_END;
}

/* Whether room was left for the NUL of every string that may be empty, so that none of them met a fault. */
static bool all_are_empty(const struct fetch_table *table, const struct kernel_hit *hit)
{
	size_t count = 0;
	for (size_t i = 0; i < table->slot_count; i++)
		count += may_be_empty(table, &table->slots[i], hit);
	return count == hit->values[table->count - 1].size;
}

/* Returns the string in a slot, with a size of 0 after a fault. */
static struct kernel_value read_string(const struct fetch_table *table, uint32_t slot,
				       const struct kernel_hit *hit)
{
	struct kernel_value text = hit->values[table->slots[slot].position];
	if (may_be_empty(table, &table->slots[slot], hit) && all_are_empty(table, hit))
		return (struct kernel_value){ (const uint8_t *)"", 1 };
	if (text.size == sizeof(FAULT_TEXT) && !memcmp(text.bytes, FAULT_TEXT, text.size))
		text.size = 0;
	return text;
}

static bool holds(const struct fetch_table *table, const struct guard *guard, const struct kernel_hit *hit)
{
	for (; guard; guard = guard->outer) {
		size_t first = read_string(table, guard->slots[0], hit).size;
		bool reaches_last = (int64_t)first > guard->last - guard->first;
		if (!first || (!reaches_last && !read_string(table, guard->slots[1], hit).size))
			return false;
	}
	return true;
}

/* Whether the text at this position took the last of the room. */
static bool is_cut(const struct fetch_table *table, size_t position, const struct kernel_hit *hit)
{
	for (size_t later = position + 1; later < table->count; later++) {
		if (hit->values[later].size)
			return false;
	}
	return table->sentinel == SENTINEL_ROOM;
}

static bool has_nonzero(const uint8_t *bytes, size_t size)
{
	return size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

/*
 * A window lies in one page or two. A uprobe stores zeroes for a word that faults, so any other byte shows
 * that its page was read. That spares it guards, which would fetch a long text whole and lose the event.
 */
static size_t read_in_window(const struct fetch_table *table, const struct window *window,
			     const uint8_t *bytes, const struct kernel_hit *hit)
{
	if (window->is_trusted)
		return window->size;
	uint64_t start = (window->start == NO_SLOT ? 0 : word_in(table, window->start, hit)) +
			 (uint64_t)window->offset;
	size_t in_first = MIN(window->size, MACHINE_MIN_PAGE - start % MACHINE_MIN_PAGE);
	const struct guard *ends = window->ends;
	if (ends ? !read_string(table, ends->slots[0], hit).size : !has_nonzero(bytes, in_first))
		return 0;
	bool has_second =
		ends ? holds(table, ends, hit) : has_nonzero(bytes + in_first, window->size - in_first);
	/* A word that lies in both pages fails with the second. */
	return has_second ? window->size : ALIGN_DOWN(in_first, sizeof(uint64_t));
}

/* The kernel puts no padding between fetches, so the window's parts are one stretch of its record. */
static bool is_whole(const struct slot *first, const struct kernel_hit *hit)
{
	const struct kernel_value *part = &hit->values[first->position];
	const uint8_t *start = part->bytes;
	for (size_t done = 0; done < first->window->size; done += WINDOW_PART_SIZE, part++) {
		if (part->bytes != start + done ||
		    part->size != MIN(first->window->size - done, WINDOW_PART_SIZE))
			return false;
	}
	return true;
}

bool fetch_table_read(const struct fetch_table *table, uint32_t slot, const struct kernel_hit *hit,
		      struct kernel_value *value)
{
	const struct slot *read = &table->slots[slot];
	*value = read->kind == SLOT_TEXT ? read_string(table, slot, hit) : hit->values[read->position];
	if (!value->size || !holds(table, read->guard, hit))
		return false;
	if (read->kind == SLOT_TEXT && is_cut(table, read->position, hit))
		value->size--;
	if (read->window)
		value->size =
			is_whole(read, hit) ? read_in_window(table, read->window, value->bytes, hit) : 0;
	return !read->window || value->size;
}
