/*
 * Metadata describes types by name, and lets a variant or sequence refer to an earlier field by a path.
 * Looking those up for each event would be slow. So each class is turned once into a tree of fields, in which
 * every integer has a numbered slot for its latest value, and every reference is the number of such a slot.
 */
#include "ctf/layout.h"

#include <inttypes.h>
#include <string.h>

#include "ctf/name.h"
#include "model/op.h"

/* With aliases, a little metadata can describe a huge tree of fields, so its size is limited. */
#define DEPTH_LIMIT 200
#define FIELD_LIMIT 200000

/* A struct whose members, up to `done`, are laid out. */
struct open_struct {
	const struct ctf_field *field;
	size_t done;
	uint64_t path;
	const struct open_struct *outer;
};

struct builder {
	struct ctf_metadata *metadata;
	struct ctf_layout *layout;
	enum ctf_scope scope;
	const struct open_struct *innermost;
	uint64_t path; /* CTF 2: a hash of the scope, and of the names of the members that are being laid out
			*/
	size_t depth;
	size_t field_count;
};

static const struct {
	enum ctf_scope scope;
	enum ctf_role role;
	const char *name;
	const char *within;
} roles[] = {
	{ CTF_PACKET_HEADER, CTF_ROLE_MAGIC, "magic", "" },
	{ CTF_PACKET_HEADER, CTF_ROLE_STREAM_CLASS, "stream_id", "" },
	{ CTF_PACKET_HEADER, CTF_ROLE_STREAM, "stream_instance_id", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_BEGIN, "timestamp_begin", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_END, "timestamp_end", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_CONTENT_BITS, "content_size", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_PACKET_BITS, "packet_size", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_LOST, "events_discarded", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_PACKET_NUMBER, "packet_seq_num", "" },
	{ CTF_PACKET_CONTEXT, CTF_ROLE_CPU, "cpu_id", "" },
	{ CTF_EVENT_HEADER, CTF_ROLE_PID, "id", CTF_PROCESS_FIELD },
	{ CTF_EVENT_HEADER, CTF_ROLE_TID, "id", CTF_THREAD_FIELD },
	{ CTF_EVENT_HEADER, CTF_ROLE_EVENT_ID, "id", NULL },
	{ CTF_EVENT_HEADER, CTF_ROLE_TIME, "timestamp", NULL },
	{ CTF_STREAM_CONTEXT, CTF_ROLE_PID, "vpid", "" },
	{ CTF_STREAM_CONTEXT, CTF_ROLE_PID, "pid", "" },
	{ CTF_STREAM_CONTEXT, CTF_ROLE_TID, "vtid", "" },
	{ CTF_STREAM_CONTEXT, CTF_ROLE_TID, "tid", "" },
};

static const char *const scope_paths[CTF_SCOPE_COUNT] = {
	"trace.packet.header.",	 "stream.packet.context.", "stream.event.header.",
	"stream.event.context.", "event.context.",	   "event.fields.",
};

static enum ctf_role role_of(const struct builder *builder, const struct ctf_field *field)
{
	if (field->roles)
		return (enum ctf_role)__builtin_ctz(field->roles);
	if (builder->scope == CTF_EVENT_HEADER && field->type->clock)
		return CTF_ROLE_TIME;
	for (size_t i = 0; i < COUNT_OF(roles); i++) {
		/* CTF 2 states the roles that it knows. */
		if (builder->metadata->is_ctf2 && roles[i].role != CTF_ROLE_CPU &&
		    roles[i].role != CTF_ROLE_PID && roles[i].role != CTF_ROLE_TID)
			continue;
		if (roles[i].scope == builder->scope && !strcmp(roles[i].name, field->name) &&
		    (!roles[i].within || !strcmp(roles[i].within, builder->innermost->field->name)))
			return roles[i].role;
	}
	return CTF_ROLE_NONE;
}

static bool is_spelt(const char *identifier, const char *text, size_t size)
{
	return (!strncmp(identifier, text, size) && !identifier[size]) ||
	       (*identifier == '_' && !strncmp(identifier + 1, text, size) && !identifier[size + 1]);
}

/* Follows a path from the first `count` members of a struct. */
static const struct ctf_field *follow(const struct ctf_field *field, size_t count, const char *path)
{
	size_t size = strcspn(path, ".");
	for (size_t i = 0; field->kind == CTF_STRUCT && i < count; i++) {
		const struct ctf_field *member = &field->members[i];
		if (member->identifier && is_spelt(member->identifier, path, size))
			return path[size] ? follow(member, member->count, path + size + 1) : member;
	}
	return NULL;
}

