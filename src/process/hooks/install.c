#include "process/hooks/install.h"

#include "arch/stub.h"
#include "process/hooks/patched_text.h"
#include "process/hooks/serialize.h"
#include "process/inject/unwinders.h"

struct installer {
	struct update *update;
	const struct module_hooks *own;
	struct code_store *store;
	struct patch_set *set;
	struct code_reach reach;
	/* Each of these two has an item for each struct hook_spec. */
	struct fragment *hooks;
	uint64_t *hook_addresses;
	struct map after_entry; /* from a function's entry to where its loops go */
	struct map detours;	/* from a site to its detour */
	int64_t rseq_offset;	/* 0 if the process has not shown it yet */
};

static void installer_deinit(struct installer *installer)
{
	for (size_t i = 0; i < installer->own->list.count; i++)
		fragment_deinit(&installer->hooks[i]);
	free(installer->hooks);
	free(installer->hook_addresses);
	map_deinit(&installer->after_entry);
	map_deinit(&installer->detours);
}

static struct placed_hook placed(const struct installer *installer, const struct hook_spec *spec)
{
	size_t index = (size_t)(spec - installer->own->list.items);
	return (struct placed_hook){ (const struct hook *)installer->hooks[index].code.bytes,
				     installer->hook_addresses[index] };
}

static struct error *declare_events(struct ledger *ledger, struct bound_plan *bound)
{
	TRY(bound_plan_declare(bound));
	for (size_t i = 0; i < PLAN_EVENT_COUNT; i++)
		ledger->highest_event_id = MAX(ledger->highest_event_id, bound->events[i].id);
	return NULL;
}

static struct error *put_hooks(struct installer *installer)
{
	const struct module_hooks *own = installer->own;
	for (size_t i = 0; i < own->list.count; i++) {
		const struct hook_spec *spec = &own->list.items[i];
		if (spec->is_loop || spec->moment == STUB_AROUND)
			continue;
		if (spec->kind == ACTION_OPEN_CALL)
			map_put(&installer->set->openings, own->module->bias + spec->address, true);
		if (spec->placement)
			TRY(declare_events(&installer->update->target.ledger, spec->placement->bound));
		TRY(hook_serialize(installer->update, own->module, spec, &installer->hooks[i].code));
		TRY(code_store_put(installer->store, &installer->update->target, installer->reach,
				   &installer->hooks[i], &installer->hook_addresses[i]));
	}
	return NULL;
}

static struct error *put_stub(struct installer *installer, const struct hook_spec *spec, uint64_t *address)
{
	struct target *target = &installer->update->target;
	const struct probing_options *options = &installer->update->probing->options;
	struct stub_request request = {
		.own = placed(installer, spec),
		.runtime_data = TARGET_DATA(target, settings) - offsetof(struct runtime_data, settings),
		.runtime_hit = TARGET_RUNTIME(target, hit),
		.rseq_offset = installer->rseq_offset,
		.clock_is_counter = options->clock.is_counter,
		.interprets = options->interprets,
	};
	/* A function that has no probe of its own ends the calls of one that jumps to it. */
	const struct watched *probed = spec->kind == ACTION_RETURN ? spec->function : NULL;
	while (probed && !probed->opener_count)
		probed = probed->source;
	if (probed && probed->opener_count == 1)
		request.opener = placed(installer, probed->opener);
	scoped(fragment_deinit) struct fragment stub = { 0 };
	stub_generate(&request, &stub);
	return code_store_put(installer->store, target, installer->reach, &stub, address);
}

struct error *install_lone_stub(struct update *update, struct code_store *store, struct hook_spec *spec,
				uint64_t *address)
{
	const struct module_hooks own = { spec->placement->module, .list = { .items = spec, .count = 1 } };
	scoped(installer_deinit) struct installer installer = {
		update,
		&own,
		store,
		.reach = { own.module->start, own.module->end },
		.hooks = xalloc(1, sizeof(struct fragment)),
		.hook_addresses = xalloc(1, sizeof(uint64_t)),
	};
	TRY(put_hooks(&installer));
	return put_stub(&installer, spec, address);
}

/* The hooks that one patch serves. */
struct served {
	const struct hook_spec *first;
	const struct hook_spec *end;
};

static struct error *gather_semaphores(struct served served, uint64_t bias, struct semaphores *semaphores)
{
	for (const struct hook_spec *spec = served.first; spec < served.end; spec++) {
		size_t at = 0;
		if (!spec->site || !spec->site->semaphore)
			continue;
		while (at < COUNT_OF(semaphores->addresses) && semaphores->addresses[at] &&
		       semaphores->addresses[at] != bias + spec->site->semaphore)
			at++;
		if (at == COUNT_OF(semaphores->addresses))
			return error_new(ERROR_UNSUPPORTED,
					 "too many USDT probes lie side by side at %s; record fewer at once",
					 spec->site->label);
		semaphores->addresses[at] = bias + spec->site->semaphore;
	}
	return NULL;
}

