#include "analyze/report/keys.h"

#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/text.h"
#include "analyze/values.h"
#include "base/text.h"

#define SWEEP_SLACK (1 << 20)
#define STACK_LIMIT (1 << 18)

static void key_destroy(struct key *key)
{
	free(key->json);
	free(key->text);
	free(key->plain);
	free(key->bytes);
	free(key->symbol);
	if (key->stack)
		backtrace_deinit(key->stack);
	free(key->stack);
	free(key);
}

void keys_deinit(struct keys *keys)
{
	map_for_each(entry, &keys->by_hash)
		key_destroy((struct key *)entry->value);
	map_deinit(&keys->by_hash);
	map_deinit(&keys->stacks);
}

size_t key_size(const struct key *key)
{
	const size_t overhead = 160; /* of the allocator and the map */
	return sizeof(*key) + overhead +
	       (key->stack ? key->stack->entries.capacity * sizeof(struct stack_entry) : 0) +
	       strlen(key->json) + strlen(key->text) + strlen(key->plain) + strlen(key->bytes ?: "") +
	       strlen(key->symbol ?: "");
}

void keys_sweep(struct keys *keys)
{
	if (keys->size < 2 * keys->size_after_sweep + SWEEP_SLACK)
		return;
	struct map kept = { 0 };
	map_for_each(entry, &keys->by_hash) {
		struct key *key = (struct key *)entry->value;
		if (key->references) {
			map_put(&kept, key->hash, entry->value);
		} else {
			keys->size -= key_size(key);
			key_destroy(key);
		}
	}
	map_deinit(&keys->by_hash);
	map_deinit(&keys->stacks);
	keys->by_hash = kept;
	keys->size_after_sweep = keys->size;
}

/*
 * Hashes what was recorded, since different values can be printed alike: bytes that are not UTF-8, numbers
 * that share a name, a text and the beginning of a longer one. The size of a number or an array makes no
 * difference. The name of an address does, since one address can be several things in a trace.
 */
static uint64_t hash_of(const struct address_space *space, const struct ctf_value *value)
{
	uint64_t hash = 0;
	for (const struct ctf_value *part = value; part < value + value->span; part++) {
		const struct ctf_field *field = part->field;
		hash = hash_number(hash, field_is_text(field) ? CTF_STRING : field->kind);
		if (field_is_text(field))
			hash = hash_bytes(hash_number(hash, part->size), part->text, part->size);
		else if (field->kind <= CTF_FLOAT || field->kind == CTF_OPTIONAL)
			hash = hash_number(hash, part->number);
		const char *name = symbols_name(space, part);
		if (name)
			hash = hash_text(hash, name);
		if (field->kind == CTF_VARIANT)
			hash = hash_text(hash, part[1].field->name);
		if (field->kind == CTF_ENUM)
			hash = hash_text(hash, ctf_field_label(field, part->number) ?: "");
		if (ctf_kind_is_integer(field->kind))
			hash = hash_number(hash, 2 * value_is_shown_in_hex(part) +
							 (field->is_signed && (int64_t)part->number < 0));
	}
	return hash;
}

/* A text's bytes in hexadecimal, if JSON cannot hold them; else NULL. */
static char *bytes_of(const struct ctf_value *value)
{
	const uint8_t *bytes = (const uint8_t *)value->text;
	size_t valid = 0;
	while (valid < value->size && utf8_length(bytes + valid, value->size - valid))
		valid += utf8_length(bytes + valid, value->size - valid);
	struct buffer digits = { 0 };
	for (size_t i = 0; valid < value->size && i < value->size; i++)
		buffer_format(&digits, "%02x", bytes[i]);
	return digits.size ? buffer_take_text(&digits) : NULL;
}

static void describe(struct key *key, const struct address_space *space, const struct ctf_value *value)
{
	key->symbol = xstrdup_or_null(symbols_name(space, value));
	scoped(buffer_deinit) struct buffer text = { 0 };
	json_print_value(&text, value, space);
	key->json = xstrdup(buffer_text(&text));
	text.size = 0;
	text_print_value(&text, value, space);
	key->text = xstrdup(buffer_text(&text));
	key->is_cut = value->field->kind == CTF_OPTIONAL;
	if (value_is_text(value + key->is_cut))
		key->bytes = bytes_of(value + key->is_cut);
	bool is_plain = value_is_text(value) && !key->bytes && !memchr(value->text, 0, value->size);
	key->plain = is_plain ? xstrndup(value->text, value->size) : xstrdup(key->text);
}

/* Takes `stack`, which may be NULL. */
static struct key *add_key(struct keys *keys, uint64_t hash, const struct address_space *space,
			   const struct ctf_value *value, struct backtrace *stack)
{
	struct key *key = xalloc(1, sizeof(*key));
	key->hash = hash;
	describe(key, space, value);
	if (stack) {
		key->stack = xalloc(1, sizeof(*stack));
		*key->stack = *stack;
		*stack = (struct backtrace){ 0 };
		key->is_cut = !key->stack->is_caller && key->stack->early_end;
		/* Its text is between angle brackets, which a label does without. */
		free(key->plain);
		key->plain = xstrndup(key->text + 1, strlen(key->text) - 2);
	}
	keys->size += key_size(key);
	map_put(&keys->by_hash, hash, (uintptr_t)key);
	return key;
}

/* Stacks are the same if they name the same places, even in processes that have them at other addresses. */
static struct key *find_stack(struct keys *keys, const struct address_space *space,
			      const struct ctf_value *value)
{
	uint64_t addresses = symbols_era(space) + field_is_caller(value->field);
	for (const struct ctf_value *part = value + 1; part < value + value->span; part++)
		addresses = hash_number(addresses, part->field->kind == CTF_ARRAY ? 0 : part->number);
	struct key *key = (struct key *)map_get(&keys->stacks, addresses);
	if (key)
		return key;
	scoped(backtrace_deinit) struct backtrace stack = backtrace_read(value, space);
	uint64_t hash = backtrace_hash(&stack);
	key = (struct key *)map_get(&keys->by_hash, hash) ?: add_key(keys, hash, space, value, &stack);
	if (keys->stacks.count == STACK_LIMIT)
		map_deinit(&keys->stacks);
	map_put(&keys->stacks, addresses, (uintptr_t)key);
	return key;
}

struct key *keys_find(struct keys *keys, const struct address_space *space, const struct ctf_value *value)
{
	if (field_is_stack(value->field))
		return find_stack(keys, space, value);
	uint64_t hash = hash_of(space, value);
	return (struct key *)map_get(&keys->by_hash, hash) ?: add_key(keys, hash, space, value, NULL);
}
