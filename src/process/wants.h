/* Works out which hooks a process should have, and the patches that will serve them. Changes nothing. */
#pragma once

#include "arch/patch.h"
#include "process/editor.h"
#include "process/rules.h"
#include "resolve/code/object_code.h"
#include "runtime/hook.h"

/* One plan in one module. */
struct placement {
	const struct applied_rule *applied;
	struct bound_plan *bound;
	struct module *module;
	const char *refusal; /* why it is left out */
};

typedef VEC(struct placement) placement_list;

/* A function whose exits are hooked: one that a probe is on, or one that such a function tail-calls. */
struct watched {
	struct module_wants *wants;
	uint64_t entry;
	const struct code_function *code;
	const char *refusal;
	bool is_wanted;
	size_t opener_count;
	const struct want *opener;
};

struct want {
	uint64_t address;
	enum stub_moment moment;
	enum hook_kind kind;
	bool is_loop; /* no hook: the branch is led past the hooks at `argument` */
	bool must_move;
	bool arrives;
	size_t order;
	const struct placement *placement; /* HOOK_POINT and HOOK_OPEN */
	const struct plan_site *site;
	struct watched *function;
	const struct code_exit *exit;
	uint64_t followed; /* run-time addresses, as in struct hook */
	uint64_t unbound;
	uint64_t argument; /* or a system call's number, the loader's state, or an enum lookup_function */
};

struct module_wants {
	struct module *module;
	struct code *code;     /* NULL until something is wanted there */
	VEC(struct want) list; /* by address, then in the order that they run */
	VEC(struct patch_site) sites;
	patch_list patches;
	uint64_t differs_at;  /* a site where the running code is not the file's, or 0 */
	struct map refusals;  /* from addresses that cannot be patched, to why */
	struct map functions; /* from entry to struct watched */
};

struct wants {
	struct visit *visit;
	struct arena arena;
	struct module_wants *modules; /* one for each of the visit's */
	VEC(struct watched *) queue;
	/* System calls that could not be hooked, so that the runtime cannot rely on seeing them. */
	bool misses_clones;
	bool misses_execs;
	bool misses_user_changes;
	bool misses_loader;
	const struct module *unhooked; /* has a call that can take memory away, and cannot be hooked */
};

/* `pristine` shows the process's code with no patches. Sets the refusal of each placement that is left out.
 */
struct error *wants_work_out(struct visit *visit, struct editor *pristine, placement_list *placements,
			     struct wants *wants);
void wants_deinit(struct wants *wants);

/* For system_wants.c: adds the hook, unless its site is known to be refused. */
bool wants_add(struct module_wants *wants, struct want want);
struct error *wants_load_code(struct module_wants *wants);
/* The module's system call instructions, at any of which wants_add() can then put a hook. */
const struct object_syscalls *wants_find_syscalls(struct module_wants *wants);
/* Adds the hooks by which the runtime follows the process: see runtime/system_calls.c. */
void system_wants_add(struct wants *wants);
/* Changes when those hooks would. */
uint64_t system_wants_hash(const struct visit *visit);

/* The same for the hooks that direct reads need: see runtime/memory_calls.c. */
void memory_wants_add(struct wants *wants);
uint64_t memory_wants_hash(const struct visit *visit);
