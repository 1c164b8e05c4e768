/* What Sonde does with a hit of one line. */
#pragma once

#include "arch/code.h"
#include "kernel/probes/lowering.h"

enum line_role {
	ROLE_POINT,
	ROLE_OPEN,
	ROLE_RETURN,
	/* The rest are for uprobes, which see a function leave by its own instructions. */
	ROLE_JUMP,   /* a tail call to `target`, whose returns are probed too */
	ROLE_ARRIVE, /* the first instruction of such a function */
	ROLE_LEAVE,  /* a tail call that is not followed */
};

/* Its programs have been through lower_program(). */
struct kernel_recipe {
	enum line_role role;
	struct fetch_table table;
	struct program filter;
	struct program record;
	uint64_t *uncounted; /* hits that the line's loss counter has yet to see; NULL with none */

	/* The rest is for calls. */
	const struct plan_site *site; /* that opens them */
	bool is_paired;		      /* otherwise the exit needs nothing of the entry, which is not probed */
	uint64_t function;	      /* that holds the line's place */
	uint64_t target;
	/*
	 * The kernel runs the uprobes of one address in no certain order. So an exit that is also where the
	 * call is opened, or where it arrives, does that first.
	 */
	bool is_entered_here;
	struct program exit_filter;
	struct program exit_record;
	struct program frame;
	struct program caller; /* leaves the return address, where a frame may be left unseen; else empty */
	struct program kept[OP_KEPT_LIMIT];
	/* Of a ROLE_LEAVE that may stay within these parts of its function; else empty. */
	struct program destination; /* leaves the distance from `target`, the jump's own address */
	const struct code_range *parts;
	size_t part_count;
};

/* translate.c: the table of open calls. */
void kernel_calls_create(struct kernel_definitions *definitions);
void kernel_calls_destroy(struct kernel_calls *calls);
