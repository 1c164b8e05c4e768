/*
 * Which system call an instruction makes, and whether an indirect jump goes through a table, both depend on
 * what a register holds. This walks a region backwards from the use, through copies, to the *reaching
 * definitions*: the instructions that can have given the register its value. A search that is given up counts
 * as the worst case.
 */
#include "arch/analysis/idioms.h"
#include "arch/x86_64/code_detail.h"

#define DEFINITION_LIMIT 64
#define QUESTION_LIMIT 20000

struct definitions {
	size_t count;
	uint64_t addresses[DEFINITION_LIMIT];
	bool is_open;	 /* some path comes from outside the region, or by an indirect jump */
	bool is_partial; /* the search was given up */
};

/* The question "what is in this register just before this instruction?" */
struct question {
	uint64_t address;
	ZydisRegister holder;
};

struct search {
	struct definitions *definitions;
	VEC(struct question) open;
	struct map asked;
};

void dataflow_deinit(struct dataflow *dataflow)
{
	vec_deinit(&dataflow->arrivals);
}

static struct edge_span find_arrivals(struct dataflow *dataflow, uint64_t address)
{
	const struct region *region = code_region_at(dataflow->code, address);
	if (dataflow->region != region) {
		dataflow->region = region;
		dataflow->arrivals.count = 0;
		for (struct instruction at = { .end = region->start };
		     code_next(dataflow->code, region->end, &at);) {
			if (instruction_is_direct_jump(&at))
				vec_push(&dataflow->arrivals, (struct code_edge){ at.target, at.address });
		}
		edges_sort(&dataflow->arrivals);
	}
	return edges_from(&dataflow->arrivals, address, address + 1);
}

static void ask(struct search *search, uint64_t address, ZydisRegister holder)
{
	uint64_t key = address << 4 | (uint64_t)ZydisRegisterGetId(holder);
	if (map_get(&search->asked, key))
		return;
	map_put(&search->asked, key, 1);
	vec_push(&search->open, (struct question){ address, holder });
}

static bool survives_calls(ZydisRegister holder)
{
	return holder == ZYDIS_REGISTER_RBX || holder == ZYDIS_REGISTER_RBP ||
	       (holder >= ZYDIS_REGISTER_R12 && holder <= ZYDIS_REGISTER_R15);
}

static bool writes(const struct detail *detail, ZydisRegister holder)
{
	if (detail->instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
		return !survives_calls(holder);
	if (holder == ZYDIS_REGISTER_RAX && (detail->instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
					     detail->instruction.mnemonic == ZYDIS_MNEMONIC_INT))
		return true;
	for (size_t i = 0; i < detail->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &detail->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    whole_register(operand->reg.value) == holder)
			return true;
	}
	return false;
}

static bool is_wide_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return false;
	ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
	return class == ZYDIS_REGCLASS_GPR64 || class == ZYDIS_REGCLASS_GPR32;
}

static void add_definition(struct definitions *definitions, uint64_t address)
{
	if (definitions->count < DEFINITION_LIMIT)
		definitions->addresses[definitions->count++] = address;
	else
		definitions->is_partial = true;
}

/* Whether the branch is taken only when the register is zero; compilers then do not clear it again. */
static bool proves_zero(const struct code *code, uint64_t branch, ZydisRegister holder)
{
	struct detail detail;
	struct instruction before;
	if (!detail_decode(code, branch, &detail) || detail.instruction.mnemonic != ZYDIS_MNEMONIC_JZ ||
	    code_is_target(code, branch) || !code_decode_before(code, branch, &before) ||
	    !detail_decode(code, before.address, &detail) ||
	    detail.instruction.mnemonic != ZYDIS_MNEMONIC_TEST)
		return false;
	return is_wide_register(&detail.operands[0]) && is_wide_register(&detail.operands[1]) &&
	       detail.operands[0].reg.value == holder && detail.operands[1].reg.value == holder;
}

/* Asks the question again of the instruction at `address`, which runs just before. */
static void ask_before(const struct code *code, struct search *search, uint64_t address, ZydisRegister holder)
{
	struct definitions *definitions = search->definitions;
	struct detail detail;
	if (!detail_decode(code, address, &detail)) {
		definitions->is_partial = true;
		return;
	}
	if (!writes(&detail, holder)) {
		ask(search, address, holder);
		return;
	}
	bool is_conditional = detail.instruction.meta.category == ZYDIS_CATEGORY_CMOV;
	if (is_conditional)
		ask(search, address, holder);
	if ((is_conditional || detail.instruction.mnemonic == ZYDIS_MNEMONIC_MOV) &&
	    is_wide_register(&detail.operands[1]))
		ask(search, address, whole_register(detail.operands[1].reg.value));
	else
		add_definition(definitions, address);
}