static struct error *put_trampoline(struct installer *installer, const struct patch *patch,
				    struct served served)
{
	uint64_t bias = installer->own->module->bias;
	scoped_vec VEC(struct stub_call) calls = { 0 };
	scoped_vec VEC(struct loop_redirect) redirects = { 0 };
	for (const struct hook_spec *spec = served.first; spec < served.end; spec++) {
		struct stub_call call = { spec->address, spec->moment, 0 };
		if (spec->is_loop) {
			vec_push(&redirects,
				 (struct loop_redirect){ spec->address,
							 map_get(&installer->after_entry, spec->argument) });
		} else if (spec->moment == STUB_AROUND) {
			call.stub = TARGET_RUNTIME(&installer->update->target, wrappers[spec->argument]);
			vec_push(&calls, call);
		} else {
			TRY(put_stub(installer, spec, &call.stub));
			vec_push(&calls, call);
		}
	}
	struct trampoline_request request = {
		patch, bias, calls.items, calls.count, redirects.items, redirects.count, &installer->detours
	};
	scoped(trampoline_deinit) struct trampoline trampoline = { 0 };
	uint64_t address;
	struct semaphores semaphores = { 0 };
	TRY(gather_semaphores(served, bias, &semaphores));
	trampoline_build(installer->own->code, &request, &trampoline);
	if (patch->way == PATCH_DETOUR) {
		TRY(code_store_put(installer->store, &installer->update->target, installer->reach,
				   &trampoline.fragment, &address));
		map_put(&installer->detours, patch->start, address);
		map_put(&installer->after_entry, patch->start, address + trampoline.after_entry);
		return NULL;
	}
	TRY(code_store_put_trampoline(installer->store, &installer->update->target, installer->reach,
				      installer->own->code, &request, &trampoline, &semaphores, &address));
	map_put(&installer->after_entry, patch->start, address + trampoline.after_entry);
	map_put(&installer->set->trampolines, address, true);
	if (patch->host.end)
		map_put(&installer->set->hosted, address, true);
	else if (served.first && served.first->moment == STUB_AROUND &&
		 served.first->argument < LOOKUP_FUNCTIONS)
		installer->update->target.ledger.lookup_trampolines[served.first->argument] = address;
	vec_for_each(point, &trampoline.points) {
		if (point->address > patch->start && point->address <= patch->end)
			map_put(&installer->set->interior, bias + point->address, address + point->offset);
	}
	return NULL;
}

/* A trampoline is made after those that it leads into. */
enum turn {
	TURN_DETOUR,
	TURN_ENTRY, /* loops lead into these */
	TURN_OTHER,
	TURN_COUNT,
};

static enum turn turn_of(const struct patch *patch, struct served served)
{
	if (patch->way == PATCH_DETOUR)
		return TURN_DETOUR;
	return served.first && served.first->moment <= STUB_ON_ENTRY ? TURN_ENTRY : TURN_OTHER;
}

static struct error *install_module(struct update *update, const struct module_hooks *own,
				    struct code_store *store, struct patch_set *set)
{
	scoped(installer_deinit) struct installer installer = {
		update,
		own,
		store,
		set,
		{ own->module->start, own->module->end },
		xalloc(own->list.count, sizeof(struct fragment)),
		xalloc(own->list.count, sizeof(uint64_t)),
		{ 0 },
		{ 0 },
		0,
	};
	TARGET_GET(&update->target, settings.rseq_offset, &installer.rseq_offset);
	scoped_free struct served *served = xalloc(own->patches.count, sizeof(*served));
	const struct patch_site *site = own->sites.items;
	vec_for_each(spec, &own->list) {
		site += site->address != spec->address;
		if (!served[site->patch].first)
			served[site->patch].first = spec;
		served[site->patch].end = spec + 1;
	}
	TRY(put_hooks(&installer));
	for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
		for (size_t i = 0; i < own->patches.count; i++) {
			if (turn_of(&own->patches.items[i], served[i]) == turn)
				TRY(put_trampoline(&installer, &own->patches.items[i], served[i]));
		}
	}
	return NULL;
}

struct error *install(const struct hook_set *hooks, struct code_store *store, struct patch_set *set)
{
	for (size_t i = 0; i < hooks->update->modules.list.count; i++)
		TRY(install_module(hooks->update, &hooks->modules[i], store, set));
	TRY(patched_text_store(hooks->update, store, set, &set->patched_text));
	unwinders_plan(&hooks->update->target, &hooks->update->modules, &set->lookups);
	return code_store_flush(store, &hooks->update->target);
}
