/*
 * Entering the interpreter costs many times what a simple event does. So each hook gets a stub: its actions
 * as straight-line code for the usual hit, such as filter, read the clock, store, publish. The stub runs
 * between any two instructions of the program, and must leave every register and flag as it found them.
 *
 * This file has the stub's frame, the table of generators, and those for filtering and recording. An event is
 * written inside one rseq section, whose last instruction adds to the ring's head. Before that nothing is
 * visible, so a preemption, a signal or any surprise simply hands the hit to the runtime. runtime/ring.c has
 * the same protocol in C.
 */
#include <linux/futex.h>
#include <linux/rseq.h>

#include "arch/x86_64/stub_state.h"
#include "model/record.h"
#include "runtime/control.h"
#include "runtime/data.h"
#include "runtime/machine.h"

#define RETURN 0xc3
/* put() may store this far past an event's end. */
#define OVERHANG 8
/* The ring is larger than the caches, and its lines were last in the consumer's. */
#define PREFETCH_DISTANCE 512

#define RING_FIELD(field) AT(RING, offsetof(struct channel_header, rings) + offsetof(struct ring, field))

/* How many words save_basics() pushes. */
#define BASICS 4

static void save_basics(struct stub *stub)
{
	stub_save(stub, RAX);
	stub_save(stub, SAVED_FLAGS);
	stub_save(stub, SPARE);
	stub_save(stub, RDX);
}

static void generate_filter(struct stub *stub, const void *operands)
{
	struct assembler *as = &stub->as;
	struct stub_program filter = stub_program(stub, *(const struct hook_array *)operands, 1);
	stub_save_for(stub, &filter);
	if (filter.facts.reads_wild_memory)
		reads_open_section(stub);
	stub_compile(stub, &filter, 0);
	if (filter.facts.reads_wild_memory)
		reads_close_section(stub);
	emit(as, WIDE | TEST, RAX, REG(RAX));
	finish_if(stub, IF_EQUAL);
}

static size_t room_for(const struct stub *stub, const struct hook_record *record)
{
	return sizeof(struct record_compact) + record->fields.max_size -
	       stub_program(stub, record->fields.ops, 0).unwritten + OVERHANG;
}

static bool can_record(const struct stub *stub, const void *operands)
{
	const struct hook_record *record = operands;
	return stub->request->clock_is_counter && record->event.id < RECORD_PADDING &&
	       room_for(stub, record) < (1U << stub->hook->geometry.sub_buffer_shift) / 2 &&
	       stub_program(stub, record->fields.ops, 0).is_compilable;
}

/* After stub_identify(): opens the section, finds room and writes the header. Leaves the time in edx:eax. */
static void begin_event(struct stub *stub, const struct hook_record *record)
{
	struct assembler *as = &stub->as;
	struct channel_geometry geometry = stub->hook->geometry;
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	emit(as, WIDE | OR, RDX, AT(SPARE, offsetof(struct identity, nesting.serial)));
	stub_open_section(stub);
	emit(as, IN_FS | MOV, OUTPUT, AT(SPARE, offsetof(struct rseq, cpu_id)));
	emit_with_constant(as, 0, DO_CMP, REG(OUTPUT), (int32_t)geometry.cpu_count);
	give_up_if(stub, IF_NOT_BELOW);
	stub_check_switch(stub, record->event);

	emit(as, MOV, RING, REG(OUTPUT));
	emit_shift(as, DO_SHL, RING, RING_CONTROL_SHIFT);
	emit(as, WIDE | ADD, RING, REG(SPARE));
	emit_shift(as, DO_SHL, OUTPUT, geometry.ring_shift);
	emit(as, WIDE | ADD, OUTPUT, REG(SPARE));
	emit(as, WIDE | CMP, RDX, RING_FIELD(writer));
	give_up_if(stub, IF_NOT_EQUAL);

	emit(as, MOV, RAX, RING_FIELD(head));
	emit(as, MOV, SPARE, REG(RAX));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), (int32_t)(sub_size - 1));
	emit_with_constant(as, 0, DO_CMP, REG(SPARE), (int32_t)(sub_size - room_for(stub, record)));
	give_up_if(stub, IF_NOT_BELOW);
	emit_with_constant(as, 0, DO_AND, REG(RAX), (int32_t)((1U << geometry.ring_shift) - 1));
	emit(as, WIDE | LEA, OUTPUT, AT_SUM(OUTPUT, RAX, 0, channel_data_offset(geometry, 0)));
	emit(as, PREFETCH, FOR_WRITING, AT(OUTPUT, PREFETCH_DISTANCE));

	emit_bytes(as, RDTSC);
	emit(as, CMP, RDX, RING_FIELD(epoch));
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, MOV_CONSTANT, 0, AT(OUTPUT, offsetof(struct record_compact, id)));
	emit_number(as, record->event.id, 4);
	emit(as, MOV_TO, RAX, AT(OUTPUT, offsetof(struct record_compact, time_low)));
}

