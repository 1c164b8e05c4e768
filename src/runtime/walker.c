/*
 * A stack may hold anything, and a frame that is shown must be real. So each step needs a rule from the
 * tables, or a frame pointer that can be shown to skip no frame. Where there is neither, the walk ends and
 * says why. This is the reference for the loop that stubs have, which knows only the usual rules.
 */
#include "runtime/walker.h"

#define WORD ((int32_t)sizeof(uint64_t))
/* How many frames may be left out in one walk: Sonde's own, and libsonde's. */
#define HIDDEN_LIMIT 64
/* A frame pointer is checked by reading the whole frame, so a larger one ends the walk. */
#define CHECKED_FRAME_LIMIT 8192
/* No code lies below this address. */
#define LOWEST_CODE 0x10000
/* In place of an enum backtrace_end. */
#define GOES_ON BACKTRACE_END_COUNT

struct frame {
	uint64_t stack_pointer;
	uint64_t values[WALK_REGISTERS]; /* the first is the key */
	bool is_lost[WALK_REGISTERS];
	/* The first frame and an interrupted one have all their registers, in one of these two places. */
	const uint64_t *registers;
	uint64_t signal_frame;
};

struct walker {
	struct walk *walk;
	struct frame frame;
	uint8_t *frames;
	uint32_t count;
	bool follows_signal;	/* the last frame written is BACKTRACE_SIGNAL */
	bool lacks_second_base; /* a rule needed it, and the rules in the cache do not recover it */
	bool skips_cache;
};

static uint64_t key_of(const struct frame *frame)
{
	return frame->values[WALK_RETURN_ADDRESS];
}

static enum backtrace_end end_for(enum value_status status)
{
	return status == VALUE_OK	   ? GOES_ON
	       : status == VALUE_FORBIDDEN ? BACKTRACE_FORBIDDEN
					   : BACKTRACE_BAD_ADDRESS;
}

static enum backtrace_end read_word(struct walker *walker, uint64_t address, uint64_t *word)
{
	return address % WORD ? BACKTRACE_BAD_ADDRESS : end_for(walk_host_read(walker->walk, address, word));
}

static enum backtrace_end read_register(struct walker *walker, uint32_t number, uint64_t *value)
{
	const struct frame *frame = &walker->frame;
	if (number == MACHINE_STACK_POINTER) {
		*value = frame->stack_pointer;
		return GOES_ON;
	}
	for (enum walk_register which = WALK_FRAME_POINTER; which < WALK_REGISTERS; which++) {
		if (number != walk_register_number(which))
			continue;
		*value = frame->values[which];
		walker->lacks_second_base |= which == WALK_SECOND_BASE && frame->is_lost[which];
		return frame->is_lost[which] ? BACKTRACE_UNSUPPORTED : GOES_ON;
	}
	if (number >= MACHINE_PROGRAM_COUNTER || !(frame->registers || frame->signal_frame))
		return BACKTRACE_UNSUPPORTED;
	if (frame->signal_frame)
		return read_word(walker, frame->signal_frame + machine_signal_offset(number), value);
	*value = frame->registers[number];
	return GOES_ON;
}

static enum backtrace_end recover(struct walker *walker, struct saved_register saved, uint64_t cfa,
				  uint64_t *value)
{
	uint64_t base = cfa;
	if (saved.kind == SAVED_LOST)
		return BACKTRACE_UNSUPPORTED;
	enum backtrace_end end =
		saved.kind == SAVED_IN_FRAME ? GOES_ON : read_register(walker, saved.base, &base);
	*value = base;
	if (end != GOES_ON || saved.kind == SAVED_IN_REGISTER)
		return end;
	return read_word(walker, base + (uint64_t)saved.offset, value);
}

