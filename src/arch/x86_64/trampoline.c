/*
 * Writes the jumps of a patch, and its trampoline. A moved instruction must act as it did at its old address,
 * so relative operands and branches are aimed anew, and a call pushes its old return address. Nothing that is
 * added changes a flag, a register or the red zone. Each change of the stack pointer is noted for unwinders.
 */
#include <string.h>

#include "arch/analysis/code_map.h"
#include "arch/analysis/idioms.h"
#include "arch/patch.h"

enum opcode {
	OPCODE_TWO_BYTES = 0x0f,
	OPCODE_ADDRESS_SIZE = 0x67,
	OPCODE_SHORT_BRANCH = 0x70, /* plus the condition */
	OPCODE_BRANCH = 0x80,	    /* the same, after OPCODE_TWO_BYTES */
	OPCODE_RETURN = 0xc3,
	OPCODE_LOOPNE = 0xe0, /* then loope, loop and jrcxz */
	OPCODE_JRCXZ = 0xe3,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_INDIRECT = 0xff,
};

#define MODRM_OPERATION 0x38
#define MODRM_JUMP 0x20
#define MODRM_STACK_WITH_LONG_DISPLACEMENT 0x84

/* A conditional branch whose taken edge has work to do, out of the way of the other edge. */
struct taken_edge {
	struct instruction branch;
	size_t distance; /* the offset of its 4 bytes */
};

struct builder {
	const struct code *code;
	const struct trampoline_request *request;
	struct trampoline *trampoline;
	struct buffer *out;
	VEC(struct taken_edge) taken_edges;
};

#define EMIT(builder, ...) APPEND_BYTES((builder)->out, __VA_ARGS__)

static bool make_jump(uint64_t from, uint64_t to, struct patch_write *write)
{
	int32_t distance;
	bool reaches = machine_aim_jump(from + 1, to, &distance);
	*write = (struct patch_write){ from, MACHINE_JUMP_SIZE, { OPCODE_JUMP } };
	memcpy(write->bytes + 1, &distance, sizeof(int32_t));
	return reaches;
}

size_t patch_writes(const struct patch *patch, uint64_t bias, uint64_t trampoline,
		    struct patch_write writes[2])
{
	if (patch->way == PATCH_DETOUR)
		return 0;
	if (patch->way != PATCH_SHORT_JUMP)
		return make_jump(patch->start + bias, trampoline, &writes[0]);
	uint8_t distance = (uint8_t)(patch->island - (patch->start + MACHINE_SHORT_JUMP_SIZE));
	writes[1] = (struct patch_write){ patch->start + bias,
					  MACHINE_SHORT_JUMP_SIZE,
					  { OPCODE_SHORT_JUMP, distance } };
	return make_jump(patch->island + bias, trampoline, &writes[0]) ? 2 : 0;
}

/* From here on the code stands for the instruction at `address`, with the stack pointer `depth` lower. */
static void stand_for(struct builder *builder, uint64_t address, uint32_t depth)
{
	fragment_add_row(&builder->trampoline->fragment,
			 (struct frame_row){ .depth = depth, .place = address + builder->request->bias });
}

static void set_depth(struct builder *builder, uint32_t depth)
{
	stand_for(builder, vec_last(&builder->trampoline->fragment.rows)->place - builder->request->bias,
		  depth);
}

/* The distance to an address of the object. */
static void emit_distance(struct builder *builder, uint64_t address)
{
	fragment_add_fixup(&builder->trampoline->fragment, FIXUP_RELATIVE, address + builder->request->bias);
}

/* A distance within the trampoline, to be set later. Returns its offset. */
static size_t emit_open_distance(struct builder *builder)
{
	EMIT(builder, 0, 0, 0, 0);
	return builder->out->size - sizeof(int32_t);
}

static void set_distance(struct builder *builder, size_t distance, size_t target)
{
	int32_t value = (int32_t)(target - (distance + sizeof(value)));
	memcpy(builder->out->bytes + distance, &value, sizeof(value));
}

static bool has_calls(const struct builder *builder, uint64_t site, enum stub_moment moment)
{
	for (size_t i = 0; i < builder->request->call_count; i++) {
		if (builder->request->calls[i].site == site && builder->request->calls[i].moment == moment)
			return true;
	}
	return false;
}

