/*
 * Keeps the chains of nests.h. A chain's own thread makes nearly all changes. Another may take a call out,
 * when it evicts that call or ends a coroutine that has moved, and a race can then leave a closed call in the
 * chain. So a call is checked before it is believed, and the head's length bounds every walk.
 */
#include "runtime/runtime.h"

/* A head is in one of this many places. The first are in the small table, and the rest in a lazy mapping. */
#define CHOICES 24
#define NEAR_CHOICES 4
#define MORE_HEADS 65536
#define CHOICE_STRIDE 2731

struct chain {
	uint32_t nest;
	uint32_t tid;
	struct nest_head *head; /* NULL if it is empty */
};

static struct nest_head *more_heads(void)
{
	return at_address(struct nest_head, load(&runtime.lazy_mappings[LAZY_NEST_HEADS].address));
}

static struct nest_head *head_at(const struct chain *chain, uint32_t choice)
{
	uint32_t hash = nest_hash(chain->nest, chain->tid) + choice * CHOICE_STRIDE;
	return choice < NEAR_CHOICES ? &runtime.nest_heads[hash % NEST_HEADS]
				     : &more_heads()[hash % MORE_HEADS];
}

static struct chain find_chain(uint32_t nest, uint32_t tid)
{
	struct chain chain = { nest, tid, NULL };
	uint32_t choices = !load(&head_at(&chain, 0)->displaced) ? 1 : more_heads() ? CHOICES : NEAR_CHOICES;
	for (uint32_t i = 0; i < choices && !chain.head; i++) {
		if ((uint32_t)load(&head_at(&chain, i)->word) == NEST_OWNER(nest, tid))
			chain.head = head_at(&chain, i);
	}
	return chain;
}

/* 0 once the chain is empty, even if another has taken its head. */
static uint64_t word_of(const struct chain *chain)
{
	uint64_t word = chain->head ? load(&chain->head->word) : 0;
	return (uint32_t)word == NEST_OWNER(chain->nest, chain->tid) ? word : 0;
}

static uint32_t innermost(uint64_t word)
{
	return (word >> NEST_CALL_SHIFT) & NEST_CALL_MASK;
}

static uint32_t length_of(uint64_t word)
{
	return (uint32_t)(word >> NEST_LENGTH_SHIFT);
}

static uint64_t make_word(const struct chain *chain, uint32_t number, uint32_t length)
{
	return (uint64_t)length << NEST_LENGTH_SHIFT | (uint64_t)number << NEST_CALL_SHIFT |
	       NEST_OWNER(chain->nest, chain->tid);
}

/* Goes through the calls' numbers, from the innermost. The body may take the present one out. */
#define for_each_call(number, chain)                                                                      \
	for (uint64_t word_ = word_of(chain), number = innermost(word_), left_ = length_of(word_); left_; \
	     left_--, number = load(calls_outer((uint32_t)(number))))

/* Returns false if the head has changed meanwhile. */
static bool try_unlink(const struct chain *chain, uint32_t number)
{
	uint64_t word = word_of(chain);
	uint32_t length = length_of(word);
	uint32_t outer = load(calls_outer(number));
	if (length && innermost(word) == number) {
		if (!swap_if(&chain->head->word, word, length > 1 ? make_word(chain, outer, length - 1) : 0))
			return false;
		if (length == 1 && chain->head != head_at(chain, 0))
			add(&head_at(chain, 0)->displaced, -1);
		return true;
	}
	uint32_t *link = calls_outer(innermost(word));
	for (uint32_t i = 1; i < length; i++, link = calls_outer(load(link))) {
		if (load(link) != number)
			continue;
		/* The length goes first, so that no walk runs past the chain's end. */
		if (!swap_if(&chain->head->word, word, make_word(chain, innermost(word), length - 1)))
			return false;
		store(link, outer);
		break;
	}
	return true;
}

static void unlink_call(const struct chain *chain, uint64_t number)
{
	while (!try_unlink(chain, (uint32_t)number))
		continue;
}

