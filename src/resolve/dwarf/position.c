#include "resolve/dwarf/position.h"

struct position position_at(struct instance *function, uint64_t address)
{
	const struct line_row *row = line_table_covering(unit_lines(function->unit), address);
	return (struct position){ instance_at(function, address), row ? row->line : 0,
				  row ? row->column : 0 };
}

void positions_lift(struct position *a, struct position *b)
{
	while (a->instance != b->instance) {
		/* Each instance comes before those that are inlined in it. */
		struct position *inner = a->instance > b->instance ? a : b;
		struct instance *called = inner->instance;
		*inner = (struct position){ instance_parent(called), instance_call_line(called),
					    (uint32_t)die_number(&called->die, DW_AT_call_column) };
	}
}
