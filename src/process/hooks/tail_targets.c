/* Sonde's side of runtime/tail_targets.h: reads the process's questions, and writes the answers. */
#include "process/hooks/tail_targets.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/sort.h"

/* The table is in the process, which may have damaged it. */
#define TARGET_LIMIT (1 << 20)

/* Finds the destinations that the table in force follows. */
static void read_followed(const struct target *target, struct map *followed)
{
	uint64_t address = 0;
	struct tail_targets table;
	if (!TARGET_GET(target, settings.tail_targets, &address) || !address ||
	    !target_read(target, address, &table, sizeof(table)) || table.count > TARGET_LIMIT)
		return;
	scoped_free struct tail_target *items = xalloc(table.count, sizeof(*items));
	if (!target_read(target, address + sizeof(table), items, table.count * sizeof(*items)))
		return;
	for (size_t i = 0; i < table.count; i++)
		map_put(followed, items[i].destination, items[i].entry);
}

uint64_t tail_targets_read_questions(struct update *update)
{
	struct tail_questions questions;
	scoped(map_deinit) struct map followed = { 0 };
	scoped_vec VEC(uint64_t) others = { 0 };
	uint64_t hash = 0;
	update->tail_destinations.count = update->followed_count = update->tail_question_count = 0;
	if (!ledger_is_ours(&update->target) ||
	    !TARGET_GET(&update->target, settings.tail_questions, &questions) || !questions.destinations[0])
		return hash;
	read_followed(&update->target, &followed);
	for (size_t i = 0; i < TAIL_QUESTION_LIMIT && questions.destinations[i]; i++) {
		uint64_t destination = questions.destinations[i];
		update->tail_question_count++;
		const struct module *module = modules_at(&update->modules, destination);
		if (!module) {
			if (i >= questions.answered)
				probing_notice(update->probing, "calls that end in a jump to generated code "
								"or to the vDSO have no duration");
			continue;
		}
		hash = hash_number(hash_number(hash, destination), module->inode);
		if (map_get(&followed, destination))
			vec_push(&update->tail_destinations, destination);
		else
			vec_push(&others, destination);
	}
	update->followed_count = update->tail_destinations.count;
	vec_for_each(destination, &others)
		vec_push(&update->tail_destinations, *destination);
	return hash;
}

void tail_targets_confirm(const struct update *update)
{
	if (update->tail_question_count)
		error_drop(TARGET_SET(&update->target, settings.tail_questions.answered,
				      &update->tail_question_count));
}

static void tell_of_refusal(struct probing *probing, const struct watched *function)
{
	probing_notice(probing, "calls that end in a jump to %s@%#" PRIx64 " have no duration: %s",
		       path_base_name(object_path(function->hooks->module->object)), function->entry,
		       function->refusal);
}

static struct tail_target target_for(uint64_t destination, const struct watched *function)
{
	return (struct tail_target){ destination, function->is_wanted ? watched_address(function) : 0 };
}

static bool differ(const struct tail_target *a, const struct tail_target *b)
{
	return a->destination != b->destination;
}

struct error *tail_targets_store(const struct hook_set *hooks, struct code_store *store, uint64_t *address)
{
	struct update *update = hooks->update;
	scoped_vec VEC(struct tail_target) targets = { 0 };
	scoped(fragment_deinit) struct fragment table = { 0 };
	*address = 0;
	if (!hooks->may_ask)
		return NULL;
	/* With all the functions that are hooked anyway, a glob over a whole program raises few questions. */
	for (size_t i = 0; i < update->modules.list.count; i++) {
		map_for_each(entry, &hooks->modules[i].functions) {
			const struct watched *function = (const struct watched *)entry->value;
			if (function->is_wanted)
				vec_push(&targets, target_for(watched_address(function), function));
		}
	}
	vec_for_each(asked, &hooks->asked) {
		vec_push(&targets, target_for(asked->destination, asked->function));
		if (asked->function->refusal)
			tell_of_refusal(update->probing, asked->function);
	}
	vec_sort_by(&targets, destination, NULL);
	vec_drop_repeats(&targets, differ);
	buffer_append(&table.code, &(struct tail_targets){ targets.count }, sizeof(struct tail_targets));
	buffer_append(&table.code, targets.items, targets.count * sizeof(*targets.items));
	/* Any arena will do, and that module has one. */
	const struct module *module = hooks->may_ask->hooks->module;
	struct code_reach reach = { module->start, module->end };
	return code_store_put(store, &update->target, reach, &table, address);
}
