#include "analyze/report/tally.h"

#include "analyze/report/saved.h"

#define FIRST_CAPACITY 8
#define LAST_CAPACITY 1024
#define PLACES_FOR_EACH 8
#define CELL_SHIFT 2 /* from a place to a cell */
#define CELLS_FOR_EACH (PLACES_FOR_EACH >> CELL_SHIFT)
#define CELL_IS_IN_TABLE 0x80000000U
#define LEAST_SHARE 4

struct named_value {
	uint64_t address;
	struct address_space space;
};

static inline uint64_t scatter(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15;
}

/* The place that has the key, or else the empty one for it. */
static inline uint16_t *place_of(const struct tally *tally, uint64_t key)
{
	uint64_t at = scatter(key) >> tally->shift;
	while (tally->places[at] && tally->entries[tally->places[at] - 1].key != key)
		at = (at + 1) & UINT64_MAX >> tally->shift;
	return &tally->places[at];
}

static inline uint32_t *cell_of(const struct tally *tally, uint64_t key)
{
	return &tally->sieve[scatter(key) >> (tally->shift + CELL_SHIFT)];
}

static void index_entries(struct tally *tally)
{
	memset(tally->places, 0, (size_t)tally->capacity * PLACES_FOR_EACH * sizeof(*tally->places));
	for (size_t i = 0; i < tally->count; i++)
		*place_of(tally, tally->entries[i].key) = i + 1;
}

static void resize(struct tally *tally, size_t capacity)
{
	size_t each = sizeof(*tally->entries) + PLACES_FOR_EACH * sizeof(*tally->places) +
		      CELLS_FOR_EACH * sizeof(*tally->sieve) +
		      (field_is_text(tally->field) ? TALLY_TEXT_LIMIT : 0) +
		      (field_may_be_address(tally->field) ? sizeof(struct named_value) : 0);
	*tally->budget -= (int64_t)((capacity - tally->capacity) * each);
	tally->capacity = capacity;
	tally->entries = xresize(tally->entries, capacity, sizeof(*tally->entries));
	tally->places = xresize(tally->places, capacity * PLACES_FOR_EACH, sizeof(*tally->places));
	tally->shift = 64 - __builtin_ctzll(capacity * PLACES_FOR_EACH);
	index_entries(tally);
}

void tally_init(struct tally *tally, const struct ctf_field *field, int64_t *budget)
{
	*tally = (struct tally){ .field = field, .budget = budget };
	resize(tally, FIRST_CAPACITY);
}

void tally_deinit(struct tally *tally)
{
	free(tally->entries);
	free(tally->places);
	free(tally->sieve);
	buffer_deinit(&tally->texts);
}

/* Forgets the values that cannot have been seen more than `limit` times. */
static void forget(struct tally *tally, uint64_t limit)
{
	struct tally_entry *kept = tally->entries;
	uint64_t total = 0;
	for (const struct tally_entry *entry = kept, *end = entry + tally->count; entry < end; entry++) {
		if (entry->count + entry->doubt > limit)
			*kept++ = *entry;
		else
			total += entry->count;
	}
	tally->count = kept - tally->entries;
	tally->forgotten = limit;
	tally->forgotten_total += total;
}

static void pack_texts(struct tally *tally)
{
	tally->texts.size = 0;
	for (struct tally_entry *entry = tally->entries; entry < tally->entries + tally->count; entry++) {
		memmove(tally->texts.bytes + tally->texts.size, tally->texts.bytes + entry->text,
			entry->text_size);
		entry->text = tally->texts.size;
		tally->texts.size += entry->text_size;
	}
}

static size_t cell_count(const struct tally *tally)
{
	return (size_t)tally->capacity * CELLS_FOR_EACH;
}

static void mark_cells(struct tally *tally)
{
	if (!tally->sieve)
		tally->sieve = xalloc(cell_count(tally), sizeof(*tally->sieve));
	for (size_t i = 0; i < cell_count(tally); i++)
		tally->sieve[i] &= ~CELL_IS_IN_TABLE;
	for (size_t i = 0; i < tally->count; i++)
		*cell_of(tally, tally->entries[i].key) |= CELL_IS_IN_TABLE;
}

static void make_room(struct tally *tally)
{
	if (tally->capacity<LAST_CAPACITY && * tally->budget> 0)
		return resize(tally, (size_t)tally->capacity * 2);
	for (uint64_t rise = 1; tally->count > tally->capacity / 2; rise *= 2)
		forget(tally, tally->forgotten + rise);
	if (tally->texts.size)
		pack_texts(tally);
	index_entries(tally);
	mark_cells(tally);
}

