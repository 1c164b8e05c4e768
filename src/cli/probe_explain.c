/* sonde probe --explain */
#include "arch/patch.h"
#include "cli/probe_query.h"
#include "resolve/code/object_code.h"
#include "resolve/resolve.h"

/* Describes the patch as if it were the only one. In a recording, neighbouring probes may share a patch. */
static void put_patch(json_object *answer, struct code *code, uint64_t address, bool must_move)
{
	struct patch_site site = { .address = address, .must_move = must_move };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, &site, 1, &patches);
	scoped_free char *description =
		site.refusal ? NULL : patch_describe(code, &patches.items[site.patch]);
	answer_put_address(answer, "address", address);
	answer_put_text(answer, "patch", description);
	answer_put_text(answer, "refusal", site.refusal);
}

static void put_exits(json_object *answer, struct code *code, uint64_t entry)
{
	static const char *const kinds[] = {
		[EXIT_RETURN] = "return",
		[EXIT_JUMP] = "tail call",
		[EXIT_SLOT] = "tail call through the linker's table",
		[EXIT_INDIRECT] = "indirect jump",
		[EXIT_LOOP] = "loop to the entry",
	};
	json_object *exits = put_array(answer, "exits");
	const struct code_function *function;
	scoped_error struct error *error = code_function_at(code, entry, &function);
	if (error) {
		answer_put_text(answer, "refusal", error->message);
		return;
	}
	for (size_t i = 0; i < function->exit_count; i++) {
		json_object *exit = add_object(exits);
		answer_put_text(exit, "kind", kinds[function->exits[i].kind]);
		put_patch(exit, code, function->exits[i].address,
			  function->exits[i].is_conditional || function->exits[i].kind == EXIT_LOOP);
	}
}

void answer_put_values(json_object *answer, const struct plan_site *site)
{
	json_object *values = put_array(answer, "values");
	for (size_t i = 0; i < site->note_count; i++) {
		json_object *value = add_object(values);
		answer_put_text(value, "field", site->notes[i].field);
		answer_put_text(value, "location", site->notes[i].text);
	}
}

void answer_put_count_note(json_object *answer, const char *note)
{
	json_object_object_add(answer, "count_exact", json_object_new_boolean(!note));
	if (note)
		answer_put_text(answer, "count_note", note);
}

/* The plans of one match lie together, and have the same note. */
void say_count_notes(const struct plan_set *plans)
{
	vec_for_each(plan, &plans->plans) {
		if (plan->count_note &&
		    (plan == plans->plans.items || plan[-1].count_note != plan->count_note))
			say("the count of %s is approximate: %s", plan->name, plan->count_note);
	}
}

static void put_reads(const struct query *query, const struct plan *plan, json_object *answer)
{
	bool follows = plan->reads_wild_memory;
	scoped_free char *fallbacks =
		follows && query->inspection ? process_inspection_fallbacks(query->inspection) : NULL;
	answer_put_text(answer, "reads", !follows ? NULL : fallbacks ? "by system call" : "directly");
	answer_put_text(answer, "reads_reason",
			!follows    ? NULL
			: fallbacks ? fallbacks
			: query->inspection
				? "nothing in the process is seen to forbid that; a recording's summary has "
				  "the last word"
				: "where the process allows that, and else by system call; -p tells which");
}

static struct error *add_plan(const struct query *query, const struct plan *plan, json_object *answers)
{
	struct code *code;
	TRY(object_code(plan->objects[0], &code));
	json_object *answer = add_object(answers);
	const struct event_description *at_site = plan->events[EVENT_AT_SITE];
	const struct event_description *at_return = plan->events[EVENT_AT_RETURN];
	answer_put_text(answer, "event", at_site ? at_site->name : NULL);
	answer_put_text(answer, "exit_event", at_return ? at_return->name : NULL);
	answer_put_text(answer, "object", object_path(plan->objects[0]));
	answer_put_count_note(answer, plan->count_note);
	put_reads(query, plan, answer);
	json_object *sites = put_array(answer, "sites");
	for (const struct plan_site *site = plan->sites; site < plan->sites + plan->site_count; site++) {
		json_object *described = add_object(sites);
		answer_put_text(described, "site", site->label);
		put_patch(described, code, site->after ?: site->address, site->after);
		answer_put_address(described, "address", site->address);
		if (site->after)
			answer_put_address(described, "after", site->after);
		answer_put_values(described, site);
		if (plan_site_call(site))
			put_exits(described, code, site->function);
	}
	return NULL;
}

