/*
 * Finds every address where control can arrive. Too many is safe, and only costs windows; one too few lets a
 * program jump into the middle of a patch.
 */
#include "arch/scan.h"

#include <string.h>

#include "arch/excerpts.h"
#include "arch/idioms.h"

/* From an instruction that may fault to where its handler goes on. */
#define FIXUP_DISTANCE_LIMIT 64

void scan_add_target(struct scan *scan, uint64_t address)
{
	code_mark(scan->code, MARK_TARGET, address);
	if (code_spans(scan->code, address) && !code_has(scan->code, MARK_COVERED, address))
		vec_push(&scan->seeds, address);
}

static void mark_label(struct code *code, uint64_t address)
{
	code_mark_taken(code, address);
	code_mark(code, MARK_LABEL, address);
}

static void note_relative_operand(struct scan *scan, const struct instruction *instruction)
{
	struct code *code = scan->code;
	struct code_link link = { instruction->address, instruction->target };
	code_mark_taken(code, link.to);
	if (!(instruction->traits & TRAIT_TAKES_ADDRESS)) {
		/* Instructions that are also read as data. */
		if (code_has(code, MARK_COVERED, link.to))
			code_mark_range(code, MARK_FIXED, link.to, link.to + sizeof(uint64_t));
		return;
	}
	code_mark(code, MARK_LABEL, link.to);
	if (code_spans(code, link.to))
		vec_push(&scan->labels, link);
	if (!code_may_be_table(code, link.to))
		return;
	vec_push(&scan->offset_tables, link);
	if (idiom_is_table_use(code, instruction))
		vec_push(&scan->certain_tables, link.to);
}