static void generate_record(struct stub *stub, const void *operands)
{
	struct assembler *as = &stub->as;
	const struct hook_record *record = operands;
	struct stub_program fields = stub_program(stub, record->fields.ops, 0);
	stub_save(stub, RING);
	stub_save(stub, OUTPUT);
	stub_save_for(stub, &fields);
	if (!fields.has_fixed_size)
		stub_save(stub, EVENT_START);
	if (!stub->use_time)
		stub_identify(stub);
	begin_event(stub, record);
	if (stub->use_time)
		stub->use_time(stub);
	if (!fields.has_fixed_size)
		emit(as, WIDE | MOV, EVENT_START, REG(OUTPUT));
	if (fields.facts.reads_wild_memory)
		reads_begin(stub);
	int32_t written = stub_compile(stub, &fields, sizeof(struct record_compact));
	emit_constant(as, RAX, HEAD_ONE_EVENT + (uint64_t)written);
	if (!fields.has_fixed_size) {
		emit(as, WIDE | SUB, OUTPUT, REG(EVENT_START));
		emit(as, WIDE | ADD, RAX, REG(OUTPUT));
	}
	emit(as, WIDE | ADD_TO, RAX, RING_FIELD(head));
	stub_close_section(stub);
	if (fields.facts.reads_wild_memory)
		reads_end(stub);
}

static const struct generator generators[ACTION_KIND_COUNT] = {
	[ACTION_ARRIVE] = { .generate = generate_arrive }, /* it commits only at the end of a list */
	[ACTION_FILTER] = { .generate = generate_filter },
	[ACTION_WITHIN] = { .generate = generate_within },
	[ACTION_DEPTH] = { generate_depth, can_check_depth, .commits = false },
	[ACTION_SAMPLE] = { generate_sample, can_sample, .commits = false },
	[ACTION_OPEN_CALL] = { generate_open_call, can_open_call, .commits = true },
	[ACTION_RECORD] = { generate_record, can_record, .commits = true },
	[ACTION_AGGREGATE] = { generate_aggregate, can_aggregate, .commits = true },
	[ACTION_RETURN] = { generate_return, .commits = true },
	[ACTION_JUMP] = { generate_jump, .commits = true },
};