/* NULL unless the call is still one of this chain's. */
static const struct hook *opener_in(const struct chain *chain, const struct call *call)
{
	const struct hook *hook = at_address(const struct hook, load(&call->hook));
	return (load(&call->state) & CALL_PHASE_MASK) != CALL_FREE && hook && hook->nest.id == chain->nest &&
			       WRITER_TID(call->writer) == chain->tid
		       ? hook
		       : NULL;
}

/*
 * Whether the call's frame is seen to have gone. Only the thread's own stack can show that. On another, such
 * as a signal's or a coroutine's, higher does not mean outer, and the frame may have been unmapped.
 */
static bool has_gone(const struct hit *hit, const struct call *call)
{
	uint64_t stack_pointer = hit->registers[MACHINE_STACK_POINTER];
	uint64_t frame = load(&call->frame);
	return is_in_stack_of(hit->slot, stack_pointer) && is_in_stack_of(hit->slot, frame) &&
	       (stack_pointer > frame || !machine_frame_returns_to(frame, call->caller.return_address));
}

struct levels {
	uint32_t count;
	const struct call *innermost; /* or NULL */
};

/* Takes the calls that have gone out of the chain, and counts the rest. */
static struct levels count_levels(const struct hit *hit, const struct chain *chain)
{
	struct levels levels = { 0 };
	/* Where stacks are copied, a frame that has gone may come back, and any in the chain may have. */
	bool may_come_back = stacks_are_copied();
	for_each_call(number, chain) {
		const struct call *call = calls_slot((uint32_t)number);
		bool is_closed = !opener_in(chain, call);
		if (!is_closed && !has_gone(hit, call)) {
			if (!may_come_back)
				return (struct levels){ length_of(word_of(chain)), call };
			levels = (struct levels){ levels.count + 1, levels.innermost ?: call };
		} else if (is_closed || !may_come_back) {
			unlink_call(chain, number);
		}
	}
	return levels;
}

/* A vfork child runs inside its parent's calls, and has its parent's id in its control block. */
static bool parent_is_within(const struct thread *thread, uint32_t nest)
{
	if (load(&runtime.identity.gate) >= 0 || load(&runtime.settings.distrust_threads) ||
	    !thread->thread_pointer || !runtime.settings.tid_offset)
		return false;
	uint32_t tid = *at_address(uint32_t, thread->thread_pointer + runtime.settings.tid_offset);
	return tid != WRITER_TID(thread->writer) && find_chain(nest, WRITER_TID(tid)).head;
}

bool nests_is_within(const struct hit *hit, uint32_t nest)
{
	struct chain chain = find_chain(nest, WRITER_TID(hit->thread.writer));
	return count_levels(hit, &chain).count || parent_is_within(&hit->thread, nest);
}

/* Whether that call and one of this hook in this frame are one call, which several probes are on. */
static bool is_same_call(const struct call *call, const struct hook *hook, uint64_t frame)
{
	const struct hook *opener = call ? at_address(const struct hook, load(&call->hook)) : NULL;
	return opener && call->frame == frame && opener->nest.function == hook->nest.function;
}

bool nests_has_room(struct hit *hit)
{
	const struct hook *hook = hit->hook;
	struct chain chain = find_chain(hook->nest.id, WRITER_TID(hit->thread.writer));
	struct levels levels = count_levels(hit, &chain);
	uint64_t frame;
	return levels.count < hook->nest.depth || (calls_find_frame(hit, hook_call(hook), &frame) &&
						   is_same_call(levels.innermost, hook, frame));
}

/* Threads that have ended inside a call keep their heads, so the oldest gives way if all are taken. */
static bool start_chain(struct chain *chain, uint32_t number)
{
	uint64_t *displaced = &head_at(chain, 0)->displaced;
	uint32_t oldest = innermost(load(&head_at(chain, 0)->word));
	for (uint32_t i = 0; i < CHOICES; i++) {
		if (i == NEAR_CHOICES && !lazy_table(LAZY_NEST_HEADS, MORE_HEADS * sizeof(struct nest_head)))
			break;
		uint64_t word = load(&head_at(chain, i)->word);
		if (word) {
			if (calls_slot(innermost(word))->start < calls_slot(oldest)->start)
				oldest = innermost(word);
			continue;
		}
		if (i)
			add(displaced, 1);
		if (swap_if(&head_at(chain, i)->word, 0, make_word(chain, number, 1)))
			return true;
		if (i)
			add(displaced, -1);
	}
	calls_evict(oldest);
	return false;
}

