#include "analyze/page/flame.h"

/* Past this many nodes, a node can get only one more child, which stands for all its further stacks. */
#define NODE_LIMIT 30000

struct flame_node {
	const char *name; /* NULL for the other stacks */
	uint32_t parent;
	uint32_t depth; /* 1 for a child of the root */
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

static uint32_t find_child(struct flame *flame, uint32_t parent, uint32_t depth, const char *name)
{
	uint64_t key = name ? hash_text(parent, name) : parent;
	uint32_t child = map_get(&flame->children, key);
	if (child)
		return child;
	if (name && flame->nodes.count >= NODE_LIMIT)
		return find_child(flame, parent, depth, NULL);
	vec_push(&flame->nodes, (struct flame_node){ .name = name, .parent = parent, .depth = depth + 1 });
	map_put(&flame->children, key, flame->nodes.count);
	return flame->nodes.count;
}

uint32_t flame_descend(struct flame *flame, uint32_t node, const char *name)
{
	if (node && !node_at(flame, node)->name)
		return node;
	uint32_t depth = node ? node_at(flame, node)->depth : 0;
	if (depth == FLAME_DEPTH_LIMIT)
		return find_child(flame, node, depth, NULL);
	uint32_t guess = flame->path[depth];
	bool is_right = guess && node_at(flame, guess)->parent == node && node_at(flame, guess)->name == name;
	return flame->path[depth] = is_right ? guess : find_child(flame, node, depth, name);
}

void flame_add(struct flame *flame, uint32_t node, uint64_t duration, uint64_t self)
{
	node_at(flame, node)->calls++;
	node_at(flame, node)->sum += duration;
	node_at(flame, node)->self += self;
}

void flame_print(const struct flame *flame, struct names *names, struct buffer *out)
{
	buffer_append_text(out, "[");
	vec_for_each(node, &flame->nodes) {
		buffer_format(out, "%s[%u,%d,%ju,%ju,%ju]", node == flame->nodes.items ? "" : ",",
			      node->parent, node->name ? (int)names_number(names, node->name) : -1,
			      node->calls, node->sum, node->self);
	}
	buffer_append_text(out, "]");
}
