#include "resolve/kernel/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#define RUNNING_BTF "/sys/kernel/btf/"
/* Bounds the nesting of types, since damaged ones may have cycles. */
#define DEPTH_LIMIT 64

/* The kernel's BTF, or a module's on top of it. */
struct part {
	struct btf_reader *reader;
	const char *module;
	struct btf *btf; /* or NULL */
	struct map types;
};

struct btf_reader {
	struct arena arena;
	struct arena *output;
	const char *vmlinux;
	VEC(struct part *) parts;
	size_t depth;
};

struct read_type {
	struct source_type type;
	struct part *part;
	const struct btf_type *raw;
};

static const struct source_type void_type = { SOURCE_VOID, .name = "void" };
static const struct source_type opaque_type = { SOURCE_OPAQUE, .name = "unreadable" };

struct btf_reader *btf_reader_create(const char *vmlinux, struct arena *output)
{
	struct btf_reader *reader = xalloc(1, sizeof(*reader));
	reader->output = output;
	reader->vmlinux = vmlinux;
	libbpf_set_print(NULL);
	return reader;
}

void btf_reader_destroy(struct btf_reader *reader)
{
	for (size_t i = reader->parts.count; i-- > 0;) {
		btf__free(reader->parts.items[i]->btf);
		map_deinit(&reader->parts.items[i]->types);
	}
	vec_deinit(&reader->parts);
	arena_deinit(&reader->arena);
	free(reader);
}

static struct part *part_of(struct btf_reader *reader, const char *module)
{
	vec_for_each(part, &reader->parts) {
		if (!strcmp((*part)->module, module ?: "vmlinux"))
			return *part;
	}
	struct btf *base = module ? part_of(reader, NULL)->btf : NULL;
	struct part *part = arena_new(&reader->arena, struct part);
	*part = (struct part){ reader, .module = arena_strdup(&reader->arena, module ?: "vmlinux") };
	scoped_free char *path = xformat(RUNNING_BTF "%s", part->module);
	if (!reader->vmlinux && (base || !module))
		part->btf = btf__parse_raw_split(path, base);
	else if (!module)
		part->btf = btf__parse_elf(reader->vmlinux, NULL);
	if (libbpf_get_error(part->btf))
		part->btf = NULL;
	vec_push(&reader->parts, part);
	return part;
}

bool btf_reader_knows(struct btf_reader *reader, const char *module)
{
	return part_of(reader, module)->btf;
}

static const char *name_at(const struct part *part, uint32_t offset)
{
	return btf__name_by_offset(part->btf, offset) ?: "";
}

static const struct source_type *read_type(struct part *part, uint32_t id);

static void read_members(struct source_type *type)
{
	const struct read_type *read = (const struct read_type *)type;
	struct source_member *members =
		arena_alloc(&read->part->reader->arena, btf_vlen(read->raw), sizeof(*members));
	for (uint32_t i = 0; i < btf_vlen(read->raw); i++) {
		const struct btf_member *raw = &btf_members(read->raw)[i];
		const char *name = name_at(read->part, raw->name_off);
		members[i] = (struct source_member){ *name ? name : NULL, read_type(read->part, raw->type),
						     btf_member_bit_offset(read->raw, i),
						     .bit_size = btf_member_bitfield_size(read->raw, i) };
		if (members[i].bit_size > 64 ||
		    (members[i].bit_size && !source_type_is_integral(members[i].type)))
			members[i] = (struct source_member){ members[i].name, .type = &opaque_type };
	}
	type->members = members;
	type->member_count = btf_vlen(read->raw);
}

static void read_integer(const struct btf_type *raw, struct source_type *type)
{
	bool is_whole = !btf_int_offset(raw) && btf_int_bits(raw) == 8 * raw->size && raw->size <= 16 &&
			__builtin_popcount(raw->size) == 1;
	type->kind = !is_whole				    ? SOURCE_OPAQUE
		     : btf_int_encoding(raw) & BTF_INT_BOOL ? SOURCE_BOOL
							    : SOURCE_INTEGER;
	type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
	type->is_character = raw->size == 1 && !strcmp(type->name, "char");
}

