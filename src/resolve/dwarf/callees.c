/*
 * Debug information seldom says that a call never returns: rustc describes no calls, and a compiler does not
 * record what it has only inferred. So a function of the same object is judged by its code, which then has no
 * way out, and a library's function by its name.
 */
#include "resolve/dwarf/callees.h"

#include "arch/abi.h"
#include "base/glob.h"
#include "base/sort.h"
#include "resolve/elf/sections.h"
#include "resolve/elf/symbol_table.h"

/* A function with no exit among so many instructions is still taken to return. */
#define SEARCH_LIMIT 4096

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_RETURNS,
	VERDICT_NEVER_RETURNS,
};

static bool names_no_return(const char *name)
{
	static const char *const globs[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"thrd_exit",
		"err",
		"errx",
		"verr",
		"verrx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__assert_perror_fail",
		"__stack_chk_fail",
		"__chk_fail",
		"_Unwind_Resume",
		"__cxa_throw*",
		"__cxa_rethrow",
		"__cxa_bad_*",
		"__cxa_call_unexpected",
		"__cxa_call_terminate",
		"_ZSt9terminatev",
		"_ZSt[0-9][0-9]__throw_*",
		"_ZNSt3__1[0-9][0-9]__throw_*",
		"_ZSt17rethrow_exception*",
		"_ZSt21__glibcxx_assert_fail*",
	};
	for (size_t i = 0; i < COUNT_OF(globs); i++) {
		if (glob_matches(globs[i], name))
			return true;
	}
	return false;
}

static const char *name_in_slot(struct object *object, uint64_t address)
{
	size_t count;
	const struct object_slot *slots = object_slots(object, &count);
	size_t index =
		count_below(slots, count, sizeof(*slots), offsetof(struct object_slot, address), address);
	return index < count && slots[index].address == address ? slots[index].name : NULL;
}

static bool is_code(const struct object *object, uint64_t address)
{
	const struct object_segment *segment = object_segment_at(object, address);
	return segment && segment->is_executable;
}

const char *call_imported_name(struct debug_info *debug, const struct semantics *call)
{
	if (!is_code(debug->object, call->target))
		return name_in_slot(debug->object, call->target);
	/* An entry of the procedure linkage table jumps through its slot, at once or after a landing mark. */
	struct cursor code = object_bytes_from(debug->object, call->target);
	const uint8_t *start = code.at;
	struct semantics instruction;
	for (int i = 0;
	     i < 3 && semantics_decode(&code, call->target + (uint64_t)(code.at - start), &instruction);
	     i++) {
		if (instruction.kind == INSTRUCTION_INDIRECT_JUMP)
			return name_in_slot(debug->object, instruction.target);
		if (instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_PADDING)
			break;
	}
	return NULL;
}

/* rustc calls other crates through the global offset table. Any other pointer may change at run time. */
static uint64_t function_in_slot(struct debug_info *debug, uint64_t slot)
{
	GElf_Shdr table;
	Elf_Scn *section = section_named(object_elf(debug->object), ".got");
	if (!section || !gelf_getshdr(section, &table) || slot - table.sh_addr >= table.sh_size)
		return 0;
	struct cursor relocations = object_dynamic(debug->object)->relocations;
	for (Elf64_Rela entry; !debug->knows_slots && cursor_read(&relocations, &entry, sizeof(entry));) {
		if (entry.r_offset - table.sh_addr < table.sh_size && entry.r_addend &&
		    native_abi.relocation_kind(ELF64_R_TYPE(entry.r_info)) == ABI_RELOCATION_RELATIVE)
			map_put(&debug->slots, entry.r_offset, (uint64_t)entry.r_addend);
	}
	debug->knows_slots = true;
	/* With packed relocations, and with none, the value is in place. */
	struct cursor bytes = object_bytes_from(debug->object, slot);
	return map_get(&debug->slots, slot) ?: cursor_unsigned(&bytes, sizeof(uint64_t));
}

/* The size of the function that begins at an address, or 0 if that is unknown. */
static uint64_t size_of_function(struct unit *unit, uint64_t entry)
{
	const struct symbol_table *symbols = unit->debug->symbols;
	const struct symbol *end = symbol_table_from(symbols, entry + 1);
	for (const struct symbol *symbol = symbol_table_from(symbols, entry); symbol < end; symbol++) {
		if (symbol->kind == SYMBOL_FUNCTION && symbol->size)
			return symbol->size;
	}
	const struct span *span = spans_find(&unit->functions, entry);
	return span && span->range.start == entry ? span->range.end - entry : 0;
}

static bool has_exit(const struct object *object, uint64_t entry, uint64_t size)
{
	struct cursor code = object_bytes_from(object, entry);
	const uint8_t *start = code.at;
	struct semantics instruction = { .kind = INSTRUCTION_PLAIN };
	for (size_t count = 0; (uint64_t)(code.at - start) < size; count++) {
		if (count == SEARCH_LIMIT ||
		    !semantics_decode(&code, entry + (uint64_t)(code.at - start), &instruction))
			return true;
		bool jumps = instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH;
		if (instruction.kind == INSTRUCTION_RETURN || instruction.kind == INSTRUCTION_INDIRECT_JUMP ||
		    (jumps && instruction.target - entry >= size))
			return true;
	}
	/* Assembly may fall into the next function. */
	return instruction.kind != INSTRUCTION_CALL && instruction.kind != INSTRUCTION_TRAP &&
	       instruction.kind != INSTRUCTION_JUMP;
}

static bool may_return(struct unit *unit, const struct semantics *call)
{
	struct debug_info *debug = unit->debug;
	const char *name = call_imported_name(debug, call);
	if (name)
		return !names_no_return(name);
	uint64_t entry =
		is_code(debug->object, call->target) ? call->target : function_in_slot(debug, call->target);
	struct instance *function = unit_function_at(unit, entry);
	if (function && instance_entry(function) == entry && die_flag(&function->die, DW_AT_noreturn))
		return false;
	return has_exit(debug->object, entry, size_of_function(unit, entry));
}

bool call_may_return(struct unit *unit, const struct semantics *call)
{
	struct map *callees = &unit->debug->callees;
	if (call->target && !map_get(callees, call->target))
		map_put(callees, call->target,
			may_return(unit, call) ? VERDICT_RETURNS : VERDICT_NEVER_RETURNS);
	return map_get(callees, call->target) != VERDICT_NEVER_RETURNS;
}
