/*
 * The parser of CTF 2's metadata, a sequence of JSON objects called fragments: fragments.c and
 * field_classes.c. It gives the same types as TSDL does. The first error is kept, and until the fragment ends
 * each function returns something harmless, so that its callers need not check.
 */
#pragma once

#include <json.h>

#include "ctf/metadata.h"

#define FRAGMENT_SEPARATOR '\x1e'

/* The namespace of Sonde's attributes, and their names. docs/trace-format.md describes them. */
#define FRAGMENT_NAMESPACE "sonde"
#define FRAGMENT_NOTES "notes"
#define FRAGMENT_IDENTIFIER "identifier"
#define FRAGMENT_KIND "kind"
#define FRAGMENT_GUESS "guess"
/* The name of a mapping that has none, as babeltrace 2.1 cannot parse an empty key. It is a zero-width space.
 */
#define FRAGMENT_EMPTY_LABEL "\xe2\x80\x8b"
/* babeltrace2's namespace, for what TSDL had keys for. */
#define FRAGMENT_COMMON_NAMESPACE "babeltrace.org,2020"
#define FRAGMENT_URI "emf-uri"

struct fragments {
	struct ctf_metadata *metadata;
	struct error *error;
};

/* The name of a scope as the origin of a location, and of the property that holds its field class. */
extern const struct fragment_scope {
	const char *origin;
	const char *property;
} fragment_scopes[CTF_SCOPE_COUNT];

/* NULL for a role that CTF 2 does not have. */
extern const char *const fragment_roles[CTF_ROLE_COUNT];

struct error *fragments_parse(struct ctf_metadata *metadata, const char *text, size_t size);

void fragments_fail(struct fragments *parser, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Returns a property of that type, or NULL. It is an error if it has another type, or is needed and absent.
 */
json_object *fragments_get(struct fragments *parser, json_object *object, const char *key, json_type type,
			   bool is_needed);
/* With `otherwise` NULL, the text is needed. The result lives in the metadata's arena. */
const char *fragments_text(struct fragments *parser, json_object *object, const char *key,
			   const char *otherwise);
uint64_t fragments_count(struct fragments *parser, json_object *object, const char *key, uint64_t otherwise);
/* A JSON integer as 64 bits, signed or not. */
uint64_t fragments_integer(struct fragments *parser, json_object *number);
/* Returns an attribute of any type, or NULL. */
json_object *fragments_attribute(json_object *object, const char *namespace, const char *key);

/* Parses a field class, or the name of an alias. It never returns NULL. */
const struct ctf_type *fragments_field_class(struct fragments *parser, json_object *class);