static const struct ctf_field *find_reference(const struct builder *builder, const char *path)
{
	const struct ctf_field *found = NULL;
	for (const struct open_struct *open = builder->innermost; open && !found; open = open->outer)
		found = follow(open->field, open->done, path);
	for (size_t scope = builder->scope + 1; !found && scope-- > 0;) {
		const struct ctf_field *root = builder->layout->scopes[scope];
		size_t prefix = strlen(scope_paths[scope]);
		if (!strncmp(path, scope_paths[scope], prefix))
			found = follow(root, root->count, path + prefix);
		else if (scope < builder->scope)
			found = follow(root, root->count, path);
	}
	return found;
}

static uint64_t path_of_scope(const struct builder *builder, enum ctf_scope scope)
{
	return hash_number(0, (uintptr_t)builder->layout->scopes[scope]);
}

/*
 * A location passes through arrays, variants and optionals without naming them, so it may mean a field of any
 * of a variant's options. All integers with one path share a slot, and so any of them will do.
 */
static const struct ctf_field *find_location(const struct builder *builder,
					     const struct ctf_location *location)
{
	const struct open_struct *open = location->has_origin ? NULL : builder->innermost;
	scoped_vec VEC(uint64_t) entered = { 0 };
	if (location->has_origin && location->origin > builder->scope)
		return NULL;
	vec_push(&entered, open ? open->path : path_of_scope(builder, location->origin));
	for (size_t i = 0; i < location->count; i++) {
		if (location->names[i])
			vec_push(&entered, hash_text(*vec_last(&entered), location->names[i]));
		else if (entered.count > 1)
			entered.count--;
		else if (open && (open = open->outer))
			entered.items[0] = open->path;
		else
			return NULL;
	}
	return (const struct ctf_field *)map_get(&builder->metadata->located, *vec_last(&entered));
}

static uint32_t slot_for(struct builder *builder, const struct ctf_field *field)
{
	struct map *located = &builder->metadata->located;
	const struct ctf_field *same = (const struct ctf_field *)map_get(located, builder->path);
	if (!same && builder->metadata->is_ctf2)
		map_put(located, builder->path, (uintptr_t)field);
	return same ? same->slot : builder->layout->slot_count++;
}

static struct error *resolve(const struct builder *builder, struct ctf_field *field,
			     const struct ctf_field **target)
{
	const struct ctf_location *location = field->type->location;
	const char *path = (location ? location->names[location->count - 1] : field->type->reference) ?: "";
	*target = location ? find_location(builder, location) : find_reference(builder, path);
	if (!*target || !(*target)->slot)
		return error_new(ERROR_DAMAGED, "'%s' depends on '%s', which is not an earlier integer",
				 field->name, path);
	field->reference = (*target)->slot;
	return NULL;
}