static void emit_call_list(struct builder *builder, uint64_t site, enum stub_moment moment)
{
	for (size_t i = 0; i < builder->request->call_count; i++) {
		const struct stub_call *call = &builder->request->calls[i];
		if (call->site == site && call->moment == moment) {
			EMIT(builder, OPCODE_CALL);
			fragment_add_fixup(&builder->trampoline->fragment, FIXUP_RELATIVE, call->stub);
		}
	}
}

/*
 * Calls the stubs of a site whose patch follows the prologue. They must see the stack and frame pointers as
 * they were at the site, so the stack pointer is lowered by less than the red zone. What the prologue pushed
 * then lies in the site's red zone, and nothing below that can be in use yet.
 */
static void emit_calls_after_prologue(struct builder *builder)
{
	const struct patch *patch = builder->request->patch;
	uint64_t site = patch->start - patch->prologue_size;
	uint8_t depth = MACHINE_RED_ZONE;
	uint8_t frame = 0; /* from the lowered stack pointer to where the frame pointer points */
	for (struct instruction at = { .end = site }; code_next(builder->code, patch->start, &at);) {
		if (idiom_is_push(builder->code, &at))
			depth -= sizeof(uint64_t);
		else
			frame = depth;
	}
	EMIT(builder, 0x48, 0x8d, 0x64, 0x24, (uint8_t)-depth); /* lea -DEPTH(%rsp), %rsp */
	set_depth(builder, depth);
	if (frame)
		EMIT(builder, 0x48, 0x8b, 0x6c, 0x24, frame); /* mov FRAME(%rsp), %rbp */
	stand_for(builder, site, MACHINE_RED_ZONE);
	emit_call_list(builder, site, STUB_ON_ENTRY);
	emit_call_list(builder, site, STUB_BEFORE);
	if (frame)
		EMIT(builder, 0x48, 0x8d, 0x6c, 0x24, frame); /* lea FRAME(%rsp), %rbp */
	stand_for(builder, patch->start, depth);
	EMIT(builder, 0x48, 0x8d, 0x64, 0x24, depth); /* lea DEPTH(%rsp), %rsp */
	set_depth(builder, 0);
}

