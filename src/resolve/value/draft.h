/*
 * A draft holds the fields and the filter of a probe, compiled for one site. A place can have many sites,
 * such as inlined copies, and their events may differ. So all are drafted first, in scratch memory, and those
 * that are alike are then gathered into plans.
 */
#pragma once

#include "model/plan.h"
#include "resolve/value/evaluate.h"

struct draft_field {
	const char *name;
	const struct expression *expression; /* NULL unless the user asked for this very value */
	enum moment moment;
	/* Where it can never be read, there is no type, and `status` says why. */
	const struct type *type;
	enum value_status status;
	struct program program;
	bool can_fail;
	const char *note;
	bool is_in_hole; /* It is missing, but unlike others is no reason to refuse the probe. */
	bool is_refused; /* by the back end, for the reason in `note` */
};

struct draft {
	struct site site;
	struct evaluation evaluation;
	VEC(struct draft_field) fields;
	struct compiled_filter filter;
	bool lacks_filter; /* the site lacks something that the filter names, and is never hit */
	bool is_too_large; /* Drafting failed only because the fields would not fit in an event. */
	struct program frame;
};

/* Fills in the draft, which points into itself and so must not be moved afterwards. */
struct error *draft_site(struct draft *draft, struct site site, const struct probe *probe,
			 enum probe_shape shape);
void draft_deinit(struct draft *draft);
/*
 * Refuses a fetch, or an operand of the filter, that none of the drafts can read. With `explains`, the error
 * has advice, which is slow to find.
 */
struct error *drafts_check_readable(struct draft *drafts, size_t count, bool explains);

/* assemble.c: adds a plan for each group of drafts whose events are alike. */
struct error *drafts_assemble(struct draft *drafts, size_t count, const char *name, const char *count_note,
			      struct plan_set *plans);
