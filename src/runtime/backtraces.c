/*
 * The walker's host in a traced process: it finds rules in the tables and caches of walk_tables.h, and reads
 * the stack like any other memory that may be wild. It also judges filters on the caller.
 */
#include "runtime/return_slot.h"
#include "runtime/runtime.h"
#include "runtime/walker.h"

/* Where reads are system calls, one of them serves many frames. */
#define WINDOW_SIZE 1024
/* A frame's saved registers lie below its return address, which is read first. */
#define WINDOW_LEAD 64
/* The directory changes once for an update, which takes far longer than a search. */
#define SEARCH_ATTEMPTS 4

/* For how long what was found in a region stays true. */
enum lifetime {
	LASTS_NOT, /* or it came from the cache */
	LASTS_UNTIL_LOADER_EVENT,
	LASTS_FOR_GOOD,
};

struct host {
	struct walk walk;
	struct hit *hit;
	struct walk_root *root; /* or NULL */
	uint64_t followed; /* the count of the loader's events if Sonde has followed them all, and else 0 */
	uint8_t *window;   /* or NULL */
	uint64_t window_address;
	size_t window_size;
};

enum value_status walk_host_read(struct walk *walk, uint64_t address, uint64_t *word)
{
	struct host *host = (struct host *)walk;
	if (!host->window || address < MACHINE_MIN_PAGE)
		return host->hit->input.read(&host->hit->input, address, word, sizeof(*word));
	if (address - host->window_address >= host->window_size) {
		uint64_t in_page = address % MACHINE_MIN_PAGE;
		uint64_t start = address - (in_page < WINDOW_LEAD ? in_page : WINDOW_LEAD);
		size_t left = MACHINE_MIN_PAGE - start % MACHINE_MIN_PAGE;
		size_t size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
		host->window_size = 0;
		enum value_status status = readable_read(&host->hit->thread, start, host->window, size);
		if (status != VALUE_OK)
			return status;
		host->window_address = start;
		host->window_size = size;
	}
	__builtin_memcpy(word, host->window + (address - host->window_address), sizeof(*word));
	return VALUE_OK;
}

enum value_status walk_host_read_code(struct walk *walk, uint64_t address, uint8_t code[CODE_SAMPLE_SIZE])
{
	return read_safely(WRITER_TID(((struct host *)walk)->hit->thread.writer), address, code,
			   CODE_SAMPLE_SIZE);
}

static bool search_directory(const struct walk_directory *directory, uint64_t pattern, uint64_t address,
			     struct walk_region *found)
{
	const struct walk_region *region = directory->regions;
	uint64_t count = load(&directory->count);
	if (count - 1 >= WALK_REGION_LIMIT)
		return false;
	for (; count > 1; count -= count / 2) {
		const struct walk_region *middle = region + count / 2;
		if (middle->pattern != pattern ? middle->pattern < pattern : middle->start <= address)
			region = middle;
	}
	*found = *region;
	return found->pattern == pattern && address >= found->start && address < found->end;
}

static bool is_still_loaded(const struct host *host, const struct walk_region *region)
{
	uint8_t now[FINGERPRINT_SIZE];
	if (!region->fingerprint_address ||
	    read_safely(WRITER_TID(host->hit->thread.writer), region->fingerprint_address, now,
			sizeof(now)) != VALUE_OK)
		return false;
	uint8_t difference = 0;
	for (size_t i = 0; i < sizeof(now); i++)
		difference |= now[i] ^ region->fingerprint[i];
	return !difference;
}

/* Returns the table for the address, or NULL. Sets all of `code` that the region decides. */
static const struct walk_table *find_table(const struct host *host, uint64_t pattern, uint64_t address,
					   uint64_t *offset, struct walk_code *code)
{
	const struct walk_state *state = &runtime.settings.walks;
	struct walk_region region = { 0 };
	bool is_found = false;
	bool is_steady = false;
	uint64_t version;
	for (int attempt = 0; !is_steady && attempt < SEARCH_ATTEMPTS && (version = load(&state->version));
	     attempt++) {
		is_found = host->root &&
			   search_directory(&host->root->halves[version % 2], pattern, address, &region);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		is_steady = load(&state->version) == version;
	}
	code->is_unfollowed = !is_steady || is_found || !host->followed;
	if (!is_steady || !is_found || !region.table)
		return NULL;
	bool is_current = !region.may_unload || (host->followed && load(&state->sees_loader));
	if (!is_current && !is_still_loaded(host, &region))
		return NULL;
	code->is_unfollowed = false;
	code->is_sondes = region.is_sondes;
	code->lifetime = !is_current || region.is_sondes ? LASTS_NOT
			 : region.may_unload		 ? LASTS_UNTIL_LOADER_EVENT
							 : LASTS_FOR_GOOD;
	*offset = address - region.start;
	return at_address(const struct walk_table, region.table);
}

