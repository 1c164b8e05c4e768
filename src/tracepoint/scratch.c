/* Buffers for events that do not fit on the stack. They are static, so as a rule they need no system call. */
#include <sys/mman.h>

#include "tracepoint/library.h"

#define SMALL_COUNT 64
#define SMALL_SIZE 4096
#define LARGE_COUNT 8
#define LARGE_SIZE 65536
#define BUFFER_COUNT (SMALL_COUNT + LARGE_COUNT)

static struct {
	_Alignas(64) const struct scratch *scratch;
	size_t used; /* the most bytes that any event has had here */
} owners[BUFFER_COUNT];
static _Alignas(64) uint8_t small[SMALL_COUNT][SMALL_SIZE];
static _Alignas(64) uint8_t large[LARGE_COUNT][LARGE_SIZE];
static per_thread bool has_scratch;

/* A signal handler may leave by longjmp() anywhere, so this is safe at any point, and more than once. */
static void give_back(void *data)
{
	struct scratch *scratch = data;
	if (peek(&owners[scratch->index].scratch) == scratch)
		store(&owners[scratch->index].scratch, NULL);
	void *mapped = __atomic_exchange_n(&scratch->mapped, NULL, __ATOMIC_RELAXED);
	if (mapped)
		munmap(mapped, scratch->size);
	store(&has_scratch, scratch->is_nested);
}

static bool claim(struct scratch *scratch, unsigned first, unsigned count)
{
	unsigned start = thread_stripe(count);
	for (unsigned i = 0; i < count; i++) {
		store(&scratch->index, first + (start + i) % count);
		if (!peek(&owners[scratch->index].scratch) &&
		    swap_if(&owners[scratch->index].scratch, NULL, scratch)) {
			if (owners[scratch->index].used < scratch->size)
				owners[scratch->index].used = scratch->size;
			return true;
		}
	}
	return false;
}

uint8_t *scratch_get(struct scratch *scratch, size_t size)
{
	*scratch = (struct scratch){ .size = size, .is_nested = has_scratch };
	if (JUMPS_CLEAN_UP)
		_pthread_cleanup_push((void *)scratch->cleanup, give_back, scratch);
	store(&has_scratch, true);
	if (size <= SMALL_SIZE && claim(scratch, 0, SMALL_COUNT))
		return small[scratch->index];
	if (size <= LARGE_SIZE && claim(scratch, SMALL_COUNT, LARGE_COUNT))
		return large[scratch->index - SMALL_COUNT];
	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return scratch->mapped = mapped == MAP_FAILED ? NULL : mapped;
}

void scratch_put(struct scratch *scratch)
{
	give_back(scratch);
	if (JUMPS_CLEAN_UP)
		_pthread_cleanup_pop((void *)scratch->cleanup, 0);
}

void scratch_after_fork(void)
{
	for (size_t i = 0; !has_scratch && i < BUFFER_COUNT; i++) {
		if (peek(&owners[i].scratch))
			store(&owners[i].scratch, NULL);
		/* An event may have held a secret that the parent erased, and the child may drop rights. */
		if (owners[i].used) {
			__builtin_memset(i < SMALL_COUNT ? small[i] : large[i - SMALL_COUNT], 0,
					 owners[i].used);
			owners[i].used = 0;
		}
	}
}
