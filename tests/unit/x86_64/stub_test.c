/* Runs the generated code of seeded-random plans, and holds what it records against the interpreter. */
#include "../unit.h"

#include <linux/rseq.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/stub.h"
#include "base/map.h"
#include "eval/eval.h"
#include "model/program.h"
#include "model/record.h"
#include "runtime/aggregate.h"
#include "runtime/control.h"
#include "runtime/data.h"
#include "runtime/machine.h"

/* Since glibc 2.35, which registers an area for each thread. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));

static volatile struct rseq *own_rseq(void)
{
	static struct rseq area = { .cpu_id = (uint32_t)RSEQ_CPU_ID_UNINITIALIZED };
	if (&__rseq_offset)
		return (struct rseq *)(machine_own_thread_pointer() + (uint64_t)__rseq_offset);
	if (area.cpu_id == (uint32_t)RSEQ_CPU_ID_UNINITIALIZED)
		assert_int_equal(syscall(SYS_rseq, &area, sizeof(area), 0, MACHINE_RSEQ_SIGNATURE), 0);
	return &area;
}

#define PLANS 4000
#define CODE_SIZE 65536
#define REGISTERS 16
#define ARITHMETIC_FLAGS 0x8d5
#define KEY 0x1234

/* Loads every register and the flags from `state`, calls the stub as a trampoline would, and stores them
 * again. */
void run_stub(const void *stub, uint64_t state[REGISTERS + 1]);
void stand_in_for_runtime(void);
extern bool went_to_runtime;
bool went_to_runtime;

__asm__(".macro each what\n"
	"\\what 0, rax; \\what 1, rdx; \\what 2, rcx; \\what 3, rbx; \\what 5, rdi; \\what 6, rbp\n"
	".irp n, 8, 9, 10, 11, 12, 13, 14, 15; \\what \\n, r\\n; .endr\n"
	".endm\n"
	".macro get n, name; mov \\n*8(%rsi), %\\name; .endm\n"
	".macro put n, name; mov %\\name, \\n*8(%rsi); .endm\n"
	".text\n"
	"run_stub:\n"
	".irp name, rbx, rbp, r12, r13, r14, r15, rsi, rdi; push %\\name; .endr\n"
	"mov %rsp, 7*8(%rsi); push 16*8(%rsi); popfq; each get; mov 4*8(%rsi), %rsi\n"
	"lea -128(%rsp), %rsp; call *128(%rsp); lea 128(%rsp), %rsp\n"
	"xchg %rsi, 8(%rsp); each put; pushfq; pop 16*8(%rsi); pop %rax; pop 4*8(%rsi)\n"
	".irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
	"ret\n"
	"stand_in_for_runtime: movb $1, went_to_runtime(%rip); pop %rax; ret\n");

static uint64_t seed;
static const char text[64] = "twelve bytes\0and then some more of them, for loads";
static const char *memory; /* a copy, which sometimes lies across the end of a page */

static uint64_t pick(uint64_t choices)
{
	seed = hash_number(seed, 1);
	return seed % choices;
}

static uint64_t any_value(void)
{
	uint64_t value = pick(UINT64_MAX) >> pick(64);
	return pick(2) ? value : -value;
}

static uint8_t any_trust(void)
{
	return pick(2) ? OP_TRUSTED : 0;
}

static void add_address(op_list *ops, uint64_t offsets)
{
	ops_add(ops, OP_CONSTANT, .value = (int64_t)(uintptr_t)(memory + pick(offsets)));
}

static void add_match(op_list *ops)
{
	char pattern[16];
	size_t start = pick(13);
	size_t length = pick(2) ? 12 - start : pick(14);
	memcpy(pattern, text + start, length);
	if (pick(2))
		pattern[length++] = '*';
	ops_add(ops, OP_CONSTANT, .value = (int64_t)(uintptr_t)(memory + start + !pick(8)));
	ops_add(ops, OP_CONSTANT, .value = pick(2) ? -1 : (int64_t)pick(14));
	ops_add_match(ops, any_trust() | (pick(4) ? 0 : OP_COUNTED), pattern, length);
}