static void link_call(const struct hook *hook, uint32_t tid, uint32_t number)
{
	if (!load(&runtime.nests_used[hook->nest.id]))
		store(&runtime.nests_used[hook->nest.id], true);
	for (uint32_t attempt = 0; attempt < CHOICES; attempt++) {
		struct chain chain = find_chain(hook->nest.id, tid);
		uint64_t word = word_of(&chain);
		if (length_of(word) == DEPTH_LIMIT)
			return;
		store(calls_outer(number), innermost(word));
		if (word ? swap_if(&chain.head->word, word, make_word(&chain, number, length_of(word) + 1))
			 : start_chain(&chain, number))
			return;
	}
	ring_count_loss(hook);
}

void nests_enter(const struct hit *hit, uint32_t number)
{
	const struct hook *hook = hit->hook;
	struct chain chain = find_chain(hook->nest.id, WRITER_TID(hit->thread.writer));
	const struct call *outer = count_levels(hit, &chain).innermost;
	uint64_t frame = calls_slot(number)->frame;
	/* A scope needs only its outermost call, but those of other coroutines may end first. */
	bool is_covered = !hook->nest.depth && outer && !stacks_are_copied() &&
			  is_in_stack_of(hit->slot, outer->frame) && is_in_stack_of(hit->slot, frame);
	if (!is_covered && !is_same_call(outer, hook, frame))
		link_call(hook, chain.tid, number);
}

void nests_leave(const struct hook *opener, uint32_t number)
{
	struct chain chain = find_chain(opener->nest.id, WRITER_TID(calls_slot(number)->writer));
	unlink_call(&chain, number);
}

void nests_answer(struct hit *hit)
{
	struct scope_query *query = at_address(struct scope_query, machine_first_argument(hit->registers));
	query->is_within = query->nest < NEST_LIMIT && thread_identify(&hit->thread) &&
			   nests_is_within(hit, query->nest);
}

/* The next nest after that one in which this process has had calls, or 0. */
static uint32_t next_nest(uint32_t nest)
{
	while (++nest < NEST_LIMIT) {
		if (load(&runtime.nests_used[nest]))
			return nest;
	}
	return 0;
}

/* The stack pointer that the thread is about to have, or 0. The program's pointer may be wild. */
static uint64_t landing_place(const struct hit *hit, const struct landing_hint *landing)
{
	bool is_jump = landing->kind == LANDING_JUMP;
	uint64_t place = machine_first_argument(hit->registers) +
			 (is_jump ? MACHINE_JUMP_BUFFER_STACK : landing->offset);
	uint64_t word;
	uint64_t stack_pointer = hit->registers[MACHINE_STACK_POINTER];
	if (is_in_stack_of(hit->slot, stack_pointer) && place >= stack_pointer &&
	    is_in_stack_of(hit->slot, place + sizeof(word)))
		word = *at_address(uint64_t, place);
	else if (read_safely(WRITER_TID(hit->thread.writer), place, &word, sizeof(word)) != VALUE_OK)
		return 0;
	if (!is_jump || runtime.settings.tid_offset == MACHINE_MUSL_TID_OFFSET)
		return word;
	return hit->thread.thread_pointer ? machine_glibc_demangle(word, hit->thread.thread_pointer) : 0;
}

static bool is_in(struct stack_range range, uint64_t address)
{
	return address >= range.low && address < range.high;
}

/*
 * What a landing passes over. One that leaves a signal's stack passes over parts of two. Any other between
 * the thread's own stack and a second one switches coroutines, and the calls on the stack that it leaves go
 * on.
 */
