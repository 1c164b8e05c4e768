/*
 * The layouts that a provider built for LTTng-UST 2.13 or later shares with its tracer, as far as Sonde reads
 * them. Sonde finds them in a file and the runtime in memory, so a pointer is a number here. Each struct may
 * grow at its end.
 */
#pragma once

#include <stdint.h>

/* The provider ABIs that are known. The second only adds blobs, and kinds of consumer that Sonde is not. */
#define LTTNG_OLDEST_MAJOR 3
#define LTTNG_NEWEST_MAJOR 4

struct lttng_provider {
	uint32_t size;
	uint64_t name;
	uint64_t events; /* an array of pointers */
	uint32_t event_count;
	uint32_t major;
	uint32_t minor;
};

struct lttng_event {
	uint32_t size;
	uint64_t name;
	uint64_t provider;
	uint64_t class;
	uint64_t level; /* 0, or a pointer to a pointer to an int */
};

struct lttng_class {
	uint32_t size;
	uint64_t fields; /* an array of pointers */
	uint64_t field_count;
	uint64_t callback; /* takes a struct lttng_consumer, and then the tracepoint's arguments */
	uint64_t signature;
};

#define LTTNG_FIELD_FILTER_ONLY 1
#define LTTNG_FIELD_IS_LENGTH 2 /* of the next field; it has no place among a hit's values */

struct lttng_field {
	uint32_t size;
	uint64_t name;
	uint64_t type;
	uint32_t flags;
};

/* The first word of every type. */
enum lttng_kind {
	LTTNG_INTEGER,
	LTTNG_STRING,
	LTTNG_FLOAT,
	LTTNG_ENUM = 4,
	LTTNG_ARRAY,
	LTTNG_SEQUENCE,
	LTTNG_FIXED_BLOB = 8,
	LTTNG_VARIABLE_BLOB,
};

#define LTTNG_INTEGER_SIGNED 1
#define LTTNG_INTEGER_SWAPPED 2

struct lttng_integer {
	uint32_t kind, size;
	uint32_t bits;
	uint16_t alignment;
	uint16_t flags;
	uint32_t base;
};

struct lttng_float {
	uint32_t kind, size;
	uint32_t exponent_bits;
	uint32_t other_bits;
};

struct lttng_enum {
	uint32_t kind, size;
	uint64_t names; /* a struct lttng_enumerators */
	uint64_t integer;
};

struct lttng_array {
	uint32_t kind, size;
	uint64_t element;
	uint32_t count;
	uint32_t alignment;
	uint32_t encoding; /* not 0 for text */
};

struct lttng_sequence {
	uint32_t kind, size;
	uint64_t length_name;
	uint64_t element;
	uint32_t alignment;
	uint32_t encoding;
};

struct lttng_fixed_blob {
	uint32_t kind, size;
	uint64_t count;
};

struct lttng_enumerators {
	uint32_t size;
	uint64_t name;
	uint64_t items; /* an array of pointers */
	uint32_t count;
};

#define LTTNG_ENUMERATOR_NEXT 1 /* its one value follows the last of the one before, or is 0 */

struct lttng_enumerator {
	uint32_t size;
	struct {
		uint64_t value;
		uint32_t is_signed;
	} first, last;
	uint64_t name;
	uint32_t flags;
};

#define LTTNG_CONSUMER_NOTIFIER 1

/* What a class's callback hands a hit to. */
struct lttng_consumer {
	uint32_t size;
	uint64_t own;
	uint32_t kind;
	uint64_t notifier;
	uint32_t is_enabled;
	uint32_t has_filter;
	uint64_t filter;
};

/*
 * `send` gets the notifier, the hit's values and a struct lttng_hit. A number takes one word among the
 * values: an integer is extended, and a float is made a double. A string takes its address. An array, a
 * sequence or a blob takes its count and then its address.
 */
struct lttng_notifier {
	uint32_t size;
	uint64_t consumer;
	uint64_t own;
	uint32_t wants_values;
	uint64_t send;
};

struct lttng_hit {
	uint32_t size;
	uint64_t site;
};
