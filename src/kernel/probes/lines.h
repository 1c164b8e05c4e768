/* What kprobes, event probes and uprobes share: turning one site of a plan into a line of tracefs. */
#pragma once

#include "kernel/probes/recipe.h"

struct definer {
	const struct probe *probe;
	enum probe_use use;
	struct kernel_access *access; /* or NULL */
	struct kernel_definitions *definitions;
	/* Its `context` and `kind` hold for the whole probe. */
	struct dialect dialect;
	struct resolve_scope scope;
};

/* Makes the scope refuse the values that the definer's dialect cannot fetch. */
void definer_vet_values(struct definer *definer);
void definer_remark(struct definer *definer, const char *format, ...) PRINTF_LIKE(2);

/*
 * What the site itself reads: the fields of its event, or what its call carries to the exit. Probes in the
 * kernel take plans whose lists have one action each, to record or to open a call.
 */
struct program site_values(const struct plan_site *site);
/* Whether an exit needs its entry. */
bool site_is_paired(const struct plan_site *site);

struct line_order {
	const struct plan *plan;
	const struct plan_site *site;
	struct kernel_line line; /* without fetches */
	uint64_t address;	 /* of its place, in the plan's first object */
	/* The role, and what is about the code; the programs are not lowered yet. */
	struct kernel_recipe recipe;
};

struct error *definer_add_line(struct definer *definer, const struct line_order *order);

typedef struct error *plan_adder(struct definer *definer, const struct plan *plan);
/* Adds the lines of every plan. A glob's plan that fails is skipped, unless all of them fail. */
struct error *definer_add_plans(struct definer *definer, plan_adder *add);

/* readable.c: the fetches as one would write them by hand, named and typed like the event's fields. */
const char *readable_fetches(const struct dialect *dialect, const struct line_order *order,
			     struct arena *arena);

/* There is one of these for each kind of place. */
struct error *define_kprobes(struct definer *definer);
struct error *define_event_probe(struct definer *definer);
struct error *define_uprobes(struct definer *definer);
