/*
 * Turning a probe into plans has three stages. place_find() gives a match for each event, with a site for
 * each copy that the compiler made. Each site gets a draft (value/draft.h), which says how the values are
 * read there. The drafts of a match are then assembled into one plan. With a glob, a match that fails is
 * skipped with a remark.
 */
#include "resolve/resolve.h"

#include <string.h>

#include "base/buffer.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/lttng_plans.h"
#include "resolve/place_event.h"
#include "resolve/place_slide.h"
#include "resolve/value/draft.h"
#include "resolve/value/noted.h"

/* How many functions a remark names. */
#define NAMES_LISTED 5
/* How many different reasons a count note gives. */
#define DOUBTS_LISTED 3
#define SITE_LIMIT 100000
/* How often a probe is resolved while its debug files keep changing. */
#define ATTEMPT_LIMIT 3

/* A list of functions for one remark: how many, and the first few names. */
struct tally {
	size_t count;
	struct buffer names;
};

struct resolver {
	struct resolution resolution;
	const struct probe *probe;
	enum probe_shape shape;
	bool is_patched; /* by Sonde, and not by the kernel */
	struct plan_set *plans;
	struct tally skipped;
	struct error *first_error;
	bool has_filter_remark;
};

struct drafts {
	struct draft *items;
	size_t count;
};

static void resolver_deinit(struct resolver *resolver)
{
	resolution_deinit(&resolver->resolution);
	buffer_deinit(&resolver->skipped.names);
	error_destroy(resolver->first_error);
}

static void drafts_deinit(struct drafts *drafts)
{
	for (size_t i = 0; i < drafts->count; i++)
		draft_deinit(&drafts->items[i]);
	free(drafts->items);
}

static void tally_add(struct tally *tally, const char *name)
{
	if (tally->count <= NAMES_LISTED)
		buffer_format(&tally->names, "%s%s", tally->count ? ", " : "",
			      tally->count < NAMES_LISTED ? name : "...");
	tally->count++;
}

static bool names_register(const struct expression *tree)
{
	return tree && (tree->kind == EXPRESSION_REGISTER || names_register(tree->left) ||
			names_register(tree->right));
}

static bool may_move(const struct probe *probe, const struct site *site)
{
	for (size_t i = 0; i < probe->fetch_count; i++) {
		if (names_register(probe->fetches[i].value))
			return false;
	}
	return site_is_first_instruction(site) && !probe->place.has_offset &&
	       probe->place.kind != PLACE_ADDRESS && !names_register(probe->filter);
}

static struct error *draft_place(struct resolver *resolver, const struct place_match *match,
				 const struct probe *probe, struct place_site place, struct draft *draft)
{
	struct site site = site_at(&resolver->resolution, match->object, place);
	site.from_glob = match->from_glob;
	TRY(draft_site(draft, site, probe, resolver->shape));
	if (!draft->site.wants_prologue || !may_move(probe, &draft->site))
		return NULL;
	/* If the ABI does not say where the parameters arrive, read them after the prologue has stored
	 * them. */
	site.place.address = debug_info_prologue_end(draft->site.debug, site_outer_function(&draft->site));
	site.place.view = -1;
	draft_deinit(draft);
	return draft_site(draft, site, probe, resolver->shape);
}

/* A stand-in writes the event of another site, of its own copy if there is one, with every value missing. */
static void add_stand_ins(struct resolver *resolver, const struct place_match *match, const site_list *sites,
			  struct drafts *drafts)
{
	scoped(map_deinit) struct map models = { 0 };
	for (size_t i = 0; i < drafts->count; i++)
		map_put(&models, (uintptr_t)drafts->items[i].site.place.instance, i);
	vec_for_each(site, sites) {
		if (!site->is_stand_in)
			continue;
		const struct draft *model = &drafts->items[map_get(&models, (uintptr_t)site->instance)];
		struct draft *draft = &drafts->items[drafts->count++];
		draft->site = site_at(&resolver->resolution, match->object, *site);
		draft->site.from_glob = match->from_glob;
		evaluation_init(&draft->evaluation, &draft->site, model->evaluation.probe, SHAPE_POINT);
		vec_for_each(field, &model->fields)
			vec_push(&draft->fields,
				 (struct draft_field){ field->name, field->expression, field->moment,
						       .status = VALUE_OPTIMIZED_OUT,
						       .note = value_status_name(VALUE_OPTIMIZED_OUT) });
	}
}

/* Says why the match's count is approximate, or returns NULL. A reason names its site if that is not plain.
 */