static void note_absolute_operands(struct scan *scan, const struct instruction *instruction)
{
	mark_label(scan->code, (uint64_t)instruction->immediate);
	if (instruction->traits & TRAIT_RELATIVE)
		return;
	code_mark_taken(scan->code, (uint64_t)instruction->displacement);
	if (instruction->traits & TRAIT_WORD_TABLE)
		vec_push(&scan->word_tables,
			 (struct code_link){ instruction->address, (uint64_t)instruction->displacement });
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
		scan_add_target(scan, instruction->target);
		vec_push(&code->links, (struct code_link){ instruction->address, instruction->target });
		break;
	case FLOW_CALL:
		scan_add_target(scan, instruction->target);
		code_mark(code, MARK_ENTRY, instruction->target);
		code_mark(code, MARK_FOREIGN, instruction->target);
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

/* Bytes that may or may not be code are never patched, but what they would jump to is respected. */
static void sweep_unknown(struct code *code, uint64_t start, uint64_t end)
{
	struct instruction instruction;
	for (uint64_t at = start; at < end;) {
		if (!code_decode(code, at, &instruction)) {
			at++;
			continue;
		}
		if (instruction_is_direct_jump(&instruction) || instruction.flow == FLOW_CALL ||
		    (instruction.traits & TRAIT_RELATIVE))
			code_mark_taken(code, instruction.target);
		at = instruction.end;
	}
}

void scan_region(struct scan *scan, struct region *region)
{
	struct code *code = scan->code;
	size_t size;
	const uint8_t *bytes = code_bytes_from(code, region->start, &size);
	bool falls_out = true;
	struct instruction instruction;
	for (uint64_t at = region->start; at < region->end; at = instruction.end) {
		size_t offset = at - region->start;
		if (!decoder_decode(code->decoder, bytes + offset, size - offset, at, &instruction) ||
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
	if (falls_out && !code_has(code, MARK_FIXED, region->start)) {
		vec_push(&code->links, (struct code_link){ region->end - 1, region->end });
		if (!code_has(code, MARK_COVERED, region->end))
			vec_push(&scan->seeds, region->end);
	}
}

static void sweep_gaps(struct code *code)
{
	vec_for_each(text, &code->scanned) {
		for (uint64_t at = text->start; at < text->end;) {
			uint64_t covered = code_next_marked(code, MARK_COVERED, at, text->end);
			sweep_unknown(code, at, covered);
			at = covered < text->end ? code_region_at(code, covered)->end : covered;
		}
	}
}

static void mark_stored_addresses(struct code *code)
{
	vec_for_each(pointer, &code->description.pointers)
		mark_label(code, *pointer);
	if (!code->description.has_fixed_address)
		return;
	vec_for_each(segment, &code->description.segments) {
		uint64_t word = 0;
		for (uint64_t at = -segment->address % sizeof(word); at + sizeof(word) <= segment->size;
		     at += sizeof(word)) {
			uint64_t before = word;
			memcpy(&word, segment->bytes + at, sizeof(word));
			code_mark_taken(code, word);
			/* One word may be chance. A table of faults has pairs: where, and where to go on. */
			if (word > before && word - before <= FIXUP_DISTANCE_LIMIT)
				code_mark(code, MARK_LABEL, word);
		}
	}
}

/* Fixes the instruction that holds the byte at `address`. */
static void fix_instruction_at(struct code *code, uint64_t address)
{
	for (uint64_t back = 0; back < INSTRUCTION_SIZE_LIMIT; back++) {
		if (code_has(code, MARK_START, address - back)) {
			code_mark_range(code, MARK_FIXED, address - back, address + 1);
			return;
		}
	}
}

/* A jump into an instruction, past a lock prefix say, starts a second stream; both stay as they are. */
static void fix_hidden_stream(struct code *code, uint64_t start)
{
	struct instruction instruction = { .end = start };
	fix_instruction_at(code, start);
	while (code_decode(code, instruction.end, &instruction)) {
		code_mark_range(code, MARK_FIXED, instruction.address, instruction.end);
		if (instruction_is_direct_jump(&instruction) || instruction.flow == FLOW_CALL)
			code_mark_taken(code, instruction.target);
		if (!instruction_goes_on(&instruction) || !code_has(code, MARK_COVERED, instruction.end))
			return;
		if (code_has(code, MARK_START, instruction.end) ||
		    code_has(code, MARK_TARGET, instruction.end))
			break;
	}
	code_mark_taken(code, instruction.end);
}

static void fix_overlaps(struct code *code, const struct code_range *range)
{
	for (uint64_t i = (range->start - code->low) / 64; i <= (range->end - code->low) / 64; i++) {
		const uint64_t *marks = code->marks[i];
		for (uint64_t inside = marks[MARK_TARGET] & marks[MARK_COVERED] & ~marks[MARK_START]; inside;
		     inside &= inside - 1)
			fix_hidden_stream(code, code->low + 64 * i + (uint64_t)__builtin_ctzll(inside));
	}
}

static void fix_described_ranges(struct code *code)
{
	vec_for_each(range, &code->description.fixed) {
		code_mark_range(code, MARK_FIXED, range->start, range->end);
		if (code_has(code, MARK_START, range->start))
			fix_instruction_at(code, range->start - 1);
	}
}

/* Unwinders know a signal frame by its bytes, and musl a cancellation point by its address. */
static void fix_special_syscalls(struct code *code)
{
	struct instruction before;
	vec_for_each(syscall, &code->scanned_syscalls) {
		if (code_decode_before(code, syscall->address, &before) &&
		    idiom_signal_return(code, before.address))
			code_mark_range(code, MARK_FIXED, before.address, syscall->next);
		uint64_t start = idiom_cancellation_point(code, syscall->address);
		if (start) {
			code_mark_range(code, MARK_FIXED, start, syscall->next);
			syscall->number = SYSCALL_CANCELLABLE;
		}
	}
}

static void link_landing_pads(struct scan *scan)
{
	vec_for_each(pad, &scan->code->description.landing_pads) {
		if (!code_is_scanned(scan->code, pad->from) && !code_is_scanned(scan->code, pad->to))
			continue;
		const struct region *region = code_region_at(scan->code, pad->from);
		code_mark(scan->code, MARK_TARGET, pad->to);
		code_mark_taken(scan->code, pad->to);
		if (region && (pad->to < region->start || pad->to >= region->end))
			vec_push(&scan->code->links, *pad);
		/* No landing pad can be at offset 0, so gcc puts a nop before a cold part that begins with
		 * one. */
		struct region *part = code_region_at(scan->code, pad->to);
		struct instruction first;
		if (part && !code_has(scan->code, MARK_ENTRY, part->start) && pad->to == part->start + 1 &&
		    code_decode(scan->code, part->start, &first) && (first.traits & TRAIT_FILLER))
			part->is_uncalled = true;
	}
}

static void begin_afresh(struct code *code, const range_list *ranges)
{
	free(code->marks);
	code->marks = xalloc(code->span / 64 + 1, sizeof(*code->marks));
	code->regions.count = code->links.count = code->side_doors.count = code->scanned_syscalls.count = 0;
	code->knows_side_doors = false;
	map_deinit(&code->table_jumps);
	free(code->is_page_scanned);
	code->is_page_scanned = xalloc(code->span / CODE_PAGE_SIZE + 1, sizeof(bool));
	code->scanned.count = 0;
	vec_for_each(range, ranges) {
		vec_push(&code->scanned, *range);
		uint64_t first = (range->start - code->low) / CODE_PAGE_SIZE;
		uint64_t last = (range->end - 1 - code->low) / CODE_PAGE_SIZE;
		memset(code->is_page_scanned + first, true, last - first + 1);
	}
}

void code_scan(struct code *code, const range_list *ranges)
{
	struct scan scan = { .code = code };
	begin_afresh(code, ranges);
	if (code->is_whole)
		mark_stored_addresses(code);
	else
		excerpts_mark_entrances(&scan);
	scan_find_regions(&scan);
	sweep_gaps(code);
	link_landing_pads(&scan);
	vec_for_each(range, ranges)
		fix_overlaps(code, range);
	fix_described_ranges(code);
	fix_special_syscalls(code);
	scan_indirect_jumps(&scan);
	vec_deinit(&scan.seeds);
	vec_deinit(&scan.indirect_jumps);
	vec_deinit(&scan.labels);
	vec_deinit(&scan.offset_tables);
	vec_deinit(&scan.word_tables);
	vec_deinit(&scan.certain_tables);
}
