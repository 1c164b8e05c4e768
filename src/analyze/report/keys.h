/*
 * The values that groups are known by. Each is described once, however many groups and open spans have it,
 * and is freed some time after the last of them has let go.
 */
#pragma once

#include "analyze/backtraces.h"

struct key {
	uint64_t hash;
	size_t references;
	char *json;
	char *text;   /* for people, with no control character */
	char *plain;  /* a text as it is, if that is valid UTF-8 and whole; else the same as `text` */
	char *bytes;  /* of a text that is not UTF-8, in hexadecimal; else NULL */
	char *symbol; /* of an address that has a name; else NULL */
	bool is_cut;
	struct backtrace *stack; /* of a backtrace or a caller; else NULL */
};

/* A zeroed one is empty. */
struct keys {
	struct map by_hash;
	struct map stacks; /* by their addresses, so that the frames need not be named again */
	size_t size;	   /* about how many bytes they take */
	size_t size_after_sweep;
};

void keys_deinit(struct keys *keys);
/* `value` may be the status before a text that was cut. The caller gets no reference. */
struct key *keys_find(struct keys *keys, const struct address_space *space, const struct ctf_value *value);
/* Frees the keys that have no reference, if there may be many. */
void keys_sweep(struct keys *keys);
/* About how many bytes it takes. */
size_t key_size(const struct key *key);

/* Returns NULL unless the key, which may be NULL, is a whole backtrace. */
static inline const struct backtrace *key_backtrace(const struct key *key)
{
	return key && key->stack && !key->stack->is_caller ? key->stack : NULL;
}
