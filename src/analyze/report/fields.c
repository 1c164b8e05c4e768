#include "analyze/report/fields.h"

#include "analyze/backtraces.h"
#include "analyze/report/saved.h"
#include "model/op.h"
#include "model/type.h"

void fields_deinit(struct fields *fields)
{
	vec_for_each(field, &fields->all)
		tally_deinit(&(*field)->tally);
	vec_deinit(&fields->all);
}

/* Returns a hash that is equal for fields of the same name whose values are printed in the same way. */
static uint64_t signature_of(const struct ctf_field *field, const char *name)
{
	bool has_bits = field->is_hex || field->kind == CTF_FLOAT;
	uint64_t kind = field->kind == CTF_TEXT ? CTF_STRING : field->kind;
	uint64_t hash =
		hash_text(kind << 4 | field->guess << 2 | field->is_signed << 1 | field->is_hex, name);
	hash = hash_number(hash, field->byte_role == BYTE_OF_DATA);
	hash = hash_number(hash, has_bits ? field->bits : 0);
	for (size_t i = 0; field->kind == CTF_ENUM && i < field->count; i++) {
		const struct ctf_label *label = &field->type->labels[i];
		hash = hash_number(hash_number(hash_text(hash, label->name), label->low), label->high);
	}
	return hash;
}

static struct report_field *field_for(const struct fields_builder *builder, const struct ctf_field *field,
				      const char *name)
{
	uint64_t signature = signature_of(field, name);
	vec_for_each(known, &builder->fields->all) {
		if ((*known)->signature == signature)
			return *known;
	}
	struct report_field *added = arena_new(builder->arena, struct report_field);
	added->name = arena_strdup(builder->arena, name);
	added->signature = signature;
	tally_init(&added->tally, field, builder->budget);
	vec_push(&builder->fields->all, added);
	return added;
}

static struct field_route route_to(const struct fields_builder *builder, const struct ctf_field *declared,
				   const char *prefix)
{
	const struct ctf_field *field = declared;
	while (field && field->kind == CTF_OPTIONAL)
		field = field->element;
	/* A variant is counted by its tag, which is the number in its value. */
	if (field && field_is_tagged(field))
		field = field->length;
	scoped_free char *name = xformat("%s%s", prefix, declared->name);
	if (!field || field->kind == CTF_ARRAY || field->kind == CTF_VARIANT || field_is_stack(field) ||
	    (builder->ignored && !strcmp(name, builder->ignored)))
		return (struct field_route){ 0 };
	if (field->kind != CTF_STRUCT)
		return (struct field_route){ .field = field_for(builder, field, name) };
	scoped_free char *inner = xformat("%s.", name);
	struct field_route *members = arena_alloc(builder->arena, field->count + 1, sizeof(*members));
	for (size_t i = 0; i < field->count; i++)
		members[i] = route_to(builder, &field->members[i], inner);
	return (struct field_route){ .members = members };
}

const struct field_route *fields_route(const struct fields_builder *builder, const struct ctf_value *scope,
				       const char *prefix)
{
	if (scope->span == 1)
		return NULL;
	/* Go by the values and not the class, since a marker's message is a field that the class does not
	 * declare. */
	scoped_vec VEC(struct field_route) routes = { 0 };
	ctf_for_each_part(value, scope)
		vec_push(&routes, route_to(builder, value->field, prefix));
	return arena_copy_vec(builder->arena, &routes);
}

struct batch *batch_create(struct arena *arena, const struct field_route *routes,
			   const struct ctf_event *event)
{
	const struct ctf_value *scope = event->fields;
	size_t count = scope->span - 1;
	bool has_text = false;
	bool has_address = false;
	for (size_t i = 1; i <= count; i++) {
		has_text |= value_is_text(&scope[i]);
		has_address |= field_may_be_address(scope[i].field);
		if (!ctf_kind_is_integer(scope[i].field->kind) && scope[i].field->kind != CTF_FLOAT &&
		    !value_is_text(&scope[i]))
			return NULL;
	}
	struct batch *batch = arena_alloc(arena, 1, sizeof(*batch) + count * sizeof(*batch->columns));
	batch->column_count = count;
	batch->routes = routes;
	batch->has_text = has_text;
	/* A live trace may get its first notes of objects later. */
	bool may_have_names = event->trace->metadata.loads.objects.count || !event->trace->folder;
	batch->needs_event = has_text || (has_address && may_have_names);
	batch->counted = arena_alloc(arena, count + 1, sizeof(*batch->counted));
	return batch;
}

void batch_count_at_once(struct batch *batch, const struct ctf_value *scope,
			 const struct address_space *space)
{
	for (size_t i = 0; i < batch->column_count; i++) {
		struct report_field *field = batch->routes[i].field;
		const struct ctf_value *value = &scope[1 + i];
		if (field && value_is_text(value))
			tally_add_text(&field->tally, value, false);
		else if (field && symbols_may_name(space, value) &&
			 tally_add_named(&field->tally, value, space))
			batch->counted[i] |= 1U << (batch->row_count - 1);
	}
}

/* Takes the rows that were counted already out of a column, and returns how many are left. */
static size_t drop_counted(struct batch *batch, size_t column, size_t count)
{
	size_t kept = 0;
	for (size_t row = 0; row < count; row++) {
		if (!(batch->counted[column] >> row & 1))
			batch->columns[column][kept++] = batch->columns[column][row];
	}
	batch->counted[column] = 0;
	return kept;
}

size_t batch_count(struct batch *batch)
{
	size_t count = batch->row_count;
	batch->row_count = 0;
	for (size_t i = 0; i < batch->column_count; i++) {
		if (batch->routes[i].field && !field_is_text(batch->routes[i].field->tally.field))
			tally_add_numbers(&batch->routes[i].field->tally, batch->columns[i],
					  batch->counted[i] ? drop_counted(batch, i, count) : count);
	}
	return count;
}

static void count_value(const struct field_route *route, const struct ctf_value *value,
			const struct address_space *space)
{
	bool is_cut = false;
	for (; value->field->kind == CTF_OPTIONAL; value++) {
		is_cut |= value->number != VALUE_OK;
		if (value->span > 1)
			continue;
		if (route->field)
			route->field->missing++;
		return;
	}
	if (route->members)
		fields_count(route->members, value, space);
	else if (route->field && value_is_text(value))
		tally_add_text(&route->field->tally, value, is_cut);
	else if (route->field && !tally_add_named(&route->field->tally, value, space))
		tally_add_numbers(&route->field->tally, &value->number, 1);
}

void fields_count(const struct field_route *routes, const struct ctf_value *scope,
		  const struct address_space *space)
{
	ctf_for_each_part(value, scope)
		count_value(routes++, value, space);
}
