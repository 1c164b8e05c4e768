/*
 * Splits a program in two: its reads become fetches for the kernel, and the rest a program that Sonde runs on
 * what was fetched. So types, filters and missing values mean just what they do in a traced process.
 */
#pragma once

#include "eval/eval.h"
#include "kernel/probes/fetches.h"

/* Fails with the reason, unless an OP_TRY can make that part missing; `*omission` then has the reason. */
struct error *lower_program(struct fetches *fetches, struct program program, struct program *lowered,
			    const char **omission);

/* What a lowered program runs on. */
struct lowered_input {
	struct eval_input input;
	const struct fetch_table *table;
	const struct kernel_hit *hit;
	struct eval_input *contexts;
};

void lowered_input_init(struct lowered_input *input, const struct fetch_table *table,
			const struct kernel_hit *hit, struct eval_input *contexts);