static enum backtrace_end find_cfa(struct walker *walker, const struct walk_code *code, uint64_t *cfa)
{
	const struct frame *frame = &walker->frame;
	enum backtrace_end end = read_register(walker, code->rule.base, cfa);
	if (end != GOES_ON)
		return end;
	*cfa += (uint64_t)code->rule.offset;
	if (code->rule.kind == RULE_INDIRECT) {
		end = read_word(walker, *cfa, cfa);
		*cfa += (uint64_t)code->rule.addend;
	}
	/* Sonde's code changes stacks, and a frame that has made no call may be empty. */
	bool may_be_empty = frame->registers || frame->signal_frame;
	bool rises = *cfa > frame->stack_pointer || (may_be_empty && *cfa == frame->stack_pointer);
	return end != GOES_ON || rises || code->is_sondes ? end : BACKTRACE_NO_RETURN_ADDRESS;
}

static enum backtrace_end step_by_rule(struct walker *walker, const struct walk_code *code)
{
	struct frame caller = walker->frame;
	enum backtrace_end end = find_cfa(walker, code, &caller.stack_pointer);
	if (end != GOES_ON)
		return end;
	for (enum walk_register which = code->place ? WALK_FRAME_POINTER : 0; which < WALK_REGISTERS;
	     which++) {
		if (code->rule.saved[which].kind == SAVED_NOT)
			continue;
		end = recover(walker, code->rule.saved[which], caller.stack_pointer, &caller.values[which]);
		if (end != GOES_ON && which == WALK_RETURN_ADDRESS)
			return end;
		caller.is_lost[which] = end != GOES_ON;
	}
	if (code->place)
		caller.values[WALK_RETURN_ADDRESS] = code->place;
	caller.registers = NULL;
	caller.signal_frame = 0;
	walker->frame = caller;
	return GOES_ON;
}

static enum backtrace_end step_over_signal(struct walker *walker)
{
	struct frame *frame = &walker->frame;
	uint64_t saved = frame->stack_pointer;
	*frame = (struct frame){ .signal_frame = saved };
	enum backtrace_end end = read_word(walker, saved + machine_signal_offset(MACHINE_STACK_POINTER),
					   &frame->stack_pointer);
	for (enum walk_register which = 0; end == GOES_ON && which < WALK_REGISTERS; which++)
		end = read_word(walker, saved + machine_signal_offset(walk_register_number(which)),
				&frame->values[which]);
	frame->values[WALK_RETURN_ADDRESS]++;
	return end;
}

static enum value_status sample_code(struct walker *walker, uint64_t address, uint8_t code[CODE_SAMPLE_SIZE])
{
	if (address < LOWEST_CODE || address >= MACHINE_ADDRESS_SPACE_END)
		return VALUE_BAD_ADDRESS;
	return walk_host_read_code(walker->walk, address, code);
}

/* Gives VALUE_OK if a call comes just before the address. */
static enum value_status check_call(struct walker *walker, uint64_t address)
{
	uint8_t code[CODE_SAMPLE_SIZE];
	enum value_status status = sample_code(walker, address - sizeof(code), code);
	return status != VALUE_OK || machine_ends_with_call(code) ? status : VALUE_BAD_ADDRESS;
}

/* Whether a word at `slot` may be a return address into the function that has set the frame pointer. */
static __attribute__((noinline)) bool may_own_frame_pointer(struct walker *walker, uint64_t slot,
							    uint64_t word)
{
	const struct frame *frame = &walker->frame;
	struct walk_code code = { 0 };
	if (word < LOWEST_CODE || word - frame->stack_pointer < CHECKED_FRAME_LIMIT)
		return false;
	walk_host_find(walker->walk, word, false, &code);
	if (code.rule.kind == RULE_OFFSET && code.rule.base == MACHINE_STACK_POINTER)
		return slot + WORD + (uint64_t)code.rule.offset > frame->values[WALK_FRAME_POINTER];
	return code.rule.kind == RULE_SIGNAL || check_call(walker, word) != VALUE_BAD_ADDRESS;
}

/*
 * Code that sets no frame pointer leaves that of some caller, and to follow it would skip frames unnoticed.
 * But the return address into that caller would then lie between the stack pointer and the frame pointer.
 */
