/*
 * Parses the types of TSDL. A name is visible in the block that defines it and in the blocks inside. Each
 * block gets a number, and one hash table holds all names, keyed by that number and the name.
 */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "ctf/tsdl.h"
#include "model/type.h"

/* Stands in after an error. */
static const struct ctf_type no_type = { .kind = CTF_STRUCT, .alignment = 1 };

bool tsdl_enter(struct tsdl *parser)
{
	if (parser->depth == TSDL_DEPTH_LIMIT) {
		tsdl_refuse(parser, "types nest too deeply");
		return false;
	}
	parser->name_scopes[++parser->depth] = ++parser->metadata->last_name_scope;
	return true;
}

void tsdl_leave(struct tsdl *parser)
{
	parser->depth--;
}

/* `keyword` keeps the names of structs, variants and enums apart from aliases, whose keyword is "". */
static uint64_t name_key(size_t scope, const char *keyword, const char *name)
{
	return hash_text(hash_text(scope, keyword), name);
}

static const struct ctf_type *define(struct tsdl *parser, const char *keyword, const char *name,
				     const struct ctf_type *type)
{
	if (name && !parser->error)
		map_put(&parser->metadata->type_names,
			name_key(parser->name_scopes[parser->depth], keyword, name), (uintptr_t)type);
	return type;
}

static const struct ctf_type *look_up(struct tsdl *parser, const char *keyword, const char *name)
{
	for (size_t i = parser->depth + 1; name && i-- > 0;) {
		uintptr_t type = map_get(&parser->metadata->type_names,
					 name_key(parser->name_scopes[i], keyword, name));
		if (type)
			return (const struct ctf_type *)type;
	}
	tsdl_fail(parser, "unknown type '%s'", name ? name : keyword);
	return &no_type;
}

static const struct ctf_type *keep(struct tsdl *parser, const struct ctf_type *type)
{
	return arena_copy(&parser->metadata->arena, type, 1, sizeof(*type));
}

static uint32_t checked_alignment(struct tsdl *parser, uint64_t bits)
{
	if (!bits || (bits & (bits - 1)))
		tsdl_fail(parser, "%" PRIu64 " is no alignment", bits);
	else if (bits > CTF_ALIGNMENT_LIMIT)
		tsdl_refuse(parser, "the alignment is too large");
	return (uint32_t)bits;
}

static void set_attribute(struct tsdl *parser, struct ctf_type *type, const char *key,
			  struct tsdl_value value)
{
	if (!strcmp(key, "size") || !strcmp(key, "exp_dig") || !strcmp(key, "mant_dig")) {
		uint64_t bits = tsdl_number_of(parser, key, value);
		if (bits > CTF_BITS_LIMIT || (*key == 'e' && bits > CTF_EXPONENT_LIMIT))
			tsdl_refuse(parser, "the number has too many bits");
		type->bits += bits;
		type->exponent_bits = *key == 'e' ? bits : type->exponent_bits;
	} else if (!strcmp(key, "align")) {
		type->alignment = checked_alignment(parser, tsdl_number_of(parser, key, value));
	} else if (!strcmp(key, "signed")) {
		type->is_signed = value.number || !strcasecmp(value.text, "true");
	} else if (!strcmp(key, "byte_order")) {
		type->byte_order = tsdl_byte_order_of(parser, value);
	} else if (!strcmp(key, "base")) {
		type->is_hex = value.number == 16 || (*value.text && strchr("hxXp", *value.text));
	} else if (!strcmp(key, "encoding")) {
		type->is_character = strcasecmp(value.text, "none") != 0;
	} else if (!strcmp(key, "map") && !strncmp(value.text, "clock.", strlen("clock."))) {
		const char *name = value.text + strlen("clock.");
		type->clock = arena_strndup(&parser->metadata->arena, name, strcspn(name, "."));
	}
}

static const struct ctf_type *parse_scalar(struct tsdl *parser, enum ctf_kind kind)
{
	struct ctf_type type = { .kind = kind };
	for (bool has_body = tsdl_accept(parser, "{"); has_body && tsdl_block_continues(parser);) {
		const char *key = tsdl_take_text(parser);
		tsdl_expect(parser, "=");
		set_attribute(parser, &type, key, tsdl_value(parser));
		tsdl_expect(parser, ";");
	}
	if (kind == CTF_STRING || !type.alignment)
		type.alignment = kind == CTF_STRING || type.bits % 8 == 0 ? 8 : 1;
	if (kind == CTF_INTEGER && !type.bits)
		tsdl_fail(parser, "an integer has no size");
	if (kind == CTF_FLOAT && (!type.exponent_bits || type.bits <= type.exponent_bits))
		tsdl_fail(parser, "a floating-point number lacks exp_dig or mant_dig");
	return keep(parser, &type);
}

static const char *optional_name(struct tsdl *parser)
{
	return parser->token == TSDL_WORD ? tsdl_take_text(parser) : NULL;
}