static const char *make_count_note(const struct place_match *match, const struct drafts *drafts,
				   bool lacks_inlined, const char *doubt, struct arena *arena)
{
	scoped(buffer_deinit) struct buffer note = { 0 };
	scoped(map_deinit) struct map given = { 0 };
	if (lacks_inlined)
		buffer_format(&note,
			      "the inlined copies of %s have no exit, and are left out; --probe reaches them",
			      match->name);
	if (doubt)
		buffer_format(&note, "%s%s", note.size ? "; " : "", doubt);
	for (size_t i = 0; i < drafts->count && given.count < DOUBTS_LISTED; i++) {
		const struct place_site *site = &drafts->items[i].site.place;
		if (!site->doubt || map_get(&given, hash_text(0, site->doubt)))
			continue;
		map_put(&given, hash_text(0, site->doubt), true);
		buffer_append_text(&note, note.size ? "; " : "");
		if (site->is_inlined || match->from_glob)
			buffer_format(&note, "%s: ", site->label);
		buffer_append_text(&note, site->doubt);
	}
	return note.size ? arena_strdup(arena, buffer_text(&note)) : NULL;
}

static struct error *resolve_match(struct resolver *resolver, const struct place_match *match)
{
	scoped(drafts_deinit) struct drafts drafts = { xalloc(match->site_count, sizeof(struct draft)), 0 };
	resolution_begin(&resolver->resolution, match->object);
	const struct probe *probe = resolver->probe;
	if (match->site_count && match->sites[0].note)
		probe = noted_probe(probe, match, &resolver->resolution.scratch);
	bool has_edges = resolver->is_patched && resolver->shape == SHAPE_POINT;
	scoped_vec site_list sites = { 0 };
	const char *doubt = place_fit_sites(
		match, (struct site_abilities){ has_edges, has_edges && !probe->filter }, &sites);
	bool lacks_inlined = false;
	vec_for_each(site, &sites) {
		if (resolver->shape != SHAPE_POINT && site->is_inlined)
			lacks_inlined = true;
		else if (!site->is_stand_in)
			TRY(draft_place(resolver, match, probe, *site, &drafts.items[drafts.count++]));
	}
	if (!drafts.count)
		return error_new(ERROR_UNSUPPORTED,
				 "'%s' is inlined wherever it is used, and so never returns; use --probe on "
				 "it or on one of its lines",
				 match->name);
	for (size_t i = 0; probe->is_scope && i < drafts.count; i++) {
		if (drafts.items[i].filter.at_exit.count)
			return error_new(
				ERROR_USAGE,
				"the filter of --within '%s' depends on how the call ends, and the hits "
				"inside it come before that; move that filter to a --function '%s if ...', "
				"whose exit then marks the calls to look at with 'sonde view --begin --end'",
				probe->text, match->name);
	}
	TRY(drafts_check_readable(drafts.items, drafts.count, !resolver->first_error));
	const char *remark = drafts.items[0].evaluation.compiler.remark;
	if (remark && !resolver->has_filter_remark)
		vec_push(&resolver->plans->remarks,
			 arena_format(&resolver->plans->arena, "%s: %s", match->name, remark));
	resolver->has_filter_remark |= remark != NULL;
	add_stand_ins(resolver, match, &sites, &drafts);
	doubt = match->doubt ?: lacks_inlined ? NULL : doubt;
	const char *note = make_count_note(match, &drafts, lacks_inlined, doubt, &resolver->plans->arena);
	return drafts_assemble(drafts.items, drafts.count, match->name, note, resolver->plans);
}

static struct error *resolve_matches(struct resolver *resolver, const struct place_matches *found)
{
	vec_for_each(match, &found->matches) {
		size_t before = resolver->plans->plans.count;
		struct error *error = resolve_match(resolver, match);
		if (!error)
			continue;
		resolver->plans->plans.count = before;
		if (!match->from_glob)
			return error;
		tally_add(&resolver->skipped, match->name);
		if (resolver->first_error)
			error_destroy(error);
		else
			resolver->first_error = error;
	}
	/* A glob may be meant for events that come later, and that do have the fields of its filter. */
	const struct place *place = &resolver->probe->place;
	bool may_match_later = place->kind == PLACE_EVENT && strpbrk(place->symbol, "*?[");
	return resolver->skipped.count == found->matches.count && !may_match_later
		       ? take(resolver->first_error)
		       : NULL;
}

static void add_remarks(struct resolver *resolver, const struct place_matches *found)
{
	struct plan_set *plans = resolver->plans;
	vec_for_each(remark, &found->remarks)
		vec_push(&plans->remarks, arena_strdup(&plans->arena, *remark));
	if (resolver->skipped.count)
		vec_push(&plans->remarks,
			 arena_format(&plans->arena, "skipped %zu of %zu %s (%s); the first: %s",
				      resolver->skipped.count, found->matches.count,
				      resolver->probe->place.kind == PLACE_EVENT ? "events" : "functions",
				      buffer_text(&resolver->skipped.names), resolver->first_error->message));
}