static enum backtrace_end step_by_frame_pointer(struct walker *walker)
{
	const struct frame *frame = &walker->frame;
	uint64_t pointer = frame->values[WALK_FRAME_POINTER];
	uint64_t word;
	if (frame->is_lost[WALK_FRAME_POINTER] || pointer - frame->stack_pointer > CHECKED_FRAME_LIMIT)
		return BACKTRACE_NO_TABLE;
	for (uint64_t slot = frame->stack_pointer; slot < pointer; slot += WORD) {
		if (read_word(walker, slot, &word) != GOES_ON || may_own_frame_pointer(walker, slot, word))
			return BACKTRACE_NO_TABLE;
	}
	if (read_word(walker, pointer + WORD, &word) != GOES_ON || check_call(walker, word) != VALUE_OK)
		return BACKTRACE_NO_TABLE;
	return step_by_rule(walker, &(struct walk_code){ .rule = walk_rule_linked(MACHINE_FRAME_POINTER) });
}

/*
 * Decides whether what the stack gave is a return address. The tables vouch for the middle of a function,
 * whose bytes may be patched. Elsewhere the code must show a call. musl has no tables for its signal frame.
 */
static enum backtrace_end check_return_address(struct walker *walker, struct walk_code *code)
{
	uint64_t key = key_of(&walker->frame);
	uint8_t bytes[CODE_SAMPLE_SIZE];
	bool is_vouched_for = code->rule.kind == RULE_SIGNAL || code->is_sondes ||
			      (code->rule.kind != RULE_NONE && !code->is_function_start);
	enum value_status status = is_vouched_for ? VALUE_OK : check_call(walker, key);
	if (status == VALUE_FORBIDDEN)
		return BACKTRACE_FORBIDDEN;
	if (status != VALUE_OK) {
		if (sample_code(walker, key, bytes) == VALUE_OK && machine_returns_from_signal(bytes))
			code->rule.kind = RULE_SIGNAL;
		else if (code->is_function_start)
			code->rule.kind = RULE_NOT_CALLED;
		else
			return BACKTRACE_NO_RETURN_ADDRESS;
	}
	walk_host_confirm(walker->walk, key, code);
	return code->rule.kind == RULE_NOT_CALLED ? BACKTRACE_COROUTINE : GOES_ON;
}

static void put_frame(struct walker *walker, uint64_t address)
{
	__builtin_memcpy(walker->frames + walker->count++ * sizeof(address), &address, sizeof(address));
	walker->follows_signal = address == BACKTRACE_SIGNAL;
}

static enum backtrace_end step(struct walker *walker, const struct walk_code *code)
{
	switch (code->rule.kind) {
	case RULE_NONE:
		return code->is_unfollowed ? BACKTRACE_NOT_FOLLOWED
		       : code->is_sondes   ? BACKTRACE_NO_TABLE
					   : step_by_frame_pointer(walker);
	case RULE_SIGNAL:
		return step_over_signal(walker);
	case RULE_OFFSET:
	case RULE_INDIRECT:
		return step_by_rule(walker, code);
	default:
		return BACKTRACE_UNSUPPORTED;
	}
}

static void show_program_frame(struct walker *walker, uint64_t key)
{
	if (walker->count)
		put_frame(walker, key - walker->follows_signal);
	else if (walker->walk->begins_after ? key != walker->walk->begins_after
					    : key == walker->walk->begins_at)
		put_frame(walker, key - 1);
}

/* Writes the frame at hand, unless it is one that is left out or has been written already. */
static void show(struct walker *walker, const struct walk_code *code)
{
	if (code->is_sondes || walker->frame.registers)
		return;
	if (code->rule.kind != RULE_SIGNAL)
		show_program_frame(walker, key_of(&walker->frame));
	else if (walker->count)
		put_frame(walker, BACKTRACE_SIGNAL);
}

/*
 * Does what the general loop would, several times as fast, for as long as the cache has the usual rules. It
 * leaves a frame at which the walk may end untouched.
 */
