/* Sorted lists of addresses, ranges and edges. */
#pragma once

#include "arch/code_description.h"
#include "base/sort.h"

/* How many of the sorted items, which each begin with an address, begin below `address`. */
#define COUNT_BELOW(vec, address) count_below((vec)->items, (vec)->count, sizeof(*(vec)->items), 0, address)

/* Orders any items that begin with an address. */
int compare_addresses(const void *a, const void *b);

/* Sorts them, and drops duplicates. */
void addresses_sort(address_list *addresses);
/* The first of the sorted addresses that is above `address`, else UINT64_MAX. */
uint64_t addresses_next(const address_list *addresses, uint64_t address);

/* Sorts them, and makes one of those that overlap; with `joins_neighbours`, of those that touch too. */
void ranges_merge(range_list *ranges, bool joins_neighbours);
/* The one of the merged ranges that holds the address, or NULL. */
const struct code_range *ranges_at(const range_list *ranges, uint64_t address);

void edges_sort(edge_list *edges);

/* A part of a list, for vec_for_each(). */
struct edge_span {
	const struct code_edge *items;
	size_t count;
};

/* Those of the sorted edges that come from an address in [start, end). */
struct edge_span edges_from(const edge_list *edges, uint64_t start, uint64_t end);
