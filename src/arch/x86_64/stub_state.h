/*
 * A stub while it is being generated.
 *
 * A register is pushed when it is first needed, so a filter that rejects pays for few. The stub has two
 * epilogues, each a run of pops: `done` returns to the program, and `slow` hands the hit to the runtime. A
 * jump out of the body enters its epilogue at the pop that suits the present height of the stack.
 */
#pragma once

#include "arch/stub.h"
#include "arch/x86_64/stub_assembler.h"
#include "model/program.h"
#include "runtime/data.h"

/* What the registers hold. A program's stack is in rax, rdx and r8 to r11. */
#define SPARE RCX
#define RING RSI
#define OUTPUT RDI
#define EVENT_START RBP
#define CALL_SLOT RBX
#define DURATION R12
#define DESTINATION R12 /* of a jump */
#define SECOND_SPARE R13
#define READING R14 /* the thread's struct thread_slot */

#define SAVED_FLAGS NO_GPR

/* An rseq section. Nothing is pushed inside one. */
struct section {
	label descriptor;
	label start;
	label end;
	label give_up;
	size_t height;
};

struct epilogue {
	label at_height[GPR_COUNT + 2];
	/* At `claim_height` it releases the call's slot in this phase. Earlier jumps land after that. */
	enum call_phase phase;
	label after_release;
};

struct stub {
	struct assembler as;
	const struct stub_request *request;
	const struct generator *generators; /* by kind of action; that of a call runs lists of others */
	enum gpr pushed[GPR_COUNT + 1];
	size_t height;
	struct epilogue done;
	struct epilogue slow;
	size_t claim_height; /* at which a slot in the table of calls was claimed, or 0 */
	bool carries;	     /* that call may have a block of carried values */
	/* A sampled hit that is taken uses up its turn in the `done` epilogue, at this height; or 0. */
	struct {
		size_t height;
		const struct sampling *sampling;
		label after;
	} turn;
	VEC(struct section) sections;

	const struct hook *hook;	/* whose actions are being generated: at an exit, the opener */
	const struct hook_action *next; /* after the present action in its list, or NULL */
	/*
	 * Lets a call share one reading of the clock with its event. Unless this is NULL, the next action is
	 * an ACTION_RECORD, stub_identify() has just run, and this is to be called with the time in edx:eax.
	 */
	void (*use_time)(struct stub *stub);
};

/* A generator may change rax, rdx, SPARE and the flags, and any other register once it has saved it. */
struct generator {
	void (*generate)(struct stub *stub, const void *operands); /* NULL if it is always interpreted */
	bool (*is_possible)(const struct stub *stub, const void *operands); /* NULL if it always is */
	bool commits; /* on the path that goes on to the next action */
};

#define RUNTIME_FIELD(stub, field) ((stub)->request->runtime_data + offsetof(struct runtime_data, field))

#define RDTSC 0x0f, 0x31

/* Ends the hit here, with nothing left for the runtime to do. */
static inline void finish_if(struct stub *stub, enum condition condition)
{
	emit_jump(&stub->as, condition, stub->done.at_height[stub->height]);
}

static inline void give_up_if(struct stub *stub, enum condition condition)
{
	emit_jump(&stub->as, condition, stub->slow.at_height[stub->height]);
}

/* stub_state.c */
/* How many words were pushed before the register; the present height if it is not saved. */
size_t stub_height_of(const struct stub *stub, enum gpr reg);
/* From here on, the first `height` of the pushed registers are on the stack. */
void stub_describe_frame(struct stub *stub, size_t height);
/* Leaves flags that say IF_NOT_GREATER while generated code may not record. */
void stub_test_gate(struct stub *stub, enum gpr to);
void stub_save(struct stub *stub, enum gpr reg);
/* Where the program's value of a register is, other than the stack pointer. */
struct operand stub_original(const struct stub *stub, enum gpr reg);
/* Loads what the program has in `source`. */
void stub_load_original(struct stub *stub, enum gpr to, enum gpr source);
/* Leaves WRITER(pid, 0) in `to`, and the address of struct identity in SPARE. */
void stub_pass_gate(struct stub *stub, enum gpr to);
/* After that: loads the thread's id as Sonde sees it. */
void stub_load_outer_tid(struct stub *stub, enum gpr to);
/* The same, with this thread's WRITER() in rdx. */
void stub_identify(struct stub *stub);
/* After either: the offset of the thread's struct rseq from the thread pointer. */
void stub_load_rseq_offset(struct stub *stub, enum gpr to);
/* After either too. It changes rax, and leaves that offset in SPARE. */
void stub_open_section(struct stub *stub);
/* Gives up unless the event is on. Leaves the channel's address in SPARE. */
void stub_check_switch(struct stub *stub, struct event_binding event);
/* The instruction before this is the section's commit. */
void stub_close_section(struct stub *stub);
bool stub_can_generate(const struct stub *stub, struct hook_array actions);
void stub_generate_actions(struct stub *stub, struct hook_array actions);

