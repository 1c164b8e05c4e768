/*
 * Decides which hits `--sample` and `--rate` leave out, and counts them. The runtime, libsonde and the
 * kernel's recorder share this code; a stub has the usual skip as machine code.
 *
 * A *sampler* lies in a channel's shared memory, so it serves all threads and forks, and outlasts a kill.
 * Skipping a hit is one atomic addition, which is also the count: no hit is ever skipped but not counted. The
 * counts are spread over *stripes* by thread id, so that busy threads share no cache line.
 */
#pragma once

#include <stdbool.h>

#include "model/channel.h"

#define SAMPLING_LIMIT 1000000000 /* of either number */
#define SAMPLER_LIMIT 256	  /* in one channel */
#define SAMPLER_SIZE 4096
#define SAMPLER_STRIPES 32
#define SAMPLER_STRIPE_SHIFT 6
#define SAMPLER_BATCHES 64

/* It has no padding, as it is part of hooks and of registries. */
struct sampling {
	uint32_t every;	  /* unless 0, one hit in so many is taken; never 1 */
	uint32_t rate;	  /* unless 0, at most so many of those in any second */
	uint32_t sampler; /* its number in the channel */
	uint32_t weight;  /* how many events one hit stands for */
	uint64_t second;  /* by the trace's clock */
};

struct sampler_stripe {
	_Alignas(1 << SAMPLER_STRIPE_SHIFT) uint64_t skipped;
	uint64_t next;	    /* a hit is taken once `skipped` is one less than this; 0 before the first */
	uint64_t over_rate; /* these are skipped too, but do not bring the next turn nearer */
};

/*
 * A rate holds in any second, and not just in whole ones. So hit number n is taken only when number n - rate
 * is a second old. To keep that small, the hits of one *lap* of `rate` are divided into batches, and only the
 * time of a batch's last hit is kept.
 */
struct sampler {
	struct sampler_stripe stripes[SAMPLER_STRIPES];
	_Alignas(64) uint64_t closed_until; /* until then, every hit is over the rate */
	_Alignas(64) uint64_t taken;
	uint64_t stripes_started;
	uint64_t reopens[SAMPLER_BATCHES]; /* when; the low byte has the lap for which that holds */
};

_Static_assert(sizeof(struct sampler) <= SAMPLER_SIZE, "a sampler fits its place");

/* Samplers take the place of the last counts of losses, so the catalog gives out fewer ids. */
#define SAMPLER_IDS (SAMPLER_SIZE / sizeof(uint64_t))

static inline size_t sampler_offset(uint32_t number)
{
	return offsetof(struct channel_header, consumer_sleeps) - (number + 1) * (size_t)SAMPLER_SIZE;
}

static inline struct sampler *sampler_in(struct channel_header *channel, uint32_t number)
{
	return (void *)((char *)channel + sampler_offset(number));
}

static inline bool sampling_is_wanted(const struct sampling *sampling)
{
	return sampling->every || sampling->rate;
}

static inline uint64_t sampler_read(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/*
 * The first stripe to be used takes its first hit. Later ones begin at scattered points of the cycle, since
 * many threads with a few hits each would otherwise be sampled far too often.
 */
static inline void sampler_start_stripe(struct sampler *sampler, struct sampler_stripe *stripe,
					const struct sampling *sampling)
{
	uint32_t fraction = (uint32_t)__sync_fetch_and_add(&sampler->stripes_started, 1) * 0x9e3779b9U;
	uint64_t phase = (uint64_t)fraction * sampling->every >> 32;
	__sync_bool_compare_and_swap(&stripe->next, 0, 1 + phase * sampling->weight);
}

static inline bool sampler_has_turn(struct sampler *sampler, struct sampler_stripe *stripe,
				    const struct sampling *sampling)
{
	uint64_t step = (uint64_t)(sampling->every - 1) * sampling->weight;
	for (;;) {
		uint64_t next = sampler_read(&stripe->next);
		if (!next)
			sampler_start_stripe(sampler, stripe, sampling);
		else if (sampler_read(&stripe->skipped) + 1 < next)
			return false;
		else if (__sync_bool_compare_and_swap(&stripe->next, next, next + step))
			return true;
	}
}

static inline bool sampler_is_within_rate(struct sampler *sampler, const struct sampling *sampling,
					  uint64_t now)
{
	uint64_t rate = sampling->rate;
	uint64_t batches = rate < SAMPLER_BATCHES ? rate : SAMPLER_BATCHES;
	/* An event's time is read a little after `now`, so the second is made a little longer. */
	uint64_t later = (now + sampling->second + sampling->second / 1024) & ~(uint64_t)UINT8_MAX;
	for (;;) {
		uint64_t taken = sampler_read(&sampler->taken);
		uint8_t lap = (uint8_t)(taken / rate);
		uint64_t batch = taken % rate * batches / rate;
		uint64_t *place = &sampler->reopens[batch];
		uint64_t reopens = sampler_read(place);
		if (sampler_read(&sampler->taken) != taken)
			continue;
		if ((uint8_t)reopens != lap) {
			/* Whoever ended this batch in the last lap has yet to say when, and may never. */
			__sync_bool_compare_and_swap(place, reopens, later | lap);
		} else if (now < reopens) {
			__atomic_store_n(&sampler->closed_until, reopens, __ATOMIC_RELEASE);
			return false;
		} else if (__sync_bool_compare_and_swap(&sampler->taken, taken, taken + 1)) {
			if ((taken % rate + 1) * batches / rate != batch)
				__sync_bool_compare_and_swap(place, reopens, later | (uint8_t)(lap + 1));
			return true;
		}
	}
}

/* Whether the hit is to be recorded. If not, it has been counted. `now` matters only with a rate. */
static inline bool sampler_takes(struct sampler *sampler, const struct sampling *sampling, uint32_t tid,
				 uint64_t now)
{
	struct sampler_stripe *stripe = &sampler->stripes[tid % SAMPLER_STRIPES];
	uint64_t *count = sampling->every && !sampler_has_turn(sampler, stripe, sampling) ? &stripe->skipped
			  : sampling->rate && !sampler_is_within_rate(sampler, sampling, now)
				  ? &stripe->over_rate
				  : NULL;
	if (count)
		__sync_fetch_and_add(count, sampling->weight);
	return !count;
}

/* Counts an event that is left out because an earlier one was. It does not shorten the wait for a turn. */
static inline void sampler_count_also(struct sampler *sampler)
{
	__sync_fetch_and_add(&sampler->stripes[0].over_rate, 1);
}

static inline uint64_t sampler_skipped(const struct sampler *sampler)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < SAMPLER_STRIPES; i++)
		sum += sampler_read(&sampler->stripes[i].skipped) +
		       sampler_read(&sampler->stripes[i].over_rate);
	return sum;
}