/* Once Sonde has died the rings fill up, and every hit gives up. The runtime would have nothing to do. */
static void return_if_orphaned(struct stub *stub)
{
	struct assembler *as = &stub->as;
	label lives = label_new(as);
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, settings.control));
	emit(as, WIDE | MOV, SPARE, AT(SPARE, 0));
	emit(as, UNARY, DO_TEST, AT(SPARE, offsetof(struct control, owner)));
	emit_number(as, FUTEX_TID_MASK, 4);
	emit_jump(as, IF_NOT_EQUAL, lives);
	/* Leave the rseq section for good, or the runtime would wait for a read that was given up. */
	if (stub_height_of(stub, READING) < stub->height) {
		stub_test_gate(stub, RDX);
		emit_jump(as, IF_NOT_GREATER, stub->done.at_height[BASICS]);
		stub_load_rseq_offset(stub, SPARE);
		emit(as, IN_FS | WIDE | MOV_CONSTANT, 0, AT(SPARE, offsetof(struct rseq, rseq_cs)));
		emit_number(as, 0, 4);
	}
	emit_jump(as, ALWAYS, stub->done.at_height[BASICS]);
	label_here(as, lives);
}

/* Leaves `lowest` words on the stack. */
static void emit_epilogue(struct stub *stub, const struct epilogue *epilogue, size_t lowest)
{
	for (size_t height = stub->height; height > lowest; height--) {
		enum gpr reg = stub->pushed[height - 1];
		label_here(&stub->as, epilogue->at_height[height]);
		if (height == stub->claim_height) {
			calls_release_slot(stub, epilogue->phase);
			label_here(&stub->as, epilogue->after_release);
		}
		if (epilogue == &stub->done && height == stub->turn.height)
			choice_end_turn(stub);
		if (epilogue == &stub->slow && height == BASICS)
			return_if_orphaned(stub);
		emit_pop(&stub->as, reg == SAVED_FLAGS ? RAX : reg);
		stub_describe_frame(stub, height - 1);
		if (reg == SAVED_FLAGS)
			emit_bytes(&stub->as, 0x04, 0x7f, 0x9e); /* add $0x7f, %al; sahf */
	}
}

/* The section's abort handler, and its struct rseq_cs. */
static void emit_descriptor(struct stub *stub, const struct section *section)
{
	struct assembler *as = &stub->as;
	label aborted = label_new(as);
	emit_number(as, MACHINE_RSEQ_SIGNATURE, 4);
	label_here(as, aborted);
	stub_describe_frame(stub, section->height);
	emit_jump(as, ALWAYS, section->give_up);
	buffer_align(&as->fragment->code, _Alignof(struct rseq_cs));
	label_here(as, section->descriptor);
	emit_number(as, 0, 8);
	fragment_add_fixup(as->fragment, FIXUP_SELF, label_offset(as, section->start));
	emit_number(as, label_offset(as, section->end) - label_offset(as, section->start), 8);
	fragment_add_fixup(as->fragment, FIXUP_SELF, label_offset(as, aborted));
}

void stub_generate(const struct stub_request *request, struct fragment *fragment)
{
	struct stub stub = { .as.fragment = fragment,
			     .request = request,
			     .generators = generators,
			     .hook = request->own.hook };
	const struct hook_action *first = hook_part(stub.hook, stub.hook->actions.offset);
	for (size_t i = 0; i < COUNT_OF(stub.done.at_height); i++) {
		stub.done.at_height[i] = label_new(&stub.as);
		stub.slow.at_height[i] = label_new(&stub.as);
	}
	stub_describe_frame(&stub, 0);
	if (request->interprets || !generators[first->kind].generate) {
		stub_save(&stub, RAX);
	} else {
		save_basics(&stub);
		stub_generate_actions(&stub, stub.hook->actions);
		emit_epilogue(&stub, &stub.done, 0);
		emit_bytes(&stub.as, RETURN);
		stub_describe_frame(&stub, stub.height);
		emit_epilogue(&stub, &stub.slow, 1);
	}
	/* The runtime takes the hook in rax, and the program's rax on the stack. */
	emit_address(&stub.as, RAX, request->own.address);
	emit_bytes(&stub.as, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	emit_number(&stub.as, request->runtime_hit, 8);
	vec_for_each(section, &stub.sections)
		emit_descriptor(&stub, section);
	vec_deinit(&stub.sections);
	assembler_finish(&stub.as);
}