/* Leaves one word, and needs `room` at most. */
static void add_expression(op_list *ops, int room)
{
	static const uint8_t binary[] = { OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_AND,
					  OP_OR,  OP_XOR,      OP_COMPARE,  OP_COMPARE };
	uint8_t sign = pick(2) ? OP_SIGNED : 0;
	switch (pick(room >= 3 && ops->count < 150 ? 13 : 3)) {
	case 0:
		ops_add(ops, OP_CONSTANT, .value = (int64_t)any_value());
		break;
	case 1:
		ops_add(ops, OP_REGISTER, .index = (uint32_t)pick(REGISTERS));
		break;
	case 2:
		add_address(ops, 32);
		ops_add(ops, OP_LOAD, any_trust(), .size = (uint16_t)(1 << pick(4)),
			.value = (int64_t)pick(16));
		break;
	case 3:
		add_expression(ops, room);
		ops_add(ops, (uint8_t)(OP_EXTEND + pick(4)), sign,
			.size = (uint16_t)(pick(2) ? 32 : 1 + pick(64)));
		break;
	case 4:
		add_expression(ops, room);
		ops_add(ops, OP_CONSTANT, .value = (int64_t)pick(64));
		ops_add(ops, pick(2) ? OP_SHIFT_LEFT : OP_SHIFT_RIGHT, sign);
		break;
	case 5: {
		add_expression(ops, room);
		size_t to_second = ops_open(ops, pick(2) ? OP_SKIP_IF_ZERO : OP_SKIP_IF_NONZERO);
		add_expression(ops, room - 1);
		size_t to_end = ops_open(ops, OP_SKIP);
		ops_close(ops, to_second);
		add_expression(ops, room - 1);
		ops_close(ops, to_end);
		break;
	}
	case 6:
		add_expression(ops, room);
		add_expression(ops, room - 1);
		ops_add(ops, OP_PICK, .index = (uint32_t)pick(2));
		ops_add(ops, pick(2) ? OP_ROTATE : OP_SWAP);
		ops_add(ops, pick(2) ? OP_DROP : OP_SUBTRACT);
		ops_add(ops, OP_SUBTRACT);
		break;
	case 7:
		add_match(ops);
		break;
	case 8:
		add_expression(ops, room);
		add_expression(ops, room - 1);
		/* The divisors 0 and -1 are left to the interpreter. */
		ops_apply_constant(ops, OP_OR, 4);
		ops_apply_constant(ops, OP_AND, ~2);
		ops_add(ops, pick(2) ? OP_DIVIDE : OP_REMAINDER, sign);
		break;
	case 9:
		add_address(ops, 13);
		ops_add(ops, OP_CONSTANT, .value = pick(2) ? INT32_MAX : (int64_t)pick(14));
		ops_add(ops, OP_TEXT_LENGTH, any_trust());
		break;
	default:
		add_expression(ops, room);
		add_expression(ops, room - 1);
		ops_add(ops, binary[pick(COUNT_OF(binary))], sign, .index = (uint32_t)pick(8));
	}
}

