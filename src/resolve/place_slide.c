/*
 * The first instruction of a line may be impossible to patch. A later one gives the same values if no
 * instruction in between writes what the site's programs read, and the same count if no path joins or leaves
 * in between. The programs stay as they were made for the start of the statement.
 */
#include "resolve/place_slide.h"

#include <inttypes.h>

#include "arch/patch.h"
#include "arch/semantics.h"
#include "resolve/code/object_code.h"
#include "resolve/dwarf/unit.h"

static void note_reads(const struct program *program, struct state_set *reads)
{
	for (size_t i = 0; i < program->count; i++) {
		const struct op *op = &program->ops[i];
		reads->registers |= op->code == OP_REGISTER ? UINT64_C(1) << op->index % 64 : 0;
		reads->vectors |= op->code == OP_VECTOR;
		reads->memory |= op_reads_memory(op);
		if (op->code == OP_MATCH)
			i += OP_DATA_LENGTH(op->value);
	}
}

static bool can_slide_past(const struct semantics *instruction, const struct state_set *reads)
{
	return (instruction->kind == INSTRUCTION_PLAIN || instruction->kind == INSTRUCTION_PADDING ||
		instruction->kind == INSTRUCTION_STORE) &&
	       !(instruction->writes.registers & reads->registers) &&
	       !(instruction->writes.vectors && reads->vectors) &&
	       !(instruction->writes.memory && reads->memory);
}

static bool can_patch(struct code *code, uint64_t address, bool must_move)
{
	struct patch_site site = { .address = address, .must_move = must_move };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, &site, 1, &patches);
	return !site.refusal;
}

static bool begins_statement(struct unit *unit, uint64_t address)
{
	const struct line_table *table = unit_lines(unit);
	line_table_for_each(row, table, address, address + 1) {
		if (row->is_statement)
			return true;
	}
	return false;
}

/* Returns the address of a later instruction that can stand in for the site, or 0. */
static uint64_t find_substitute(struct code *code, struct unit *unit, const struct plan_site *site)
{
	struct state_set reads = { 0 };
	note_reads(&site->actions.filter, &reads);
	for (size_t i = 0; i < site->actions.count; i++)
		note_reads(&site->actions.items[i].values, &reads);
	struct cursor bytes = object_bytes_from(unit->debug->object, site->address);
	const uint8_t *start = bytes.at;
	struct semantics instruction;
	for (uint64_t at = site->address;
	     semantics_decode(&bytes, at, &instruction) && can_slide_past(&instruction, &reads);) {
		at = site->address + (uint64_t)(bytes.at - start);
		if (code_is_jumped_to(code, at) || begins_statement(unit, at) ||
		    error_drop(code_check_instruction(code, at)))
			break;
		if (can_patch(code, at, false))
			return at;
	}
	return 0;
}

static bool can_place(struct object *object, const struct place_site *site)
{
	struct code *code;
	return !error_drop(object_code(object, &code)) &&
	       can_patch(code, site->after ?: site->address, site->after);
}

/* Makes the sites on the edges into one instruction a single site there. */
static void give_up_edges(site_list *sites, struct place_site site)
{
	vec_remove_if(other, sites,
		      !other->is_stand_in && other->address == site.address && other->view == site.view);
	site.after = 0;
	site.is_shared = true;
	site.doubt = "other paths lead to the same address, and this probe cannot tell them apart, "
		     "so it may be hit too often";
	vec_push(sites, site);
}

const char *place_fit_sites(const struct place_match *match, struct site_abilities abilities,
			    site_list *sites)
{
	const char *doubt = NULL;
	for (const struct place_site *site = match->sites; site < match->sites + match->site_count; site++) {
		const struct place_site *latest = sites->count ? vec_last(sites) : NULL;
		if (site->after && !site->is_stand_in && latest && !latest->after && !latest->is_stand_in &&
		    latest->address == site->address && latest->view == site->view)
			continue;
		bool fits = (!site->after || abilities.has_edges) &&
			    (!site->is_stand_in || abilities.has_stand_ins) &&
			    (!abilities.has_edges || !(site->after || site->is_stand_in) ||
			     can_place(match->object, site));
		if (fits)
			vec_push(sites, *site);
		else if (!site->is_stand_in)
			give_up_edges(sites, *site);
		else
			doubt = "it has no instruction on some paths, and this probe cannot count those, so "
				"hits may be missed";
	}
	return doubt;
}

void place_slide_sites(struct plan *plan, const struct resolve_options *options, struct arena *arena)
{
	struct debug_info *debug = debug_info_if_any(plan->objects[0], options);
	struct code *code;
	if (plan_site_call(plan->sites) || !debug || error_drop(object_code(plan->objects[0], &code)))
		return;
	scoped_vec VEC(uint64_t) addresses = { 0 };
	for (size_t i = 0; i < plan->site_count; i++) {
		if (!plan->sites[i].is_entry)
			vec_push(&addresses, plan->sites[i].address);
	}
	code_expect(code, addresses.items, addresses.count, false);
	for (struct plan_site *site = plan->sites; site < plan->sites + plan->site_count; site++) {
		struct unit *unit = site->is_entry || site->after || can_patch(code, site->address, false)
					    ? NULL
					    : unit_at(debug, site->address);
		uint64_t substitute = unit ? find_substitute(code, unit, site) : 0;
		if (!substitute)
			continue;
		site->label = arena_format(arena, "%s, moved from 0x%" PRIx64, site->label, site->address);
		site->address = substitute;
	}
}