static uint64_t *frame_entry(const struct walk *walk, uint64_t key, unsigned way)
{
	return &((const struct host *)walk)->root->cache.entries[way][key % (1U << FRAME_CACHE_BITS)];
}

uint64_t walk_host_cached(struct walk *walk, uint64_t key)
{
	for (unsigned way = 0; ((struct host *)walk)->followed && way < FRAME_CACHE_WAYS; way++) {
		uint64_t entry = load(frame_entry(walk, key, way));
		if (entry >> CACHED_TAG_SHIFT == key >> FRAME_CACHE_BITS)
			return entry;
	}
	return 0;
}

void walk_host_find(struct walk *walk, uint64_t key, bool was_interrupted, struct walk_code *code)
{
	const struct host *host = (struct host *)walk;
	uint32_t tid = WRITER_TID(host->hit->thread.writer);
	if (was_interrupted && tid && own_frames_find(unwinders_island_at(tid, key - 1), key - 1, code))
		return;
	uint64_t offset;
	const struct walk_table *table = find_table(host, 0, key - 1, &offset, code);
	if (table)
		walk_table_describe(table, offset, code);
	else
		own_frames_find(unwinders_arena_at(key - 1), key - 1, code);
}

/* A thread can be held up here until a library has been replaced, and must then not store the old one's rule.
 */
static void fill(const struct host *host, enum lifetime lifetime, uint64_t *entry, uint64_t value)
{
	struct rseq *rseq = host->hit->thread.rseq;
	uint64_t unused;
	if (lifetime == LASTS_FOR_GOOD)
		store(entry, value);
	else if (lifetime == LASTS_UNTIL_LOADER_EVENT && rseq)
		machine_commit(&(struct rseq_commit){ &runtime.settings.walks.loader_events, host->followed,
						      &unused, .committed = entry, .value = value },
			       rseq, load(&rseq->cpu_id));
}

void walk_host_confirm(struct walk *walk, uint64_t key, const struct walk_code *code)
{
	uint64_t packed = code->lifetime == LASTS_NOT ? 0 : walk_rule_pack(key, &code->rule);
	unsigned way = 0;
	if (!packed)
		return;
	while (way < FRAME_CACHE_WAYS && load(frame_entry(walk, key, way)) &&
	       load(frame_entry(walk, key, way)) != packed)
		way++;
	if (way == FRAME_CACHE_WAYS)
		way = add(&((struct host *)walk)->root->cache.evictions, 1) % FRAME_CACHE_WAYS;
	if (load(frame_entry(walk, key, way)) != packed)
		fill((struct host *)walk, code->lifetime, frame_entry(walk, key, way), packed);
}

static struct host host_for(struct hit *hit, struct walk walk)
{
	uint64_t followed = load(&runtime.settings.walks.followed);
	struct walk_root *root =
		at_address(struct walk_root, load(&runtime.lazy_mappings[LAZY_WALKS].address));
	bool is_followed = root && followed == load(&runtime.settings.walks.loader_events);
	walk.registers = hit->registers;
	walk.first = hit->hook->site;
	return (struct host){ walk, hit, root, .followed = is_followed ? followed : 0 };
}

static size_t write_backtrace(struct host *host, uint8_t *to)
{
	struct scratch scratch;
	scratch_take(&scratch, host->walk.depth > CALLER_DEPTH ? WINDOW_SIZE : 0);
	host->window = host->walk.depth > CALLER_DEPTH ? scratch.bytes : NULL;
	size_t size = walk_stack(&host->walk, to);
	scratch_give_back(&scratch);
	return size;
}

