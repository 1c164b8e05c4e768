/*
 * The usual hit, as straight-line code: filter, read the clock, store, publish.
 *
 * An event is written inside one rseq section, whose last instruction adds to the ring's head. Before that
 * nothing is visible, so a preemption, a signal or any surprise simply hands the hit to the runtime. The same
 * protocol is spelt out in C in runtime/ring.c.
 */
#include <linux/futex.h>
#include <linux/rseq.h>

#include "arch/patch.h"
#include "arch/x86_64/stub_state.h"
#include "model/record.h"
#include "runtime/control.h"
#include "runtime/data.h"
#include "runtime/machine.h"

#define RETURN 0xc3
/* put() may store this far past an event's end. */
#define OVERHANG 8
/* The ring is larger than the caches, and the consumer has had its lines. */
#define PREFETCH_DISTANCE 512

#define RING_FIELD(field) AT(RING, offsetof(struct channel_header, rings) + offsetof(struct ring, field))

static size_t height_of(const struct stub *stub, enum gpr reg)
{
	size_t at = 0;
	while (at < stub->height && stub->pushed[at] != reg)
		at++;
	return at;
}

/* From here on, the first `height` of the pushed registers are on the stack. */
static void describe_frame(struct stub *stub, size_t height)
{
	static const uint8_t dwarf_numbers[GPR_COUNT] = {
		0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
	};
	struct frame_row row = { .depth = 8 * (uint32_t)(height + 1) };
	for (size_t at = 0; at < height; at++) {
		if (stub->pushed[at] != SAVED_FLAGS)
			row.saved[dwarf_numbers[stub->pushed[at]]] = (uint8_t)(at + 2);
	}
	fragment_add_row(stub->as.fragment, row);
}

void stub_save(struct stub *stub, enum gpr reg)
{
	if (height_of(stub, reg) < stub->height)
		return;
	if (reg == SAVED_FLAGS) {
		emit_bytes(&stub->as, 0x9f, 0x0f, 0x90,
			   0xc0); /* lahf; seto %al: a fraction of the cost of pushf */
		emit_push(&stub->as, RAX);
	} else {
		emit_push(&stub->as, reg);
	}
	stub->pushed[stub->height++] = reg;
	describe_frame(stub, stub->height);
}

#define BASICS 4

static void save_basics(struct stub *stub)
{
	stub_save(stub, RAX);
	stub_save(stub, SAVED_FLAGS);
	stub_save(stub, SPARE);
	stub_save(stub, RDX);
}

static struct operand program_stack(const struct stub *stub)
{
	return AT(RSP, 8 * stub->height + TRAMPOLINE_STACK_SHIFT);
}

void stub_load_original(struct stub *stub, enum gpr to, enum gpr source)
{
	size_t at = height_of(stub, source);
	if (source == RSP)
		emit(&stub->as, WIDE | LEA, to, program_stack(stub));
	else
		emit(&stub->as, WIDE | MOV, to,
		     at < stub->height ? AT(RSP, 8 * (stub->height - 1 - at)) : REG(source));
}

/* From the address of struct identity in SPARE. */
static void load_rseq_offset(struct stub *stub)
{
	emit(&stub->as, WIDE | MOV, SPARE,
	     AT(SPARE, offsetof(struct runtime_data, settings.rseq_offset) -
			       offsetof(struct runtime_data, identity)));
}

/* Once Sonde has died the rings fill up, and every hit ends here. The runtime would have nothing to do. */
static void return_if_orphaned(struct stub *stub)
{
	struct assembler *as = &stub->as;
	label lives = label_new(as);
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, settings.control));
	emit(as, WIDE | MOV, SPARE, AT(SPARE, 0));
	emit(as, UNARY, DO_TEST, AT(SPARE, offsetof(struct control, owner)));
	emit_number(as, FUTEX_TID_MASK, 4);
	emit_jump(as, IF_NOT_EQUAL, lives);
	/* A read that was given up must not seem to go on. */
	if (height_of(stub, READING) < stub->height) {
		stub_pass_gate(stub, RDX, stub->done[BASICS]);
		load_rseq_offset(stub);
		emit(as, IN_FS | WIDE | MOV_CONSTANT, 0, AT(SPARE, offsetof(struct rseq, rseq_cs)));
		emit_number(as, 0, 4);
	}
	emit_jump(as, ALWAYS, stub->done[BASICS]);
	label_here(as, lives);
}

static void emit_ladder(struct stub *stub, const label *rungs, size_t lowest)
{
	for (size_t height = stub->height; height > lowest; height--) {
		enum gpr reg = stub->pushed[height - 1];
		label_here(&stub->as, rungs[height]);
		if (rungs == stub->slow && height == BASICS)
			return_if_orphaned(stub);
		emit_pop(&stub->as, reg == SAVED_FLAGS ? RAX : reg);
		describe_frame(stub, height - 1);
		if (reg == SAVED_FLAGS)
			emit_bytes(&stub->as, 0x04, 0x7f, 0x9e); /* add $0x7f, %al; sahf */
	}
	label_here(&stub->as, rungs[lowest]);
}

