#include "analyze/report/groups.h"

#include "analyze/field_path.h"
#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/text.h"
#include "analyze/values.h"
#include "base/utf8.h"
#include "model/op.h"

#define GROUP_LIMIT 1000     /* of one event or function */
#define SIZE_LIMIT (6 << 20) /* of all events', and of all functions' */
#define TIMING_SIZE (sizeof(struct timing) + 2048)

static enum grouping_source source_of(const char *name)
{
	static const char *const names[] = {
		[BY_PID] = "pid",
		[BY_TID] = "tid",
		[BY_CPU] = "cpu",
		[BY_HOST] = "host",
	};
	for (enum grouping_source source = BY_PID; source <= BY_HOST; source++) {
		if (!strcmp(name, names[source]))
			return source;
	}
	return BY_FIELD;
}

struct error *grouping_parse(struct grouping *grouping, const char *name)
{
	struct arena *arena = &grouping->arena;
	grouping->name = arena_strdup(arena, name);
	grouping->source = source_of(name);
	if (error_drop(filter_parse(grouping->name, arena, &grouping->field)) ||
	    !expression_is_value(grouping->field))
		return error_new(ERROR_USAGE, "--by: '%s' is not a field, a context, pid, tid, cpu or host",
				 name);
	if (grouping->field->kind == EXPRESSION_NAME)
		error_drop(filter_parse(arena_format(arena, "$ctx.%s", name), arena, &grouping->context));
	return NULL;
}

struct error *grouping_check(const struct grouping *grouping, const struct ctf_reader *reader)
{
	if (grouping->source != BY_FIELD ||
	    (grouping->context && !error_drop(field_path_check(grouping->context, reader, true))))
		return NULL;
	return error_prefix(field_path_check(grouping->field, reader, true), "--by");
}

void grouping_deinit(struct grouping *grouping)
{
	map_deinit(&grouping->paths);
	arena_deinit(&grouping->arena);
}

void groups_deinit(struct groups *groups)
{
	vec_for_each(group, &groups->all) {
		if ((*group)->timing)
			timing_deinit((*group)->timing);
	}
	vec_deinit(&groups->all);
	map_deinit(&groups->by_value);
}

/* The class alone does not tell the event's fields, since a call's exit is also tried with those of its
 * entry. */
static const struct ctf_value *field_of(struct grouping *grouping, const struct ctf_event *event,
					struct ctf_value *spare)
{
	uint64_t key = hash_number(hash_number(0, event->class->serial), (uintptr_t)event->fields->field);
	const struct field_path **paths = (const struct field_path **)map_get(&grouping->paths, key);
	if (!paths) {
		struct ctf_layout layout = *event->class->layout;
		struct ctf_event_class class = { .format = event->class->format, .layout = &layout };
		layout.scopes[CTF_EVENT_FIELDS] = event->fields->field;
		paths = arena_alloc(&grouping->arena, 2, sizeof(void *));
		paths[0] = field_path_find(grouping->field, &class, NULL, &grouping->arena);
		if (grouping->context)
			paths[1] = field_path_find(grouping->context, &class, NULL, &grouping->arena);
		map_put(&grouping->paths, key, (uintptr_t)paths);
	}
	for (size_t i = 0; i < 2; i++) {
		const struct ctf_value *value = paths[i] ? field_path_read(paths[i], event, spare) : NULL;
		/* A text that was cut is given with its status, which comes just before it. */
		if (value)
			return field_path_is_cut(paths[i], value) ? value - 1 : value;
	}
	return NULL;
}

/* Returns the value to group by, or NULL. One that is no field, such as the pid, is built in `spare`. */
static const struct ctf_value *value_of(struct grouping *grouping, const struct ctf_event *event,
					struct ctf_value *spare)
{
	static const struct ctf_field integer = { .kind = CTF_INTEGER, .bits = 64, .is_signed = true };
	static const struct ctf_field string = { .kind = CTF_STRING };
	const char *host = event->trace->metadata.hostname;
	int64_t id = grouping->source == BY_PID	  ? event->pid
		     : grouping->source == BY_TID ? event->tid
						  : event->cpu;
	if (grouping->source == BY_HOST) {
		*spare = (struct ctf_value){ &string, .text = host, .size = host ? strlen(host) : 0,
					     .span = 1 };
		return host ? spare : NULL;
	}
	if (grouping->source == BY_FIELD)
		return field_of(grouping, event, spare);
	*spare = (struct ctf_value){ &integer, .number = id, .span = 1 };
	return id == CTF_UNKNOWN ? NULL : spare;
}

