/*
 * Sonde hooks some system calls in every object of a process, and decoding all their code to find them would
 * be slow. But a system call instruction is one of a few byte patterns, which can be searched for at the
 * speed of memory. Nearly all such *candidates* lie inside other instructions, as decoding the function, or a
 * few hundred bytes, around them shows. Only the rest need a scan.
 */
#include "arch/analysis/idioms.h"
#include "arch/analysis/partial_scan.h"
#include "arch/analysis/regions.h"

/* How much is decoded on each side of a candidate in code that nothing describes. */
#define SURROUNDINGS 256

/*
 * Whether the bytes are instructions of which none is a system call, or jumps into the middle of another.
 * With `is_function`, they end with an instruction. Otherwise they could be data, and have to look like code.
 */
static bool has_no_syscall(struct decoder *decoder, const uint8_t *bytes, size_t size, bool is_function)
{
	scoped_free bool *is_start = xalloc(size, sizeof(bool));
	scoped_vec address_list targets = { 0 };
	struct instruction instruction;
	size_t limit = is_function ? size : size - MIN(size, MACHINE_INSTRUCTION_LIMIT);
	for (size_t at = 0; at < limit; at = instruction.end) {
		if (!decoder_decode(decoder, bytes + at, size - at, at, &instruction) ||
		    instruction.flow == FLOW_SYSCALL ||
		    (!is_function && (instruction.traits & TRAIT_IMPLAUSIBLE)) ||
		    (instruction.end - at == MACHINE_SYSTEM_CALL_SIZE &&
		     !idiom_find_syscall(bytes + at, 0, MACHINE_SYSTEM_CALL_SIZE)))
			return false;
		is_start[at] = true;
		if (instruction_is_direct(&instruction) && instruction.target < limit)
			vec_push(&targets, instruction.target);
	}
	vec_for_each(target, &targets) {
		if (!is_start[*target])
			return false;
	}
	return true;
}

static bool text_may_enter_kernel(const range_list *functions, struct decoder *decoder,
				  const struct code_segment *segment, struct code_range text)
{
	size_t end = MIN(text.end - segment->address, segment->size);
	for (size_t offset = text.start - segment->address;
	     (offset = idiom_find_syscall(segment->bytes, offset, end)) < end;) {
		const struct code_range *function = ranges_at(functions, segment->address + offset);
		if (!function || function->start < segment->address ||
		    function->end - segment->address > segment->size ||
		    !has_no_syscall(decoder, segment->bytes + (function->start - segment->address),
				    function->end - function->start, true))
			return true;
		offset = function->end - segment->address;
	}
	return false;
}

bool description_may_enter_kernel(const struct code_description *description)
{
	struct decoder *decoder = decoder_create();
	scoped_vec range_list functions = { 0 };
	bool may_enter = false;
	description_merge_extents(description, &functions);
	vec_for_each(text, &description->texts) {
		vec_for_each(segment, &description->segments) {
			if (!may_enter && text->start - segment->address < segment->size)
				may_enter = text_may_enter_kernel(&functions, decoder, segment, *text);
		}
	}
	decoder_destroy(decoder);
	return may_enter;
}

/* If the code around shows the candidate to be no system call, returns where to search on; else 0. */
static uint64_t dismiss(const struct code *code, const struct code_range *text, uint64_t candidate)
{
	const struct code_range *function = ranges_at(&code->described, candidate);
	struct code_range range;
	if (function) {
		range = *function;
	} else {
		range.start =
			code_boundary_before(code, candidate - MIN(candidate - text->start, SURROUNDINGS));
		range.end = MIN(candidate + SURROUNDINGS, text->end);
		if (!range.start || range.end - candidate <= MACHINE_INSTRUCTION_LIMIT)
			return 0;
	}
	const uint8_t *bytes = code_bytes(code, range.start, range.end - range.start);
	if (!bytes || !has_no_syscall(code->decoder, bytes, range.end - range.start, function))
		return 0;
	return function ? range.end : candidate + 1;
}

static void find_candidates(const struct code *code, range_list *candidates)
{
	vec_for_each(text, &code->description.texts) {
		size_t size = text->end - text->start;
		const uint8_t *bytes = code_bytes(code, text->start, size);
		for (size_t at = 0; (at = idiom_find_syscall(bytes, at, size)) < size;) {
			uint64_t address = text->start + at;
			uint64_t dismissed = code->is_whole ? 0 : dismiss(code, text, address);
			if (!dismissed)
				vec_push(candidates, (struct code_range){ address, address + 1 });
			at = dismissed ? dismissed - text->start : at + 1;
		}
	}
}

static bool is_unlisted_syscall(const struct code *code, uint64_t address)
{
	if (code_has(code, MARK_START, address))
		return idiom_is_foreign_syscall(code_bytes(code, address, MACHINE_SYSTEM_CALL_SIZE));
	const struct region *region = code_region_at(code, address);
	if (!region)
		return regions_judge_gap(code, address) != LIKE_DATA;
	/* Pinned bytes may be a second decoding that begins inside an instruction. */
	return region->is_damaged || code_has(code, MARK_PINNED, address);
}

static bool list_syscalls(struct code *code, bool must_be_cheap)
{
	if (code->knows_syscalls)
		return true;
	scoped_vec range_list candidates = { 0 };
	find_candidates(code, &candidates);
	if (!must_be_cheap)
		code_examine(code, candidates.items, candidates.count);
	else if (!code_try_to_examine(code, candidates.items, candidates.count))
		return false;
	vec_for_each(candidate, &candidates)
		code->has_unlisted_syscall |= is_unlisted_syscall(code, candidate->start);
	scoped(dataflow_deinit) struct dataflow dataflow = { .code = code };
	/* The edge of an excerpt may be decoded wrongly. */
	vec_for_each(syscall, &code->scanned_syscalls) {
		if (ranges_at(&candidates, syscall->next - MACHINE_SYSTEM_CALL_SIZE))
			vec_push(&code->syscalls, *syscall);
	}
	vec_sort(&code->syscalls, compare_addresses);
	vec_for_each(syscall, &code->syscalls) {
		syscall->next_is_target = code_is_target(code, syscall->next) ||
					  code_region_at(code, syscall->address)->is_opaque;
		if (syscall->number != SYSCALL_CANCELLABLE)
			syscall->number = idiom_syscall_number(&dataflow, syscall->address);
	}
	code->knows_syscalls = true;
	return true;
}

void code_syscalls(struct code *code, const struct code_syscall **syscalls, size_t *count)
{
	list_syscalls(code, false);
	*syscalls = code->syscalls.items;
	*count = code->syscalls.count;
}

bool code_syscalls_if_cheap(struct code *code, const struct code_syscall **syscalls, size_t *count)
{
	bool is_listed = list_syscalls(code, true);
	*syscalls = code->syscalls.items;
	*count = code->syscalls.count;
	return is_listed;
}

bool code_has_unlisted_syscall(struct code *code)
{
	list_syscalls(code, false);
	return code->has_unlisted_syscall;
}