/* stub_ops.c */
struct stub_program {
	struct program program;
	struct program_facts facts;
	bool is_compilable;  /* with no op that always needs the interpreter */
	size_t unwritten;    /* of `facts.output_size`, the bytes that only the interpreter would write */
	bool has_fixed_size; /* so OUTPUT never moves */
	bool uses_second_spare;
};

struct stub_program stub_program(const struct stub *stub, struct hook_array ops, size_t results);
void stub_save_for(struct stub *stub, const struct stub_program *program);
/*
 * A result ends in rax. Output begins `written` bytes past OUTPUT, and the same is returned for its end. Ops
 * that read wild memory need an rseq section, reads_begin() and reads_end().
 */
int32_t stub_compile(struct stub *stub, const struct stub_program *program, int32_t written);

/* stub_reads.c. Each may change SPARE and SECOND_SPARE. */
#define LONGEST_COMPILED_PATTERN 64

struct text_read {
	const struct op *op;
	enum gpr address; /* both are used up */
	enum gpr length;
};

/* In an rseq section, before its first guard; and after its end. */
void reads_begin(struct stub *stub);
void reads_end(struct stub *stub);
/* The same, with a section that is only for reading. The first changes rax and rdx too. */
void reads_open_section(struct stub *stub);
void reads_close_section(struct stub *stub);
/* Goes on only if the bytes can be read until the section ends. */
void reads_guard(struct stub *stub, enum gpr address, size_t size);
/* OP_PUT_TEXT without its NUL, at OUTPUT, which is advanced. It gives up on text that must be cut. */
void reads_copy_text(struct stub *stub, struct text_read text);
/* The same for wide text. It gives up on any that is not ASCII. */
void reads_copy_wide_text(struct stub *stub, struct text_read text);
/* Copies exactly `length` bytes, fewer than 2^32, to OUTPUT, which is advanced. */
void reads_copy_bytes(struct stub *stub, struct text_read bytes);
/* OP_TEXT_LENGTH, into `text.address`. It gives up on text that crosses a page. */
void reads_measure(struct stub *stub, struct text_read text);
/* Whether an OP_MATCH is for one text, or for those that begin with one. */
bool reads_can_match(const struct op *match);
/* Leaves 1 or 0 in `text.address`. */
void reads_match(struct stub *stub, struct text_read text);

/* stub_entry_values.c. The second is for an entry whose slot has been claimed and filled in. */
bool can_fetch_entry_values(const struct stub *stub, const struct hook_call *call);
void generate_entry_values(struct stub *stub, const struct hook_call *call);

/* stub_carried.c. Each needs the call's slot in CALL_SLOT, and may change SPARE. */
/* Leaves a block in OUTPUT. From here on, freeing the call's slot frees the block too. */
void carried_claim_block(struct stub *stub);
/* Leaves the call's block in rdx, and rax as it was. It gives up unless a stub claimed the block. */
void carried_find_block(struct stub *stub);
void carried_release_block(struct stub *stub);
/* OP_KEPT; and OP_PUT_CARRIED, which advances OUTPUT, and changes rax, rdx and SPARE. */
void carried_load_kept(struct stub *stub, enum gpr to, uint32_t index);
void carried_put(struct stub *stub);

/* stub_aggregate.c: a generator, for the table in stub.c. */
bool can_aggregate(const struct stub *stub, const void *operands);
void generate_aggregate(struct stub *stub, const void *operands);

/* stub_backtrace.c. Each may change SPARE and SECOND_SPARE. */
bool backtrace_is_compiled(const struct op *op);
/* OP_PUT_BACKTRACE at OUTPUT, which is advanced. It needs all the registers of the stack, and rbp saved. */
void backtrace_put(struct stub *stub, const struct op *op);
void backtrace_match_caller(struct stub *stub, const struct op *op, enum gpr to);

/* stub_calls.c: generators, for the table in stub.c. */
void generate_arrive(struct stub *stub, const void *operands);
bool can_open_call(const struct stub *stub, const void *operands);
void generate_open_call(struct stub *stub, const void *operands);
void generate_return(struct stub *stub, const void *operands);
void generate_jump(struct stub *stub, const void *operands);
void calls_release_slot(struct stub *stub, enum call_phase phase);

/* stub_choice.c: more generators. */
void generate_within(struct stub *stub, const void *operands);
bool can_check_depth(const struct stub *stub, const void *operands);
void generate_depth(struct stub *stub, const void *operands);
bool can_sample(const struct stub *stub, const void *operands);
void generate_sample(struct stub *stub, const void *operands);
void choice_end_turn(struct stub *stub);
/* For a hook with a nest, once the call in CALL_SLOT is claimed. */
void choice_link_call(struct stub *stub);
void choice_unlink_call(struct stub *stub);
