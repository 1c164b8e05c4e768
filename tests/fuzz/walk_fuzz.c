/*
 * Call frame information, code and a stack. A table is built from the first two, and the stack is walked by
 * it: once by its own rules, and once through the cache that this has filled.
 */
#include "fuzz.h"
#include "resolve/code/walk_table.h"
#include "runtime/walker.h"

#define BIAS 0x400000
#define STACK 0x7f0000000000
#define STACK_WORDS 256
#define CODE_LIMIT 0x20000
#define FUNCTION_SIZE 64
#define DEPTH 24

struct host {
	struct walk walk;
	const struct walk_table *table;
	struct code_segment code;
	uint64_t stack[STACK_WORDS];
	struct map cache;
	bool uses_cache;
};

enum value_status walk_host_read(struct walk *walk, uint64_t address, uint64_t *word)
{
	const struct host *host = (struct host *)walk;
	REQUIRE(address % sizeof(*word) == 0);
	if (address - STACK >= sizeof(host->stack))
		return VALUE_BAD_ADDRESS;
	*word = host->stack[(address - STACK) / sizeof(*word)];
	return VALUE_OK;
}

enum value_status walk_host_read_code(struct walk *walk, uint64_t address, uint8_t code[CODE_SAMPLE_SIZE])
{
	const struct code_segment *segment = &((struct host *)walk)->code;
	struct cursor bytes = cursor_over(segment->bytes, segment->size);
	cursor_take(&bytes, address - BIAS - segment->address);
	return cursor_read(&bytes, code, CODE_SAMPLE_SIZE) ? VALUE_OK : VALUE_BAD_ADDRESS;
}

void walk_host_find(struct walk *walk, uint64_t key, bool was_interrupted, struct walk_code *code)
{
	(void)was_interrupted;
	if (key - 1 - BIAS < CODE_LIMIT)
		walk_table_describe(((struct host *)walk)->table, key - 1 - BIAS, code);
}

uint64_t walk_host_cached(struct walk *walk, uint64_t key)
{
	const struct host *host = (struct host *)walk;
	return host->uses_cache ? map_get(&host->cache, key) : 0;
}

/* The first frame is confirmed whatever comes before it, so it could differ from a return address there. */
void walk_host_confirm(struct walk *walk, uint64_t key, const struct walk_code *code)
{
	uint64_t packed = walk_rule_pack(key, &code->rule);
	if (packed &&
	    (key != walk->first + 1 || (!code->is_function_start && code->rule.kind != RULE_NOT_CALLED)))
		map_put(&((struct host *)walk)->cache, key, packed);
}

static struct walk_table *read_table(struct cursor *input, struct code_segment *code)
{
	bool is_for_debuggers = cursor_unsigned(input, 1) & 1;
	struct code_segment segments[2];
	for (size_t i = 0; i < COUNT_OF(segments); i++) {
		segments[i].address = cursor_unsigned(input, 2);
		segments[i].size = cursor_unsigned(input, 2);
	}
	for (size_t i = 0; i < COUNT_OF(segments); i++) {
		segments[i].size = MIN(segments[i].size, cursor_left(input));
		segments[i].bytes = cursor_take(input, segments[i].size);
	}
	*code = segments[1];
	struct code_description description = { .segments = { segments, 2, 2 } };
	scoped(table_builder_deinit) struct table_builder builder = { .end = CODE_LIMIT };
	scoped_vec range_list functions = { 0 };
	table_add_frames(&builder, &(struct frame_section){ &description, segments[0].address,
							    segments[0].size, is_for_debuggers });
	for (uint64_t start = code->address; start < code->address + code->size; start += FUNCTION_SIZE)
		vec_push(&functions, (struct code_range){ start, start + FUNCTION_SIZE });
	table_add_frame_pointers(&builder, &description, &functions);
	return table_finish(&builder);
}

/* A word is an address in the code, one in the stack, or anything. */
static uint64_t read_word(struct cursor *input, const struct host *host)
{
	uint64_t kind = cursor_unsigned(input, 1) % 3;
	uint64_t number = cursor_unsigned(input, 2);
	return kind == 0   ? BIAS + host->code.address + number
	       : kind == 1 ? STACK + number % STACK_WORDS * sizeof(uint64_t)
			   : number * 0x0001000100010001;
}

void fuzz(struct cursor input)
{
	uint64_t registers[MACHINE_REGISTER_COUNT];
	struct host host = { .walk = { registers, .depth = DEPTH } };
	scoped_free struct walk_table *table = read_table(&input, &host.code);
	const struct walk_row *rows = walk_table_rows(table);
	for (uint32_t i = 0; i < table->row_count; i++) {
		REQUIRE(i ? rows[i].start > rows[i - 1].start : !rows[i].start);
		REQUIRE(rows[i].value / ROW_ONE_RULE < table->rule_count);
	}
	host.table = table;
	host.walk.first = read_word(&input, &host);
	for (size_t i = 0; i < COUNT_OF(registers); i++)
		registers[i] = read_word(&input, &host);
	for (size_t i = 0; i < STACK_WORDS; i++)
		host.stack[i] = read_word(&input, &host);
	registers[MACHINE_STACK_POINTER] = STACK;

	scoped_free uint8_t *whole = xalloc(1, backtrace_size(DEPTH));
	scoped_free uint8_t *cached = xalloc(1, backtrace_size(DEPTH));
	size_t size = walk_stack(&host.walk, whole);
	const struct backtrace_head *head = (const void *)whole;
	REQUIRE(head->count && size == backtrace_size(head->count) && head->end < BACKTRACE_END_COUNT);
	host.uses_cache = true;
	REQUIRE(walk_stack(&host.walk, cached) == size && !memcmp(whole, cached, size));
	map_deinit(&host.cache);
}
