#include "arch/analysis/sweep.h"

#include "arch/analysis/idioms.h"

void sweep_add_target(struct scan *scan, uint64_t address)
{
	code_mark(scan->code, MARK_TARGET, address);
	if (code_spans(scan->code, address) && !code_has(scan->code, MARK_COVERED, address))
		vec_push(&scan->seeds, address);
}

static void note_relative_operand(struct scan *scan, const struct instruction *instruction)
{
	struct code *code = scan->code;
	struct code_edge edge = { instruction->address, instruction->target };
	code_mark_address_taken(code, edge.to);
	if (!(instruction->traits & TRAIT_TAKES_ADDRESS)) {
		/* These instructions are also read as data, so they must not change. */
		if (code_has(code, MARK_COVERED, edge.to))
			code_mark_range(code, MARK_PINNED, edge.to, edge.to + sizeof(uint64_t));
		return;
	}
	code_mark(code, MARK_LABEL, edge.to);
	if (code_spans(code, edge.to))
		vec_push(&scan->labels, edge);
	if (!code_may_be_table(code, edge.to))
		return;
	vec_push(&scan->offset_tables, edge);
	if (idiom_is_table_use(code, instruction))
		vec_push(&scan->certain_tables, edge.to);
}

static void note_absolute_operands(struct scan *scan, const struct instruction *instruction)
{
	code_mark_label(scan->code, (uint64_t)instruction->immediate);
	if (instruction->traits & TRAIT_RELATIVE)
		return;
	code_mark_address_taken(scan->code, (uint64_t)instruction->displacement);
	if (instruction->traits & TRAIT_WORD_TABLE)
		vec_push(&scan->word_tables,
			 (struct code_edge){ instruction->address, (uint64_t)instruction->displacement });
}

static void note_flow(struct scan *scan, struct region *region, const struct instruction *instruction)
{
	struct code *code = scan->code;
	switch (instruction->flow) {
	case FLOW_BRANCH:
	case FLOW_JUMP:
		if (instruction->target >= region->start && instruction->target < region->end) {
			code_mark(code, MARK_TARGET, instruction->target);
			break;
		}
		sweep_add_target(scan, instruction->target);
		vec_push(&code->edges, (struct code_edge){ instruction->address, instruction->target });
		break;
	case FLOW_CALL:
		sweep_add_target(scan, instruction->target);
		code_mark(code, MARK_ENTRY, instruction->target);
		code_mark(code, MARK_FROM_OUTSIDE, instruction->target);
		code_mark(code, MARK_TARGET, instruction->end);
		break;
	case FLOW_INDIRECT_CALL:
		code_mark(code, MARK_TARGET, instruction->end);
		break;
	case FLOW_INDIRECT_JUMP:
		vec_push(&scan->indirect_jumps, instruction->address);
		break;
	case FLOW_SYSCALL:
		vec_push(&code->scanned_syscalls,
			 (struct code_syscall){ .address = instruction->address, .next = instruction->end });
		break;
	default:
		break;
	}
}

void sweep_unknown(struct code *code, uint64_t start, uint64_t end)
{
	struct instruction instruction;
	for (uint64_t at = start; at < end;) {
		if (!code_decode(code, at, &instruction)) {
			at++;
			continue;
		}
		if (instruction_is_direct(&instruction) || (instruction.traits & TRAIT_RELATIVE))
			code_mark_address_taken(code, instruction.target);
		at = instruction.end;
	}
}

void sweep_region(struct scan *scan, struct region *region)
{
	struct code *code = scan->code;
	struct cursor bytes = described_bytes(&code->description, region->start);
	bool falls_out = true;
	struct instruction instruction;
	for (uint64_t at = region->start; at < region->end; at = instruction.end) {
		size_t offset = at - region->start;
		if (!decoder_decode(code->decoder, bytes.at + offset, cursor_left(&bytes) - offset, at,
				    &instruction) ||
		    instruction.end > region->end) {
			region->is_damaged = region->is_opaque = true;
			sweep_unknown(code, at, region->end);
			return;
		}
		code_mark(code, MARK_START, at);
		if (instruction.flow != FLOW_NEXT)
			note_flow(scan, region, &instruction);
		if (instruction.traits & TRAIT_RELATIVE)
			note_relative_operand(scan, &instruction);
		if (code->description.has_fixed_address)
			note_absolute_operands(scan, &instruction);
		/* A call that ends a function does not return. */
		if (!(instruction.traits & TRAIT_FILLER))
			falls_out = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH ||
				    instruction.flow == FLOW_SYSCALL;
	}
	if (falls_out && !code_has(code, MARK_PINNED, region->start)) {
		vec_push(&code->edges, (struct code_edge){ region->end - 1, region->end });
		if (!code_has(code, MARK_COVERED, region->end))
			vec_push(&scan->seeds, region->end);
	}
}
