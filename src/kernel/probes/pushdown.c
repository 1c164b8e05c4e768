#include "kernel/probes/pushdown.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Both sides of an operator; or else a test of one slot. */
struct pushdown {
	const char *text; /* "&&", or like "> 5" */
	const struct pushdown *left;
	const struct pushdown *right;
	uint32_t slot;
};

struct probe_target {
	struct pushdown_target target;
	struct fetches *fetches;
	bool reads_memory;
};

const char *const pushdown_operators[] = { NULL, "<", "==", "<=", ">", "!=", ">=", NULL };

/* The kernel compares in the field's own type, so the constant must be one of that type's values. */
static bool fits(int64_t number, uint32_t bits, bool is_signed)
{
	unsigned spare = 64 - bits;
	uint64_t high = (uint64_t)number << spare;
	return number == (is_signed ? (int64_t)high >> spare : (int64_t)(high >> spare));
}

static const char *compare(struct pushdown_target *target, const struct term *value, uint32_t outcomes,
			   int64_t number, bool is_signed_order, uint32_t *slot)
{
	const struct probe_target *probe = (struct probe_target *)target;
	struct fetches *fetches = probe->fetches;
	const struct term *leaf = value->kind == TERM_BITS ? value->left : value;
	uint32_t leaf_bits = leaf->kind == TERM_LOAD ? 8 * leaf->size : 64;
	uint32_t bits = leaf == value ? leaf_bits : value->size;
	bool is_signed = bits == 64 ? is_signed_order : leaf != value && (value->flags & OP_SIGNED);
	bool is_whole = (bits == 8 || bits == 16 || bits == 32 || bits == 64) && bits <= leaf_bits &&
			(leaf == value || !value->number);
	struct spelling spelling;
	bool is_fetched = leaf->kind == TERM_REGISTER || (leaf->kind == TERM_LOAD && probe->reads_memory);
	if (!is_fetched || !is_whole || !fits(number, bits, is_signed) || (is_signed && !is_signed_order) ||
	    error_drop(spell_leaf(fetches->dialect, leaf, fetches->arena, &spelling)) || !spelling.text ||
	    spelling.addend ||
	    error_drop(fetches_add_word(fetches, spelling,
					arena_format(fetches->arena, "%c%u", "us"[is_signed], bits), slot)))
		return NULL;
	return arena_format(fetches->arena, is_signed ? "%s %" PRId64 : "%s %" PRIu64,
			    pushdown_operators[outcomes], number);
}

/* Only a plain beginning is tested: the kernel's globs differ, and its text may run past an array's end. */
static const char *match(struct pushdown_target *target, const struct term *term, bool truth, uint32_t *slot)
{
	const struct probe_target *probe = (struct probe_target *)target;
	const char *pattern = (const char *)(term->op + 1);
	int length = 0;
	while (length < MIN(term->op->value, PUSHDOWN_PATTERN_LIMIT) && pattern[length] &&
	       (isalpha((unsigned char)pattern[length]) ||
		strchr(length ? "0123456789_./-" : "_./", pattern[length])))
		length++;
	/* The kernel tests a string, which counted or wide text is not. */
	if (!truth || !length || (term->flags & (OP_COUNTED | OP_WIDE)) || !probe->reads_memory ||
	    error_drop(fetches_add_text(probe->fetches, term->left, slot)))
		return NULL;
	return arena_format(target->arena, "~ \"%.*s*\"", length, pattern);
}

/* The kernel's test for a term that is neither a negation nor a conjunction or disjunction. */
static const char *spell_test(struct pushdown_target *target, const struct term *term, bool truth,
			      uint32_t *slot)
{
	if (term->kind == TERM_MATCH)
		return target->match(target, term, truth, slot);
	if (term->kind != TERM_COMPARE)
		return target->compare(target, term, truth ? OUTCOME_LESS | OUTCOME_GREATER : OUTCOME_EQUAL,
				       0, true, slot);
	const struct term *value = term->left;
	const struct term *constant = term->right;
	uint32_t outcomes = (truth ? term->index : ~term->index) % OUTCOME_UNORDERED;
	if (value->kind == TERM_CONSTANT) {
		value = term->right;
		constant = term->left;
		outcomes = outcomes_mirrored(outcomes);
	}
	if (constant->kind != TERM_CONSTANT || !pushdown_operators[outcomes])
		return NULL;
	return target->compare(target, value, outcomes, constant->number, term->flags & OP_SIGNED, slot);
}

/* A test that holds wherever the term has that truth, or NULL. */
static const struct pushdown *implied(struct pushdown_target *target, const struct term *term, bool truth)
{
	struct pushdown made = { 0 };
	if (term->kind == TERM_IS_ZERO)
		return implied(target, term->left, !truth);
	if (term->kind == TERM_AND || term->kind == TERM_OR) {
		bool needs_both = (term->kind == TERM_AND) == truth;
		made.text = needs_both ? "&&" : "||";
		made.left = implied(target, term->left, truth);
		made.right = made.left || needs_both ? implied(target, term->right, truth) : NULL;
		if (!made.left || !made.right)
			return needs_both ? made.left ?: made.right : NULL;
	} else {
		made.text = spell_test(target, term, truth, &made.slot);
	}
	return made.text ? arena_copy(target->arena, &made, 1, sizeof(made)) : NULL;
}

const struct pushdown *pushdown_for_target(struct pushdown_target *target, struct program filter)
{
	scoped(arena_deinit) struct arena scratch = { 0 };
	const struct term *result = terms_of(filter, &scratch).result;
	return result ? implied(target, result, true) : NULL;
}

const struct pushdown *pushdown_create(struct fetches *fetches, struct program filter, bool reads_memory)
{
	struct probe_target probe = { { fetches->arena, compare, match }, fetches, reads_memory };
	return pushdown_for_target(&probe.target, filter);
}

const char *pushdown_text(const struct pushdown *pushdown, const struct fetch_table *table,
			  struct arena *arena)
{
	if (pushdown->left)
		return arena_format(arena, "(%s %s %s)", pushdown_text(pushdown->left, table, arena),
				    pushdown->text, pushdown_text(pushdown->right, table, arena));
	return table ? arena_format(arena, "v%zu %s", table->slots[pushdown->slot].position, pushdown->text)
		     : pushdown->text;
}
