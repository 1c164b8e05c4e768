#include "process/state/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define SIZE_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static struct error *cannot_create(size_t size)
{
	return error_hint(error_system("cannot create %zu bytes of shared memory", size),
			  "raise 'ulimit -f', or allow memfd_create in the seccomp profile");
}

static struct error *cannot_map(size_t size)
{
	return error_hint(error_system("cannot map %zu bytes of shared memory", size),
			  "raise 'ulimit -v', or use a smaller --buffer-size");
}

static struct error *map_new_file(const char *name, uint8_t *at, size_t size, int seals, int *descriptor)
{
	*descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*descriptor < 0 || ftruncate(*descriptor, (off_t)size))
		return cannot_create(size);
	if (mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, *descriptor, 0) == MAP_FAILED)
		return cannot_map(size);
	return fcntl(*descriptor, F_ADD_SEALS, seals) ? cannot_create(size) : NULL;
}

struct error *shared_file_create(const char *name, size_t size, size_t read_only_size,
				 struct shared_file *file)
{
	struct stat status;
	scoped_close int read_only = -1;
	scoped_close int writable = -1;
	uint8_t *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return cannot_map(size);
	struct error *error =
		map_new_file(name, memory + read_only_size, size - read_only_size, SIZE_SEALS, &writable);
	if (!error)
		error = map_new_file(name, memory, read_only_size, SIZE_SEALS | F_SEAL_FUTURE_WRITE,
				     &read_only);
	if (!error && fstat(writable, &status))
		error = cannot_create(size);
	if (error) {
		munmap(memory, size);
		return error;
	}
	*file = (struct shared_file){ take_descriptor(&writable),  status.st_ino,  size, memory,
				      take_descriptor(&read_only), read_only_size, 0 };
	return NULL;
}

void shared_file_deinit(struct shared_file *file)
{
	if (!file->memory)
		return;
	munmap(file->memory, file->size);
	fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)file->size);
	close(file->descriptor);
	close(file->read_only_descriptor);
	file->memory = NULL;
}