static void read_enum(struct part *part, const struct btf_type *raw, struct source_type *type)
{
	struct arena *output = part->reader->output;
	if (raw->size > 8 || __builtin_popcount(raw->size) != 1)
		return;
	type->kind = SOURCE_ENUM;
	type->is_signed = btf_kflag(raw);
	struct enumerator *enumerators = arena_alloc(output, btf_vlen(raw), sizeof(*enumerators));
	unsigned spare = 64 - 8 * raw->size;
	for (uint32_t i = 0; i < btf_vlen(raw); i++) {
		/* An enumerator is a name and one 32-bit word, or two. Linux's headers lack the latter before
		 * 6.0. */
		bool is_wide = btf_is_enum64(raw);
		const uint32_t *words = (const uint32_t *)btf_enum(raw) + (size_t)i * (is_wide ? 3 : 2);
		uint64_t high = (is_wide ? (uint64_t)words[2] << 32 | words[1] : (uint64_t)(int32_t)words[1])
				<< spare;
		const char *name = name_at(part, words[0]);
		enumerators[i] =
			(struct enumerator){ arena_strdup(output, name),
					     .value = type->is_signed ? (uint64_t)((int64_t)high >> spare)
								      : high >> spare };
	}
	struct type recorded = { btf_vlen(raw) ? TYPE_ENUM : TYPE_INTEGER, raw->size, type->is_signed,
				 .count = btf_vlen(raw), .enumerators = enumerators };
	type->recorded = arena_copy(output, &recorded, 1, sizeof(recorded));
}

static struct source_type pointer_to(const struct source_type *target, struct arena *arena)
{
	bool follows_star = target->name[0] && target->name[strlen(target->name) - 1] == '*';
	return (struct source_type){ SOURCE_POINTER,
				     sizeof(uint64_t),
				     .is_hex = true,
				     .is_text = target->is_character,
				     .name = arena_format(arena, "%s%s*", target->name,
							  follows_star ? "" : " "),
				     .target = target };
}

static void read_array(struct part *part, const struct btf_array *raw, struct source_type *type)
{
	const struct source_type *element = read_type(part, raw->type);
	int stem = (int)strcspn(element->name, "[");
	source_type_make_array(type, element, raw->nelems);
	type->name = arena_format(&part->reader->arena, "%.*s[%.0u]%s", stem, element->name, raw->nelems,
				  element->name + stem);
}

/* A typedef or a qualifier: the type behind it, by another name. */
static void read_alias(struct part *part, const struct btf_type *raw, struct read_type *read)
{
	const char *name = read->type.name;
	const struct source_type *behind = read_type(part, raw->type);
	if (behind->reader)
		*read = *(const struct read_type *)behind;
	else
		read->type = *behind;
	if (btf_is_typedef(raw))
		read->type.name = name;
	else if (btf_is_const(raw) && behind->kind != SOURCE_POINTER &&
		 strncmp(behind->name, "const ", 6) != 0)
		read->type.name = arena_format(&part->reader->arena, "const %s", behind->name);
}

static void read_record(struct part *part, const struct btf_type *raw, struct read_type *read)
{
	struct source_type *type = &read->type;
	type->kind = SOURCE_STRUCT;
	type->is_incomplete = btf_is_fwd(raw);
	type->is_union = btf_is_fwd(raw) ? btf_kflag(raw) : btf_is_union(raw);
	type->size = btf_is_fwd(raw) ? 0 : raw->size;
	static const struct type_reader lazily = { .read_members = read_members };
	type->reader = btf_is_fwd(raw) ? NULL : &lazily;
	type->name = arena_format(&part->reader->arena, "%s %s", type->is_union ? "union" : "struct",
				  *type->name ? type->name : "{...}");
}

static void fill_type(struct part *part, const struct btf_type *raw, struct read_type *read)
{
	struct source_type *type = &read->type;
	struct arena *arena = &part->reader->arena;
	if (btf_is_int(raw) || btf_is_float(raw) || btf_is_any_enum(raw))
		type->size = raw->size;
	if (btf_is_int(raw)) {
		read_integer(raw, type);
	} else if (btf_is_float(raw) && (raw->size == 4 || raw->size == 8)) {
		type->kind = SOURCE_FLOAT;
	} else if (btf_is_any_enum(raw)) {
		read_enum(part, raw, type);
		type->name = arena_format(arena, "enum %s", *type->name ? type->name : "{...}");
	} else if (btf_is_ptr(raw)) {
		*type = pointer_to(read_type(part, raw->type), arena);
	} else if (btf_is_array(raw)) {
		read_array(part, btf_array(raw), type);
	} else if (btf_is_composite(raw) || btf_is_fwd(raw)) {
		read_record(part, raw, read);
	} else if (btf_is_typedef(raw) || btf_is_mod(raw)) {
		read_alias(part, raw, read);
	} else if (btf_is_func_proto(raw)) {
		type->name = "function";
	}
}