static void add_field(op_list *ops)
{
	size_t attempt = ops_open(ops, OP_TRY);
	switch (pick(9)) {
	case 0:
		add_address(ops, 16);
		ops_add(ops, OP_PUT_MEMORY, any_trust(), .value = (int64_t)pick(40));
		break;
	case 1:
		add_address(ops, 13);
		ops_add(ops, OP_CONSTANT, .value = pick(2) ? -1 : (int64_t)pick(14));
		ops_add(ops, OP_PUT_TEXT, any_trust() | (pick(4) ? 0 : OP_COUNTED),
			.value = (int64_t)(8 + pick(16)));
		break;
	case 2:
		ops_add(ops, OP_FAIL, .index = VALUE_OPTIMIZED_OUT);
		break;
	case 3:
		ops_add(ops, OP_CONSTANT, .value = pick(8) ? (int64_t)pick(12) : (int64_t)any_value());
		add_address(ops, 16);
		ops_add(ops, OP_PUT_ELEMENTS, any_trust(), .size = (uint16_t)(1 + pick(4)),
			.value = (int64_t)pick(12));
		break;
	case 4:
		ops_add(ops, OP_MARK_CUT);
		add_expression(ops, 6);
		ops_add(ops, OP_PUT, .size = 4);
		break;
	case 5: {
		static const uint32_t wide[] = { 'w', 'i' | 'd' << 16, 'e', 0, 0x20ac, 0 };
		bool is_utf16 = pick(2);
		ops_add(ops, OP_CONSTANT, .value = (int64_t)(uintptr_t)&wide[pick(16) ? 1 + !is_utf16 : 4]);
		ops_add(ops, OP_CONSTANT, .value = pick(2) ? INT32_MAX : (int64_t)pick(5));
		ops_add(ops, OP_PUT_TEXT, OP_TRUSTED | (is_utf16 ? OP_UTF16 : OP_UTF32),
			.value = (int64_t)(3 + pick(4)));
		break;
	}
	default:
		add_expression(ops, 6);
		ops_add(ops, OP_PUT, .size = (uint16_t)(1 + pick(8)));
	}
	ops_close(ops, attempt);
}

struct rig {
	struct runtime_data *runtime_data;
	struct channel_header *channel;
	struct channel_geometry geometry;
	uint8_t *code;
};

static void *map(size_t size, int more)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE | more, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
}

/* Where the filter and the record stand among a hook's actions. */
enum shape {
	AT_POINT,
	AT_ENTRY,
	AT_RETURN,
	SHAPE_COUNT,
};

static struct hook_array add_part(struct buffer *hook, const void *items, size_t count, size_t size)
{
	buffer_align(hook, sizeof(uint64_t));
	struct hook_array array = { (uint32_t)hook->size, (uint32_t)count };
	buffer_append(hook, items, count * size);
	return array;
}

#define ACTION(hook, kind, operands) \
	((struct hook_action){ kind, add_part(hook, &(operands), 1, sizeof(operands)).offset })
#define LIST(hook, first, end) add_part(hook, first, (size_t)((end) - (first)), sizeof(*(first)))

static const struct event_binding binding = { 5, KEY };

static struct hook_values add_values(struct buffer *bytes, const op_list *fields)
{
	struct program_facts facts;
	assert_ok(program_check(ops_view(fields), 0, &facts));
	return (struct hook_values){ add_part(bytes, fields->items, fields->count, sizeof(struct op)),
				     (uint32_t)facts.output_size };
}

/* `bytes` has room for a struct hook, and then the operands of the action. A call that is `carrying`
 * writes nothing at its entry. */
static void generate_for(const struct rig *rig, enum shape shape, const op_list *filter, struct buffer *bytes,
			 struct hook_action action, const struct hook_call *carrying)
{
	struct hook hook = { .channel = (uintptr_t)rig->channel,
			     .geometry = rig->geometry,
			     .event = binding };
	struct hook_array test = add_part(bytes, filter->items, filter->count, sizeof(struct op));
	struct hook_action actions[3] = { { ACTION_ARRIVE, 0 } };
	struct hook_action *last = actions + 1;
	if (filter->count)
		*last++ = ACTION(bytes, ACTION_FILTER, test);
	*last = action;
	hook.actions = LIST(bytes, actions + 1, last + 1);
	if (shape != AT_POINT) {
		struct hook_call call = { .at_entry = LIST(bytes, last, last + 1),
					  .at_end[CALL_RETURNED] = hook.actions };
		if (carrying) {
			call = *carrying;
			call.at_end[CALL_RETURNED] = hook.actions;
		}
		*last = ACTION(bytes, ACTION_OPEN_CALL, call);
		hook.actions = LIST(bytes, actions, last + 1);
	}
	memcpy(bytes->bytes, &hook, sizeof(hook));
	static const struct exit_hook {
		struct hook hook;
		struct hook_action action;
	} exit = { .hook.actions = { offsetof(struct exit_hook, action), 1 }, .action.kind = ACTION_RETURN };