static void find_definitions(struct dataflow *dataflow, uint64_t address, ZydisRegister holder,
			     struct definitions *definitions)
{
	const struct code *code = dataflow->code;
	const struct region *region = code_region_at(code, address);
	struct search search = { .definitions = definitions };
	*definitions = (struct definitions){ 0 };
	ask(&search, address, whole_register(holder));
	while (search.open.count && !definitions->is_partial) {
		struct question question = search.open.items[--search.open.count];
		struct instruction before;
		definitions->is_open |= code_has(code, MARK_FROM_OUTSIDE, question.address);
		definitions->is_partial |= search.asked.count > QUESTION_LIMIT;
		if (question.address > region->start && code_decode_before(code, question.address, &before) &&
		    instruction_goes_on(&before))
			ask_before(code, &search, before.address, question.holder);
		if (!code_has(code, MARK_TARGET, question.address))
			continue;
		struct edge_span arrivals = find_arrivals(dataflow, question.address);
		vec_for_each(arrival, &arrivals) {
			if (proves_zero(code, arrival->to, question.holder))
				add_definition(definitions, arrival->to);
			else
				ask_before(code, &search, arrival->to, question.holder);
		}
	}
	vec_deinit(&search.open);
	map_deinit(&search.asked);
}

static bool is_zeroing(const struct detail *detail)
{
	return detail->instruction.mnemonic == ZYDIS_MNEMONIC_XOR && is_wide_register(&detail->operands[0]) &&
	       is_wide_register(&detail->operands[1]) &&
	       detail->operands[0].reg.value == detail->operands[1].reg.value;
}

static int64_t number_set_by(const struct detail *detail)
{
	if (is_zeroing(detail) || detail->instruction.mnemonic == ZYDIS_MNEMONIC_JZ)
		return 0;
	const ZydisDecodedOperand *source = &detail->operands[1];
	bool is_constant = detail->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
			   is_wide_register(&detail->operands[0]) &&
			   source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	return is_constant && source->imm.value.u <= INT32_MAX ? source->imm.value.s : SYSCALL_UNKNOWN;
}

