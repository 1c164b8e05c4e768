#include "analyze/page/flame.h"

/* Past this many nodes, a node can get only one more child, which stands for all its further stacks. */
#define NODE_LIMIT 30000

struct flame_node {
	const struct report_function *function; /* NULL for the other stacks */
	uint32_t parent;
	uint64_t calls;
	uint64_t sum;
	uint64_t self;
};

void flame_deinit(struct flame *flame)
{
	vec_deinit(&flame->nodes);
	map_deinit(&flame->children);
}

static struct flame_node *node_at(const struct flame *flame, uint32_t number)
{
	return &flame->nodes.items[number - 1];
}

static uint32_t find_child(struct flame *flame, uint32_t parent, const struct report_function *function)
{
	uint64_t key = (uint64_t)parent << 32 | (function ? function->number + 1 : 0);
	uint32_t child = map_get(&flame->children, key);
	if (child)
		return child;
	if (function && flame->nodes.count >= NODE_LIMIT)
		return find_child(flame, parent, NULL);
	vec_push(&flame->nodes, (struct flame_node){ .function = function, .parent = parent });
	map_put(&flame->children, key, flame->nodes.count);
	return flame->nodes.count;
}

static struct flame_node *find_node(struct flame *flame, const struct report_call *call)
{
	uint32_t node = 0;
	for (size_t depth = 0; depth <= call->caller_count; depth++) {
		if (depth == FLAME_DEPTH_LIMIT)
			return node_at(flame, find_child(flame, node, NULL));
		const struct report_function *function =
			depth < call->caller_count ? call->callers[depth].function : call->function;
		uint32_t guess = flame->path[depth];
		bool is_right = guess && node_at(flame, guess)->parent == node &&
				node_at(flame, guess)->function == function;
		node = flame->path[depth] = is_right ? guess : find_child(flame, node, function);
		if (!node_at(flame, node)->function)
			break;
	}
	return node_at(flame, node);
}

void flame_add(struct flame *flame, const struct report_call *call)
{
	struct flame_node *node = find_node(flame, call);
	node->calls++;
	node->sum += call->duration;
	node->self += call->self;
}

void flame_print(const struct flame *flame, struct names *names, struct buffer *out)
{
	buffer_append_text(out, "[");
	vec_for_each(node, &flame->nodes) {
		buffer_format(out, "%s[%u,%d,%ju,%ju,%ju]", node == flame->nodes.items ? "" : ",",
			      node->parent,
			      node->function ? (int)names_number(names, node->function->name) : -1,
			      node->calls, node->sum, node->self);
	}
	buffer_append_text(out, "]");
}