static void emit_calls(struct builder *builder, uint64_t site, enum stub_moment moment)
{
	if (!has_calls(builder, site, moment))
		return;
	EMIT(builder, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
	set_depth(builder, MACHINE_RED_ZONE);
	emit_call_list(builder, site, moment);
	EMIT(builder, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp), %rsp */
	set_depth(builder, 0);
}

static uint64_t detour_to(const struct builder *builder, uint64_t address)
{
	const struct trampoline_request *request = builder->request;
	return request->detours && request->patch->way != PATCH_DETOUR ? map_get(request->detours, address)
								       : 0;
}

/* The distance to where control goes on in the object, or to the detour that leads there. */
static void emit_destination(struct builder *builder, uint64_t address)
{
	uint64_t detour = detour_to(builder, address);
	if (detour)
		fragment_add_fixup(&builder->trampoline->fragment, FIXUP_RELATIVE, detour);
	else
		emit_distance(builder, address);
}

/* The distance to where a direct jump leads, or to where it is redirected. */
static void emit_jump_distance(struct builder *builder, const struct instruction *jump)
{
	for (size_t i = 0; i < builder->request->redirect_count; i++) {
		const struct loop_redirect *redirect = &builder->request->redirects[i];
		if (redirect->site != jump->address)
			continue;
		if (redirect->to)
			fragment_add_fixup(&builder->trampoline->fragment, FIXUP_RELATIVE, redirect->to);
		else if (jump->target == builder->request->patch->start)
			set_distance(builder, emit_open_distance(builder), builder->trampoline->after_entry);
		else
			break;
		return;
	}
	emit_destination(builder, jump->target);
}

static void emit_copy(struct builder *builder, const struct instruction *instruction, const uint8_t *bytes)
{
	size_t length = instruction->end - instruction->address;
	if (!(instruction->traits & TRAIT_RELATIVE)) {
		buffer_append(builder->out, bytes, length);
		return;
	}
	/* The processor counts from the instruction's end, which an immediate puts past the fixup's. */
	size_t after = instruction->displacement_offset + sizeof(int32_t);
	buffer_append(builder->out, bytes, instruction->displacement_offset);
	emit_distance(builder, instruction->target - (length - after));
	buffer_append(builder->out, bytes + after, length - after);
}

/* No prefix of a branch or a call equals one of their opcodes. */
static size_t count_prefixes(const uint8_t *bytes)
{
	size_t count = 0;
	while (bytes[count] != OPCODE_TWO_BYTES && (bytes[count] & 0xf0) != OPCODE_SHORT_BRANCH &&
	       (bytes[count] & 0xf0) != OPCODE_LOOPNE && bytes[count] != OPCODE_INDIRECT)
		count++;
	return count;
}

static void emit_branch(struct builder *builder, const struct instruction *branch, const uint8_t *bytes)
{
	size_t prefixes = count_prefixes(bytes);
	uint8_t opcode = bytes[prefixes];
	if (opcode >= OPCODE_LOOPNE && opcode <= OPCODE_JRCXZ) {
		/* These have no long form. */
		if (memchr(bytes, OPCODE_ADDRESS_SIZE, prefixes))
			EMIT(builder, OPCODE_ADDRESS_SIZE);
		EMIT(builder, opcode, MACHINE_SHORT_JUMP_SIZE, OPCODE_SHORT_JUMP, MACHINE_JUMP_SIZE,
		     OPCODE_JUMP);
	} else {
		uint8_t condition = (opcode == OPCODE_TWO_BYTES ? bytes[prefixes + 1] : opcode) & 0x0f;
		EMIT(builder, OPCODE_TWO_BYTES, OPCODE_BRANCH | condition);
	}
	if (has_calls(builder, branch->address, STUB_ON_TAKEN))
		vec_push(&builder->taken_edges, (struct taken_edge){ *branch, emit_open_distance(builder) });
	else
		emit_jump_distance(builder, branch);
}

/* The jump with the operand of an indirect call, once the return address is pushed. */
static void emit_call_as_jump(struct builder *builder, const struct instruction *call, const uint8_t *bytes)
{
	size_t modrm = count_prefixes(bytes) + 1;
	if (call->traits & TRAIT_STACK_OPERAND) {
		int32_t displacement = (int32_t)(call->displacement + (int64_t)sizeof(uint64_t));
		buffer_append(builder->out, bytes, modrm);
		EMIT(builder, MODRM_STACK_WITH_LONG_DISPLACEMENT | MODRM_JUMP, bytes[modrm + 1]);
		buffer_append(builder->out, &displacement, sizeof(displacement));
		return;
	}
	size_t start = builder->out->size;
	emit_copy(builder, call, bytes);
	builder->out->bytes[start + modrm] = (bytes[modrm] & ~MODRM_OPERATION) | MODRM_JUMP;
}

/* The callee sees the return address that it always saw, so that exceptions and backtraces work. */
static void emit_moved_call(struct builder *builder, const struct instruction *call, const uint8_t *bytes)
{
	EMIT(builder, OPCODE_INDIRECT, 0x35); /* push DISTANCE(%rip) */
	size_t distance = emit_open_distance(builder);
	set_depth(builder, sizeof(uint64_t));
	if (call->flow == FLOW_CALL) {
		EMIT(builder, OPCODE_JUMP);
		emit_destination(builder, call->target);
	} else {
		emit_call_as_jump(builder, call, bytes);
	}
	do
		EMIT(builder, 0xcc);
	while (builder->out->size % sizeof(uint64_t));
	set_distance(builder, distance, builder->out->size);
	uint64_t return_address = call->end + builder->request->bias;
	buffer_append(builder->out, &return_address, sizeof(return_address));
}

static void emit_moved(struct builder *builder, const struct instruction *instruction)
{
	const uint8_t *bytes = code_bytes(builder->code, instruction->address, 1);
	emit_calls(builder, instruction->address, STUB_BEFORE);
	if (instruction->flow == FLOW_BRANCH) {
		emit_branch(builder, instruction, bytes);
		return;
	}
	emit_calls(builder, instruction->address, STUB_ON_TAKEN);
	if (instruction->flow == FLOW_JUMP) {
		EMIT(builder, OPCODE_JUMP);
		emit_jump_distance(builder, instruction);
	} else if (instruction_is_call(instruction)) {
		emit_moved_call(builder, instruction, bytes);
	} else {
		emit_copy(builder, instruction, bytes);
	}
}

/*
 * Goes to the system call, or past it if the stub has made it. Neither lies in a window: no `resume_fixup`.
 */
static void emit_system_call_choice(struct builder *builder, uint64_t call)
{
	struct instruction instruction;
	code_decode(builder->code, call, &instruction);
	vec_push(&builder->trampoline->points,
		 (struct trampoline_point){ call, (uint32_t)builder->out->size });
	emit_calls(builder, call, STUB_INSTEAD);
	EMIT(builder, OPCODE_JRCXZ, MACHINE_JUMP_SIZE, OPCODE_JUMP);
	emit_distance(builder, call);
	EMIT(builder, OPCODE_JUMP);
	emit_distance(builder, instruction.end);
}

static void emit_resume(struct builder *builder, uint64_t end)
{
	static const uint8_t nops[4][3] = { { 0 }, { 0x90 }, { 0x66, 0x90 }, { 0x0f, 0x1f, 0x00 } };
	emit_calls(builder, end, STUB_BEFORE);
	emit_calls(builder, end, STUB_ON_TAKEN);
	if (has_calls(builder, end, STUB_INSTEAD)) {
		emit_system_call_choice(builder, end);
		return;
	}
	size_t missing = -(builder->out->size + 1) % sizeof(int32_t);
	buffer_append(builder->out, nops[missing], missing);
	EMIT(builder, OPCODE_JUMP);
	if (!detour_to(builder, end))
		builder->trampoline->resume_fixup = (uint32_t)builder->out->size;
	emit_destination(builder, end);
}

static void emit_wrapper_call(struct builder *builder)
{
	const struct trampoline_request *request = builder->request;
	if (!request->call_count || request->calls->moment != STUB_AROUND)
		return;
	EMIT(builder, 0x48, 0x8d, 0x15); /* lea DISTANCE(%rip), %rdx */
	size_t distance = emit_open_distance(builder);
	EMIT(builder, OPCODE_INDIRECT, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	buffer_append(builder->out, &request->calls->stub, sizeof(request->calls->stub));
	set_distance(builder, distance, builder->out->size);
}

void trampoline_build(struct code *code, const struct trampoline_request *request,
		      struct trampoline *trampoline)
{
	const struct patch *patch = request->patch;
	*trampoline = (struct trampoline){ 0 };
	struct builder builder = { code, request, trampoline, .out = &trampoline->fragment.code };
	stand_for(&builder, patch->start, 0);
	emit_wrapper_call(&builder);
	if (patch->prologue_size)
		emit_calls_after_prologue(&builder);
	emit_calls(&builder, patch->start, STUB_ON_ENTRY);
	trampoline->after_entry = (uint32_t)builder.out->size;

	struct instruction at = { .end = patch->start };
	while (instruction_goes_on(&at) && code_next(code, patch->end, &at)) {
		uint32_t offset = at.address == patch->start ? 0 : (uint32_t)builder.out->size;
		vec_push(&trampoline->points, (struct trampoline_point){ at.address, offset });
		emit_moved(&builder, &at);
		stand_for(&builder, at.end, 0);
		emit_calls(&builder, at.address, STUB_AFTER);
	}
	if (instruction_goes_on(&at) && !instruction_is_call(&at))
		emit_resume(&builder, patch->end);

	vec_for_each(edge, &builder.taken_edges) {
		set_distance(&builder, edge->distance, builder.out->size);
		stand_for(&builder, edge->branch.address, 0);
		emit_calls(&builder, edge->branch.address, STUB_ON_TAKEN);
		EMIT(&builder, OPCODE_JUMP);
		emit_jump_distance(&builder, &edge->branch);
	}
	vec_deinit(&builder.taken_edges);
}

void trampoline_deinit(struct trampoline *trampoline)
{
	fragment_deinit(&trampoline->fragment);
	vec_deinit(&trampoline->points);
}

void stub_caller_build(const uint64_t *stubs, size_t count, struct fragment *fragment)
{
	fragment_add_row(fragment, (struct frame_row){ .depth = MACHINE_CALL_PUSHES });
	APPEND_BYTES(&fragment->code, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
	fragment_add_row(fragment, (struct frame_row){ .depth = TRAMPOLINE_STACK_SHIFT });
	for (size_t i = 0; i < count; i++) {
		APPEND_BYTES(&fragment->code, OPCODE_CALL);
		fragment_add_fixup(fragment, FIXUP_RELATIVE, stubs[i]);
	}
	APPEND_BYTES(&fragment->code, 0x48, 0x83, 0xec, 0x80); /* sub $-128, %rsp */
	fragment_add_row(fragment, (struct frame_row){ .depth = MACHINE_CALL_PUSHES });
	APPEND_BYTES(&fragment->code, OPCODE_RETURN);
}
