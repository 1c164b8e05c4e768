/*
 * A probe replaces instructions with a jump to a *trampoline*, which calls the probe's stubs, does what the
 * replaced instructions did, and jumps back. The jump may be longer than the probed instruction, and must not
 * cover an address that anything else leads to. This chooses where the jumps go (patch/), and builds the
 * trampolines. docs/patching.md explains each way.
 */
#pragma once

#include "arch/code.h"
#include "arch/fragment.h"
#include "base/map.h"

enum patch_way {
	PATCH_INSTRUCTION, /* a jump replaces one instruction */
	PATCH_WINDOW,	   /* a jump replaces several */
	PATCH_SHORT_JUMP,  /* a short jump replaces one or more, and leads to a jump island */
	PATCH_DETOUR, /* nothing is written or moved, and `end` is `start`: other patches lead through it */
};

/* The instructions in [start, end) move to a trampoline. The last bytes may be padding that never runs. */
struct patch {
	enum patch_way way;
	uint64_t start;
	uint64_t end;
	uint64_t island; /* for PATCH_SHORT_JUMP: the unused bytes that get the jump to the trampoline */
	/*
	 * Empty, unless `island` lies in the moved instructions of another patch, which may serve no site.
	 * That patch must be in force from before this one's first write until after this one is undone.
	 */
	struct code_range host;
	/*
	 * The size of the prologue between the site that the patch serves and `start`; usually 0. That
	 * prologue stays in place. It only pushes registers and sets the frame pointer, and the trampoline
	 * undoes that while the site's stubs run.
	 */
	uint8_t prologue_size;
	bool leads_to_detour; /* so it is needed, though it may serve no site */
};

struct patch_site {
	uint64_t address;
	/* The instruction itself must move: one of its branch edges is to be probed or redirected. */
	bool must_move;
	bool is_loop_target; /* a loop_redirect leads to it, so its patch cannot follow a prologue */
	bool needs_write;    /* so a detour will not do */
	/*
	 * The results. `refusal` says why the site cannot be patched, and lasts as long as the code. If it is
	 * NULL, `patch` is the index of the patch that serves the site. That may be one that ends at the
	 * site, if only falling through leads there.
	 */
	const char *refusal;
	size_t patch;
};

typedef VEC(struct patch) patch_list;

/*
 * `sites` are sorted by address, with none twice. The list is replaced: first the patches that are written,
 * sorted and with no overlaps, and then the detours.
 */
void patch_choose(struct code *code, struct patch_site *sites, size_t site_count, patch_list *patches);

/* Whether a breakpoint on a source line would break one of its jumps, as there was no other way. */
bool patch_hides_line(const struct code *code, const struct patch *patch);

/* The way and then the moved instructions, one a line, with no final newline. The caller frees it. */
char *patch_describe(struct code *code, const struct patch *patch);

#define PATCH_WRITE_LIMIT 8

/* Bytes to put in the running program. They never cross a page, so that a killed Sonde cannot leave half. */
struct patch_write {
	uint64_t address;
	uint32_t size;
	uint8_t bytes[PATCH_WRITE_LIMIT];
};

/*
 * Gives the patch's writes in the order to make them, and returns their number. That is 0 for a detour, or if
 * the trampoline is out of reach.
 */
size_t patch_writes(const struct patch *patch, uint64_t bias, uint64_t trampoline,
		    struct patch_write writes[2]);

enum stub_moment {
	/*
	 * No stub, but a wrapper for the function of two arguments that begins at the patch's start. The
	 * wrapper is entered in its place, with a pointer to the original as a third argument.
	 */
	STUB_AROUND,
	STUB_ON_ENTRY, /* first, and not when a redirected loop comes round; only at a patch's start */
	STUB_BEFORE,   /* before the instruction */
	STUB_ON_TAKEN, /* when the branch is taken; the site needs `must_move` if it is conditional */
	STUB_AFTER,    /* when control runs on into the next instruction; the site needs `must_move` */
	STUB_INSTEAD,  /* of a system call, which is skipped if the stub has made it */
};

/*
 * A stub is called with the stack pointer lowered past the red zone, and so finds it TRAMPOLINE_STACK_SHIFT
 * below the program's. It returns with every register and flag as it found them.
 */
#define TRAMPOLINE_STACK_SHIFT (MACHINE_RED_ZONE + MACHINE_CALL_PUSHES)

struct stub_call {
	uint64_t site;
	enum stub_moment moment;
	uint64_t stub; /* run-time address */
};

/* The taken edge of the branch at `site` goes to a trampoline's `after_entry` in place of its own target. */
struct loop_redirect {
	uint64_t site;
	uint64_t to; /* run-time address; 0 for the trampoline being built */
};

struct trampoline_request {
	const struct patch *patch;
	uint64_t bias;
	const struct stub_call *calls; /* sorted by site, then moment; equals are called in this order */
	size_t call_count;
	const struct loop_redirect *redirects;
	size_t redirect_count;
	/* From a site to the run-time address of its detour, which all its predecessors take. May be NULL. */
	const struct map *detours;
};

/*
 * Where to move a stopped thread that is about to run the replaced instruction at `address`: the code at
 * `offset` does the same, stubs included. For a system call that has a STUB_INSTEAD, `offset` is that stub's
 * call.
 */
struct trampoline_point {
	uint64_t address;
	uint32_t offset;
};

struct trampoline {
	struct fragment fragment; /* entered at offset 0 */
	uint32_t after_entry;	  /* the offset that follows the STUB_ON_ENTRY calls */
	/* The offset, a multiple of 4, of the FIXUP_RELATIVE that leads back to the patch's end; or 0. */
	uint32_t resume_fixup;
	VEC(struct trampoline_point) points;
};

void trampoline_build(struct code *code, const struct trampoline_request *request,
		      struct trampoline *trampoline);
void trampoline_deinit(struct trampoline *trampoline);

/* Generates an ordinary function that calls the stubs in order. They see the registers of its entry. */
void stub_caller_build(const uint64_t *stubs, size_t count, struct fragment *fragment);
