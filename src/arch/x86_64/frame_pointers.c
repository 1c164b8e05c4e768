#include "arch/frame_pointers.h"

#include "arch/instruction.h"

#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define COPY_RSP_TO_RBP "\x48\x89\xe5"
#define POP_RBP 0x5d
#define LEAVE 0xc9

static bool take_if(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) && cursor_take(code, size);
}

void frame_pointer_rules(struct cursor function, uint64_t entry,
			 void (*visit)(void *context, uint64_t address, const struct walk_rule *rule),
			 void *context)
{
	const struct walk_rule unmade = walk_rule_plain(MACHINE_STACK_POINTER, MACHINE_CALL_PUSHES);
	const struct walk_rule pushed = walk_rule_linked(MACHINE_STACK_POINTER);
	const struct walk_rule made = walk_rule_linked(MACHINE_FRAME_POINTER);
	struct cursor code = function;
	take_if(&code, END_BRANCH);
	if (!take_if(&code, PUSH_RBP) || !take_if(&code, COPY_RSP_TO_RBP))
		return;
	uint64_t address = entry + (uint64_t)(code.at - function.at);
	visit(context, entry, &unmade);
	visit(context, address - strlen(COPY_RSP_TO_RBP), &pushed);
	/* An epilogue lasts from the instruction that restores rbp to the return, or the tail call. */
	struct decoder *decoder = decoder_create();
	struct instruction instruction;
	for (bool has_left = false; cursor_left(&code); address = instruction.end) {
		if (!decoder_decode(decoder, code.at, cursor_left(&code), address, &instruction)) {
			visit(context, address, &(struct walk_rule){ .kind = RULE_UNSUPPORTED });
			break;
		}
		visit(context, address, has_left ? &unmade : &made);
		uint8_t opcode = *cursor_take(&code, instruction.end - address);
		has_left = (has_left || opcode == POP_RBP || opcode == LEAVE) &&
			   instruction_goes_on(&instruction);
	}
	decoder_destroy(decoder);
}
