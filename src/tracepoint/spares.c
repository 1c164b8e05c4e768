/* Room for the events that do not fit on the stack: with no system call, as a rule, and with no lock. */
#include <sys/mman.h>

#include "tracepoint/library.h"

#define SMALL_COUNT 64
#define SMALL_SIZE 4096
#define LARGE_COUNT 8
#define LARGE_SIZE 65536
#define SPARE_COUNT (SMALL_COUNT + LARGE_COUNT)

static struct {
	_Alignas(64) const struct loan *loan;
	size_t used; /* the most bytes that any loan has had */
} owners[SPARE_COUNT];
static _Alignas(64) uint8_t small[SMALL_COUNT][SMALL_SIZE];
static _Alignas(64) uint8_t large[LARGE_COUNT][LARGE_SIZE];
static per_thread bool has_loan;

/* A signal handler may leave by longjmp() at any step, so this is right whenever it comes, and however often.
 */
static void give_back(void *data)
{
	struct loan *loan = data;
	if (peek(&owners[loan->spare].loan) == loan)
		store(&owners[loan->spare].loan, NULL);
	void *mapped = __atomic_exchange_n(&loan->mapped, NULL, __ATOMIC_RELAXED);
	if (mapped)
		munmap(mapped, loan->size);
	store(&has_loan, loan->is_nested);
}

static bool claim(struct loan *loan, unsigned first, unsigned count)
{
	unsigned start = thread_stripe(count);
	for (unsigned i = 0; i < count; i++) {
		store(&loan->spare, first + (start + i) % count);
		if (!peek(&owners[loan->spare].loan) && swap_if(&owners[loan->spare].loan, NULL, loan)) {
			if (owners[loan->spare].used < loan->size)
				owners[loan->spare].used = loan->size;
			return true;
		}
	}
	return false;
}

uint8_t *spare_borrow(struct loan *loan, size_t size)
{
	*loan = (struct loan){ .size = size, .is_nested = has_loan };
	if (JUMPS_CLEAN_UP)
		_pthread_cleanup_push((void *)loan->cleanup, give_back, loan);
	store(&has_loan, true);
	if (size <= SMALL_SIZE && claim(loan, 0, SMALL_COUNT))
		return small[loan->spare];
	if (size <= LARGE_SIZE && claim(loan, SMALL_COUNT, LARGE_COUNT))
		return large[loan->spare - SMALL_COUNT];
	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return loan->mapped = mapped == MAP_FAILED ? NULL : mapped;
}

void spare_return(struct loan *loan)
{
	give_back(loan);
	if (JUMPS_CLEAN_UP)
		_pthread_cleanup_pop((void *)loan->cleanup, 0);
}

void spares_after_fork(void)
{
	for (size_t i = 0; !has_loan && i < SPARE_COUNT; i++) {
		if (peek(&owners[i].loan))
			store(&owners[i].loan, NULL);
		/* The parent may have erased a secret that an event had, and the child may drop its rights.
		 */
		if (owners[i].used) {
			__builtin_memset(i < SMALL_COUNT ? small[i] : large[i - SMALL_COUNT], 0,
					 owners[i].used);
			owners[i].used = 0;
		}
	}
}