static struct error *answer_explanation(const struct query *query, json_object *answers)
{
	scoped(probe_destroy_at) struct probe *probe = NULL;
	TRY(probe_parse(query->argument, &probe));
	scoped(plan_set_deinit) struct plan_set plans = { 0 };
	scoped_error struct error *error = resolve_probe(
		probe, query->on_calls ? PROBE_ON_CALLS : PROBE_AT_PLACE, &query->scope, &plans);
	if (error && error->kind == ERROR_NOT_READY) {
		json_object *answer = add_object(answers);
		answer_put_text(answer, "at_run_time", error->message);
		put_array(answer, "sites");
		return NULL;
	}
	TRY(take(error));
	vec_for_each(remark, &plans.remarks)
		say("%s", *remark);
	say_count_notes(&plans);
	vec_for_each(plan, &plans.plans)
		TRY(add_plan(query, plan, answers));
	return NULL;
}

static void print_patch(json_object *answer, int indent)
{
	if (answer_text(answer, "refusal"))
		print_line("%*scannot be patched: %s", indent, "", answer_text(answer, "refusal"));
	const char *lead = "patch: ";
	for (const char *at = answer_text(answer, "patch"); at && *at; lead = "") {
		size_t length = strcspn(at, "\n");
		print_line("%*s%s%.*s", indent, "", lead, (int)length, at);
		at += length + (at[length] == '\n');
	}
}

void print_values(json_object *answer)
{
	for (size_t i = 0; i < answer_count(answer, "values"); i++) {
		json_object *value = answer_item(answer, "values", i);
		print_line("    %s: %s", answer_text(value, "field"), answer_text(value, "location"));
	}
}

static void print_site(json_object *site)
{
	print_line("  %s  %s", answer_text(site, "address"), answer_text(site, "site"));
	if (answer_text(site, "after"))
		print_line("    hit only by falling through from %s", answer_text(site, "after"));
	print_values(site);
	print_patch(site, 4);
	for (size_t i = 0; i < answer_count(site, "exits"); i++) {
		json_object *exit = answer_item(site, "exits", i);
		print_line("    exit at %s: %s", answer_text(exit, "address"), answer_text(exit, "kind"));
		print_patch(exit, 6);
	}
}

static void print_explanation(const struct query *query, json_object *answer)
{
	(void)query;
	if (answer_text(answer, "at_run_time")) {
		for (const char *at = answer_text(answer, "at_run_time"); *at; at += *at == '\n') {
			print_line("%.*s", (int)strcspn(at, "\n"), at);
			at += strcspn(at, "\n");
		}
		return;
	}
	const char *event = answer_text(answer, "event");
	const char *exit_event = answer_text(answer, "exit_event");
	size_t count = answer_count(answer, "sites");
	print_line("%s%s%s in %s: %zu site%s", event ?: "", event && exit_event ? " and " : "",
		   exit_event ?: "", answer_text(answer, "object"), count, count == 1 ? "" : "s");
	for (size_t i = 0; i < count; i++)
		print_site(answer_item(answer, "sites", i));
	if (answer_text(answer, "reads"))
		print_line("  values behind pointers are read %s: %s", answer_text(answer, "reads"),
			   answer_text(answer, "reads_reason"));
}

const struct query_kind query_explanation = { answer_explanation, print_explanation };
