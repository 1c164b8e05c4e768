/*
 * Each group is a path of steps: its plain keys, and then the frames of its backtrace. The groups that share
 * a beginning are a branch. A branch is indented only where it splits, since stacks are deep.
 */
#include "analyze/stat/call_tree.h"

#include "analyze/output.h"
#include "analyze/report/figures.h"
#include "base/sort.h"

struct path {
	const struct group *group;
	const struct backtrace *backtrace; /* or NULL */
	bool is_shown;
	uint64_t step; /* the hash of its step at the depth that is being looked at; 0 past its end */
};

struct branch {
	struct path *paths;
	size_t count;
	struct group *total;
	long double weight;
	bool is_partial;
};

struct tree {
	const struct sheet *sheet;
	const struct groups *groups;
	size_t stack_key;
	size_t first_frame; /* the depth of that step: 1 if there are plain keys, which are one step together
			     */
	struct buffer margin;
	void (*visit)(void *context, const struct tree_line *line);
	void *context;
};

/* Returns the number of the key that is a backtrace, or -1. */
static int stack_key_of(const struct shown_table *shown)
{
	vec_for_each(group, &shown->groups.top) {
		for (int i = 0; i < AGGREGATION_KEY_LIMIT; i++) {
			if (key_backtrace((*group)->keys[i]))
				return i;
		}
	}
	return -1;
}

bool call_tree_is_wanted(const struct shown_table *shown)
{
	return stack_key_of(shown) >= 0;
}

/* Returns the hash of the path's step, and appends its text unless `out` is NULL. */
static uint64_t step_at(const struct tree *tree, const struct path *path, size_t depth, struct buffer *out)
{
	if (depth < tree->first_frame) {
		uint64_t hash = 0;
		for (size_t i = 0; i < AGGREGATION_KEY_LIMIT; i++)
			hash = hash_number(hash, i != tree->stack_key && path->group->keys[i]
							 ? path->group->keys[i]->hash
							 : 0);
		if (out)
			figure_key(out, path->group, tree->sheet->grouping,
				   tree->groups->declared & ~KEY_BIT(tree->stack_key));
		return hash | 1;
	}
	size_t number = depth - tree->first_frame;
	size_t count = path->backtrace ? path->backtrace->entries.count : 0;
	if (number < count) {
		if (out)
			stack_entry_print(out, &path->backtrace->entries.items[number]);
		return stack_entry_hash(&path->backtrace->entries.items[number]) | 1;
	}
	const char *end = path->backtrace ? path->backtrace->early_end : "missing";
	if (number > count || !end)
		return 0;
	if (out) {
		output_text(out, "... ");
		output_word(out, end);
	}
	return hash_text(0, end) | 1;
}

static void add_paths(const struct tree *tree, struct branch *branch, const struct path *paths, size_t count)
{
	for (const struct path *path = paths; path < paths + count; path++) {
		group_merge(&branch->total, path->group, tree->sheet->store);
		branch->is_partial |= group_is_partial(tree->groups, path->group);
	}
	branch->weight = group_weight(branch->total, tree->groups, tree->sheet->grouping);
}

/* `branch` is NULL for a line that has no figures. */
static void put_line(const struct tree *tree, const char *joint, const struct path *path, size_t depth,
		     const struct branch *branch)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	buffer_append(&text, tree->margin.bytes, tree->margin.size);
	output_text(&text, joint);
	if (!path)
		output_text(&text, "other");
	else if (!step_at(tree, path, depth, &text))
		output_text(&text, "(no caller)");
	tree->visit(tree->context,
		    &(struct tree_line){ buffer_text(&text), branch ? branch->total : NULL,
					 branch ? branch->weight : 0, branch && branch->is_partial });
}

static int compare_branches(const void *first, const void *second)
{
	const struct branch *one = first, *other = second;
	return COMPARE(other->weight, one->weight) ?: COMPARE(one->paths->step, other->paths->step);
}

static void split(struct tree *tree, struct path *paths, size_t count, size_t depth);

static void follow(struct tree *tree, struct path *paths, size_t count, size_t depth)
{
	for (;; depth++) {
		bool is_one = true;
		for (size_t i = 0; i < count; i++) {
			paths[i].step = step_at(tree, &paths[i], depth, NULL);
			is_one &= paths[i].step == paths[0].step;
		}
		if (!is_one)
			return split(tree, paths, count, depth);
		if (!count || !paths[0].step)
			return;
		put_line(tree, "", paths, depth, NULL);
	}
}

static int compare_steps(const void *first, const void *second)
{
	return COMPARE(((const struct path *)first)->step, ((const struct path *)second)->step);
}

static void split(struct tree *tree, struct path *paths, size_t count, size_t depth)
{
	scoped_vec VEC(struct branch) branches = { 0 };
	struct branch rest = { 0 };
	qsort(paths, count, sizeof(*paths), compare_steps);
	for (size_t first = 0, end = 0; first < count; first = end) {
		bool is_shown = false;
		for (; end < count && paths[end].step == paths[first].step; end++)
			is_shown |= paths[end].is_shown;
		if (is_shown)
			vec_push(&branches, (struct branch){ paths + first, .count = end - first });
		add_paths(tree, is_shown ? vec_last(&branches) : &rest, paths + first, end - first);
	}
	vec_sort(&branches, compare_branches);
	size_t margin = tree->margin.size;
	vec_for_each(branch, &branches) {
		bool is_last = branch == vec_last(&branches) && !rest.total;
		put_line(tree, is_last ? "`- " : "|- ", branch->paths, depth, branch);
		output_text(&tree->margin, is_last ? "   " : "|  ");
		follow(tree, branch->paths, branch->count, depth + 1);
		tree->margin.size = margin;
		group_destroy(branch->total, tree->sheet->grouping);
	}
	if (rest.total)
		put_line(tree, "`- ", NULL, depth, &rest);
	group_destroy(rest.total, tree->sheet->grouping);
}

void call_tree_visit(const struct sheet *sheet, const struct shown_table *shown,
		     void (*visit)(void *context, const struct tree_line *line), void *context)
{
	struct tree tree = { sheet, &shown->table->groups, stack_key_of(shown), .visit = visit, context };
	tree.first_frame = (tree.groups->declared & ALL_KEY_BITS) != KEY_BIT(tree.stack_key);
	scoped(map_deinit) struct map is_shown = { 0 };
	vec_for_each(group, &shown->groups.top)
		map_put(&is_shown, (uintptr_t)*group, true);
	scoped_vec VEC(struct path) paths = { 0 };
	vec_for_each(group, &tree.groups->all)
		vec_push(&paths, (struct path){ *group, key_backtrace((*group)->keys[tree.stack_key]),
						map_get(&is_shown, (uintptr_t)*group), 0 });
	output_text(&tree.margin, "  ");
	follow(&tree, paths.items, paths.count, 0);
	const struct group *evicted = tree.groups->other;
	if (evicted)
		visit(context, &(struct tree_line){ "  other", evicted, 0, false });
	buffer_deinit(&tree.margin);
}
