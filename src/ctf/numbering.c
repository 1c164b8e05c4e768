#include "ctf/numbering.h"

#include <inttypes.h>

#define GAP_LIMIT 100 /* that are noted in one trace */

static void note_gap(const struct ctf_numbering *file, uint64_t count, uint64_t before)
{
	struct ctf_metadata *metadata = &file->trace->metadata;
	if (metadata->loads.gaps.count < GAP_LIMIT)
		vec_push(&metadata->loads.gaps,
			 (struct ctf_gap){
				 .reason = arena_format(&metadata->arena,
							"%s lacks %" PRIu64 " packet%s before number %" PRIu64
							", which the tracer overwrote or dropped",
							file->name, count, count == 1 ? "" : "s", before) });
}

void ctf_numbering_add(struct ctf_numbering *numbering, struct ctf_trace *trace, const char *name,
		       uint64_t identity, uint64_t number, uint64_t mask)
{
	uint64_t missing = (number - numbering->last - 1) & mask;
	/* A number that stands still or goes back is a producer that does not count, or has begun again. */
	if (!numbering->trace)
		*numbering = (struct ctf_numbering){ trace, name, identity, .first = number };
	else if (missing && missing <= mask / 2 && !numbering->is_interrupted)
		note_gap(numbering, missing, number);
	numbering->last = number;
	numbering->is_interrupted = false;
}

static int compare_files(const void *first, const void *second)
{
	const struct ctf_numbering *one = first, *other = second;
	return COMPARE(one->identity, other->identity) ?: COMPARE(one->first, other->first);
}

void ctf_numberings_join(ctf_numbering_list *files)
{
	vec_sort(files, compare_files);
	const struct ctf_numbering *furthest = NULL;
	vec_for_each(file, files) {
		if (furthest && furthest->identity != file->identity)
			furthest = NULL;
		if (furthest && file->first > furthest->last && file->first - furthest->last > 1 &&
		    !furthest->is_interrupted)
			note_gap(file, file->first - furthest->last - 1, file->first);
		furthest = furthest && furthest->last > file->last ? furthest : file;
	}
}