void stub_pass_gate(struct stub *stub, enum gpr to, label closed)
{
	emit_constant(&stub->as, SPARE, RUNTIME_FIELD(stub, identity));
	emit(&stub->as, WIDE | MOV, to, AT(SPARE, offsetof(struct identity, gate)));
	emit(&stub->as, WIDE | TEST, to, REG(to));
	emit_jump(&stub->as, IF_NOT_GREATER, closed);
}

void stub_identify(struct stub *stub, label give_up)
{
	stub_pass_gate(stub, RDX, give_up);
	emit(&stub->as, IN_FS | MOV, RAX, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	emit(&stub->as, WIDE | OR, RDX, REG(RAX));
}

void stub_check_key(struct stub *stub, enum gpr channel, const struct hook *hook,
		    const struct hook_event *event, label off)
{
	emit_constant(&stub->as, channel, hook->channel);
	emit_with_constant(&stub->as, 0, DO_CMP, AT(channel, event->id * sizeof(uint32_t)),
			   (int32_t)event->key);
	emit_jump(&stub->as, IF_NOT_EQUAL, off);
}

/* With the address of struct identity in SPARE. Leaves the offset of the thread's struct rseq there. */
static void open_section(struct stub *stub, struct section *section, label give_up)
{
	struct assembler *as = &stub->as;
	*section =
		(struct section){ true, label_new(as), label_new(as), label_new(as), give_up, stub->height };
	load_rseq_offset(stub);
	emit_address_of_label(as, RAX, section->descriptor);
	emit(as, IN_FS | WIDE | MOV_TO, RAX, AT(SPARE, offsetof(struct rseq, rseq_cs)));
	label_here(as, section->start);
}

static void close_section(struct stub *stub, const struct section *section, const struct steps *steps)
{
	label_here(&stub->as, section->end);
	if (steps->facts.reads_wild_memory)
		reads_end(stub);
}

void stub_run_filter(struct stub *stub, const struct steps *filter, label give_up, label rejected)
{
	struct assembler *as = &stub->as;
	int32_t written = 0;
	if (!filter->program.count)
		return;
	if (filter->facts.reads_wild_memory) {
		stub_pass_gate(stub, RDX, give_up);
		open_section(stub, &stub->filter_section, give_up);
		emit_with_constant(as, IN_FS, DO_CMP, AT(SPARE, offsetof(struct rseq, cpu_id)), 0);
		emit_jump(as, IF_LESS, give_up);
		reads_begin(stub, &stub->filter_section);
	}
	steps_compile(stub, filter, give_up, &written);
	if (filter->facts.reads_wild_memory)
		close_section(stub, &stub->filter_section, filter);
	emit(as, WIDE | TEST, RAX, REG(RAX));
	emit_jump(as, IF_EQUAL, rejected);
}

void stub_filter_first(struct stub *stub, const struct hook *hook)
{
	struct steps filter = steps_of(hook, hook->filter, 1);
	steps_save_registers(stub, &filter);
	stub_run_filter(stub, &filter, slow(stub), done(stub));
}

static size_t room_for(const struct hook_event *event)
{
	return sizeof(struct record_compact) + event->max_size + OVERHANG;
}

bool stub_can_record(const struct stub *stub, const struct hook_event *event, const struct steps *record)
{
	return stub->request->clock_is_counter && record->is_compilable && event->id < RECORD_PADDING &&
	       room_for(event) < (1U << record->hook->geometry.sub_buffer_shift) / 2;
}

void stub_save_for_event(struct stub *stub, const struct steps *record)
{
	stub_save(stub, RING);
	stub_save(stub, OUTPUT);
	steps_save_registers(stub, record);
	if (!record->has_fixed_size)
		stub_save(stub, EVENT_START);
}

void stub_begin_event(struct stub *stub, const struct hook *hook, const struct hook_event *event,
		      struct section *section)
{
	struct assembler *as = &stub->as;
	struct channel_geometry geometry = hook->geometry;
	uint32_t sub_size = 1U << geometry.sub_buffer_shift;
	label give_up = section->give_up;
	open_section(stub, section, give_up);
	emit(as, IN_FS | MOV, OUTPUT, AT(SPARE, offsetof(struct rseq, cpu_id)));
	emit_with_constant(as, 0, DO_CMP, REG(OUTPUT), (int32_t)geometry.cpu_count);
	emit_jump(as, IF_NOT_BELOW, give_up);
	stub_check_key(stub, SPARE, hook, event, give_up);

	emit(as, MOV, RING, REG(OUTPUT));
	emit_shift(as, DO_SHL, RING, RING_CONTROL_SHIFT);
	emit(as, WIDE | ADD, RING, REG(SPARE));
	emit_shift(as, DO_SHL, OUTPUT, geometry.ring_shift);
	emit(as, WIDE | ADD, OUTPUT, REG(SPARE));
	emit(as, WIDE | CMP, RDX, RING_FIELD(writer));
	emit_jump(as, IF_NOT_EQUAL, give_up);

	emit(as, MOV, RAX, RING_FIELD(head));
	emit(as, MOV, SPARE, REG(RAX));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), (int32_t)(sub_size - 1));
	emit_with_constant(as, 0, DO_CMP, REG(SPARE), (int32_t)(sub_size - room_for(event)));
	emit_jump(as, IF_NOT_BELOW, give_up);
	emit_with_constant(as, 0, DO_AND, REG(RAX), (int32_t)((1U << geometry.ring_shift) - 1));
	emit(as, WIDE | LEA, OUTPUT, AT_SUM(OUTPUT, RAX, 0, channel_data_offset(geometry, 0)));
	emit(as, PREFETCH, FOR_WRITING, AT(OUTPUT, PREFETCH_DISTANCE));

	emit_bytes(as, RDTSC);
	emit(as, CMP, RDX, RING_FIELD(epoch));
	emit_jump(as, IF_NOT_EQUAL, give_up);
	emit(as, MOV_CONSTANT, 0, AT(OUTPUT, offsetof(struct record_compact, id)));
	emit_number(as, event->id, 4);
	emit(as, MOV_TO, RAX, AT(OUTPUT, offsetof(struct record_compact, time_low)));
}