static bool sets_low_byte(const struct detail *detail)
{
	return detail->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       detail->operands[0].reg.value == ZYDIS_REGISTER_AL &&
	       detail->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* musl's assembly clears the register, and then sets its low byte. */
static int64_t number_from(const struct code *code, uint64_t address)
{
	struct detail definition;
	struct detail earlier;
	struct instruction before;
	if (!detail_decode(code, address, &definition))
		return SYSCALL_UNKNOWN;
	if (sets_low_byte(&definition) && !code_is_target(code, address) &&
	    code_decode_before(code, address, &before) && detail_decode(code, before.address, &earlier) &&
	    is_zeroing(&earlier) && whole_register(earlier.operands[0].reg.value) == ZYDIS_REGISTER_RAX)
		return (uint8_t)definition.operands[1].imm.value.u;
	return number_set_by(&definition);
}

int64_t idiom_syscall_number(struct dataflow *dataflow, uint64_t syscall)
{
	struct definitions definitions;
	find_definitions(dataflow, syscall, ZYDIS_REGISTER_RAX, &definitions);
	if (definitions.is_open || definitions.is_partial ||
	    code_region_at(dataflow->code, syscall)->is_opaque)
		return SYSCALL_UNKNOWN;
	int64_t number =
		definitions.count ? number_from(dataflow->code, definitions.addresses[0]) : SYSCALL_UNKNOWN;
	for (size_t i = 1; i < definitions.count; i++) {
		if (number_from(dataflow->code, definitions.addresses[i]) != number)
			return SYSCALL_UNKNOWN;
	}
	return number;
}

typedef bool definition_test(struct dataflow *dataflow, const struct detail *definition);

static bool every_definition(struct dataflow *dataflow, uint64_t address, ZydisRegister holder,
			     definition_test *test)
{
	struct definitions definitions;
	struct detail detail;
	find_definitions(dataflow, address, holder, &definitions);
	for (size_t i = 0; i < definitions.count; i++) {
		if (!detail_decode(dataflow->code, definitions.addresses[i], &detail) ||
		    !test(dataflow, &detail))
			return false;
	}
	return definitions.count && !definitions.is_partial;
}

static bool loads_item(struct dataflow *dataflow __attribute__((unused)), const struct detail *definition)
{
	ZydisMnemonic mnemonic = definition->instruction.mnemonic;
	return (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVSXD) &&
	       definition->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       definition->operands[1].size == 32;
}

/* Whether it gives a 32-bit item of a table, with its sign. */
static bool gives_offset(struct dataflow *dataflow, const struct detail *definition)
{
	if (definition->instruction.mnemonic == ZYDIS_MNEMONIC_CDQE)
		return every_definition(dataflow, definition->address, ZYDIS_REGISTER_RAX, loads_item);
	if (definition->instruction.mnemonic != ZYDIS_MNEMONIC_MOVSXD)
		return false;
	return loads_item(dataflow, definition) ||
	       (is_wide_register(&definition->operands[1]) &&
		every_definition(dataflow, definition->address, definition->operands[1].reg.value,
				 loads_item));
}

static bool takes_address(const struct detail *detail)
{
	return detail->instruction.mnemonic == ZYDIS_MNEMONIC_LEA &&
	       detail->operands[1].mem.base == ZYDIS_REGISTER_RIP;
}

/* Whether it gives an address that was made elsewhere, with no arithmetic. */
static bool gives_pointer(const struct detail *definition)
{
	const ZydisDecodedOperand *source = &definition->operands[1];
	switch (definition->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_JZ:
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_MOVQ:
	case ZYDIS_MNEMONIC_VMOVQ:
		return true;
	case ZYDIS_MNEMONIC_XOR: /* glibc unscrambles its function pointers with a word of the thread */
		return is_zeroing(definition) || (source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
						  source->mem.segment == ZYDIS_REGISTER_FS);
	case ZYDIS_MNEMONIC_MOV:
		return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE || source->size == 64;
	default:
		return takes_address(definition) ||
		       (definition->instruction.meta.category == ZYDIS_CATEGORY_CMOV && source->size == 64);
	}
}

static void find_bases(struct dataflow *dataflow, uint64_t sum, ZydisRegister holder, struct jump_form *form)
{
	struct definitions definitions;
	struct detail detail;
	find_definitions(dataflow, sum, holder, &definitions);
	for (size_t i = 0; i < definitions.count && form->base_count < COUNT_OF(form->bases); i++) {
		if (detail_decode(dataflow->code, definitions.addresses[i], &detail) &&
		    takes_address(&detail))
			form->bases[form->base_count++] = detail.address + detail.instruction.length +
							  (uint64_t)detail.operands[1].mem.disp.value;
	}
}

/* The registers that the instruction adds; the second is none where it adds a word of memory. */
static bool find_terms(const struct detail *sum, ZydisRegister terms[2])
{
	const ZydisDecodedOperand *source = &sum->operands[1];
	if (sum->instruction.operand_width != 64)
		return false;
	if (sum->instruction.mnemonic == ZYDIS_MNEMONIC_ADD) {
		terms[0] = sum->operands[0].reg.value;
		terms[1] = is_wide_register(source) ? source->reg.value : ZYDIS_REGISTER_NONE;
		return source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
	}
	if (sum->instruction.mnemonic != ZYDIS_MNEMONIC_LEA)
		return false;
	terms[0] = source->mem.base;
	terms[1] = source->mem.index;
	return terms[0] && terms[1] && source->mem.scale == 1 && !source->mem.disp.value;
}

static bool adds_offset(struct dataflow *dataflow, const struct detail *sum, struct jump_form *form)
{
	ZydisRegister terms[2];
	if (!find_terms(sum, terms))
		return false;
	for (int i = 0; i < 2; i++) {
		if (!terms[i] || !every_definition(dataflow, sum->address, terms[i], gives_offset))
			continue;
		if (terms[!i])
			find_bases(dataflow, sum->address, terms[!i], form);
		return true;
	}
	return false;
}

void idiom_jump_form(struct dataflow *dataflow, uint64_t jump, struct jump_form *form)
{
	struct detail detail;
	*form = (struct jump_form){ 0 };
	if (!detail_decode(dataflow->code, jump, &detail) || !is_wide_register(&detail.operands[0])) {
		form->is_pointer = true;
		return;
	}
	struct definitions definitions;
	find_definitions(dataflow, jump, detail.operands[0].reg.value, &definitions);
	form->is_pointer = definitions.is_open;
	form->is_computed = definitions.is_partial;
	for (size_t i = 0;
	     i < definitions.count && detail_decode(dataflow->code, definitions.addresses[i], &detail); i++) {
		if (gives_pointer(&detail))
			form->is_pointer = true;
		else if (adds_offset(dataflow, &detail, form))
			form->is_offset = true;
		else
			form->is_computed = true;
	}
}