static void parse_labels(struct tsdl *parser, struct ctf_type *type)
{
	scoped_vec VEC(struct ctf_label) labels = { 0 };
	for (uint64_t next = 0; tsdl_block_continues(parser);) {
		struct ctf_label label = { tsdl_take_text(parser), next, next };
		if (tsdl_accept(parser, "="))
			label.low = label.high = tsdl_number(parser);
		if (tsdl_accept(parser, "..."))
			label.high = tsdl_number(parser);
		next = label.high + 1;
		vec_push(&labels, label);
		if (!tsdl_sees(parser, "}"))
			tsdl_expect(parser, ",");
	}
	type->labels = arena_copy_vec(&parser->metadata->arena, &labels);
	type->count = labels.count;
}

static const struct ctf_type *parse_enum(struct tsdl *parser)
{
	const char *name = optional_name(parser);
	if (!tsdl_sees(parser, ":") && !tsdl_sees(parser, "{"))
		return look_up(parser, "enum", name);
	if (!tsdl_enter(parser))
		return &no_type;
	struct ctf_type type = *(tsdl_accept(parser, ":") ? tsdl_type(parser) : look_up(parser, "", "int"));
	tsdl_leave(parser);
	if (type.kind != CTF_INTEGER)
		tsdl_fail(parser, "an enum is not stored in an integer");
	type.kind = CTF_ENUM;
	tsdl_expect(parser, "{");
	parse_labels(parser, &type);
	return define(parser, "enum", name, keep(parser, &type));
}

/* The "[4][length]" after a name. */
static const struct ctf_type *parse_dimensions(struct tsdl *parser, const struct ctf_type *element)
{
	if (!tsdl_accept(parser, "[") || !tsdl_enter(parser))
		return element;
	struct ctf_type array = { .kind = CTF_ARRAY, .alignment = element->alignment };
	struct tsdl_value length = tsdl_value(parser);
	array.count = length.number;
	array.reference = length.is_number ? NULL : length.text;
	vec_for_each(setting, &parser->metadata->environment) {
		if (starts_with(length.text, "env.") && !setting->text &&
		    !strcmp(length.text + strlen("env."), setting->key)) {
			array.count = setting->number;
			array.reference = NULL;
		}
	}
	tsdl_expect(parser, "]");
	array.element = parse_dimensions(parser, element);
	tsdl_leave(parser);
	return keep(parser, &array);
}

/* A name, perhaps in brackets, with its dimensions or its width as a bit-field. */
static struct ctf_member parse_declarator(struct tsdl *parser, const struct ctf_type *type)
{
	size_t open = 0;
	while (tsdl_accept(parser, "("))
		open++;
	struct ctf_member member = { .identifier = tsdl_take_text(parser) };
	while (open && tsdl_accept(parser, ")"))
		open--;
	member.type = parse_dimensions(parser, type);
	while (open--)
		tsdl_expect(parser, ")");
	if (tsdl_accept(parser, ":")) {
		struct ctf_type narrow = *member.type;
		uint64_t bits = tsdl_number(parser);
		if (!ctf_kind_is_integer(narrow.kind) || !bits || bits > narrow.bits)
			tsdl_fail(parser, "'%s' cannot be a bit-field of that size", member.identifier);
		narrow.bits = bits;
		narrow.alignment = 1;
		member.type = keep(parser, &narrow);
	}
	return member;
}

static void parse_members(struct tsdl *parser, struct ctf_type *type)
{
	if (!tsdl_enter(parser))
		return;
	scoped_vec VEC(struct ctf_member) members = { 0 };
	while (tsdl_block_continues(parser)) {
		if (tsdl_accept(parser, ";") || tsdl_accept_alias(parser))
			continue;
		const struct ctf_type *base = tsdl_type(parser);
		if (tsdl_accept_typedef(parser, base))
			continue;
		for (bool more = !tsdl_sees(parser, ";"); more; more = tsdl_accept(parser, ","))
			vec_push(&members, parse_declarator(parser, base));
		tsdl_expect(parser, ";");
	}
	tsdl_leave(parser);
	type->members = arena_copy_vec(&parser->metadata->arena, &members);
	type->count = members.count;
}

static const struct ctf_type *parse_struct(struct tsdl *parser)
{
	const char *name = optional_name(parser);
	bool has_body = tsdl_accept(parser, "{");
	if (!has_body && !tsdl_sees(parser, "align"))
		return look_up(parser, "struct", name);
	struct ctf_type type = has_body ? no_type : *look_up(parser, "struct", name);
	if (has_body)
		parse_members(parser, &type);
	if (tsdl_accept(parser, "align")) {
		tsdl_expect(parser, "(");
		type.alignment = checked_alignment(parser, tsdl_number(parser));
		tsdl_expect(parser, ")");
	}
	for (size_t i = 0; i < type.count; i++)
		type.alignment = MAX(type.alignment, type.members[i].type->alignment);
	return define(parser, "struct", has_body ? name : NULL, keep(parser, &type));
}