static void pass_cached_frames(struct walker *walker)
{
	struct walk *walk = walker->walk;
	struct frame *frame = &walker->frame;
	for (uint32_t steps = 0; walker->count + 1 < walk->depth && (walker->count || steps < HIDDEN_LIMIT);
	     steps++) {
		uint64_t key = key_of(frame);
		uint64_t entry = walk_host_cached(walk, key);
		uint64_t slot = (uint8_t)(entry >> CACHED_SLOT_SHIFT);
		uint64_t pointer = frame->values[WALK_FRAME_POINTER];
		uint64_t cfa = (entry & CACHED_FROM_FRAME_POINTER ? pointer : frame->stack_pointer) +
			       (entry & CACHED_WORDS_MASK) * WORD;
		uint64_t caller;
		if (!(entry & (CACHED_FROM_STACK_POINTER | CACHED_FROM_FRAME_POINTER)) ||
		    frame->is_lost[WALK_FRAME_POINTER] || cfa <= frame->stack_pointer ||
		    read_word(walker, cfa - MACHINE_CALL_PUSHES, &caller) != GOES_ON ||
		    (slot && read_word(walker, cfa - slot * WORD, &pointer) != GOES_ON))
			return;
		show_program_frame(walker, key);
		frame->stack_pointer = cfa;
		frame->values[WALK_RETURN_ADDRESS] = caller;
		frame->values[WALK_FRAME_POINTER] = pointer;
		frame->is_lost[WALK_SECOND_BASE] = true;
	}
}

static void find_code(struct walker *walker, struct walk_code *code)
{
	const struct frame *frame = &walker->frame;
	uint64_t entry = frame->signal_frame || walker->skips_cache
				 ? 0
				 : walk_host_cached(walker->walk, key_of(frame));
	if (!entry) {
		walk_host_find(walker->walk, key_of(frame), frame->signal_frame, code);
		return;
	}
	int32_t slot = (uint8_t)(entry >> CACHED_SLOT_SHIFT);
	struct walk_rule *rule = &code->rule;
	rule->kind = entry & CACHED_OUTERMOST	 ? RULE_OUTERMOST
		     : entry & CACHED_NOT_CALLED ? RULE_NOT_CALLED
						 : RULE_OFFSET;
	rule->base = entry & CACHED_FROM_FRAME_POINTER ? MACHINE_FRAME_POINTER : MACHINE_STACK_POINTER;
	rule->offset = (int32_t)(entry & CACHED_WORDS_MASK) * WORD;
	rule->saved[WALK_RETURN_ADDRESS] = (struct saved_register){ -MACHINE_CALL_PUSHES, SAVED_IN_FRAME, 0 };
	rule->saved[WALK_FRAME_POINTER] =
		(struct saved_register){ -slot * WORD, slot ? SAVED_IN_FRAME : SAVED_NOT, 0 };
	rule->saved[WALK_SECOND_BASE].kind = SAVED_LOST;
}

static enum backtrace_end walk_frames(struct walker *walker)
{
	struct walk *walk = walker->walk;
	const struct frame *frame = &walker->frame;
	bool is_return_address = !frame->registers;
	for (uint32_t steps = 0; steps < walk->depth + HIDDEN_LIMIT; steps++) {
		struct walk_code code = { 0 };
		uint8_t bytes[CODE_SAMPLE_SIZE];
		if (is_return_address && !walker->skips_cache)
			pass_cached_frames(walker);
		find_code(walker, &code);
		enum backtrace_end end = is_return_address ? check_return_address(walker, &code) : GOES_ON;
		if (frame->registers)
			walk_host_confirm(walk, key_of(frame), &code);
		else if (frame->signal_frame && code.rule.kind == RULE_NONE)
			end = end_for(sample_code(walker, key_of(frame) - 1, bytes));
		if (end != GOES_ON)
			return end;
		show(walker, &code);
		if (code.rule.kind == RULE_OUTERMOST)
			return BACKTRACE_COMPLETE;
		if (walker->count == walk->depth)
			return BACKTRACE_DEPTH;
		end = step(walker, &code);
		if (end != GOES_ON)
			return end;
		is_return_address = !frame->signal_frame && !code.place;
	}
	return BACKTRACE_NO_RETURN_ADDRESS;
}

