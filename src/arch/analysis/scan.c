/*
 * A patch may overwrite several instructions only if nothing jumps between them. So a scan finds every
 * address where control can arrive. To find too many is safe, and only rules out some patches; one too few
 * lets a program jump into the middle of a patch.
 *
 * The passes are: mark the addresses that data holds; find the regions (regions.c) and decode them (sweep.c);
 * add the landing pads; pin the instructions that must not move; and bound the indirect jumps
 * (jump_tables.c).
 */
#include "arch/analysis/scan.h"

#include <string.h>

#include "arch/analysis/idioms.h"
#include "arch/analysis/jump_tables.h"
#include "arch/analysis/regions.h"

/* How far a fault handler is expected to resume from the instruction that faulted. */
#define RECOVERY_DISTANCE_LIMIT 64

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
		code_mark_label(code, *pointer);
	if (!code->description.has_fixed_address)
		return;
	vec_for_each(segment, &code->description.segments) {
		uint64_t word = 0;
		for (uint64_t at = -segment->address % sizeof(word); at + sizeof(word) <= segment->size;
		     at += sizeof(word)) {
			uint64_t before = word;
			memcpy(&word, segment->bytes + at, sizeof(word));
			code_mark_address_taken(code, word);
			/*
			 * One word may match by chance. A table of faults has pairs: where, and where to
			 * resume.
			 */
			if (word > before && word - before <= RECOVERY_DISTANCE_LIMIT)
				code_mark(code, MARK_LABEL, word);
		}
	}
}

/* Pins the instruction that holds the byte at `address`. */
static void pin_instruction_at(struct code *code, uint64_t address)
{
	for (uint64_t back = 0; back < MACHINE_INSTRUCTION_LIMIT; back++) {
		if (code_has(code, MARK_START, address - back)) {
			code_mark_range(code, MARK_PINNED, address - back, address + 1);
			return;
		}
	}
}

/* A jump into an instruction, past a lock prefix say, decodes its bytes a second way. Both are pinned. */
static void pin_hidden_stream(struct code *code, uint64_t start)
{
	struct instruction instruction = { .end = start };
	pin_instruction_at(code, start);
	while (code_decode(code, instruction.end, &instruction)) {
		code_mark_range(code, MARK_PINNED, instruction.address, instruction.end);
		if (instruction_is_direct(&instruction))
			code_mark_address_taken(code, instruction.target);
		if (!instruction_goes_on(&instruction) || !code_has(code, MARK_COVERED, instruction.end))
			return;
		if (code_has(code, MARK_START, instruction.end) ||
		    code_has(code, MARK_TARGET, instruction.end))
			break;
	}
	code_mark_address_taken(code, instruction.end);
}

static void pin_overlaps(struct code *code, const struct code_range *range)
{
	for (uint64_t i = (range->start - code->low) / 64; i <= (range->end - code->low) / 64; i++) {
		const uint64_t *marks = code->marks[i];
		for (uint64_t inside = marks[MARK_TARGET] & marks[MARK_COVERED] & ~marks[MARK_START]; inside;
		     inside &= inside - 1)
			pin_hidden_stream(code, code->low + 64 * i + (uint64_t)__builtin_ctzll(inside));
	}
}

static void pin_described_ranges(struct code *code)
{
	vec_for_each(range, &code->description.pinned) {
		code_mark_range(code, MARK_PINNED, range->start, range->end);
		if (code_has(code, MARK_START, range->start))
			pin_instruction_at(code, range->start - 1);
	}
}

/* Unwinders know a signal frame by its bytes, and musl a cancellation point by its address. */
static void pin_special_syscalls(struct code *code)
{
	struct instruction before;
	vec_for_each(syscall, &code->scanned_syscalls) {
		if (code_decode_before(code, syscall->address, &before) &&
		    idiom_signal_return(code, before.address))
			code_mark_range(code, MARK_PINNED, before.address, syscall->next);
		uint64_t start = idiom_cancellation_point(code, syscall->address);
		if (start) {
			code_mark_range(code, MARK_PINNED, start, syscall->next);
			syscall->number = SYSCALL_CANCELLABLE;
		}
	}
}