	struct placed_hook probe = { (const struct hook *)bytes->bytes, (uintptr_t)rig->code };
	scoped(fragment_deinit) struct fragment stub = { 0 };
	stub_generate(
		&(struct stub_request){
			.own = { shape == AT_RETURN ? &exit.hook : probe.hook, probe.address },
			.opener = probe,
			.runtime_data = (uintptr_t)rig->runtime_data,
			.runtime_hit = (uintptr_t)stand_in_for_runtime,
			.rseq_offset = pick(2) ? rig->runtime_data->settings.rseq_offset : 0,
			.clock_is_counter = true },
		&stub);
	assert_true(stub.code.size <= CODE_SIZE && fragment_place(&stub, (uintptr_t)rig->code, rig->code));
}

static void generate(const struct rig *rig, enum shape shape, const op_list *filter, const op_list *fields)
{
	scoped(buffer_deinit) struct buffer bytes = { 0 };
	buffer_append(&bytes, &(struct hook){ 0 }, sizeof(struct hook));
	struct hook_record record = { binding, add_values(&bytes, fields) };
	generate_for(rig, shape, filter, &bytes, ACTION(&bytes, ACTION_RECORD, record), NULL);
}

static void pick_state(uint64_t state[REGISTERS + 1])
{
	for (size_t i = 0; i < REGISTERS; i++)
		state[i] = any_value();
	state[REGISTERS] = pick(UINT64_MAX) & ARITHMETIC_FLAGS;
}

/* Returns the one ring that took an event, or -1. */
static int hit(const struct rig *rig, uint64_t state[REGISTERS + 1])
{
	uint64_t before[REGISTERS + 1];
	for (uint32_t cpu = 0; cpu < rig->geometry.cpu_count; cpu++)
		rig->channel->rings[cpu] = (struct ring){ .writer = WRITER(1, (uint32_t)gettid()),
							  .epoch = machine_counter() >> 32 };
	memcpy(before, state, sizeof(before));
	went_to_runtime = false;
	run_stub(rig->code, state);
	/* The kernel would still look at this stub's section after the next has been written over it. */
	own_rseq()->rseq_cs = 0;
	before[MACHINE_STACK_POINTER] = state[MACHINE_STACK_POINTER];
	state[REGISTERS] &= ARITHMETIC_FLAGS;
	assert_memory_equal(before, state, sizeof(before));
	for (uint32_t cpu = 0; cpu < rig->geometry.cpu_count; cpu++) {
		if (rig->channel->rings[cpu].head)
			return (int)cpu;
	}
	return -1;
}

static struct rig make_rig(void)
{
	struct rig rig = { map(sizeof(struct runtime_data), 0),
			   NULL,
			   { 1024, 14, 12, CHANNEL_DISCARD, .table_shift = TABLE_SMALLEST_SHIFT },
			   map(CODE_SIZE, PROT_EXEC) };
	rig.channel = map(channel_size(rig.geometry), 0);
	rig.channel->keys[5] = KEY;
	static const struct control control = { .owner = 1 };
	rig.runtime_data->settings.control = (uintptr_t)&control;
	rig.runtime_data->identity.gate = (int64_t)WRITER(1, 0);
	rig.runtime_data->settings.rseq_offset =
		(int64_t)((uintptr_t)own_rseq() - machine_own_thread_pointer());
	rig.runtime_data->readable.state.enable_id = 1;
	rig.runtime_data->threads.slots[gettid() % THREAD_SLOTS].owner = machine_own_thread_pointer();
	return rig;
}

static void mark_readable(const struct rig *rig, const char *page)
{
	uint64_t address = (uintptr_t)page;
	rig->runtime_data->readable_table[readable_index(address)] |=
		address >> READABLE_REGION_SHIFT << 32 | 1U << address / MACHINE_MIN_PAGE % 32;
}

static enum value_status read_plainly(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	(void)input;
	memcpy(to, (const void *)(uintptr_t)address, size);
	return VALUE_OK;
}

