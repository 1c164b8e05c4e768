#include "resolve/code/walk_table.h"

#include "arch/frame_pointers.h"
#include "base/sort.h"
#include "resolve/code/frame_rules.h"

/* Real entries do not overlap. Past this many times the code's size, the rest are not worth the time. */
#define OVERLAP_LIMIT 4

struct table_span {
	uint64_t start;
	uint64_t end;
	size_t first_row;
	size_t end_row;
};

void table_builder_deinit(struct table_builder *builder)
{
	vec_deinit(&builder->rows);
	vec_deinit(&builder->rules);
	vec_deinit(&builder->spans);
	map_deinit(&builder->rule_numbers);
}

/* The first rule, RULE_NONE, is put before the others at the end. */
static uint32_t number_of(struct table_builder *builder, const struct walk_rule *rule)
{
	uint64_t hash = hash_bytes(0, rule, sizeof(*rule));
	size_t number = map_get(&builder->rule_numbers, hash);
	if (number)
		return (uint32_t)number;
	vec_push(&builder->rules, *rule);
	map_put(&builder->rule_numbers, hash, builder->rules.count);
	return (uint32_t)builder->rules.count;
}

static void add_row(void *context, uint64_t address, const struct walk_rule *rule)
{
	struct table_builder *builder = context;
	struct table_span *span = vec_last(&builder->spans);
	struct walk_row row = { (uint32_t)(address - builder->start),
				number_of(builder, rule) * ROW_ONE_RULE };
	if (span->end_row == span->first_row)
		row.value |= ROW_BEGINS_FUNCTION;
	else if (vec_last(&builder->rows)->value / ROW_ONE_RULE == row.value / ROW_ONE_RULE)
		return;
	vec_push(&builder->rows, row);
	span->end_row++;
}

/* False if the function is not to have rows from this source. */
static bool begin_span(struct table_builder *builder, uint64_t start, uint64_t end)
{
	const struct table_span *spans = builder->spans.items;
	size_t before =
		count_below(spans, builder->settled, sizeof(*spans), offsetof(struct table_span, start), end);
	if (start < builder->start || end > builder->end || end <= start ||
	    end - builder->start >= UINT32_MAX || (before && spans[before - 1].end > start) ||
	    builder->described / OVERLAP_LIMIT > builder->end - builder->start)
		return false;
	builder->described += end - start;
	vec_push(&builder->spans,
		 (struct table_span){ start, end, builder->rows.count, builder->rows.count });
	return true;
}

static void settle(struct table_builder *builder)
{
	uint64_t reached = 0;
	builder->settled = 0;
	vec_sort_by(&builder->spans, start, NULL);
	vec_for_each(span, &builder->spans) {
		if (span->start < reached || span->end_row == span->first_row)
			continue;
		reached = span->end;
		builder->spans.items[builder->settled++] = *span;
	}
	builder->spans.count = builder->settled;
}

static bool add_function(void *context, const struct frame_entry *function)
{
	if (begin_span(context, function->start, function->end))
		frame_rules_visit(function, add_row, context);
	return true;
}

void table_add_frames(struct table_builder *builder, const struct frame_section *section)
{
	error_drop(unwind_tables_visit(section, add_function, builder));
	settle(builder);
}

void table_add_frame_pointers(struct table_builder *builder, const struct code_description *description,
			      const range_list *functions)
{
	vec_for_each(function, functions) {
		struct cursor code = described_bytes(description, function->start);
		if (begin_span(builder, function->start, function->end))
			frame_pointer_rules(cursor_take_part(&code, function->end - function->start),
					    function->start, add_row, builder);
	}
	settle(builder);
}

static struct walk_table *table_create(const struct walk_row *rows, size_t row_count,
				       const struct walk_rule *rules, size_t rule_count)
{
	struct walk_table head = { 0, (uint32_t)row_count, (uint32_t)rule_count + 1 };
	struct walk_table *table = xalloc(1, walk_table_size(&head));
	*table = head;
	memcpy((void *)walk_table_rows(table), rows, row_count * sizeof(*rows));
	if (rule_count)
		memcpy((void *)(walk_table_rules(table) + 1), rules, rule_count * sizeof(*rules));
	table->hash = hash_bytes(0, table, walk_table_size(table)) | 1;
	return table;
}

struct walk_table *table_finish(struct table_builder *builder)
{
	scoped_vec VEC(struct walk_row) rows = { 0 };
	vec_push(&rows, (struct walk_row){ 0 });
	vec_for_each(span, &builder->spans) {
		rows.count -= vec_last(&rows)->start == span->start - builder->start;
		for (size_t i = span->first_row; i < span->end_row; i++)
			vec_push(&rows, builder->rows.items[i]);
		vec_push(&rows, (struct walk_row){ (uint32_t)(span->end - builder->start), 0 });
	}
	return table_create(rows.items, rows.count, builder->rules.items, builder->rules.count);
}

struct walk_table *table_of_rows(const struct walk_row *rows, size_t count)
{
	return table_create(rows, count, NULL, 0);
}