static void mark_landing_pads(struct scan *scan)
{
	vec_for_each(pad, &scan->code->description.landing_pads) {
		if (!code_is_scanned(scan->code, pad->from) && !code_is_scanned(scan->code, pad->to))
			continue;
		const struct region *region = code_region_at(scan->code, pad->from);
		code_mark(scan->code, MARK_TARGET, pad->to);
		code_mark_address_taken(scan->code, pad->to);
		if (region && (pad->to < region->start || pad->to >= region->end))
			vec_push(&scan->code->edges, *pad);
		/*
		 * No landing pad can be at offset 0, so gcc puts a nop before a cold part that begins with
		 * one.
		 */
		struct region *part = code_region_at(scan->code, pad->to);
		struct instruction first;
		if (part && !code_has(scan->code, MARK_ENTRY, part->start) && pad->to == part->start + 1 &&
		    code_decode(scan->code, part->start, &first) && (first.traits & TRAIT_FILLER))
			part->is_uncalled = true;
	}
}

/* Whether a scan of everything would find a branch or a call that ends at `end` and leads to `target`. */
static bool is_true_branch(const struct code *code, uint64_t end, uint64_t target)
{
	struct instruction at = { 0 };
	if (!code->lacks_frames && !ranges_at(&code->described, end - 1))
		return false;
	for (at.end = code_boundary_before(code, end - 1); at.end && at.end < end;) {
		if (!code_decode(code, at.end, &at))
			return false;
	}
	return at.end == end && at.target == target && instruction_is_direct(&at);
}

static void mark_branches(struct scan *scan, const struct far_branch *branches, size_t count, bool are_calls)
{
	struct code *code = scan->code;
	for (size_t i = 0; i < count; i++) {
		uint64_t end = code->low + branches[i].end;
		uint64_t target = code->low + branches[i].target;
		if (!code_is_scanned(code, target) ||
		    (code_is_scanned(code, end - 1) && code_is_scanned(code, end - MACHINE_JUMP_SIZE - 1) &&
		     code_is_scanned(code, end)))
			continue;
		code_mark(code, MARK_FROM_OUTSIDE, target);
		if (code_has(code, MARK_ENTRY, target) || !is_true_branch(code, end, target))
			continue;
		sweep_add_target(scan, target);
		if (are_calls)
			code_mark(code, MARK_ENTRY, target);
		else
			vec_push(&code->incoming, (struct code_edge){ end - 1, target });
	}
}

/* For a partial scan: marks where the code outside the scanned ranges may lead into them. */
static void mark_incoming(struct scan *scan)
{
	struct code *code = scan->code;
	const struct references *references = code->references;
	vec_for_each(range, &code->scanned) {
		for (uint64_t i = (range->start - code->low) / 64; i <= (range->end - code->low) / 64; i++) {
			code->marks[i][MARK_FROM_OUTSIDE] |= references->stored[i];
			code->marks[i][MARK_ADDRESS_TAKEN] |= references->stored[i];
		}
	}
	mark_branches(scan, references->calls.items, references->calls.count, true);
	mark_branches(scan, references->jumps.items, references->jumps.count, false);
	vec_for_each(pad, &code->description.landing_pads) {
		if (code_is_scanned(code, pad->to) && !code_is_scanned(code, pad->from))
			vec_push(&code->incoming, *pad);
	}
}

static void begin_afresh(struct code *code, const range_list *ranges)
{
	free(code->marks);
	code->marks = xalloc(code->span / 64 + 1, sizeof(*code->marks));
	code->regions.count = code->edges.count = code->inner_edges.count = code->incoming.count = 0;
	code->scanned_syscalls.count = 0;
	code->knows_inner_edges = false;
	map_deinit(&code->table_jumps);
	free(code->is_page_scanned);
	code->is_page_scanned = xalloc(code->span / MACHINE_MIN_PAGE + 1, sizeof(bool));
	code->scanned.count = 0;
	vec_for_each(range, ranges) {
		vec_push(&code->scanned, *range);
		uint64_t first = (range->start - code->low) / MACHINE_MIN_PAGE;
		uint64_t last = (range->end - 1 - code->low) / MACHINE_MIN_PAGE;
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
		mark_incoming(&scan);
	regions_find(&scan);
	sweep_gaps(code);
	mark_landing_pads(&scan);
	vec_for_each(range, ranges)
		pin_overlaps(code, range);
	pin_described_ranges(code);
	pin_special_syscalls(code);
	jump_tables_recover(&scan);
	vec_deinit(&scan.seeds);
	vec_deinit(&scan.indirect_jumps);
	vec_deinit(&scan.labels);
	vec_deinit(&scan.offset_tables);
	vec_deinit(&scan.word_tables);
	vec_deinit(&scan.certain_tables);
}
