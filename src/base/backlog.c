#include "base/backlog.h"

#include <errno.h>

#include "base/lock.h"

struct backlog {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t limit;
	size_t size;
	struct backlog_item *first; /* which may be running */
	struct backlog_item *last;
	struct error *error;
	bool has_thread;
	bool must_end;
	pthread_t thread;
};

struct backlog *backlog_create(size_t limit)
{
	struct backlog *backlog = xalloc(1, sizeof(*backlog));
	*backlog = (struct backlog){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .limit = limit };
	return backlog;
}

static void *work(void *context)
{
	struct backlog *backlog = context;
	scoped_lock(&backlog->lock);
	while (!backlog->must_end) {
		struct backlog_item *item = backlog->first;
		if (!item) {
			pthread_cond_wait(&backlog->changed, &backlog->lock);
			continue;
		}
		if (!backlog->error) {
			pthread_mutex_unlock(&backlog->lock);
			struct error *error = item->run(item);
			pthread_mutex_lock(&backlog->lock);
			backlog->error = error;
		}
		backlog->first = item->next;
		backlog->size -= item->size;
		free(item);
		pthread_cond_broadcast(&backlog->changed);
	}
	return NULL;
}

static struct error *error_so_far(const struct backlog *backlog)
{
	if (!backlog->error)
		return NULL;
	struct error *copy = error_new(backlog->error->kind, "%s", backlog->error->message);
	copy->number = backlog->error->number;
	return copy;
}

struct error *backlog_add(struct backlog *backlog, struct backlog_item *item)
{
	scoped_lock(&backlog->lock);
	if (!backlog->has_thread && (errno = pthread_create(&backlog->thread, NULL, work, backlog))) {
		struct error *error = error_system("cannot start a thread");
		free(item);
		return error;
	}
	backlog->has_thread = true;
	while (backlog->size > backlog->limit)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	item->next = NULL;
	*(backlog->first ? &backlog->last->next : &backlog->first) = item;
	backlog->last = item;
	backlog->size += item->size;
	pthread_cond_broadcast(&backlog->changed);
	return error_so_far(backlog);
}

struct error *backlog_finish(struct backlog *backlog)
{
	scoped_lock(&backlog->lock);
	while (backlog->first)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	return error_so_far(backlog);
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	pthread_mutex_lock(&backlog->lock);
	backlog->must_end = true;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
	if (backlog->has_thread)
		pthread_join(backlog->thread, NULL);
	error_drop(backlog->error);
	free(backlog);
}
