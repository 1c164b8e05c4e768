#include "analyze/report/threads.h"

#include <string.h>

#define SIZE_LIMIT ((size_t)20 << 20)
/* The bytes that a hash table and malloc() add to each object, roughly. */
#define OVERHEAD 80

static void thread_destroy(struct thread *thread)
{
	map_for_each(entry, &thread->functions) {
		struct thread_function *own = (struct thread_function *)entry->value;
		vec_deinit(&own->cover.stretches);
		free(own);
	}
	map_deinit(&thread->functions);
	vec_deinit(&thread->cover.stretches);
	vec_deinit(&thread->stack);
	buffer_deinit(&thread->store);
	free(thread);
}

void threads_deinit(struct threads *threads)
{
	vec_for_each(thread, &threads->all)
		thread_destroy(*thread);
	vec_deinit(&threads->all);
	map_deinit(&threads->by_key);
}

void thread_grew(struct threads *threads, struct thread *thread, size_t size)
{
	thread->size += size;
	threads->size += size;
	if (threads->size > SIZE_LIMIT)
		memset(threads->recent, 0, sizeof(threads->recent));
}

/* Threads with open calls come first, and among them the most recently active. */
static int compare_threads(const void *first, const void *second)
{
	const struct thread *one = *(struct thread *const *)first;
	const struct thread *other = *(struct thread *const *)second;
	int order = COMPARE(!one->stack.count, !other->stack.count);
	return order ? order : COMPARE(other->last_time, one->last_time);
}

static void forget_some(struct threads *threads)
{
	vec_sort(&threads->all, compare_threads);
	map_deinit(&threads->by_key);
	threads->size = 0;
	size_t kept = 0;
	vec_for_each(each, &threads->all) {
		struct thread *thread = *each;
		if (threads->size + thread->size > SIZE_LIMIT * 3 / 4) {
			threads->forgotten_until = MAX(threads->forgotten_until, thread->last_time);
			thread_destroy(thread);
			continue;
		}
		threads->size += thread->size;
		threads->all.items[kept++] = thread;
		map_put(&threads->by_key, thread->key, (uintptr_t)thread);
	}
	threads->all.count = kept;
}

struct thread *threads_switch(struct threads *threads, const struct ctf_event *event)
{
	if (threads->size > SIZE_LIMIT)
		forget_some(threads);
	const char *host = event->trace->metadata.hostname;
	/* Idle threads all have the id 0, and some events have no id, so the CPU tells those apart. */
	uint64_t key = hash_number(hash_text(event->pid, host ? host : ""),
				   event->tid > 0 ? event->tid : -2 - event->cpu);
	struct thread *thread = (struct thread *)map_get(&threads->by_key, key);
	if (!thread) {
		thread = xalloc(1, sizeof(*thread));
		thread->key = key;
		thread->trace = event->trace;
		thread->pid = event->pid;
		thread->tid = event->tid;
		thread->known_since = threads->forgotten_until ? threads->forgotten_until : INT64_MIN;
		map_put(&threads->by_key, key, (uintptr_t)thread);
		vec_push(&threads->all, thread);
		thread_grew(threads, thread, sizeof(*thread) + (size_t)5 * OVERHEAD);
	}
	if (event->tid > 0 && threads->size <= SIZE_LIMIT)
		threads->recent[event->tid % RECENT_THREAD_COUNT] =
			(struct recent_thread){ event->trace, event->pid, event->tid, thread };
	return thread;
}

struct thread_function *thread_find_function(struct threads *threads, struct thread *thread,
					     const struct report_function *function)
{
	struct thread_function *own = (struct thread_function *)map_get(&thread->functions, function->number);
	if (!own) {
		own = xalloc(1, sizeof(*own));
		own->function = function;
		map_put(&thread->functions, function->number, (uintptr_t)own);
		thread_grew(threads, thread, sizeof(*own) + OVERHEAD);
	}
	return thread->last_function = own;
}