static const struct source_type *read_type(struct part *part, uint32_t id)
{
	struct btf_reader *reader = part->reader;
	const struct btf_type *raw = btf__type_by_id(part->btf, id);
	struct read_type *read = (struct read_type *)map_get(&part->types, id);
	if (read)
		return &read->type;
	if (!id || !raw || reader->depth == DEPTH_LIMIT)
		return id ? &opaque_type : &void_type;
	read = arena_new(&reader->arena, struct read_type);
	*read = (struct read_type){ { SOURCE_OPAQUE, .name = name_at(part, raw->name_off) }, part, raw };
	reader->depth++;
	fill_type(part, raw, read);
	reader->depth--;
	map_put(&part->types, id, (uintptr_t)read);
	return &read->type;
}

/* Returns the id of the one type of that name and of a kind in the mask; for a function, of its prototype.
 * Returns 0 if the part itself has none, or several. */
static uint32_t find_own(const struct part *part, const char *name, uint32_t kinds)
{
	const struct btf *base = btf__base_btf(part->btf);
	uint32_t found = 0;
	for (uint32_t id = base ? btf__type_cnt(base) : 1, end = btf__type_cnt(part->btf); id < end; id++) {
		const struct btf_type *raw = btf__type_by_id(part->btf, id);
		if (!(kinds >> btf_kind(raw) & 1) || strcmp(name_at(part, raw->name_off), name) != 0)
			continue;
		uint32_t meant = btf_is_func(raw) ? raw->type : id;
		if (found && (btf_is_func(raw) || btf_is_composite(raw)) && found != meant)
			return 0;
		found = meant;
	}
	return found;
}

static uint32_t find_function(const struct part *part, const char *name)
{
	return part->btf ? find_own(part, name, 1U << BTF_KIND_FUNC) : 0;
}

bool btf_read_function(struct btf_reader *reader, const char *module, const char *name,
		       struct prototype *prototype)
{
	struct part *part = part_of(reader, module);
	uint32_t id = find_function(part, name);
	const struct btf_type *func_proto = id ? btf__type_by_id(part->btf, id) : NULL;
	if (!func_proto || !btf_is_func_proto(func_proto))
		return false;
	struct prototype_parameter *parameters =
		arena_alloc(&reader->arena, btf_vlen(func_proto), sizeof(*parameters));
	prototype->result = read_type(part, func_proto->type);
	prototype->has_parameters = true;
	prototype->parameters = parameters;
	for (uint32_t i = 0; i < btf_vlen(func_proto); i++) {
		const struct btf_param *raw = &btf_params(func_proto)[i];
		const char *own_name = name_at(part, raw->name_off);
		prototype->takes_more = !raw->type;
		if (raw->type)
			parameters[prototype->parameter_count++] = (struct prototype_parameter){
				*own_name ? own_name : arena_format(&reader->arena, "arg%u", i + 1),
				.type = read_type(part, raw->type)
			};
	}
	return true;
}

/* Takes a leading word off the text. */
static bool take_word(char **text, const char *word)
{
	size_t length = strlen(word);
	bool is_there = !strncmp(*text, word, length) && (*text)[length] == ' ';
	*text += is_there ? length + 1 : 0;
	return is_there;
}

const struct source_type *btf_read_spelled_type(struct btf_reader *reader, const char *module,
						const char *spelling)
{
	char *name = arena_strndup(&reader->arena, spelling, strcspn(spelling, "*"));
	for (size_t length = strlen(name); length && name[length - 1] == ' ';)
		name[--length] = '\0';
	while (take_word(&name, "const") || take_word(&name, "volatile"))
		continue;
	uint32_t kinds = take_word(&name, "struct")  ? 1U << BTF_KIND_STRUCT
			 : take_word(&name, "union") ? 1U << BTF_KIND_UNION
			 : take_word(&name, "enum")  ? 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64
						     : 1U << BTF_KIND_INT | 1U << BTF_KIND_TYPEDEF;
	const struct source_type *type = strcmp(name, "void") ? NULL : &void_type;
	for (int pass = !module; pass < 2 && !type; pass++) {
		struct part *part = part_of(reader, pass ? NULL : module);
		uint32_t id = part->btf ? find_own(part, name, kinds) : 0;
		type = id ? read_type(part, id) : NULL;
	}
	for (const char *at = spelling; type && (at = strchr(at, '*')); at++)
		type = source_type_new(&reader->arena, pointer_to(type, &reader->arena));
	return type;
}
