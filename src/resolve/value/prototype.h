/*
 * An outline takes the place of DWARF at a site in the kernel that has none. It lists the site's parameters
 * and result, as BTF or an event's format describes them.
 */
#pragma once

#include "resolve/value/site.h"

struct prototype_parameter {
	const char *name;
	const struct source_type *type;
	const struct piece *piece; /* NULL where the calling convention tells */
};

struct prototype {
	const char *object;		  /* its name, for people */
	bool has_address;		  /* The site's address is a real one. */
	const struct source_type *result; /* NULL where that is not known */
	bool has_parameters;		  /* which are known, and can be read at this site */
	bool takes_more;
	const struct prototype_parameter *parameters;
	size_t parameter_count;
	bool drops_result;
	const char *lack; /* For errors: why no other variables are known, and how to get them. */
	/* Gives the `value` of an OP_ADDRESS, for @SYMBOL. */
	struct error *(*find_symbol)(const void *context, const char *name, uint64_t *address);
	const void *context;
};

struct value prototype_parameter_value(struct site *site, const struct prototype_parameter *parameter);
/* Places the parameters before the `count`th, from 0, and gives the last one's place. False if uncertain. */
struct abi_call;
struct abi_place;
bool prototype_place_parameters(const struct prototype *prototype, size_t count, struct abi_call *call,
				struct abi_place *where);
struct value prototype_result(struct site *site);
struct error *prototype_symbol(struct site *site, const struct expression *root, struct value *value);