static struct tally_entry *add_new(struct tally *tally, uint64_t key)
{
	if (tally->count == tally->capacity)
		make_room(tally);
	if (tally->sieve) {
		tally->share = MIN(LEAST_SHARE + 2 * tally->sifted / cell_count(tally), CELL_IS_IN_TABLE - 1);
		*cell_of(tally, key) |= CELL_IS_IN_TABLE;
	}
	struct tally_entry *entry = &tally->entries[tally->count];
	*place_of(tally, key) = ++tally->count;
	*entry = (struct tally_entry){ .key = key, .count = 1, .doubt = tally->forgotten };
	return entry;
}

/* These two count as many of the numbers as they can, in the sieve or in the table, and return how many. */
static inline size_t sift(struct tally *tally, const uint64_t *numbers, size_t count)
{
	const struct tally known = *tally;
	size_t done = 0;
	for (; known.sieve && done < count && *cell_of(&known, numbers[done]) < known.share; done++)
		++*cell_of(&known, numbers[done]);
	tally->sifted += done;
	return done;
}

static inline size_t add_run(struct tally *tally, const uint64_t *numbers, size_t count)
{
	uint16_t place = *place_of(tally, *numbers);
	if (!place) {
		add_new(tally, *numbers);
		return 1;
	}
	size_t done = 1;
	if (*numbers == numbers[count - 1]) {
		while (done < count && numbers[done] == *numbers)
			done++;
	}
	tally->entries[place - 1].count += done;
	return done;
}

void tally_add_numbers(struct tally *tally, const uint64_t *numbers, size_t count)
{
	for (size_t done = 0; done < count;) {
		done += sift(tally, numbers + done, count - done);
		if (done < count)
			done += add_run(tally, numbers + done, count - done);
	}
}

/* Counts a value by its hash. Returns its entry if that is new, and so lacks its text; else NULL. */
static inline struct tally_entry *add_hashed(struct tally *tally, uint64_t key)
{
	if (sift(tally, &key, 1))
		return NULL;
	uint16_t place = *place_of(tally, key);
	if (!place)
		return add_new(tally, key);
	tally->entries[place - 1].count++;
	return NULL;
}

bool tally_add_named(struct tally *tally, const struct ctf_value *value, const struct address_space *space)
{
	const char *name = symbols_name(space, value);
	struct tally_entry *entry =
		name ? add_hashed(tally, hash_text(hash_number(0, value->number), name)) : NULL;
	if (entry) {
		struct named_value named = { value->number, *space };
		named.space.fields = NULL;
		entry->text = tally->texts.size;
		entry->text_size = sizeof(named);
		buffer_append(&tally->texts, &named, sizeof(named));
	}
	return name;
}

void tally_add_text(struct tally *tally, const struct ctf_value *value, bool is_cut)
{
	struct tally_entry *entry = add_hashed(tally, hash_bytes(is_cut, value->text, value->size));
	if (!entry)
		return;
	size_t size = MIN(value->size, TALLY_TEXT_LIMIT);
	/* Do not cut a UTF-8 character in two. */
	while (size < value->size && size > TALLY_TEXT_LIMIT - 3 && (value->text[size] & 0xc0) == 0x80)
		size--;
	entry->text = tally->texts.size;
	entry->text_size = size;
	entry->is_cut = is_cut || size < value->size;
	output_bytes(&tally->texts, value->text, size);
}

uint64_t tally_total(const struct tally *tally)
{
	uint64_t total = tally->forgotten_total + tally->sifted;
	for (size_t i = 0; i < tally->count; i++)
		total += tally->entries[i].count;
	return total;
}

size_t tally_top(const struct tally *tally, struct tally_entry *top, size_t limit)
{
	size_t found = 0;
	for (const struct tally_entry *entry = tally->entries; entry < tally->entries + tally->count;
	     entry++) {
		/* A forgotten value may have been more frequent than this one. */
		if (entry->count <= tally->forgotten + tally->share)
			continue;
		size_t at = found;
		found += found < limit;
		for (; at && top[at - 1].count < entry->count; at--) {
			if (at < limit)
				top[at] = top[at - 1];
		}
		if (at < limit)
			top[at] = *entry;
	}
	for (size_t i = 0; tally->sieve && i < found; i++)
		top[i].doubt += *cell_of(tally, top[i].key) & ~CELL_IS_IN_TABLE;
	return found;
}

struct ctf_value tally_value(const struct tally *tally, const struct tally_entry *entry,
			     struct address_space *space)
{
	struct named_value named = { .address = entry->key };
	if (entry->text_size && !field_is_text(tally->field))
		memcpy(&named, tally->texts.bytes + entry->text, sizeof(named));
	*space = named.space;
	struct ctf_value value = { .field = tally->field, .number = named.address, .span = 1 };
	if (field_is_text(tally->field)) {
		value.text = (const char *)tally->texts.bytes + entry->text;
		value.size = entry->text_size;
	}
	return value;
}
