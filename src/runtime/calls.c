/*
 * An exit needs the time and the values of its entry. Tracers usually pair the two by rewriting the return
 * address or by keeping a stack of calls, and exceptions, longjmp() and coroutines break both. Here open
 * calls lie in a hash table whose key is the *frame*: the address at which the return address is stored. A
 * call that was unwound stays until its frame is used again, or until its slot is needed and it is evicted.
 *
 * A frame holds several open calls after tail calls, under several probes, or where coroutines copy their
 * stacks (copied_stacks.c). One thread at a time runs in a
 * frame, so the only race is with an eviction, and both sides first claim the slot by changing its state.
 * Generated code does the same for the usual case: one call, in its frame's own slot.
 */
#include "runtime/return_slot.h"
#include "runtime/runtime.h"

/*
 * A call lies in one of this many slots, of which its frame's own is the first. They are far apart, since the
 * slots next to it belong to the frames next to it. The first ones are in the runtime's small table. The rest
 * are in a large one, which is mapped when a call finds all of those taken.
 */
#define CHOICES 64
#define NEAR_CHOICES 24
#define MORE_SLOT_COUNT (1U << MORE_CALL_SLOT_BITS)
/* In a longer chain of tail calls, the oldest are closed with no value. So are suspended calls. */
#define CHAIN_LIMIT 32
/* For how many probes a wait for Sonde is taken out of an open call. */
#define DISCOUNT_LIMIT 96
/* `recent_time` may be this much behind, so that threads seldom write to it. */
#define RECENT_TICKS 100000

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

struct call *calls_slot(uint32_t number)
{
	return number < CALL_SLOT_COUNT ? &runtime.calls[number] : &more_slots()[number - CALL_SLOT_COUNT];
}

/* The large table is followed by its own part of `outer_calls`. */
uint32_t *calls_outer(uint32_t number)
{
	return number < CALL_SLOT_COUNT
		       ? &runtime.outer_calls[number]
		       : (uint32_t *)(more_slots() + MORE_SLOT_COUNT) + (number - CALL_SLOT_COUNT);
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
	const struct hook *opener = at_address(const struct hook, load(&call->hook));
	if (opener && opener->nest.id)
		nests_leave(opener, number_of(call));
	if (call->carried)
		store(&at_address(struct carried, call->carried)->owner, 0);
	release(call, CALL_FREE);
	if (own != call)
		add(&own->displaced, -1);
}

