#include "model/backtrace.h"

#include "base/map.h"
#include "model/type.h"

static const struct enumerator end_names[BACKTRACE_END_COUNT] = {
	{ "complete", .value = BACKTRACE_COMPLETE },
	{ "depth", .value = BACKTRACE_DEPTH },
	{ "no_table", .value = BACKTRACE_NO_TABLE },
	{ "unsupported", .value = BACKTRACE_UNSUPPORTED },
	{ "bad_address", .value = BACKTRACE_BAD_ADDRESS },
	{ "no_return_address", .value = BACKTRACE_NO_RETURN_ADDRESS },
	{ "coroutine", .value = BACKTRACE_COROUTINE },
	{ "forbidden", .value = BACKTRACE_FORBIDDEN },
	{ "not_followed", .value = BACKTRACE_NOT_FOLLOWED },
	{ "call_gone", .value = BACKTRACE_CALL_GONE },
	{ "lost", .value = BACKTRACE_LOST },
};

static const struct type end = { TYPE_ENUM, 1, .count = COUNT_OF(end_names), .enumerators = end_names };
static const struct type byte = { TYPE_INTEGER, .size = 1 };
static const struct type address = { TYPE_INTEGER, sizeof(uint64_t), .is_hex = true };
static const struct type frames = { TYPE_SEQUENCE, .element = &address };

const struct type *type_backtrace(void)
{
	static const struct field members[] = { { BACKTRACE_FIRST_MEMBER, &end },
						{ "inlined", &byte },
						{ "frames", &frames } };
	static const struct type type = { TYPE_STRUCT, .count = COUNT_OF(members), .members = members };
	return &type;
}

const struct type *type_caller(void)
{
	static const struct field members[] = { { CALLER_FIRST_MEMBER, &end },
						{ "inlined", &byte },
						{ "frames", &frames } };
	static const struct type type = { TYPE_STRUCT, .count = COUNT_OF(members), .members = members };
	return &type;
}

uint64_t caller_pattern_hash(const char *pattern)
{
	return hash_text(0, pattern) | 1;
}