TEST(generated_code_records_what_the_interpreter_does)
{
	struct rig rig = make_rig();
	char *boundary = (char *)map(2 * (size_t)MACHINE_MIN_PAGE, 0) + MACHINE_MIN_PAGE;
	mark_readable(&rig, boundary - 1);
	mark_readable(&rig, boundary);
	size_t recorded[SHAPE_COUNT] = { 0 };
	size_t rejected[SHAPE_COUNT] = { 0 };
	uint64_t frame = 0; /* the same at every hit, and learnt before the first call needs it */
	for (int plan = 0; plan < SHAPE_COUNT * PLANS; plan++) {
		enum shape shape = plan / PLANS;
		scoped_vec op_list filter = { 0 };
		scoped_vec op_list record = { 0 };
		memory = memcpy(boundary - (pick(4) ? 0 : pick(sizeof(text))), text, sizeof(text));
		if (pick(2))
			add_expression(&filter, 6);
		for (uint64_t fields = pick(5); fields > 0; fields--)
			add_field(&record);
		generate(&rig, shape, &filter, &record);
		uint64_t registers[REGISTERS + 1];
		pick_state(registers);
		/* run_stub() has the stub's address where a function has its return address. */
		const struct call open = {
			CALL_OPEN, .frame = frame,
			.caller = { (uint32_t)(uintptr_t)rig.code, caller_registers(registers) },
			.hook = (uintptr_t)rig.code, .writer = WRITER(1, (uint32_t)gettid())
		};
		struct call *call = &rig.runtime_data->calls[call_slot_of(frame, CALL_SLOT_BITS)];
		*call = shape == AT_RETURN ? open : (struct call){ 0 };

		uint8_t expected[512];
		struct eval_input input = { .registers = registers, .read = read_plainly };
		struct eval_output output = { .bytes = expected };
		int cpu = hit(&rig, registers);
		frame = registers[MACHINE_STACK_POINTER];
		/* A stub that gives up has neither opened a call nor closed one. */
		bool is_open = shape == AT_RETURN ? went_to_runtime : shape == AT_ENTRY && cpu >= 0;
		assert_int_equal(call->state & CALL_PHASE_MASK, is_open ? CALL_OPEN : CALL_FREE);
		if (is_open) {
			assert_true(call->frame == frame);
			assert_memory_equal(&call->caller, &open.caller, sizeof(open.caller));
			assert_true(call->hook == open.hook && call->writer == open.writer);
			assert_int_equal(call->start != 0, shape == AT_ENTRY);
		}
		if (went_to_runtime || !eval_filter(filter.items, filter.count, &input)) {
			assert_int_equal(cpu, -1);
			rejected[shape] += !went_to_runtime;
			continue;
		}
		assert_int_equal(eval_run(record.items, record.count, &input, &output), VALUE_OK);
		assert_int_not_equal(cpu, -1);
		const uint8_t *event =
			(const uint8_t *)rig.channel + channel_data_offset(rig.geometry, (size_t)cpu);
		assert_int_equal(rig.channel->rings[cpu].head,
				 HEAD_ONE_EVENT + sizeof(struct record_compact) + output.size);
		assert_memory_equal(event, "\5", 2);
		assert_memory_equal(event + sizeof(struct record_compact), expected, output.size);
		recorded[shape]++;
	}
	/* Handing every hit to the runtime would agree too. */
	for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
		assert_true(recorded[shape] >= PLANS / 2 && recorded[shape] <= PLANS);
		assert_true(rejected[shape] >= PLANS / 50 && rejected[shape] <= PLANS);
	}
}