static enum backtrace_end walk_from_start(struct walker *walker)
{
	const struct walk *walk = walker->walk;
	struct frame *frame = &walker->frame;
	*frame = (struct frame){ walk->registers[MACHINE_STACK_POINTER],
				 { walk->first + 1, walk->registers[MACHINE_FRAME_POINTER],
				   walk->registers[MACHINE_SECOND_BASE] },
				 .registers = walk->registers };
	walker->count = 0;
	if (!walk->begins_at && !walk->begins_after)
		put_frame(walker, walk->first);
	if (walk->is_at_entry && walker->count == walk->depth)
		return BACKTRACE_DEPTH;
	if (walk->is_at_entry) {
		frame->values[WALK_RETURN_ADDRESS] = *(const uint64_t *)(uintptr_t)frame->stack_pointer;
		frame->stack_pointer += MACHINE_CALL_PUSHES;
		frame->registers = NULL;
	}
	return walk_frames(walker);
}

size_t walk_stack(struct walk *walk, uint8_t *to)
{
	struct walker walker = { walk, .frames = to + sizeof(struct backtrace_head) };
	enum backtrace_end end = walk_from_start(&walker);
	if (walker.lacks_second_base) {
		walker.skips_cache = true;
		end = walk_from_start(&walker);
	}
	if (!walker.count) {
		put_frame(&walker, (walk->begins_at ?: walk->begins_after) - 1);
		end = end == BACKTRACE_COMPLETE ? BACKTRACE_NO_RETURN_ADDRESS : end;
	}
	*(struct backtrace_head *)to = (struct backtrace_head){ (uint8_t)end, walk->inlined, walker.count };
	return backtrace_size(walker.count);
}

/* The number of words in a distance, or 0 unless that is whole, positive and within the limit. */
static uint64_t words_in(int64_t bytes, uint64_t limit)
{
	return bytes > 0 && bytes % WORD == 0 && (uint64_t)bytes / WORD <= limit ? (uint64_t)bytes / WORD : 0;
}

static uint64_t packed_bits(const struct walk_rule *rule)
{
	struct saved_register address = rule->saved[WALK_RETURN_ADDRESS];
	struct saved_register pointer = rule->saved[WALK_FRAME_POINTER];
	uint64_t words = words_in(rule->offset, CACHED_WORDS_MASK);
	uint64_t slot = pointer.kind == SAVED_IN_FRAME ? words_in(-(int64_t)pointer.offset, UINT8_MAX) : 0;
	if (rule->kind == RULE_OUTERMOST || rule->kind == RULE_NOT_CALLED)
		return rule->kind == RULE_OUTERMOST ? CACHED_OUTERMOST : CACHED_NOT_CALLED;
	if (rule->kind != RULE_OFFSET || !words || (!slot && pointer.kind != SAVED_NOT) ||
	    address.kind != SAVED_IN_FRAME || address.offset != -MACHINE_CALL_PUSHES)
		return 0;
	uint64_t bits = words | slot << CACHED_SLOT_SHIFT;
	return rule->base == MACHINE_STACK_POINTER   ? bits | CACHED_FROM_STACK_POINTER
	       : rule->base == MACHINE_FRAME_POINTER ? bits | CACHED_FROM_FRAME_POINTER
						     : 0;
}

uint64_t walk_rule_pack(uint64_t key, const struct walk_rule *rule)
{
	uint64_t tag = key >> FRAME_CACHE_BITS;
	uint64_t bits = packed_bits(rule);
	return bits && !(tag >> (64 - CACHED_TAG_SHIFT)) ? tag << CACHED_TAG_SHIFT | bits : 0;
}

void walk_table_describe(const struct walk_table *table, uint64_t offset, struct walk_code *code)
{
	const struct walk_row *row = walk_table_row_at(table, offset);
	code->rule = walk_table_rules(table)[row->value / ROW_ONE_RULE];
	code->is_function_start = row + 1 < walk_table_rows(table) + table->row_count &&
				  row[1].start == offset + 1 && (row[1].value & ROW_BEGINS_FUNCTION);
}
