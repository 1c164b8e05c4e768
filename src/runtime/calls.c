/*
 * Pairs exits with entries, by frame: the address at which the return address is stored. Return addresses are
 * never changed, and no stack of calls is kept, so exceptions, longjmp() and coroutines need no care.
 *
 * A frame holds several open calls after tail calls, or under several probes. One thread at a time runs in a
 * frame, so the only race is with an eviction, and both sides take the slot by its state first. Generated
 * code does the same for the usual case: one call, in its own slot.
 */
#include "runtime/runtime.h"

/*
 * A call lies in one of this many slots, of which its frame's own is the first. They are far apart, since the
 * slots next to it belong to the frames next to it. The first ones are in the home's small table. The rest
 * are in a large one, which is mapped when a call finds all of those taken.
 */
#define CHOICES 64
#define NEAR_CHOICES 24
#define MORE_SLOT_COUNT (1U << MORE_CALL_SLOT_BITS)
/* In a longer chain of tail calls, the oldest are closed with no value. */
#define CHAIN_LIMIT 32

static struct call *more_slots(void)
{
	return at_address(struct call, load(&runtime.lazy_mappings[LAZY_CALLS].address));
}

static uint32_t choice_count(void)
{
	return more_slots() ? CHOICES : NEAR_CHOICES;
}

static inline struct call *slot_at(uint64_t frame, uint32_t choice)
{
	if (choice < NEAR_CHOICES)
		return &runtime.calls[(call_slot_of(frame, CALL_SLOT_BITS) +
				       choice * (CALL_SLOT_COUNT / NEAR_CHOICES)) %
				      CALL_SLOT_COUNT];
	uint32_t distance = (choice - NEAR_CHOICES) * (MORE_SLOT_COUNT / (CHOICES - NEAR_CHOICES));
	return &more_slots()[(call_slot_of(frame, MORE_CALL_SLOT_BITS) + distance) % MORE_SLOT_COUNT];
}

/* The large table's slots are numbered after the small one's. */
static uint32_t number_of(const struct call *call)
{
	uintptr_t offset = (uintptr_t)call - (uintptr_t)runtime.calls;
	return offset < sizeof(runtime.calls) ? (uint32_t)(offset / sizeof(*call))
					      : CALL_SLOT_COUNT + (uint32_t)(call - more_slots());
}

static bool claim(struct call *call, uint32_t state, enum call_phase phase)
{
	return (state & CALL_PHASE_MASK) == phase && swap_if(&call->state, state, state - phase + CALL_BUSY);
}

static void release(struct call *call, enum call_phase phase)
{
	store(&call->state, (call->state | CALL_PHASE_MASK) + 1 + phase);
}

static void free_slot(struct call *call)
{
	struct call *own = slot_at(call->frame, 0);
	if (call->carried)
		store(&at_address(struct carried, call->carried)->owner, 0);
	release(call, CALL_FREE);
	if (own != call)
		add(&own->displaced, -1);
}

void calls_evict(uint32_t slot)
{
	struct call *call =
		slot < CALL_SLOT_COUNT ? &runtime.calls[slot] : &more_slots()[slot - CALL_SLOT_COUNT];
	if (!claim(call, load(&call->state), CALL_OPEN))
		return;
	const struct hook *hook = at_address(const struct hook, call->hook);
	if (hook && event_is_on(hook, &hook->exit_event))
		ring_count_loss(hook);
	free_slot(call);
}

/* A bit for each of the frame's choices that holds one of its open calls. */
static uint64_t find_calls(uint64_t frame)
{
	uint32_t displaced = load(&slot_at(frame, 0)->displaced);
	uint64_t found = 0;
	for (uint32_t i = 0; !i || (displaced && i < choice_count()); i++) {
		const struct call *call = slot_at(frame, i);
		if ((load(&call->state) & CALL_PHASE_MASK) == CALL_OPEN && call->frame == frame) {
			found |= (uint64_t)1 << i;
			displaced -= i > 0;
		}
	}
	return found;
}

/* Takes the newest or the oldest of the calls out of `found`, and claims it. NULL if it was evicted. */
static struct call *claim_next(uint64_t frame, uint64_t *found, bool newest)
{
	uint32_t best = (uint32_t)__builtin_ctzll(*found);
	for (uint64_t rest = *found & (*found - 1); rest; rest &= rest - 1) {
		uint32_t i = (uint32_t)__builtin_ctzll(rest);
		if ((slot_at(frame, i)->start >= slot_at(frame, best)->start) == newest)
			best = i;
	}
	*found &= ~((uint64_t)1 << best);
	struct call *call = slot_at(frame, best);
	uint32_t state = load(&call->state);
	return call->frame == frame && claim(call, state, CALL_OPEN) ? call : NULL;
}

/* `now` is 0 where the call ended at some unknown earlier time. */
static void close_call(struct hit *hit, struct call *call, enum call_end end, uint64_t now)
{
	const struct hook *passed = hit->hook;
	const struct hook *hook = at_address(const struct hook, call->hook);
	const struct carried *carried = at_address(const struct carried, call->carried);
	if (hook && (carried || !hook_carries(hook)) && (end != CALL_UNWOUND || hook->reports_unwound)) {
		const struct hook_event *event =
			end == CALL_RETURNED ? &hook->exit_event : &hook->early_event;
		uint64_t ticks = now > call->start ? now - call->start : 0;
		uint64_t writer = hit->thread.writer;
		struct eval_input *input = &hit->input;
		input->end = end;
		input->has_duration = now;
		input->duration = (uint64_t)((unsigned __int128)ticks * runtime.settings.clock_scale >> 32);
		input->kept = carried ? &carried->kept : NULL;
		input->carried = carried ? carried->bytes : NULL;
		input->carried_size = carried ? carried->size : 0;
		hit->hook = hook;
		if (event_is_on(hook, event) && hit_passes(hit, hook->exit_filter))
			hit_record(hit, event, now ? writer : call->writer);
		hit->hook = passed;
		input->end = CALL_RETURNED;
	}
	free_slot(call);
}

