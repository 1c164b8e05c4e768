/*
 * Spells tests of an event's fields for kernel/probes/pushdown.h. The kernel compares a field in its raw size
 * and signedness, which are not always those that the trace gives it.
 */
#include "kernel/prefilter.h"

#include <ctype.h>
#include <inttypes.h>

#include "kernel/probes/pushdown.h"

static const struct kernel_field thread_id = { "common_pid", "int", .size = 4, .is_signed = true };

struct event_target {
	struct pushdown_target target;
	const struct conversion *conversion;
	bool has_inner_ids;
};

/* The kernel's field at this address, if it is recorded unchanged and as that kind of type; else NULL. */
static const struct kernel_field *field_at(const struct event_target *event, const struct term *address,
					   enum type_kind kind, uint32_t size)
{
	if (address->kind != TERM_REGISTER)
		return NULL;
	const struct field_converter *converter = &event->conversion->converters[address->index];
	const struct type *type = event->conversion->fields[address->index].type;
	bool is_unchanged = converter->kind == CONVERT_COPY ||
			    (converter->kind == CONVERT_TEXT && converter->raw->storage != KERNEL_TRAILING);
	return is_unchanged && type->kind == kind && type->size == size ? converter->raw : NULL;
}

/* An integer field, as the filter reads it. */
struct subject {
	const struct kernel_field *raw; /* NULL if the term is anything else */
	const struct type *type;
};

static struct subject subject_of(const struct event_target *event, const struct term *term)
{
	bool is_signed = term->kind == TERM_BITS && (term->flags & OP_SIGNED) && !term->number;
	const struct term *leaf = is_signed ? term->left : term;
	struct subject subject = { 0 };
	uint32_t size = leaf->kind == TERM_LOAD ? leaf->size : thread_id.size;
	if (leaf->kind == TERM_LOAD && !leaf->number)
		subject.raw = field_at(event, leaf->left, TYPE_INTEGER, size);
	else if (leaf->kind == TERM_CONTEXT && leaf->index == CONTEXT_TID && !event->has_inner_ids)
		subject.raw = &thread_id;
	if (!subject.raw || (is_signed && term->size != 8 * size))
		return (struct subject){ 0 };
	subject.type = type_integer(size, is_signed);
	return subject;
}

static const char *compare_number(struct subject subject, uint32_t outcomes, int64_t number,
				  struct arena *arena)
{
	const struct kernel_field *raw = subject.raw;
	unsigned bits = subject.type->size * 8;
	bool can_be_negative = subject.type->is_signed || bits == 64;
	int64_t most = (int64_t)(UINT64_MAX >> (64 - bits + can_be_negative));
	if (number > most || number < (can_be_negative ? -most - 1 : 0))
		return NULL;
	if (raw->size == subject.type->size && raw->is_signed == can_be_negative)
		return arena_format(arena, "%s %s %" PRId64, raw->name, pushdown_operators[outcomes], number);
	if (raw->is_signed)
		return NULL;
	/* The two agree on raw values up to `most`. Any other is let through. */
	const char *beyond = arena_format(arena, "%s > %" PRId64, raw->name, most);
	if (number < 0)
		return outcomes & OUTCOME_GREATER ? NULL : beyond;
	return arena_format(arena, "(%s %s %" PRId64 " || %s)", raw->name, pushdown_operators[outcomes],
			    number, beyond);
}

static const char *compare(struct pushdown_target *target, const struct term *value, uint32_t outcomes,
			   int64_t number, bool is_signed, uint32_t *slot)
{
	(void)slot;
	bool tests_bits = value->kind == TERM_AND_BITS && value->right->kind == TERM_CONSTANT && !number &&
			  outcomes == (OUTCOME_LESS | OUTCOME_GREATER);
	struct subject subject = subject_of((struct event_target *)target, tests_bits ? value->left : value);
	if (!subject.raw)
		return NULL;
	if (!is_signed)
		return subject.raw->is_signed || subject.type->is_signed ||
				       subject.raw->size != sizeof(number) ||
				       subject.type->size != sizeof(number)
			       ? NULL
			       : arena_format(target->arena, "%s %s %" PRIu64, subject.raw->name,
					      pushdown_operators[outcomes], number);
	if (!tests_bits)
		return compare_number(subject, outcomes, number, target->arena);
	int64_t mask = value->right->number;
	return (uint64_t)mask >> (subject.type->size * 8 - 1)
		       ? NULL
		       : arena_format(target->arena, "%s & %" PRId64, subject.raw->name, mask);
}

/* Only whole text or a beginning is tested, since the kernel's other patterns have quirks. */
static const char *match(struct pushdown_target *target, const struct term *term, bool truth, uint32_t *slot)
{
	(void)slot;
	const struct kernel_field *raw = field_at((struct event_target *)target, term->left, TYPE_STRING, 0);
	const char *pattern =
		arena_strndup(target->arena, (const char *)(term->op + 1), (size_t)term->op->value);
	size_t plain = 0;
	while (isalnum((unsigned char)pattern[plain]) || (pattern[plain] && strchr("_-./:", pattern[plain])))
		plain++;
	if (!raw || !plain || plain > PUSHDOWN_PATTERN_LIMIT)
		return NULL;
	if (!pattern[plain])
		return arena_format(target->arena, "%s %s \"%s\"", raw->name, truth ? "==" : "!=", pattern);
	if (!strcmp(pattern + plain, "*") && truth && !isdigit((unsigned char)*pattern))
		return arena_format(target->arena, "%s ~ \"%s\"", raw->name, pattern);
	return NULL;
}

const char *kernel_prefilter(struct program filter, const struct conversion *conversion, bool has_inner_ids,
			     struct arena *arena)
{
	struct event_target event = { { arena, compare, match }, conversion, has_inner_ids };
	const struct pushdown *pushdown = pushdown_for_target(&event.target, filter);
	return pushdown ? pushdown_text(pushdown, NULL, arena) : NULL;
}
