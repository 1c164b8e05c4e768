/* `--within`, `--sample` and `--rate`, for a tracepoint. */
#include "tracepoint/library.h"

/* Sonde puts a hook at the start of this function, which fills in the answer. */
__attribute__((section(SCOPE_QUERY_SECTION))) static bool read_answer(const struct scope_query *query)
{
	return query->is_within;
}

/* False unless Sonde has hooked this process, and says that the thread has a call in that nest. */
static bool is_within(uint32_t nest)
{
	/* Behind such a pointer, the compiler can neither inline the function nor change how it is called. */
	static bool (*const volatile ask)(const struct scope_query *) = read_answer;
	struct scope_query query = { nest, false };
	return ask(&query);
}

enum verdict choice_run(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
			const struct ring_entry *entry, size_t *context_size)
{
	if (offset % 8 || offset < sizeof(struct registry_choice) || offset >= REGISTRY_OPS_SIZE)
		return VERDICT_LOSE;
	struct registry_choice choice =
		((const volatile struct registry_choice *)(mapping->start + offset))[-1];
	const struct sampling *sampling = &choice.sampling;
	if (choice.within && !is_within(choice.within))
		return VERDICT_REJECT;
	enum verdict verdict = filter_run(hit, mapping, offset, context_size);
	if (verdict != VERDICT_RECORD || !sampling_is_wanted(sampling))
		return verdict;
	if (sampling->sampler >= SAMPLER_LIMIT)
		return VERDICT_LOSE;
	bool is_taken =
		sampler_takes(sampler_in(entry->channel, sampling->sampler), sampling,
			      WRITER_TID(thread_writer()), sampling->rate ? ring_host_clock(entry) : 0);
	return is_taken ? VERDICT_RECORD : VERDICT_REJECT;
}