static void find_passed(const struct hit *hit, const struct landing_hint *landing,
			struct stack_range passed[2])
{
	const struct stack_range none = { 0 };
	uint64_t from = hit->registers[MACHINE_STACK_POINTER];
	bool ends = landing->kind == LANDING_END;
	uint64_t to = ends ? from : landing->kind == LANDING_DONE ? 0 : landing_place(hit, landing);
	struct stack_range own = to && hit->slot ? stacks_own(hit->thread.thread_pointer) : none;
	bool changes_stack = is_in(own, from) != is_in(own, to);
	struct stack_range alternate = to && (to < from || changes_stack) ? stacks_alternate() : none;
	passed[1] = is_in(alternate, from) ? alternate : none;
	if (is_in(own, to) && (ends || changes_stack || passed[1].high))
		passed[0] = (struct stack_range){ own.low, to };
	else if (passed[1].high)
		passed[0] = (struct stack_range){ 0, to };
	else
		passed[0] = changes_stack ? none : (struct stack_range){ from, to };
}

void nests_land(struct hit *hit, const struct landing_hint *landing)
{
	struct stack_range passed[2];
	bool is_found = false;
	if (!thread_identify(&hit->thread))
		return;
	for (uint32_t nest = 0; (nest = next_nest(nest));) {
		struct chain chain = find_chain(nest, WRITER_TID(hit->thread.writer));
		if (!count_levels(hit, &chain).count)
			continue;
		if (!is_found)
			find_passed(hit, landing, passed);
		is_found = true;
		for_each_call(number, &chain) {
			const struct call *call = calls_slot((uint32_t)number);
			if (is_in(passed[0], call->frame) || is_in(passed[1], call->frame))
				unlink_call(&chain, number);
		}
	}
}

static void drop_inherited(uint64_t thread_pointer)
{
	for (size_t i = 0; i < INHERITED_LIMIT; i++) {
		if (load(&runtime.inherited[i].thread_pointer) == thread_pointer)
			store(&runtime.inherited[i].thread_pointer, 0);
	}
}

static bool hand_down(uint64_t thread_pointer, const struct call *call)
{
	for (size_t i = 0; i < INHERITED_LIMIT; i++) {
		struct inherited_call *inherited = &runtime.inherited[i];
		if (swap_if(&inherited->thread_pointer, 0, thread_pointer)) {
			*inherited = (struct inherited_call){ thread_pointer, call->frame, call->caller,
							      call->hook, call->jump_target };
			return true;
		}
	}
	return false;
}

void nests_before_fork(const struct thread *thread)
{
	if (!thread->thread_pointer)
		return;
	drop_inherited(thread->thread_pointer);
	for (uint32_t nest = 0; (nest = next_nest(nest));) {
		struct chain chain = find_chain(nest, WRITER_TID(thread->writer));
		const struct call *call = calls_slot(innermost(word_of(&chain)));
		const struct hook *opener = chain.head ? opener_in(&chain, call) : NULL;
		if (opener && !opener->nest.depth && !hand_down(thread->thread_pointer, call) &&
		    event_is_on(opener, opener->event))
			ring_count_loss(opener);
	}
}

void nests_after_fork(bool is_child)
{
	struct thread thread = { 0 };
	bool is_wanted = false;
	for (size_t i = 0; i < INHERITED_LIMIT; i++) {
		struct inherited_call *inherited = &runtime.inherited[i];
		if (!load(&inherited->thread_pointer))
			continue;
		if (!thread.thread_pointer)
			is_wanted = thread_identify(&thread);
		bool is_own = load(&inherited->thread_pointer) == thread.thread_pointer;
		uint32_t number;
		if (is_child && is_own && is_wanted && outer_ids_learn(&thread) &&
		    calls_adopt(inherited, thread.writer, &number))
			link_call(at_address(const struct hook, inherited->hook), WRITER_TID(thread.writer),
				  number);
		if (is_child || is_own)
			store(&inherited->thread_pointer, 0);
	}
}
