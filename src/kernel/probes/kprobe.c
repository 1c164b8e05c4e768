#include "kernel/probes/lookup.h"

static struct error *spell_value(const struct dialect *dialect, const struct term *term, struct arena *arena,
				 struct spelling *spelling)
{
	(void)arena;
	if (term->kind == TERM_REGISTER)
		return spell_register(dialect, term->index, spelling);
	uint64_t running = 0;
	TRY(kernel_locate(dialect->context, dialect->objects[term->index], (uint64_t)term->number, &running));
	*spelling = (struct spelling){ .addend = (int64_t)running };
	return NULL;
}

static struct error *spell_global(const struct dialect *dialect, uint32_t object, uint64_t address,
				  struct arena *arena, const char **text)
{
	TRY(kernel_name_data(dialect->context, dialect->objects[object], address, arena, text));
	*text = arena_format(arena, "@%s", *text);
	return NULL;
}

struct dialect kernel_dialect(const struct kernel_image *image, enum kernel_probe_kind kind)
{
	return (struct dialect){ spell_value, spell_global, image, .kind = kind };
}

static struct error *add_line(struct definer *definer, const struct plan *plan, const struct plan_site *site,
			      enum line_role role)
{
	struct line_order order = {
		plan, site, .line.kind = role == ROLE_RETURN ? KERNEL_RETURN_PROBE : KERNEL_PROBE,
		.address = role == ROLE_RETURN ? site->function : site->address,
		.recipe = { role, .is_paired = site_is_paired(site), .function = site->function }
	};
	TRY(error_prefix(kernel_name_code(definer->dialect.context, plan->objects[0], order.address,
					  &definer->definitions->arena, &order.line.place),
			 "%s cannot be probed", site->label));
	return definer_add_line(definer, &order);
}

static struct error *add_plan(struct definer *definer, const struct plan *plan)
{
	for (const struct plan_site *site = plan->sites; site < plan->sites + plan->site_count; site++) {
		bool opens_call = plan_site_call(site);
		if (!opens_call || site_is_paired(site))
			TRY(add_line(definer, plan, site, opens_call ? ROLE_OPEN : ROLE_POINT));
		if (opens_call)
			TRY(add_line(definer, plan, site, ROLE_RETURN));
	}
	return NULL;
}

struct error *define_kprobes(struct definer *definer)
{
	scoped(kernel_lookup_deinit) struct kernel_lookup lookup;
	TRY(kernel_lookup_init(&lookup, definer->scope.options, definer->access,
			       &definer->definitions->arena));
	definer->dialect = kernel_dialect(&lookup.image, KERNEL_PROBE);
	scoped(place_matches_deinit) struct place_matches found = { 0 };
	TRY(kernel_image_find(&lookup.image, definer->probe, &definer->scope, &found));
	TRY(resolve_places(definer->probe, definer->use, &definer->scope, &found,
			   &definer->definitions->plans));
	return definer_add_plans(definer, add_plan);
}