static struct group *add_group(struct groups *groups, struct grouping *grouping, bool is_timed)
{
	struct group *group = arena_new(&grouping->arena, struct group);
	group->timing = is_timed ? arena_new(&grouping->arena, struct timing) : NULL;
	vec_push(&groups->all, group);
	return group;
}

/*
 * Hashes what was recorded, since different values can be printed alike: bytes that are not UTF-8, numbers
 * that share a name, a text and the beginning of a longer one. The size of a number or an array makes no
 * difference. The name of an address does, since one address can be several things in a trace.
 */
static uint64_t key_of(const struct ctf_value *value, const struct address_space *space)
{
	uint64_t key = 0;
	for (const struct ctf_value *part = value; part < value + value->span; part++) {
		const struct ctf_field *field = part->field;
		key = hash_number(key, field_is_text(field) ? CTF_STRING : field->kind);
		if (field_is_text(field))
			key = hash_bytes(hash_number(key, part->size), part->text, part->size);
		else if (field->kind <= CTF_FLOAT || field->kind == CTF_OPTIONAL)
			key = hash_number(key, part->number);
		const char *name = symbols_name(space, part);
		if (name)
			key = hash_text(key, name);
		if (field->kind == CTF_ENUM)
			key = hash_text(key, ctf_field_label(field, part->number) ?: "");
		if (ctf_kind_is_integer(field->kind))
			key = hash_number(key, 2 * value_is_shown_in_hex(part) +
						       (field->is_signed && (int64_t)part->number < 0));
	}
	return key;
}

/* A text's bytes in hexadecimal, if JSON cannot hold them; else NULL. */
static const char *bytes_of(const struct ctf_value *value, struct arena *arena)
{
	const uint8_t *bytes = (const uint8_t *)value->text;
	size_t valid = 0;
	while (valid < value->size && utf8_length(bytes + valid, value->size - valid))
		valid += utf8_length(bytes + valid, value->size - valid);
	scoped(buffer_deinit) struct buffer digits = { 0 };
	for (size_t i = 0; valid < value->size && i < value->size; i++)
		buffer_format(&digits, "%02x", bytes[i]);
	return digits.size ? arena_strdup(arena, buffer_text(&digits)) : NULL;
}

/* Returns about how many bytes the description takes. */
static size_t describe_group(struct group *group, const struct ctf_value *value,
			     const struct address_space *space, struct arena *arena)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	json_print_value(&text, value);
	group->json = arena_strdup(arena, buffer_text(&text));
	text.size = 0;
	text_print_value(&text, value, space);
	group->text = arena_strdup(arena, buffer_text(&text));
	group->is_cut = value->field->kind == CTF_OPTIONAL;
	if (value_is_text(value + group->is_cut))
		group->bytes = bytes_of(value + group->is_cut, arena);
	const char *symbol = symbols_name(space, value);
	group->symbol = symbol ? arena_strdup(arena, symbol) : NULL;
	return strlen(group->json) + text.size + strlen(group->bytes ?: "") + strlen(symbol ?: "");
}

struct group *groups_find(struct groups *groups, struct grouping *grouping, const struct ctf_event *event,
			  const struct address_space *space, bool is_timed)
{
	struct ctf_value spare;
	const struct ctf_value *value = value_of(grouping, event, &spare);
	if (!value)
		return NULL;
	uint64_t key = key_of(value, space);
	struct group *group = (struct group *)map_get(&groups->by_value, key);
	if (group || groups->other)
		return group ? group : groups->other;
	group = add_group(groups, grouping, is_timed);
	if (groups->all.count > GROUP_LIMIT || grouping->sizes[is_timed] > SIZE_LIMIT)
		return groups->other = group;
	grouping->sizes[is_timed] += describe_group(group, value, space, &grouping->arena) +
				     2 * sizeof(*group) + 64 + is_timed * TIMING_SIZE;
	map_put(&groups->by_value, key, (uintptr_t)group);
	return group;
}

static int compare_groups(const void *first, const void *second)
{
	const struct group *one = *(struct group *const *)first;
	const struct group *other = *(struct group *const *)second;
	if (!one->json || !other->json)
		return COMPARE(!one->json, !other->json);
	int order = one->timing ? COMPARE(other->timing->total, one->timing->total)
				: COMPARE(other->count, one->count);
	return order ?: strverscmp(one->json, other->json) ?: strcmp(one->text, other->text);
}

struct group **groups_sorted(const struct groups *groups)
{
	VEC(struct group *) sorted = { 0 };
	vec_for_each(group, &groups->all)
		vec_push(&sorted, *group);
	vec_sort(&sorted, compare_groups);
	return sorted.items;
}