static const struct ctf_type *parse_variant(struct tsdl *parser)
{
	const char *name = optional_name(parser);
	struct ctf_type type = { .kind = CTF_VARIANT, .alignment = 1 };
	if (tsdl_accept(parser, "<")) {
		type.reference = tsdl_path(parser);
		tsdl_expect(parser, ">");
	}
	if (tsdl_accept(parser, "{")) {
		parse_members(parser, &type);
		return define(parser, "variant", name, keep(parser, &type));
	}
	struct ctf_type named = *look_up(parser, "variant", name);
	if (type.reference)
		named.reference = type.reference;
	return keep(parser, &named);
}

static bool sees_c_type_word(const struct tsdl *parser)
{
	static const char *const words[] = { "char",   "short", "int",	 "long", "signed",   "unsigned",
					     "double", "float", "_Bool", "void", "_Complex", "_Imaginary" };
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (tsdl_sees(parser, words[i]))
			return true;
	}
	return false;
}

/* One identifier, or something like "unsigned long", and then any stars. "const" is no part of a name. */
static const char *parse_alias_name(struct tsdl *parser)
{
	scoped(buffer_deinit) struct buffer name = { 0 };
	tsdl_accept(parser, "const");
	bool is_of_c = sees_c_type_word(parser);
	do {
		if (!tsdl_accept(parser, "const"))
			buffer_format(&name, "%s%s", name.size ? " " : "", tsdl_take_text(parser));
	} while (tsdl_sees(parser, "const") || (is_of_c && sees_c_type_word(parser)));
	for (; tsdl_accept(parser, "*"); tsdl_accept(parser, "const"))
		buffer_append_text(&name, " *");
	return arena_strdup(&parser->metadata->arena, buffer_text(&name));
}

static const struct ctf_type *parse_specifier(struct tsdl *parser)
{
	if (tsdl_accept(parser, "integer"))
		return parse_scalar(parser, CTF_INTEGER);
	if (tsdl_accept(parser, "floating_point"))
		return parse_scalar(parser, CTF_FLOAT);
	if (tsdl_accept(parser, "string"))
		return parse_scalar(parser, CTF_STRING);
	if (tsdl_accept(parser, "enum"))
		return parse_enum(parser);
	if (tsdl_accept(parser, "struct"))
		return parse_struct(parser);
	if (tsdl_accept(parser, "variant"))
		return parse_variant(parser);
	return look_up(parser, "", parse_alias_name(parser));
}

const struct ctf_type *tsdl_type(struct tsdl *parser)
{
	tsdl_accept(parser, "const");
	const struct ctf_type *type = parse_specifier(parser);
	tsdl_accept(parser, "const");
	return type;
}

static void define_alias(struct tsdl *parser, const char *name, const struct ctf_type *type)
{
	bool is_bool = !strcmp(name, CTF_BOOL_TYPE);
	if (type->kind == CTF_ENUM && (is_bool || !strcmp(name, CTF_STATUS_TYPE))) {
		struct ctf_type special = *type;
		special.kind = is_bool ? CTF_BOOL : CTF_STATUS;
		type = keep(parser, &special);
	}
	bool is_text = !strcmp(name, CTF_TEXT_BYTE_TYPE);
	if (type->kind == CTF_INTEGER && (is_text || !strcmp(name, CTF_DATA_BYTE_TYPE))) {
		struct ctf_type byte = *type;
		byte.is_character = true;
		byte.byte_role = is_text ? BYTE_OF_TEXT : BYTE_OF_DATA;
		type = keep(parser, &byte);
	}
	const char *digit = strncmp(name, CTF_GUESSED_TYPE, strlen(CTF_GUESSED_TYPE))
				    ? ""
				    : name + strlen(CTF_GUESSED_TYPE);
	if (type->kind == CTF_INTEGER && type->bits == 64 && *digit > '0' &&
	    *digit < '0' + WIDTH_GUESS_COUNT) {
		struct ctf_type guessed = *type;
		guessed.guess = (uint8_t)(*digit - '0');
		type = keep(parser, &guessed);
	}
	define(parser, "", name, type);
}

static void parse_typedef_names(struct tsdl *parser, const struct ctf_type *type)
{
	do {
		struct ctf_member declared = parse_declarator(parser, type);
		define_alias(parser, declared.identifier, declared.type);
	} while (tsdl_accept(parser, ","));
	tsdl_expect(parser, ";");
}

bool tsdl_accept_typedef(struct tsdl *parser, const struct ctf_type *type)
{
	bool is_there = tsdl_accept(parser, "typedef");
	if (is_there)
		parse_typedef_names(parser, type);
	return is_there;
}

bool tsdl_accept_alias(struct tsdl *parser)
{
	if (tsdl_accept(parser, "typedef")) {
		parse_typedef_names(parser, tsdl_type(parser));
		return true;
	}
	if (!tsdl_accept(parser, "typealias"))
		return false;
	const struct ctf_type *type = parse_dimensions(parser, tsdl_type(parser));
	tsdl_expect(parser, ":=");
	do
		define_alias(parser, parse_alias_name(parser), type);
	while (tsdl_accept(parser, ","));
	tsdl_expect(parser, ";");
	return true;
}
