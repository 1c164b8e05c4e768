/* Joins ring.c to the runtime's hooks, clock and system calls. */
#include <linux/futex.h>
#include <linux/time.h>

#include "runtime/runtime.h"

_Static_assert(SCRATCH_HEADROOM >= RING_HEADROOM, "headers are put before the payload");

uint64_t clock_now(void)
{
	struct __kernel_timespec now = { 0 };
	if (runtime.settings.clock_forbidden)
		return 0;
	if (!runtime.settings.clock_gettime)
		return machine_counter();
	((int (*)(int, void *))(uintptr_t)runtime.settings.clock_gettime)(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void clock_forbid(void)
{
	thread_distrust_all();
	store(&runtime.settings.clock_forbidden, true);
}

struct ring_entry ring_entry_for(const struct hook *hook, struct event_binding event)
{
	struct channel_header *channel = at_address(struct channel_header, hook->channel);
	return (struct ring_entry){
		.channel = channel,
		.geometry = hook->geometry,
		.id = event.id,
		.key = event.key,
		.key_at = &channel->keys[event.id],
	};
}

void ring_count_loss(const struct hook *hook)
{
	struct ring_entry entry = ring_entry_for(hook, hook->event);
	if (users_lack_buffers())
		sonde_count_loss(hook->loss_counter);
	else
		ring_lose(&entry);
}

uint64_t ring_host_clock(const struct ring_entry *entry)
{
	(void)entry;
	return clock_now();
}

uint32_t ring_host_cpu(void)
{
	return machine_cpu();
}

void ring_host_wake(uint32_t *futex)
{
	system_call(futex, (uintptr_t)futex, FUTEX_WAKE, 1);
}

uint64_t ring_host_holder(const struct ring_entry *entry)
{
	return entry->writer | (runtime.settings.shares_pid_namespace ? LOCK_VISIBLE : 0);
}

uint8_t *ring_host_lane(const struct ring_entry *entry, uint32_t number)
{
	return lazy_lane((uintptr_t)entry->channel, entry->geometry, number);
}

bool ring_host_await(const struct ring_entry *entry, struct wait_state *waiting, const uint32_t *futex,
		     uint32_t microseconds)
{
	(void)entry;
	return sonde_await(waiting, futex, load(futex), microseconds);
}
