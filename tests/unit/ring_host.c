/* The least that runtime/ring.c needs of its host, so that unit tests can write to rings and tables. */
#include <sched.h>

#include "runtime/ring.h"

uint64_t ring_host_clock(const struct ring_entry *entry)
{
	(void)entry;
	return 0;
}

uint32_t ring_host_cpu(void)
{
	return (uint32_t)sched_getcpu();
}

void ring_host_wake(uint32_t *futex)
{
	(void)futex;
}

uint64_t ring_host_holder(const struct ring_entry *entry)
{
	return entry->writer;
}

uint8_t *ring_host_lane(const struct ring_entry *entry, uint32_t number)
{
	return (uint8_t *)entry->channel +
	       channel_data_offset(entry->geometry, channel_ring_index(entry->geometry, number, 0));
}

bool ring_host_await(const struct ring_entry *entry, struct wait_state *waiting, const uint32_t *futex,
		     uint32_t microseconds)
{
	(void)entry, (void)waiting, (void)futex, (void)microseconds;
	return false;
}