/* Generates one end of a call whose exit records what it carries, and then its one kept word. */
static void generate_carrying(const struct rig *rig, enum shape shape, const op_list *carried,
			      const op_list *kept, bool is_untimed)
{
	scoped(buffer_deinit) struct buffer bytes = { 0 };
	scoped_vec op_list fields = { 0 };
	buffer_append(&bytes, &(struct hook){ 0 }, sizeof(struct hook));
	struct hook_array program = add_part(&bytes, kept->items, kept->count, sizeof(struct op));
	struct hook_call call = { .is_untimed = is_untimed, .carried = add_values(&bytes, carried) };
	call.kept = add_part(&bytes, &program, 1, sizeof(program));
	if (carried->count)
		ops_add(&fields, OP_PUT_CARRIED);
	ops_add(&fields, OP_KEPT);
	ops_add(&fields, OP_PUT, .size = 8);
	struct hook_record record = { binding, add_values(&bytes, &fields) };
	record.fields.max_size += call.carried.max_size;
	generate_for(rig, shape, &(op_list){ 0 }, &bytes, ACTION(&bytes, ACTION_RECORD, record), &call);
}

TEST(generated_code_carries_what_the_interpreter_does)
{
	struct rig rig = make_rig();
	char *page = map(MACHINE_MIN_PAGE, 0);
	mark_readable(&rig, page);
	memory = memcpy(page, text, sizeof(text));
	size_t recorded = 0;
	uint64_t frame = 0; /* learnt by the first hit, which gives up */
	for (int plan = 0; plan < PLANS / 2; plan++) {
		scoped_vec op_list carried = { 0 };
		scoped_vec op_list kept = { 0 };
		for (uint64_t fields = pick(4); fields > 0; fields--)
			add_field(&carried);
		add_expression(&kept, 6);
		bool is_untimed = plan && pick(2);
		uint64_t registers[REGISTERS + 1];
		pick_state(registers);
		uint32_t slot = call_slot_of(frame, CALL_SLOT_BITS);
		struct call *call = &rig.runtime_data->calls[slot];
		struct carried *block =
			(struct carried *)rig.runtime_data->near_carried[slot % NEAR_CARRIED_COUNT];
		generate_carrying(&rig, AT_ENTRY, &carried, &kept, is_untimed);
		/* A slot's writer may read the counter, so only the runtime may make a thread that. */
		*call = (struct call){ 0 };
		hit(&rig, registers);
		assert_true(went_to_runtime && !call->writer);
		*call = (struct call){ .writer = WRITER(1, (uint32_t)gettid()) };
		hit(&rig, registers);
		frame = registers[MACHINE_STACK_POINTER];
		assert_int_equal(block->owner, went_to_runtime ? 0 : slot + 1);
		if (went_to_runtime)
			continue;
		assert_int_equal(call->start == 0, is_untimed);

		uint8_t expected[512];
		struct eval_input input = { .registers = registers, .read = read_plainly };
		struct eval_output output = { .bytes = expected };
		ops_add(&kept, OP_PUT, .size = 8);
		assert_int_equal(eval_run(carried.items, carried.count, &input, &output), VALUE_OK);
		assert_int_equal(eval_run(kept.items, kept.count--, &input, &output), VALUE_OK);
		/* Only aggregating lists are untimed, and this one records. */
		generate_carrying(&rig, AT_RETURN, &carried, &kept, false);
		registers[0] = any_value();
		int cpu = hit(&rig, registers);
		assert_int_equal(block->owner, went_to_runtime ? slot + 1 : 0);
		block->owner = 0;
		if (went_to_runtime)
			continue;
		assert_int_equal((uint32_t)rig.channel->rings[cpu].head,
				 sizeof(struct record_compact) + output.size);
		assert_memory_equal((const uint8_t *)rig.channel +
					    channel_data_offset(rig.geometry, (size_t)cpu) +
					    sizeof(struct record_compact),
				    expected, output.size);
		recorded++;
	}
	assert_in_range(recorded, PLANS / 4, PLANS / 2);
}

/* Few keys and close values, so that hits meet in rows; and some values that make a sum overflow. */
static void add_number(op_list *ops)
{
	if (!pick(40)) {
		ops_add(ops, OP_FAIL, .index = VALUE_OPTIMIZED_OUT);
		return;
	}
	add_expression(ops, 6);
	if (pick(2)) {
		ops_add(ops, OP_REGISTER, .index = 0);
		ops_apply_constant(ops, OP_AND, pick(2) ? 1 : 0x3f);
		ops_add(ops, OP_ADD);
	}
}

