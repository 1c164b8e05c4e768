/* AT&T syntax: $-1, %r8b, %xmm0, -8(%rbp), (%rax,%rdx,8), table+8(%rip), %fs:counter@tpoff. */
#include "arch/x86_64/operand_att.h"

#include <ctype.h>
#include <string.h>

#include "arch/abi.h"
#include "machine/machine.h"

struct parser {
	const char *at;
	operand_symbol *find;
	void *context;
	op_list *ops;
	bool has_symbol;
};

static bool accept(struct parser *parser, const char *text)
{
	parser->at += strspn(parser->at, " ");
	if (strncmp(parser->at, text, strlen(text)) != 0)
		return false;
	parser->at += strlen(text);
	return true;
}

static char *take_name(struct parser *parser)
{
	const char *start = parser->at;
	while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
		parser->at++;
	return xstrndup(start, (size_t)(parser->at - start));
}

/* Begins after the '%'. The argument has its own size, so only %ah and its like need a `shift`. */
static bool parse_register(struct parser *parser, struct abi_register *found, unsigned *shift)
{
	scoped_free char *name = take_name(parser);
	size_t length = strlen(name);
	*shift = length == 2 && name[1] == 'h' ? 8 : 0;
	if (length == 2 && strchr("abcd", name[0]) && strchr("lh", name[1]))
		name[1] = 'x';
	else if (length >= 3 &&
		 (name[0] == 'r' && isdigit((unsigned char)name[1]) ? strchr("bwl", name[length - 1]) != NULL
								    : name[length - 1] == 'l'))
		name[length - 1] = 0;
	return !error_drop(native_abi.find_register(name, found));
}

bool operand_is_register(const char *word)
{
	struct parser parser = { .at = word };
	struct abi_register found;
	unsigned shift;
	return isalpha((unsigned char)*word) && parse_register(&parser, &found, &shift) && !*parser.at;
}

/* Pushes a sum of numbers and at most one symbol; 0 if there is none. */
static bool parse_sum(struct parser *parser)
{
	uint64_t sum = 0;
	for (bool is_first = true;; is_first = false) {
		bool is_negative = accept(parser, "-");
		if (!is_negative && !accept(parser, "+") && (!is_first || !*parser->at || *parser->at == '('))
			break;
		if (isdigit((unsigned char)*parser->at)) {
			char *end;
			uint64_t number = strtoull(parser->at, &end, 0);
			sum += is_negative ? -number : number;
			parser->at = end;
			continue;
		}
		scoped_free char *name = take_name(parser);
		bool is_thread_local = accept(parser, "@tpoff") || accept(parser, "@TPOFF");
		if (is_negative || parser->has_symbol ||
		    !parser->find(parser->context, name, is_thread_local, parser->ops))
			return false;
		parser->has_symbol = true;
	}
	ops_add(parser->ops, OP_CONSTANT, .value = (int64_t)sum);
	if (parser->has_symbol)
		ops_add(parser->ops, OP_ADD);
	return true;
}

static bool add_register(struct parser *parser, bool is_index, struct operand_place *place)
{
	struct abi_register found;
	unsigned shift;
	if (!parse_register(parser, &found, &shift) || found.is_vector)
		return false;
	/* sym(%rip) is the symbol's address. */
	if (found.number == MACHINE_PROGRAM_COUNTER)
		return parser->has_symbol;
	place->is_on_stack = !is_index && !parser->has_symbol && found.number == native_abi.stack_pointer;
	ops_add(parser->ops, OP_REGISTER, .index = found.number);
	if (found.size == 4)
		ops_add(parser->ops, OP_EXTEND, .size = 32);
	if (is_index && accept(parser, ",")) {
		char *end;
		ops_add(parser->ops, OP_CONSTANT, .value = strtol(parser->at, &end, 10));
		ops_add(parser->ops, OP_MULTIPLY);
		parser->at = end;
	}
	ops_add(parser->ops, OP_ADD);
	return true;
}

static bool parse_memory(struct parser *parser, struct operand_place *place)
{
	bool is_of_thread = accept(parser, "%fs:");
	if (!parse_sum(parser))
		return false;
	if (accept(parser, "(") &&
	    ((accept(parser, "%") && !add_register(parser, false, place)) ||
	     (accept(parser, ",") && !(accept(parser, "%") && add_register(parser, true, place))) ||
	     !accept(parser, ")")))
		return false;
	if (is_of_thread) {
		ops_add(parser->ops, OP_CONTEXT, .index = CONTEXT_THREAD_POINTER);
		ops_add(parser->ops, OP_ADD);
	}
	return true;
}

static bool parse(struct parser *parser, struct operand_place *place)
{
	struct abi_register found;
	unsigned shift;
	if (accept(parser, "$"))
		return parse_sum(parser);
	if (strchr(parser->at, ':') || !accept(parser, "%")) {
		place->kind = OPERAND_MEMORY;
		return *parser->at && parse_memory(parser, place);
	}
	if (!parse_register(parser, &found, &shift))
		return false;
	*place = (struct operand_place){ found.is_vector ? OPERAND_VECTOR : OPERAND_WORD, found.number,
					 false };
	ops_add(parser->ops, OP_REGISTER, .index = found.number);
	if (shift) {
		ops_add(parser->ops, OP_CONSTANT, .value = shift);
		ops_add(parser->ops, OP_SHIFT_RIGHT);
	}
	return true;
}

bool operand_parse_att(const char *text, operand_symbol *find, void *context, op_list *ops,
		       struct operand_place *place)
{
	struct parser parser = { text, find, context, ops, false };
	*place = (struct operand_place){ OPERAND_WORD, 0, false };
	return parse(&parser, place) && !*parser.at;
}