static struct error *check_site_count(const struct probe *probe, const struct place_matches *found)
{
	size_t count = 0;
	vec_for_each(match, &found->matches)
		count += match->site_count;
	if (count <= SITE_LIMIT)
		return NULL;
	return error_new(ERROR_USAGE, "'%s' has %zu sites; the limit is %d for one probe, so narrow it",
			 probe->text, count, SITE_LIMIT);
}

static struct error *changed(const char *what, const struct object *object)
{
	return error_new(ERROR_DAMAGED,
			 "%s%s changed while Sonde read it; try again once it has been written", what,
			 object_path(object));
}

static struct error *check_debug_files(const struct resolve_scope *scope)
{
	for (size_t i = 0; i < scope->object_count; i++) {
		if (scope->objects[i] && debug_info_has_changed(scope->objects[i]))
			return changed("a debug file of ", scope->objects[i]);
	}
	return NULL;
}

struct error *resolve_check_files(const struct resolve_scope *scope)
{
	for (size_t i = 0; i < scope->object_count; i++) {
		if (scope->objects[i] && elf_file_has_changed(object_file(scope->objects[i])))
			return changed("", scope->objects[i]);
	}
	return check_debug_files(scope);
}

struct error *resolve_places(const struct probe *probe, enum probe_use use, const struct resolve_scope *scope,
			     const struct place_matches *found, struct plan_set *plans)
{
	TRY(check_site_count(probe, found));
	bool on_calls = use == PROBE_ON_CALLS || use == PROBE_ON_KERNEL_CALLS || use == PROBE_ON_UPROBE_CALLS;
	scoped(resolver_deinit) struct resolver resolver = { .probe = probe,
							     .is_patched = !probe_use_is_kernel(use),
							     .plans = plans };
	resolver.shape = probe->place.at_return ? SHAPE_RETURN : on_calls ? SHAPE_CALL : SHAPE_POINT;
	resolution_init(&resolver.resolution, scope, &plans->arena);
	size_t first = plans->plans.count;
	struct error *error = resolve_matches(&resolver, found);
	bool is_line = probe->place.kind == PLACE_LINE || probe->place.kind == PLACE_SYMBOL_LINE;
	for (size_t i = first; !error && is_line && use < PROBE_ON_KERNEL_EVENTS && i < plans->plans.count;
	     i++)
		place_slide_sites(&plans->plans.items[i], scope->options, &plans->arena);
	if (!error && probe_use_is_kernel(use))
		error = resolve_check_files(scope);
	if (!error)
		add_remarks(&resolver, found);
	else if (error->kind == ERROR_NOT_FOUND)
		error->kind =
			ERROR_USAGE; /* the place was found, so no object that is loaded later can mend it */
	return error;
}

static struct error *resolve_once(const struct probe *probe, enum probe_use use,
				  const struct resolve_scope *scope, struct plan_set *plans)
{
	scoped(place_matches_deinit) struct place_matches found = { 0 };
	if (use == PROBE_ON_EVENTS)
		place_find_events(probe, scope, &found);
	TRY(probe_blame(probe,
			(use == PROBE_ON_EVENTS ? place_check_events : place_find)(probe, scope, &found)));
	TRY(probe_blame(probe, resolve_places(probe, use, scope, &found, plans)));
	/* The kernel's uprobes, which vet their programs, can only reach USDT probes. */
	return use == PROBE_ON_EVENTS && !scope->vet
		       ? probe_blame(probe, lttng_plans_add(probe, scope, plans))
		       : NULL;
}

struct error *resolve_probe(const struct probe *probe, enum probe_use use, const struct resolve_scope *scope,
			    struct plan_set *plans)
{
	size_t plan_count = plans->plans.count;
	size_t remark_count = plans->remarks.count;
	for (int attempt = 1;; attempt++) {
		for (size_t i = 0; i < scope->object_count; i++) {
			if (debug_info_has_changed(scope->objects[i]))
				debug_info_forget(scope->objects[i]);
		}
		scoped_error struct error *error = resolve_once(probe, use, scope, plans);
		scoped_error struct error *change = check_debug_files(scope);
		if (!change)
			return take(error);
		plans->plans.count = plan_count;
		plans->remarks.count = remark_count;
		if (attempt == ATTEMPT_LIMIT)
			return take(change);
	}
}
