/* The table of readable pages: its readers, its filling and its changes. readable.h has the protocol. */
#include <linux/membarrier.h>

#include "runtime/runtime.h"

#define PAGES_IN_REGION (1U << (READABLE_REGION_SHIFT - MACHINE_MIN_PAGE_SHIFT))
#define PROTECTION_KEYS 16
#define NAPS_WITHOUT_BARRIER 100
#define MISSES_IN_A_LONG_CHANGE 100000
/* So many changes cannot be under way: they were left by longjmp(), and the count must not wrap. */
#define CHANGES_LIMIT 30000

enum preparation {
	UNPREPARED,
	PREPARING,
	PREPARED,
};

static uint32_t page_bit(uint64_t address)
{
	return 1U << (address >> MACHINE_MIN_PAGE_SHIFT) % PAGES_IN_REGION;
}

/* Copies, and then stores the value, in one rseq section. Fails if the state is no longer `state`. */
static bool commit_while(const struct thread *thread, uint64_t state, struct rseq_commit commit)
{
	uint64_t unused;
	int32_t cpu = (int32_t)load(&thread->rseq->cpu_id);
	commit.head = &runtime.readable.state.whole;
	commit.expected_head = state;
	commit.cleared = &unused;
	return cpu >= 0 && machine_commit(&commit, thread->rseq, (uint32_t)cpu);
}

static bool read_directly(const struct thread *thread, uint64_t state, uint64_t address, void *to,
			  size_t size)
{
	uint64_t entry = load(&runtime.readable_table[readable_index(address)]);
	if (entry >> 32 != address >> READABLE_REGION_SHIFT || !(entry & page_bit(address)))
		return false;
	struct thread_slot *slot = thread_slot_take(thread);
	if (!slot) {
		sonde_note_reads(FALLBACK(TOO_MANY_THREADS), false);
		return false;
	}
	/* This may be a signal handler's hit, in the middle of another. */
	uint64_t interrupted = slot->runtime_address;
	uint64_t unused;
	store(&slot->runtime_address, address);
	bool is_read = commit_while(
		thread, state,
		(struct rseq_commit){
			.to = to, .from = at_address(void, address), .size = size, .committed = &unused });
	store(&slot->runtime_address, interrupted);
	return is_read;
}

/* The kernel looks at the key before it finds that nothing is mapped at address 0. */
static bool may_have_keys(void)
{
	for (uint64_t key = 1; key < PROTECTION_KEYS; key++) {
		int64_t result = system_call(pkey_mprotect, 0, MACHINE_MIN_PAGE, 0, key);
		if (result != -EINVAL && result != -ENOSYS)
			return true;
	}
	return false;
}

/* In a process with threads, the kernel takes some milliseconds to register. The others do not wait. */
static void prepare(void)
{
	if (!swap_if(&runtime.pages.preparation, UNPREPARED, PREPARING))
		return;
	if (load(&runtime.settings.forbidden) & READABLE_SYSTEM_CALLS)
		readable_disable(FALLBACK(SECCOMP));
	else if (system_call(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ))
		readable_disable(FALLBACK(NO_BARRIER));
	else
		__atomic_store_n(&runtime.pages.preparation, PREPARED, __ATOMIC_SEQ_CST);
}

/* Checked once for each `enable_id`, since no hook sees a key come while direct reads are disabled. */
static bool is_keyless(uint16_t enable_id)
{
	if (load(&runtime.pages.keyless_enable_id) == enable_id)
		return true;
	if (may_have_keys()) {
		readable_disable(FALLBACK(PROTECTION_KEYS));
		return false;
	}
	store(&runtime.pages.keyless_enable_id, enable_id);
	return true;
}

/* Whether the page may get its bit. Called after the state is loaded, and before the page is read. */
static bool may_remember(const struct thread *thread, uint64_t address)
{
	uint32_t fallbacks = load(&runtime.readable.fallbacks);
	if (!thread->rseq)
		fallbacks |= FALLBACK(NO_RSEQ);
	if (load(&runtime.readable.code_mapped) != load(&runtime.readable.code_scanned))
		return false;
	if (!fallbacks && files_overlap(pages_of(address, 1)))
		fallbacks = FALLBACK(IN_FILE);
	sonde_note_reads(fallbacks, false);
	return !fallbacks && !(address >> READABLE_REGION_SHIFT >> 32);
}

static void remember(const struct thread *thread, uint64_t state, uint64_t address)
{
	if (!is_keyless((uint16_t)state))
		return;
	uint32_t index = readable_index(address);
	uint64_t region = address >> READABLE_REGION_SHIFT;
	uint64_t entry = load(&runtime.readable_table[index]);
	store(&runtime.pages.is_used[index / READABLE_ENTRIES_IN_PART], true);
	struct rseq_commit commit = { .committed = &runtime.readable_table[index],
				      .value = (entry >> 32 == region ? entry : region << 32) |
					       page_bit(address) };
	if (commit_while(thread, state, commit))
		sonde_note_reads(0, true);
}