void stub_end_event(struct stub *stub, const struct steps *record, const struct section *section)
{
	struct assembler *as = &stub->as;
	int32_t written = sizeof(struct record_compact);
	if (!record->has_fixed_size)
		emit(as, WIDE | MOV, EVENT_START, REG(OUTPUT));
	if (record->facts.reads_wild_memory)
		reads_begin(stub, section);
	steps_compile(stub, record, section->give_up, &written);
	emit_constant(as, RAX, HEAD_ONE_EVENT + (uint64_t)written);
	if (!record->has_fixed_size) {
		emit(as, WIDE | SUB, OUTPUT, REG(EVENT_START));
		emit(as, WIDE | ADD, RAX, REG(OUTPUT));
	}
	emit(as, WIDE | ADD_TO, RAX, RING_FIELD(head));
	close_section(stub, section, record);
}

static void emit_descriptor(struct stub *stub, const struct section *section)
{
	struct assembler *as = &stub->as;
	label aborted = label_new(as);
	emit_number(as, MACHINE_RSEQ_SIGNATURE, 4);
	label_here(as, aborted);
	describe_frame(stub, section->height);
	emit_jump(as, ALWAYS, section->give_up);
	buffer_align(&as->fragment->code, _Alignof(struct rseq_cs));
	label_here(as, section->descriptor);
	emit_number(as, 0, 8);
	fragment_add_fixup(as->fragment, FIXUP_SELF, label_offset(as, section->start));
	emit_number(as, label_offset(as, section->end) - label_offset(as, section->start), 8);
	fragment_add_fixup(as->fragment, FIXUP_SELF, label_offset(as, aborted));
}

static void generate_point(struct stub *stub, const struct hook *hook, struct leftovers *left)
{
	struct steps record = steps_of(hook, hook->event.record, 0);
	stub_filter_first(stub, hook);
	if (!stub_can_record(stub, &hook->event, &record)) {
		emit_jump(&stub->as, ALWAYS, slow(stub));
		return;
	}
	stub_save_for_event(stub, &record);
	left->section.give_up = slow(stub);
	stub_identify(stub, slow(stub));
	stub_begin_event(stub, hook, &hook->event, &left->section);
	stub_end_event(stub, &record, &left->section);
}

static void generate_body(struct stub *stub, struct leftovers *left)
{
	const struct hook *hook = stub->request->own.hook;
	save_basics(stub);
	if (hook->kind == HOOK_POINT)
		generate_point(stub, hook, left);
	else
		calls_generate(stub, hook, left);
	emit_ladder(stub, stub->done, 0);
	emit_bytes(&stub->as, RETURN);
	describe_frame(stub, stub->height);
	if (left->has_claim) {
		label_here(&stub->as, left->section.give_up);
		calls_release_slot(stub, left->phase_before_claim);
	}
	emit_ladder(stub, stub->slow, 1);
}

void stub_generate(const struct stub_request *request, struct fragment *fragment)
{
	struct stub stub = { .as.fragment = fragment, .request = request };
	struct leftovers left = { 0 };
	for (size_t i = 0; i < COUNT_OF(stub.done); i++) {
		stub.done[i] = label_new(&stub.as);
		stub.slow[i] = label_new(&stub.as);
	}
	describe_frame(&stub, 0);
	if (request->interprets || request->own.hook->kind > HOOK_JUMP)
		stub_save(&stub, RAX);
	else
		generate_body(&stub, &left);

	emit_address(&stub.as, RAX, request->own.address);
	emit_bytes(&stub.as, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	emit_number(&stub.as, request->runtime_hit, 8);
	if (left.section.is_used)
		emit_descriptor(&stub, &left.section);
	if (stub.filter_section.is_used)
		emit_descriptor(&stub, &stub.filter_section);
	assembler_finish(&stub.as);
}