void calls_evict(uint32_t slot)
{
	struct call *call = calls_slot(slot);
	if (!claim(call, load(&call->state), CALL_OPEN))
		return;
	const struct hook *hook = at_address(const struct hook, call->hook);
	if (hook && event_is_on(hook, hook->event))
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

/* Runs the call's list for that end, and frees its slot. `now` is 0 if it ended at an unknown time. */
static void close_call(struct hit *hit, struct call *call, enum call_end end, uint64_t now)
{
	const struct hook *passed = hit->hook;
	const struct hook *opener = at_address(const struct hook, call->hook);
	const struct carried *carried = at_address(const struct carried, call->carried);
	const struct hook_call *opening = opener ? hook_call(opener) : NULL;
	if (opening && (carried || !hook_call_carries(opening))) {
		struct eval_input *input = &hit->input;
		input->end = end;
		input->duration = clock_nanoseconds(call->start, now);
		input->kept = carried ? &carried->kept : NULL;
		input->carried = carried ? carried->bytes : NULL;
		input->carried_size = carried ? carried->size : 0;
		hit->hook = opener;
		/* The hook of an exit has no channel, so the hit has not learnt its ids yet. */
		outer_ids_learn(&hit->thread);
		hit->writer = now ? hit->thread.writer : call->writer;
		hit->has_lost_frames = !now;
		hit_run(hit, opening->at_end[end]);
		hit->has_lost_frames = false;
		hit->hook = passed;
		hit->writer = hit->thread.writer;
		input->end = CALL_RETURNED;
	}
	free_slot(call);
}

/* Inside a function, the callee-saved registers may have been changed already. */
static struct caller caller_of(const struct hit *hit, uint64_t frame, bool is_inside)
{
	uint64_t address =
		return_slot_exists(hit, frame) ? machine_return_address(hit->input.registers, frame) : 0;
	return (struct caller){ (uint32_t)address, is_inside ? 0 : caller_registers(hit->registers) };
}

static bool has_caller(const struct call *call, struct caller caller)
{
	return call->caller.return_address == caller.return_address &&
	       (call->caller.registers == caller.registers || !call->caller.registers);
}

/* Whether a call with that `jump_target` is between two functions. */
static bool is_on_its_way(uint64_t jump_target)
{
	return jump_target && !(jump_target & RESIDENCE_BIT);
}

/* Deals with a claimed call whose frame is in use by another, with that caller. */
static void supersede(struct hit *hit, struct call *call, struct caller caller)
{
	if (is_on_its_way(call->jump_target)) {
		close_call(hit, call, CALL_TAIL_CALLED, 0);
	} else if (!call->hook || call->writer != hit->thread.writer || !copied_stacks_suspect()) {
		copied_stacks_note_unwound(call->frame, call->caller);
		close_call(hit, call, CALL_UNWOUND, 0);
	} else {
		copied_stacks_note_suspended(call->frame, call->caller);
		if (has_caller(call, caller))
			close_call(hit, call, CALL_UNPAIRED, 0);
		else
			release(call, CALL_OPEN);
	}
}

/*
 * Deals with the calls that are open in the thread's frame. `from` is the function's address at an entry, and
 * its residence at an exit. A call that is still running has the frame's caller, and `from` as its
 * `jump_target`. At either end of a tail call that is followed, it gets `to` instead. Elsewhere `to` is 0,
 * and it ends as `end` says.
 */
static void pass_frame(struct hit *hit, uint64_t from, uint64_t to, enum call_end end)
{
	uint64_t frame = hit->registers[MACHINE_STACK_POINTER];
	uint64_t found = find_calls(frame);
	if (!found && !stacks_are_copied())
		return;
	bool is_entry = is_on_its_way(from);
	bool stay_open = is_entry || to;
	uint64_t now = stay_open ? 0 : clock_now();
	struct caller caller = caller_of(hit, frame, false);
	while (found) {
		struct call *call = claim_next(frame, &found, true);
		if (!call)
			continue;
		if (!is_entry && !has_caller(call, caller))
			copied_stacks_note_stray_exit(call, caller);
		bool is_same = stacks_are_copied() ? has_caller(call, caller)
						   : call->caller.return_address == caller.return_address;
		if (!is_same || call->jump_target != from) {
			supersede(hit, call, caller);
		} else if (stay_open) {
			call->jump_target = to;
			release(call, CALL_OPEN);
		} else {
			close_call(hit, call, end, now);
		}
	}
	if (stacks_are_copied())
		(is_entry ? copied_stacks_enter : copied_stacks_leave)(frame, caller);
}

void calls_arrive(struct hit *hit, uint64_t residence)
{
	pass_frame(hit, hit->hook->site, residence, CALL_TAIL_CALLED);
}

void calls_return(struct hit *hit, uint64_t residence)
{
	pass_frame(hit, residence, 0, CALL_RETURNED);
}

/* Leaves the slot unclaimed, since a coroutine may be returning on another thread, and must find it open. */
static void postpone_start(struct call *call, uint64_t began, uint64_t ticks)
{
	uint64_t start = load(&call->start);
	if (start <= began)
		swap_if(&call->start, start, start + ticks);
}

static bool have_same_probe(const struct call *a, const struct call *b)
{
	const struct hook *first = at_address(const struct hook, load(&a->hook));
	const struct hook *second = at_address(const struct hook, load(&b->hook));
	return first && second && first->channel == second->channel && first->event.id == second->event.id;
}

/*
 * Takes a wait for Sonde out of the duration of the thread's latest open call of each probe. Readers find an
 * exit's entry by its duration, so an earlier call would then seem to be that one. Not inlined, since the
 * list would stay on the stack while events are written.
 */
static __attribute__((noinline)) void discount_wait(const struct hit *hit, uint64_t began)
{
	uint32_t latest[DISCOUNT_LIMIT];
	uint32_t probe_count = 0;
	uint32_t count = CALL_SLOT_COUNT + (more_slots() ? MORE_SLOT_COUNT : 0);
	for (uint32_t number = 0; number < count; number++) {
		const struct call *call = calls_slot(number);
		if ((load(&call->state) & CALL_PHASE_MASK) != CALL_OPEN || call->writer != hit->thread.writer)
			continue;
		uint32_t i = 0;
		while (i < probe_count && !have_same_probe(call, calls_slot(latest[i])))
			i++;
		if (i == probe_count && i < DISCOUNT_LIMIT)
			latest[probe_count++] = number;
		else if (i < probe_count && call->start > calls_slot(latest[i])->start)
			latest[i] = number;
	}
	uint64_t ticks = clock_now() - began;
	for (uint32_t i = 0; i < probe_count; i++)
		postpone_start(calls_slot(latest[i]), began, ticks);
}

/* The hooked function that a jump from the frame leads to, or 0. */
static uint64_t follow_jump(const struct hit *hit, uint64_t frame, uint64_t destination)
{
	const struct tail_target *target = tail_target_find(destination);
	if (!target && find_calls(frame)) {
		uint64_t began = tail_target_ask(&hit->thread, destination);
		if (began)
			discount_wait(hit, began);
		target = tail_target_find(destination);
	}
	uint64_t *recent = &runtime.tail_recent.entries[tail_recent_index(destination)];
	if (target && target->entry == destination && load(recent) != destination)
		store(recent, destination);
	return target ? target->entry : 0;
}

void calls_jump(struct hit *hit, const struct hook_jump *jump)
{
	uint64_t frame = hit->registers[MACHINE_STACK_POINTER];
	struct eval_output destination = { .result = jump->followed };
	if (!find_calls(frame) && !stacks_are_copied())
		return;
	if (jump->destination.count && hit_evaluate(hit, jump->destination, &destination) != VALUE_OK)
		destination.result = 0;
	const struct hook_range *parts = hook_part(hit->hook, jump->own_parts.offset);
	for (uint32_t i = 0; i < jump->own_parts.count; i++) {
		if (destination.result >= parts[i].start && destination.result < parts[i].end)
			return;
	}
	bool is_expected = destination.result == jump->followed || destination.result == jump->unbound;
	pass_frame(hit, jump->residence,
		   is_expected ? jump->followed : follow_jump(hit, frame, destination.result),
		   CALL_TAIL_CALLED);
}

static struct call *claim_free_slot(uint64_t frame)
{
	for (int round = 0; round < 3; round++) {
		struct call *oldest = NULL;
		for (uint32_t i = 0; i < CHOICES; i++) {
			if (i == NEAR_CHOICES &&
			    !lazy_table(LAZY_CALLS,
					MORE_SLOT_COUNT * (sizeof(struct call) + sizeof(uint32_t))))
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
static bool make_room_in_frame(struct hit *hit, uint64_t frame, bool is_inside)
{
	uint64_t found = find_calls(frame);
	struct caller caller = caller_of(hit, frame, is_inside);
	uint32_t count = 0;
	for (uint64_t rest = found; rest; rest &= rest - 1, count++) {
		const struct call *call = slot_at(frame, (uint32_t)__builtin_ctzll(rest));
		if (is_inside && call->hook == (uintptr_t)hit->hook && has_caller(call, caller))
			return false;
	}
	struct call *oldest = count >= CHAIN_LIMIT ? claim_next(frame, &found, false) : NULL;
	if (oldest)
		close_call(hit, oldest,
			   stacks_are_copied() && !has_caller(oldest, caller) ? CALL_UNPAIRED
									      : CALL_TAIL_CALLED,
			   0);
	return true;
}

bool calls_find_frame(struct hit *hit, const struct hook_call *opening, uint64_t *frame)
{
	struct eval_output output = { .result = hit->registers[MACHINE_STACK_POINTER] };
	bool has_frame = !opening->is_inside || hit_evaluate(hit, opening->frame, &output) == VALUE_OK;
	*frame = output.result;
	return has_frame;
}

bool calls_adopt(const struct inherited_call *inherited, uint64_t writer, uint32_t *number)
{
	struct call *call = claim_free_slot(inherited->frame);
	if (!call)
		return false;
	store(&call->hook, inherited->hook);
	store(&call->frame, inherited->frame);
	call->caller = inherited->caller;
	call->writer = writer;
	call->jump_target = inherited->jump_target;
	*number = number_of(call);
	release(call, CALL_OPEN);
	return true;
}

void calls_open(struct hit *hit, const struct hook_call *opening)
{
	const struct hook *hook = hit->hook;
	if (!event_is_on(hook, hook->event))
		return;
	uint64_t frame;
	bool has_frame = calls_find_frame(hit, opening, &frame);
	bool is_new = !has_frame || make_room_in_frame(hit, frame, opening->is_inside);
	hit_run(hit, opening->at_entry);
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
	call->caller = caller_of(hit, frame, opening->is_inside);
	call->writer = hit->thread.writer;
	call->jump_target = 0;
	call->carried =
		hook_call_carries(opening) ? (uintptr_t)carried_fetch(hit, opening, number_of(call)) : 0;
	if (hook->nest.id)
		nests_enter(hit, number_of(call));
	/* Last, so that neither a page fault of Sonde's nor a wait for room counts as the call's time. */
	call->start = clock_now();
	if (call->start - load(&runtime.recent_time) > RECENT_TICKS)
		store(&runtime.recent_time, call->start);
	if (!call->carried && hook_call_carries(opening)) {
		ring_count_loss(hook);
		free_slot(call);
	} else if (stacks_are_copied() && copied_stacks_has_twin(frame, call->caller)) {
		close_call(hit, call, CALL_UNPAIRED, 0);
	} else {
		release(call, CALL_OPEN);
	}
}