enum value_status readable_read(const struct thread *thread, uint64_t address, void *to, size_t size)
{
	/* In this order, so that a change which finds the process unprepared is sure to show in the state. */
	bool is_prepared = load(&runtime.pages.preparation) == PREPARED;
	uint64_t state = load(&runtime.readable.state.whole);
	bool is_allowed = state_allows_reading(state);
	if (is_allowed && thread->rseq && read_directly(thread, state, address, to, size))
		return VALUE_OK;
	if (!is_allowed && (uint16_t)state &&
	    add(&runtime.pages.misses_in_change, 1) >= MISSES_IN_A_LONG_CHANGE)
		sonde_note_reads(FALLBACK(ABANDONED_CALLS), false);
	is_allowed = is_allowed && may_remember(thread, address);
	enum value_status status = read_safely(WRITER_TID(thread->writer), address, to, size);
	if (status == VALUE_OK && is_allowed && is_prepared)
		remember(thread, state, address);
	else if (status == VALUE_OK && is_allowed)
		prepare();
	return status;
}

static uint32_t begin_change(void)
{
	uint32_t write_offs = load(&runtime.readable.write_offs);
	add(&runtime.readable.state.whole, STATE_ONE_CHANGE + STATE_ONE_EPOCH);
	return write_offs;
}

uint32_t readable_begin_change(void)
{
	if (load(&runtime.readable.state.changes) >= CHANGES_LIMIT)
		readable_disable(FALLBACK(ABANDONED_CALLS));
	return begin_change();
}

void readable_end_change(uint32_t change)
{
	/* A signal handler has forked, and this is the child, which knew nothing of the change. */
	if (change != load(&runtime.readable.write_offs)) {
		begin_change();
		__atomic_fetch_or(&runtime.readable.fallbacks, FALLBACK(ABANDONED_CALLS), __ATOMIC_SEQ_CST);
		readable_forget(ALL_PAGES);
		return;
	}
	union readable_state before = { add(&runtime.readable.state.whole, -STATE_ONE_CHANGE) };
	if (before.changes == 1 && load(&runtime.pages.misses_in_change))
		store(&runtime.pages.misses_in_change, 0);
}

static void clear_all(void)
{
	for (size_t part = 0; part < READABLE_PARTS; part++) {
		for (size_t i = 0; load(&runtime.pages.is_used[part]) && i < READABLE_ENTRIES_IN_PART; i++)
			store(&runtime.readable_table[part * READABLE_ENTRIES_IN_PART + i], 0);
	}
}

static void clear(struct pages pages)
{
	for (uint64_t page = pages.first, next; page < pages.end; page = next) {
		uint64_t region = page / PAGES_IN_REGION;
		uint32_t index = region % READABLE_ENTRIES;
		next = (region + 1) * PAGES_IN_REGION;
		if (!load(&runtime.pages.is_used[index / READABLE_ENTRIES_IN_PART])) {
			next = ((region | (READABLE_ENTRIES_IN_PART - 1)) + 1) * PAGES_IN_REGION;
		} else if (load(&runtime.readable_table[index]) >> 32 == region) {
			uint64_t count = (next < pages.end ? next : pages.end) - page;
			uint64_t bits = (((uint64_t)1 << count) - 1) << page % PAGES_IN_REGION;
			__atomic_fetch_and(&runtime.readable_table[index], ~bits, __ATOMIC_SEQ_CST);
		}
	}
}

void readable_forget(struct pages pages)
{
	if (pages.first >= pages.end || load(&runtime.pages.preparation) != PREPARED || !INVALIDATES)
		return;
	/* One thread's seccomp filter can refuse the barrier. Sections are short, so a sleep stands in for
	 * it. */
	if (system_call(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ)) {
		__atomic_fetch_or(&runtime.readable.fallbacks, FALLBACK(NO_BARRIER), __ATOMIC_SEQ_CST);
		for (unsigned naps = 0; naps < NAPS_WITHOUT_BARRIER; naps++)
			reading_nap();
		pages = ALL_PAGES;
	}
	if (pages.end - pages.first >= (uint64_t)READABLE_ENTRIES * PAGES_IN_REGION)
		clear_all();
	else
		clear(pages);
	reading_await(pages);
	/* The table is empty for good, so later changes have nothing to do. */
	if (pages.end == ALL_PAGES.end && !pages.first && load(&runtime.readable.fallbacks))
		store(&runtime.pages.preparation, PREPARING);
}

void readable_disable(uint32_t fallbacks)
{
	__atomic_fetch_or(&runtime.readable.fallbacks, fallbacks, __ATOMIC_SEQ_CST);
	uint32_t change = begin_change();
	readable_forget(ALL_PAGES);
	readable_end_change(change);
}

void readable_before_fork(void)
{
	add(&runtime.readable.state.whole, STATE_ONE_EPOCH);
}

void readable_after_fork(void)
{
	if (!load(&runtime.readable.state.changes) || load(&runtime.readable.file_changes))
		return;
	add(&runtime.readable.write_offs, 1);
	store(&runtime.readable.state.changes, 0);
}

void readable_before_filter(void)
{
	if (load(&runtime.pages.preparation) != UNPREPARED)
		readable_disable(FALLBACK(SECCOMP));
}