/* Gives the NAMED_ bits of an address. False if they cannot be known. */
static bool find_name(const struct host *host, uint64_t pattern, uint64_t address, uint64_t *bits)
{
	uint64_t *entry = &runtime.name_cache.entries[(address ^ pattern) % (1U << NAME_CACHE_BITS)];
	uint64_t tag = (address ^ pattern) << NAMED_BITS;
	*bits = load(entry) ^ tag;
	if (host->followed && *bits < 1U << NAMED_BITS)
		return true;
	struct walk_code code = { 0 };
	uint64_t offset;
	const struct walk_table *table = find_table(host, pattern, address, &offset, &code);
	*bits = table ? walk_table_row_at(table, offset)->value : 0;
	fill(host, code.lifetime, entry, tag | *bits);
	return !code.is_unfollowed;
}

/* Fails with VALUE_FORBIDDEN if the hit cannot be judged. The first function of a stack matches nothing. */
static enum value_status judge_caller(struct host *host, uint64_t pattern, uint64_t *matches)
{
	struct __attribute__((packed)) {
		struct backtrace_head head;
		uint64_t frames[CALLER_DEPTH];
	} stack;
	uint64_t bits = 0;
	host->walk.depth = CALLER_DEPTH;
	walk_stack(&host->walk, (uint8_t *)&stack);
	if (host->walk.inlined == BACKTRACE_INNERMOST && !find_name(host, pattern, stack.frames[0], &bits))
		return VALUE_FORBIDDEN;
	*matches = !!(bits & NAMED_OUTER);
	if (bits & NAMED_INLINED)
		return VALUE_OK;
	if (stack.head.count < CALLER_DEPTH)
		return stack.head.end == BACKTRACE_COMPLETE || stack.head.end == BACKTRACE_COROUTINE
			       ? VALUE_OK
			       : VALUE_FORBIDDEN;
	if (stack.frames[1] != BACKTRACE_SIGNAL && !find_name(host, pattern, stack.frames[1] - 1, &bits))
		return VALUE_FORBIDDEN;
	*matches = stack.frames[1] != BACKTRACE_SIGNAL && (bits & NAMED_INNERMOST);
	return VALUE_OK;
}

enum value_status backtraces_answer_op(struct hit *hit, const struct op *op, uint64_t *value)
{
	struct host host = host_for(
		hit, (struct walk){ .is_at_entry = op->size == OP_AT_ENTRY,
				    .depth = (uint32_t)op->value,
				    .inlined = op->code == OP_PUT_BACKTRACE ? (uint8_t)op->index : 0 });
	bool has_frames =
		!hit->has_lost_frames &&
		(!host.walk.is_at_entry || return_slot_exists(hit, hit->registers[MACHINE_STACK_POINTER]));
	/* A receiver is called by the provider's callback, which is left out too. */
	if (op->size == OP_IN_RECEIVER) {
		host.walk.is_at_entry = true;
		host.walk.inlined = BACKTRACE_INNERMOST;
		host.walk.begins_after = *at_address(uint64_t, hit->registers[MACHINE_STACK_POINTER]);
	}
	if (op->code == OP_PUT_BACKTRACE) {
		uint8_t *to = at_address(uint8_t, *value);
		struct backtrace_head head = { hit->has_lost_frames ? BACKTRACE_CALL_GONE
								    : BACKTRACE_BAD_ADDRESS,
					       host.walk.inlined, 0 };
		*value = has_frames ? write_backtrace(&host, to)
				    : backtrace_put_first(to, head, host.walk.first);
		return VALUE_OK;
	}
	if (has_frames)
		return judge_caller(&host, (uint64_t)op->value, value);
	return hit->has_lost_frames ? VALUE_UNWOUND : VALUE_FORBIDDEN;
}

void backtraces_answer_library(struct hit *hit)
{
	struct stack_question *question =
		at_address(struct stack_question, machine_first_argument(hit->registers));
	struct host host = host_for(hit, (struct walk){ .is_at_entry = true,
							.begins_at = question->site,
							.depth = (uint32_t)question->depth,
							.inlined = BACKTRACE_INNERMOST });
	if (question->pattern) {
		question->is_answered =
			judge_caller(&host, question->pattern, &question->answer) != VALUE_FORBIDDEN;
	} else {
		question->answer = write_backtrace(&host, at_address(uint8_t, question->to));
		question->is_answered = true;
	}
}