/* Whether the jump leaves the function; if so, `followed` says to where, or is 0. */
static bool jump_leaves(struct hit *hit, uint64_t *followed)
{
	const struct hook *hook = hit->hook;
	struct eval_output output = { 0 };
	*followed = hook->followed;
	if (!hook->destination.count)
		return true;
	if (hit_evaluate(hit, hook->destination, &output) != VALUE_OK)
		output.result = 0;
	const struct hook_range *parts = hook_array(hook, hook->own_parts);
	for (uint32_t i = 0; i < hook->own_parts.count; i++) {
		if (output.result >= parts[i].start && output.result < parts[i].end)
			return false;
	}
	if (output.result != hook->followed && output.result != hook->unbound)
		*followed = 0;
	return true;
}

void calls_pass(struct hit *hit)
{
	const struct hook *hook = hit->hook;
	uint64_t frame = hit->input.registers[MACHINE_STACK_POINTER];
	uint64_t found = find_calls(frame);
	uint64_t followed = 0;
	bool arrives = hook->kind == HOOK_ARRIVE || hook->kind == HOOK_OPEN;
	if (!found || (hook->kind == HOOK_JUMP && !jump_leaves(hit, &followed)))
		return;
	uint64_t now = arrives || followed ? 0 : clock_now();
	while (found) {
		struct call *call = claim_next(frame, &found, true);
		if (!call)
			continue;
		bool same_caller = call->return_address == *at_address(uint64_t, frame);
		bool goes_on = arrives ? call->jump_target == hook->site : !call->jump_target;
		if (!same_caller || !goes_on) {
			close_call(hit, call, call->jump_target ? CALL_TAIL_CALLED : CALL_UNWOUND, 0);
		} else if (arrives || followed) {
			call->jump_target = followed;
			release(call, CALL_OPEN);
		} else {
			close_call(hit, call, hook->kind == HOOK_RETURN ? CALL_RETURNED : CALL_TAIL_CALLED,
				   now);
		}
	}
}

static struct call *claim_free_slot(uint64_t frame)
{
	for (int round = 0; round < 3; round++) {
		struct call *oldest = NULL;
		for (uint32_t i = 0; i < CHOICES; i++) {
			if (i == NEAR_CHOICES &&
			    !lazy_table(LAZY_CALLS, MORE_SLOT_COUNT * sizeof(struct call)))
				break;
			struct call *call = slot_at(frame, i);
			if (claim(call, load(&call->state), CALL_FREE)) {
				if (i)
					add(&slot_at(frame, 0)->displaced, 1);
				return call;
			}
			if ((call->state & CALL_PHASE_MASK) == CALL_OPEN &&
			    (!oldest || call->start < oldest->start))
				oldest = call;
		}
		if (oldest)
			calls_evict(number_of(oldest));
	}
	return NULL;
}

/* False if this very call is open already. */
static bool make_room_in_frame(struct hit *hit, uint64_t frame)
{
	uint64_t found = find_calls(frame);
	uint32_t count = 0;
	for (uint64_t rest = found; rest; rest &= rest - 1, count++) {
		const struct call *call = slot_at(frame, (uint32_t)__builtin_ctzll(rest));
		if (hit->hook->is_inside && call->hook == (uintptr_t)hit->hook &&
		    call->return_address == *at_address(uint64_t, frame))
			return false;
	}
	struct call *oldest = count >= CHAIN_LIMIT ? claim_next(frame, &found, false) : NULL;
	if (oldest)
		close_call(hit, oldest, CALL_TAIL_CALLED, 0);
	return true;
}

void calls_open(struct hit *hit)
{
	const struct hook *hook = hit->hook;
	struct eval_output output = { .result = hit->input.registers[MACHINE_STACK_POINTER] };
	bool has_frame = !hook->is_inside || hit_evaluate(hit, hook->frame, &output) == VALUE_OK;
	uint64_t frame = output.result;
	bool is_new = !has_frame || make_room_in_frame(hit, frame);
	if (hook->event.key)
		hit_record(hit, &hook->event, hit->thread.writer);
	if (!is_new)
		return;
	struct call *call = has_frame ? claim_free_slot(frame) : NULL;
	if (!call) {
		ring_count_loss(hook);
		return;
	}
	/* The hook comes first: if Sonde wipes the table meanwhile, the slot is then not believed. */
	store(&call->hook, (uintptr_t)hook);
	store(&call->frame, frame);
	call->return_address = *at_address(uint64_t, frame);
	call->writer = hit->thread.writer;
	call->jump_target = 0;
	call->carried = hook_carries(hook) ? (uintptr_t)carried_fetch(hit, number_of(call)) : 0;
	/* Last, so that neither a page fault of Sonde's nor a wait for room counts as the call's time. */
	call->start = clock_now();
	if (call->carried || !hook_carries(hook)) {
		release(call, CALL_OPEN);
	} else {
		ring_count_loss(hook);
		free_slot(call);
	}
}
