/* The handler walks the list without a lock, so entries are used again and never freed. */
#include "base/guarded.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/lock.h"
#include "base/stray_signal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct guarded *mappings;
static struct sigaction earlier_action;

static void take_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (stray_signal_keep(info))
		return;
	int saved = errno;
	struct guarded *guarded = info->si_code > 0 ? __atomic_load_n(&mappings, __ATOMIC_ACQUIRE) : NULL;
	for (; guarded; guarded = guarded->next) {
		/* Another thread may be reusing the entry, so check that the size still belongs to this
		 * memory. */
		uint8_t *memory = __atomic_load_n(&guarded->memory, __ATOMIC_ACQUIRE);
		size_t size = __atomic_load_n(&guarded->size, __ATOMIC_ACQUIRE);
		if (memory && (uintptr_t)info->si_addr - (uintptr_t)memory < size &&
		    memory == __atomic_load_n(&guarded->memory, __ATOMIC_ACQUIRE))
			break;
	}
	if (guarded && mmap(guarded->memory, guarded->size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED) {
		__atomic_store_n(&guarded->is_broken, true, __ATOMIC_RELEASE);
	} else if (info->si_code > 0 || earlier_action.sa_handler != SIG_IGN) {
		sigaction(number, &earlier_action, NULL);
		raise(number);
	}
	errno = saved;
}

static struct guarded *guard(void *memory, size_t size)
{
	scoped_lock(&lock);
	if (!mappings)
		sigaction(SIGBUS,
			  &(struct sigaction){ .sa_sigaction = take_fault,
					       .sa_flags = SA_SIGINFO | SA_RESTART },
			  &earlier_action);
	struct guarded *guarded = mappings;
	while (guarded && guarded->memory)
		guarded = guarded->next;
	if (!guarded) {
		guarded = xalloc(1, sizeof(*guarded));
		guarded->next = mappings;
		__atomic_store_n(&mappings, guarded, __ATOMIC_RELEASE);
	}
	__atomic_store_n(&guarded->size, size, __ATOMIC_RELEASE);
	guarded->is_broken = false;
	__atomic_store_n(&guarded->memory, memory, __ATOMIC_RELEASE);
	return guarded;
}

struct error *guarded_map(int descriptor, uint64_t offset, size_t size, struct guarded **mapped)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
	if (memory == MAP_FAILED)
		return error_system("cannot map a program's registry");
	/* A core dump would fill in every hole of the file. */
	madvise(memory, size, MADV_DONTDUMP);
	*mapped = guard(memory, size);
	return NULL;
}

struct guarded *guarded_map_over(void *pages, int descriptor, uint64_t offset, size_t size)
{
	void *memory = mmap(pages, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, (off_t)offset);
	return memory == MAP_FAILED ? NULL : guard(memory, size);
}

void guarded_forget(struct guarded *guarded)
{
	scoped_lock(&lock);
	__atomic_store_n(&guarded->memory, NULL, __ATOMIC_SEQ_CST);
}

void guarded_unmap(struct guarded *guarded)
{
	scoped_lock(&lock);
	munmap(__atomic_exchange_n(&guarded->memory, NULL, __ATOMIC_SEQ_CST), guarded->size);
}

void guarded_restore_signal(void)
{
	if (__atomic_load_n(&mappings, __ATOMIC_ACQUIRE))
		sigaction(SIGBUS, &earlier_action, NULL);
}