static struct hook_aggregate add_aggregate(struct buffer *bytes)
{
	struct hook_aggregate action = { binding, .shape = { (uint8_t)pick(3), (uint8_t)(pick(5) * pick(2)),
							     (uint8_t)(pick(5) * pick(2)), (uint8_t)pick(16),
							     (uint32_t)pick(16) } };
	struct hook_array numbers[2 * ROW_VALUE_LIMIT];
	size_t count = (size_t)action.shape.word_count + action.shape.measure_count;
	for (size_t i = 0; i < count; i++) {
		scoped_vec op_list number = { 0 };
		add_number(&number);
		numbers[i] = add_part(bytes, number.items, number.count, sizeof(struct op));
	}
	action.numbers = add_part(bytes, numbers, count, sizeof(*numbers));
	scoped_vec op_list fields = { 0 };
	for (uint64_t left = pick(3) * pick(2); left > 0; left--)
		add_field(&fields);
	action.bytes = add_values(bytes, &fields);
	return action;
}

static void interpret(const struct rig *rig, const struct hook *hook, const struct hook_aggregate *action,
		      const uint64_t *registers)
{
	uint64_t row[128];
	struct eval_input input = { .registers = registers, .read = read_plainly };
	struct ring_entry entry = { rig->channel,
				    rig->geometry,
				    binding.id,
				    .key = KEY,
				    .key_at = &rig->channel->keys[binding.id],
				    .shape = action->shape,
				    .writer = WRITER(1, (uint32_t)gettid()),
				    .payload = (uint8_t *)row };
	assert_true(row_room(action->shape, action->bytes.max_size) <= sizeof(row));
	assert_true(aggregate_make_row(hook, action, &input, entry.writer, (struct row *)row));
	table_add(&entry, (struct rseq *)own_rseq());
}

/* Compares the open rows, and then closes and frees them. Returns how many there were. */
static size_t compare_tables(struct table *ours, struct table *theirs, struct row_shape shape)
{
	const size_t log = table_log_offset(TABLE_SMALLEST_SHIFT);
	size_t count = 0;
	assert_int_equal(ours->head, theirs->head);
	assert_int_equal(ours->seen, theirs->seen);
	assert_true(!memcmp(ours->index, theirs->index, log - sizeof(*ours)));
	for (uint64_t position = ours->tail; position < ours->head; count++) {
		size_t offset = log + (position & table_mask(TABLE_SMALLEST_SHIFT));
		const struct row *a = (const struct row *)((uint8_t *)ours + offset);
		const struct row *b = (const struct row *)((uint8_t *)theirs + offset);
		size_t size = row_size(shape, ROW_BYTES(a->tag));
		unsigned holding = row_measures_at(shape, a->count);
		assert_memory_equal(a, b, sizeof(*a));
		assert_memory_equal(a->words + holding, b->words + holding,
				    row_measures_at(shape, 1) * sizeof(uint64_t));
		assert_memory_equal(a->words + row_key_at(shape), b->words + row_key_at(shape),
				    size - sizeof(*a) - row_key_at(shape) * sizeof(uint64_t));
		position += size;
	}
	ours->open_from = ours->tail = theirs->open_from = theirs->tail = ours->head;
	return count;
}