static void set_name(struct builder *builder, struct ctf_field *field, const char *identifier)
{
	static const char nameless[CTF_NAME_SLACK];
	field->identifier = identifier;
	identifier += *identifier == '_';
	field->name = nameless;
	if (*identifier) {
		size_t size = strlen(identifier) + 1;
		char *name = memcpy(arena_alloc(&builder->metadata->arena, MAX(size, CTF_NAME_SLACK), 1),
				    identifier, size);
		if (builder->metadata->is_sondes)
			ctf_name_unescape(name);
		field->name = name;
	}
	field->name_size = strlen(field->name);
	field->is_plain_name = !field->name[strspn(
		field->name, "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

static struct error *build(struct builder *builder, const char *identifier, const struct ctf_type *type,
			   struct ctf_field *field);

static uint32_t packed_size_of(const struct ctf_field *field)
{
	uint32_t size = 0;
	for (const struct ctf_field *member = field->members; member < field->members + field->count;
	     member++) {
		if (!member->is_whole_bytes || member->bits % 8 || member->role)
			return 0;
		size += member->bits / 8;
	}
	return size;
}

/* Makes a struct that only wraps a sequence and its count (see declare.c) that sequence. */
static void unwrap_sequence(struct ctf_field *field)
{
	const struct ctf_field *count = field->members;
	if (field->count != 2 || strcmp(count->identifier, CTF_COUNT_FIELD) != 0 ||
	    count->kind != CTF_INTEGER || count->bits != 32 || !count->is_whole_bytes ||
	    field->alignment != 8)
		return;
	const struct ctf_field *elements = count + 1;
	if ((elements->kind != CTF_ARRAY && elements->kind != CTF_TEXT) || elements->reference != count->slot)
		return;
	field->kind = elements->kind;
	field->byte_role = elements->byte_role;
	field->reference = elements->reference;
	field->element = elements->element;
	field->type = elements->type;
	field->length = count;
	field->members = NULL;
	field->count = 0;
}

/* The same for a struct of a variant and its tag. */
static void unwrap_variant(struct ctf_field *field)
{
	const struct ctf_field *tag = field->members;
	if (field->count != 2 || strcmp(tag->identifier, CTF_TAG_FIELD) != 0 || tag->kind != CTF_ENUM ||
	    !tag->is_whole_bytes || field->alignment != 8)
		return;
	const struct ctf_field *held = tag + 1;
	if (held->kind != CTF_VARIANT || held->reference != tag->slot)
		return;
	field->kind = CTF_VARIANT;
	field->reference = held->reference;
	field->choices = held->choices;
	field->count = held->count;
	field->type = held->type;
	field->length = tag;
	field->members = NULL;
}

static struct error *build_struct(struct builder *builder, struct ctf_field *field)
{
	struct ctf_field *members = arena_alloc(&builder->metadata->arena, field->count, sizeof(*members));
	field->members = members;
	struct open_struct open = { .field = field, .path = builder->path, .outer = builder->innermost };
	struct error *error = NULL;
	builder->innermost = &open;
	for (; !error && open.done < field->count; open.done++) {
		const struct ctf_member *member = &field->type->members[open.done];
		builder->path = member->name ? hash_text(open.path, member->name) : 0;
		error = build(builder, member->identifier, member->type, &members[open.done]);
	}
	builder->innermost = open.outer;
	builder->path = open.path;
	TRY(error);
	field->packed_size = packed_size_of(field);
	if (open.outer)
		unwrap_sequence(field);
	if (open.outer)
		unwrap_variant(field);
	return NULL;
}

static struct error *build_array(struct builder *builder, struct ctf_field *field)
{
	const struct ctf_type *type = field->type->element;
	const struct ctf_field *length;
	if (field->type->reference || field->type->location)
		TRY(resolve(builder, field, &length));
	if (type->kind == CTF_INTEGER && type->is_character && type->bits == 8 && type->alignment == 8) {
		field->kind = CTF_TEXT;
		field->byte_role = type->byte_role;
	}
	struct ctf_field *element = arena_new(&builder->metadata->arena, struct ctf_field);
	field->element = element;
	return build(builder, "", type, element);
}

static void choose_by_ranges(struct builder *builder, struct ctf_field *field,
			     const struct ctf_field *options)
{
	scoped_vec VEC(struct ctf_choice) choices = { 0 };
	for (size_t i = 0; i < field->type->count; i++) {
		const struct ctf_member *member = &field->type->members[i];
		for (size_t range = 0; range < member->range_count; range++)
			vec_push(&choices, (struct ctf_choice){ member->ranges[range], &options[i] });
	}
	builder->field_count += choices.count;
	field->choices = arena_copy_vec(&builder->metadata->arena, &choices);
	field->count = choices.count;
}

static struct error *build_variant(struct builder *builder, struct ctf_field *field)
{
	const struct ctf_type *type = field->type;
	const struct ctf_field *tag;
	TRY(resolve(builder, field, &tag));
	struct ctf_field *options = arena_alloc(&builder->metadata->arena, type->count, sizeof(*options));
	for (size_t i = 0; i < type->count; i++)
		TRY(build(builder, type->members[i].identifier, type->members[i].type, &options[i]));
	if (type->location) {
		choose_by_ranges(builder, field, options);
		return NULL;
	}
	builder->field_count += tag->type->count;
	struct ctf_choice *choices =
		arena_alloc(&builder->metadata->arena, tag->type->count, sizeof(*choices));
	field->choices = choices;
	field->count = 0;
	for (const struct ctf_label *label = tag->type->labels; label < tag->type->labels + tag->type->count;
	     label++) {
		size_t i = 0;
		while (i < type->count && !is_spelt(options[i].identifier, label->name, strlen(label->name)))
			i++;
		if (i < type->count)
			choices[field->count++] = (struct ctf_choice){ *label, &options[i] };
	}
	return NULL;
}

static bool is_optional(const struct ctf_type *type)
{
	return type->count == 2 && type->members[0].type->kind == CTF_STATUS &&
	       type->members[0].type->bits == 8 && type->alignment == 8 &&
	       type->members[1].type->kind == CTF_VARIANT && type->members[1].type->count;
}

/* The variant's first option is the value, for the statuses that have one; a reason is a status's label. */
static struct error *build_optional(struct builder *builder, struct ctf_field *field)
{
	struct arena *arena = &builder->metadata->arena;
	const struct ctf_type *status = field->type->members[0].type;
	struct ctf_field *element = arena_new(arena, struct ctf_field);
	struct ctf_choice *choices = arena_alloc(arena, status->count, sizeof(*choices));
	for (size_t i = 0; i < status->count; i++) {
		choices[i].label = status->labels[i];
		choices[i].field = status->labels[i].low <= VALUE_TRUNCATED ? element : NULL;
		if (!strchr(status->labels[i].name, '_'))
			continue;
		char *reason = arena_strdup(arena, status->labels[i].name);
		for (char *at = reason; (at = strchr(at, '_'));)
			*at = ' ';
		choices[i].label.name = reason;
	}
	builder->field_count += status->count / 16;
	field->kind = CTF_OPTIONAL;
	field->count = status->count;
	field->choices = choices;
	field->element = element;
	return build(builder, "", field->type->members[1].type->members[0].type, element);
}

static struct error *build_selected(struct builder *builder, struct ctf_field *field)
{
	const struct ctf_field *selector;
	TRY(resolve(builder, field, &selector));
	struct ctf_field *element = arena_new(&builder->metadata->arena, struct ctf_field);
	const struct ctf_choice choices[] = { { { "ok", VALUE_OK, VALUE_OK }, element },
					      { { "absent", VALUE_NOT_IN_SCOPE, VALUE_NOT_IN_SCOPE },
						NULL } };
	field->count = COUNT_OF(choices);
	field->choices = arena_copy(&builder->metadata->arena, choices, field->count, sizeof(*choices));
	field->element = element;
	return build(builder, "", field->type->element, element);
}

/* An integer of over 64 bits is given as a text of hexadecimal digits. */
static void mark_if_unusual(struct ctf_field *field)
{
	const struct ctf_type *type = field->type;
	bool is_ieee = (type->bits == 32 && type->exponent_bits == 8) ||
		       (type->bits == 64 && type->exponent_bits == 11);
	field->is_unusual = type->coding || type->unit_size || type->bits > 64 ||
			    (field->roles & (field->roles - 1)) || (type->kind == CTF_FLOAT && !is_ieee);
	if (type->kind == CTF_FLOAT && !is_ieee)
		field->bits = type->exponent_bits <= 8 && type->bits - type->exponent_bits <= 24 ? 32 : 64;
	field->bits = MIN(field->bits, 64);
	if (type->bits > 64 && (type->kind == CTF_INTEGER || type->kind == CTF_ENUM))
		field->kind = CTF_STRING;
}

static struct error *build_parts(struct builder *builder, struct ctf_field *field)
{
	const struct ctf_type *type = field->type;
	if (type->kind == CTF_STRUCT)
		return builder->innermost && is_optional(type) ? build_optional(builder, field)
							       : build_struct(builder, field);
	if (type->kind == CTF_ARRAY)
		return build_array(builder, field);
	if (type->kind == CTF_VARIANT)
		return build_variant(builder, field);
	if (type->kind == CTF_OPTIONAL)
		return build_selected(builder, field);
	if (!ctf_kind_is_integer(field->kind))
		return NULL;
	field->is_whole_bytes = !field->is_big_endian && field->alignment == 8 && !field->is_unusual;
	field->slot = slot_for(builder, field);
	field->role = role_of(builder, field);
	if (type->clock)
		builder->layout->clock = type->clock;
	return NULL;
}

static struct error *build(struct builder *builder, const char *identifier, const struct ctf_type *type,
			   struct ctf_field *field)
{
	if (builder->depth == DEPTH_LIMIT || ++builder->field_count > FIELD_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "a type is too deep or too large");
	enum ctf_byte_order order = type->byte_order ? type->byte_order : builder->metadata->byte_order;
	*field = (struct ctf_field){
		.kind = type->kind,
		.alignment = type->alignment,
		.bits = type->bits,
		.is_big_endian = order == CTF_BIG_ENDIAN,
		.is_signed = type->is_signed,
		.is_hex = type->is_hex,
		.guess = type->guess,
		.roles =
			builder->scope > CTF_EVENT_HEADER
				? 0
				: type->roles & ~(1U << (builder->scope == CTF_EVENT_HEADER ? CTF_ROLE_BEGIN
											    : CTF_ROLE_TIME)),
		.count = type->count,
		.type = type,
	};
	set_name(builder, field, identifier);
	mark_if_unusual(field);
	builder->depth++;
	struct error *error = build_parts(builder, field);
	builder->depth--;
	return error;
}

/* Adds the scopes from `first` to `last` to a copy of an earlier layout. */
static struct error *extend(struct ctf_metadata *metadata, const struct ctf_layout *earlier,
			    const struct ctf_type *const *types, enum ctf_scope first, enum ctf_scope last,
			    struct ctf_layout **result)
{
	static const struct ctf_type empty = { .kind = CTF_STRUCT, .alignment = 1 };
	struct builder builder = { metadata,
				   .layout = arena_copy(&metadata->arena, earlier, 1, sizeof(*earlier)) };
	for (builder.scope = first; builder.scope <= last; builder.scope++) {
		struct ctf_field *root = arena_new(&metadata->arena, struct ctf_field);
		builder.layout->scopes[builder.scope] = root;
		builder.path = path_of_scope(&builder, builder.scope);
		TRY(build(&builder, "", types[builder.scope] ? types[builder.scope] : &empty, root));
	}
	*result = builder.layout;
	return NULL;
}

struct error *ctf_lay_out_trace(struct ctf_metadata *metadata)
{
	if (metadata->layout)
		return NULL;
	return extend(metadata, &(struct ctf_layout){ .slot_count = 1 }, metadata->scopes, CTF_PACKET_HEADER,
		      CTF_PACKET_HEADER, &metadata->layout);
}

static bool is_simple(const struct ctf_field *field, enum ctf_role role)
{
	return field->role == role && field->alignment <= 8 && !field->is_big_endian && !field->is_signed &&
	       !field->is_unusual;
}

static struct ctf_short_header short_header_of(const struct ctf_field *header)
{
	const struct ctf_field *id = header->members;
	if (header->count != 2 || header->alignment != 8 || !is_simple(id, CTF_ROLE_EVENT_ID) ||
	    id->bits > 32 || id[1].kind != CTF_VARIANT || id[1].reference != id->slot || !id[1].count)
		return (struct ctf_short_header){ 0 };
	const struct ctf_choice *first = id[1].choices;
	const struct ctf_field *time = first->field->members;
	if (first->label.low || first->field->kind != CTF_STRUCT || first->field->count != 1 ||
	    !is_simple(time, CTF_ROLE_TIME) || id->bits % first->field->alignment ||
	    id->bits + time->bits > 64)
		return (struct ctf_short_header){ 0 };
	return (struct ctf_short_header){
		.bits = id->bits + time->bits,
		.id_bits = id->bits,
		.id_slot = id->slot,
		.last_id = MIN(first->label.high, UINT32_MAX),
		.id_mask = UINT64_MAX >> (64 - id->bits),
		.time_mask = UINT64_MAX >> (64 - time->bits),
	};
}

struct error *ctf_lay_out_stream(struct ctf_metadata *metadata, struct ctf_stream_class *stream)
{
	if (stream->layout)
		return NULL;
	TRY(ctf_lay_out_trace(metadata));
	TRY(extend(metadata, metadata->layout, stream->scopes, CTF_PACKET_CONTEXT, CTF_STREAM_CONTEXT,
		   &stream->layout));
	stream->layout->short_header = short_header_of(stream->layout->scopes[CTF_EVENT_HEADER]);
	return NULL;
}

/* Undoes the writer's move of a context with optional values into the first field (see declare.c). */
static void restore_context(struct ctf_metadata *metadata, struct ctf_layout *layout)
{
	const struct ctf_field *fields = layout->scopes[CTF_EVENT_FIELDS];
	if (!metadata->is_sondes || !fields->count || fields->members[0].kind != CTF_STRUCT ||
	    strcmp(fields->members[0].identifier, CTF_CONTEXT_FIELD) != 0)
		return;
	struct ctf_field *rest = arena_copy(&metadata->arena, fields, 1, sizeof(*fields));
	layout->scopes[CTF_EVENT_CONTEXT] = rest->members++;
	rest->count--;
	layout->scopes[CTF_EVENT_FIELDS] = rest;
}

struct error *ctf_lay_out_event(struct ctf_metadata *metadata, struct ctf_event_class *event)
{
	if (event->layout)
		return NULL;
	struct ctf_stream_class *stream = ctf_metadata_stream(metadata, event->stream_id);
	if (!stream)
		return error_new(ERROR_DAMAGED, "the stream class %" PRIu64 " is not declared",
				 event->stream_id);
	TRY(ctf_lay_out_stream(metadata, stream));
	TRY(extend(metadata, stream->layout, event->scopes, CTF_EVENT_CONTEXT, CTF_EVENT_FIELDS,
		   &event->layout));
	restore_context(metadata, event->layout);
	return NULL;
}

const char *ctf_field_label(const struct ctf_field *field, uint64_t value)
{
	for (size_t i = 0; i < field->type->count; i++) {
		if (ctf_label_covers(&field->type->labels[i], value))
			return field->type->labels[i].name;
	}
	return NULL;
}
