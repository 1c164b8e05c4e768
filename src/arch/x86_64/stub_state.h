/*
 * A stub while it is being generated.
 *
 * A register is pushed when it is first needed, so a filter that rejects pays for few. The stub ends in two
 * ladders of pops, one back to the program and one on to the runtime; a jump out enters at the present
 * height.
 */
#pragma once

#include "arch/stub.h"
#include "arch/x86_64/stub_assembler.h"
#include "model/program.h"
#include "runtime/data.h"

/* What the registers hold. A plan's stack is in rax, rdx and r8 to r11. */
#define SPARE RCX
#define RING RSI
#define OUTPUT RDI
#define EVENT_START RBP
#define CALL_SLOT RBX
#define DURATION R12
#define SECOND_SPARE R13
#define READING R14 /* the thread's struct thread_slot */

#define SAVED_FLAGS NO_GPR

/* An rseq section. */
struct section {
	bool is_used;
	label descriptor;
	label start;
	label end;
	label give_up;
	size_t height; /* of the stub's stack, all through it */
};

struct stub {
	struct assembler as;
	const struct stub_request *request;
	enum gpr pushed[GPR_COUNT + 1];
	size_t height;
	label done[GPR_COUNT + 2];
	label slow[GPR_COUNT + 2];
	struct section filter_section;
	enum call_end end; /* of the call whose exit programs are being compiled */
};

#define RUNTIME_FIELD(stub, field) ((stub)->request->runtime_data + offsetof(struct runtime_data, field))

#define RDTSC 0x0f, 0x31

/* What a stub's body leaves for the code after its ladders. */
struct leftovers {
	struct section section;
	bool has_claim; /* `section.give_up` must hand the slot back first */
	enum call_phase phase_before_claim;
};

static inline label done(const struct stub *stub)
{
	return stub->done[stub->height];
}

static inline label slow(const struct stub *stub)
{
	return stub->slow[stub->height];
}

/* stub.c */
void stub_save(struct stub *stub, enum gpr reg);
/* Loads what the program has in `source`. */
void stub_load_original(struct stub *stub, enum gpr to, enum gpr source);
/* Leaves WRITER(pid, 0) in `to`, and the address of struct identity in SPARE, or jumps to `closed`. */
void stub_pass_gate(struct stub *stub, enum gpr to, label closed);

/* stub_steps.c */
struct steps {
	const struct hook *hook;
	struct program program;
	struct program_facts facts;
	bool is_compilable;  /* with no step that always needs the interpreter */
	bool has_fixed_size; /* so OUTPUT never moves */
	bool reads_text;
};

struct steps steps_of(const struct hook *hook, struct hook_program program, size_t results);
void steps_save_registers(struct stub *stub, const struct steps *steps);
/* A filter's verdict ends in rax. Output goes to OUTPUT + `*written`, which is advanced. Steps that read wild
 * memory need an rseq section, reads_begin() and reads_end(). */
void steps_compile(struct stub *stub, const struct steps *steps, label give_up, int32_t *written);

/* stub_reads.c. Each may change SPARE and SECOND_SPARE. */
#define LONGEST_COMPILED_PATTERN 64

struct text_read {
	const struct op *op;
	enum gpr address; /* both are used up */
	enum gpr length;
};

/* In an rseq section, before its first guard; and after its end. */
void reads_begin(struct stub *stub, const struct section *section);
void reads_end(struct stub *stub);
/* Goes on only if the bytes can be read until the section ends. */
void reads_guard(struct stub *stub, enum gpr address, size_t size, label give_up);
/* OP_PUT_TEXT without its NUL, at OUTPUT, which is advanced. Text that is cut is the interpreter's. */
void reads_copy_text(struct stub *stub, struct text_read text, label give_up);
/* Whether an OP_MATCH is for one text, or for those that begin with one. */
bool reads_can_match(const struct op *match);
/* Leaves its verdict in `text.address`. */
void reads_match(struct stub *stub, struct text_read text, label give_up);

/* stub.c, for the events of calls too. */
/* Leaves this thread's WRITER() in rdx. */
void stub_identify(struct stub *stub, label give_up);
void stub_check_key(struct stub *stub, enum gpr channel, const struct hook *hook,
		    const struct hook_event *event, label off);
void stub_run_filter(struct stub *stub, const struct steps *filter, label give_up, label rejected);
void stub_filter_first(struct stub *stub, const struct hook *hook);
bool stub_can_record(const struct stub *stub, const struct hook_event *event, const struct steps *record);
void stub_save_for_event(struct stub *stub, const struct steps *record);
/* After stub_identify(): opens the section, finds room and writes the header. Leaves the time in edx and eax.
 */
void stub_begin_event(struct stub *stub, const struct hook *hook, const struct hook_event *event,
		      struct section *section);
void stub_end_event(struct stub *stub, const struct steps *record, const struct section *section);

/* stub_calls.c */
/* The body for any hook that follows calls. */
void calls_generate(struct stub *stub, const struct hook *hook, struct leftovers *left);
void calls_release_slot(struct stub *stub, enum call_phase phase);