TEST(generated_code_counts_what_the_interpreter_does)
{
	enum {
		HITS = 8
	};
	struct rig rig = make_rig();
	struct rig reference = make_rig();
	char *page = map(MACHINE_MIN_PAGE, 0);
	cpu_set_t one = { 0 };
	int cpu = sched_getcpu();
	CPU_SET(cpu, &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	mark_readable(&rig, page);
	memory = memcpy(page, text, sizeof(text));
	size_t by_stub = 0;
	size_t rows = 0;
	for (int plan = 0; plan < PLANS; plan++) {
		scoped(buffer_deinit) struct buffer bytes = { 0 };
		buffer_append(&bytes, &(struct hook){ 0 }, sizeof(struct hook));
		struct hook_aggregate action = add_aggregate(&bytes);
		generate_for(&rig, AT_POINT, &(op_list){ 0 }, &bytes,
			     ACTION(&bytes, ACTION_AGGREGATE, action), NULL);
		uint64_t registers[REGISTERS + 1];
		pick_state(registers);
		for (int i = 0; i < HITS; i++) {
			registers[pick(2) ? 0 : pick(REGISTERS)] ^= pick(4);
			assert_int_equal(hit(&rig, registers), -1);
			by_stub += !went_to_runtime;
			if (went_to_runtime)
				interpret(&rig, (struct hook *)bytes.bytes, &action, registers);
			interpret(&reference, (struct hook *)bytes.bytes, &action, registers);
		}
		rows += compare_tables(channel_table(rig.channel, rig.geometry, (size_t)cpu),
				       channel_table(reference.channel, rig.geometry, (size_t)cpu),
				       action.shape);
	}
	/* Handing every hit to the runtime would agree too, and so would a row for each. */
	assert_in_range(by_stub, PLANS * HITS / 2, PLANS * HITS);
	assert_in_range(rows, PLANS * 3 / 2, PLANS * HITS / 2);
}

/* Whether generated code reads the bytes by itself, in each of the ways that there are. */
static bool is_read(const struct rig *rig, const char *address)
{
	uint64_t registers[REGISTERS + 1];
	int count = 0;
	for (int way = 0; way < 4; way++) {
		scoped_vec op_list filter = { 0 };
		scoped_vec op_list record = { 0 };
		op_list *ops = way < 2 ? &filter : &record;
		ops_add(ops, OP_CONSTANT, .value = (int64_t)(uintptr_t)address);
		if (way % 2)
			ops_add(ops, OP_CONSTANT, .value = -1);
		if (way == 1)
			ops_add_match(ops, 0, "twelve*", 7);
		else
			ops_add(ops, (const uint8_t[]){ OP_LOAD, 0, OP_PUT_MEMORY, OP_PUT_TEXT }[way],
				.size = way ? 0 : 8, .value = way ? 16 : 0);
		generate(rig, AT_POINT, &filter, &record);
		/* A preemption gives a hit to the runtime too. */
		went_to_runtime = true;
		pick_state(registers);
		for (int tries = 0; went_to_runtime && tries < 10; tries++)
			hit(rig, registers);
		count += !went_to_runtime;
	}
	assert_true(count == 0 || count == 4);
	return count;
}

TEST(generated_code_reads_only_known_pages_and_only_while_it_may)
{
	struct rig rig = make_rig();
	char *page = memcpy(map(2 * (size_t)MACHINE_MIN_PAGE, 0), text, sizeof(text));
	char *at_end = memcpy(page + MACHINE_MIN_PAGE - 4, text, 4);
	assert_int_equal(munmap(page + MACHINE_MIN_PAGE, MACHINE_MIN_PAGE), 0);
	assert_false(is_read(&rig, page));
	mark_readable(&rig, page);
	assert_true(is_read(&rig, page));
	struct thread_slot *slot = &rig.runtime_data->threads.slots[gettid() % THREAD_SLOTS];
	assert_int_equal(slot->address, 0);
	slot->owner++;
	assert_false(is_read(&rig, page));
	slot->owner--;
	assert_false(is_read(&rig, at_end));
	for (unsigned bit = MACHINE_MIN_PAGE_SHIFT; bit < 64; bit++)
		assert_false(is_read(&rig, (const char *)((uintptr_t)page ^ (uint64_t)1 << bit)));
	rig.runtime_data->readable.state.changes = 1;
	assert_false(is_read(&rig, page));
	rig.runtime_data->readable.state = (union readable_state){ .epoch = 1 };
	assert_false(is_read(&rig, page));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generated_code_records_what_the_interpreter_does),
		cmocka_unit_test(generated_code_carries_what_the_interpreter_does),
		cmocka_unit_test(generated_code_counts_what_the_interpreter_does),
		cmocka_unit_test(generated_code_reads_only_known_pages_and_only_while_it_may),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
