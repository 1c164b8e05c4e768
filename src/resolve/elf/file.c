/*
 * Programs and debug files can be hundreds of megabytes, of which little is needed, so they are mapped. But a
 * mapping is no snapshot: `cp` over the file first empties it, so that a read gives SIGBUS, and then fills it
 * with other bytes. Three things keep that harmless. The mapping is guarded (base/guarded.h), and reads as
 * zeroes after a fault. The headers, which libelf checks once and then trusts, are private copies. And a page
 * of zeroes follows the file, which ends any string whose own end has been overwritten.
 */
#include "resolve/elf/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/guarded.h"
#include "machine/machine.h"

static size_t size_of(const struct elf_file *file)
{
	return (size_t)file->status.st_size;
}

static size_t reserved_size(const struct elf_file *file)
{
	return ALIGN_UP(size_of(file), machine_page_size()) + machine_page_size();
}

/* Reads a part into private memory. After a short read the rest stays zero, and the file counts as
 * changed. */
static struct error *copy_part(struct elf_file *file, size_t start, size_t end)
{
	end = MIN(end, size_of(file));
	if (start < end && (mprotect(file->image + start, end - start, PROT_READ | PROT_WRITE) ||
			    pread(file->descriptor, file->image + start, end - start, (off_t)start) < 0))
		return error_system("cannot read %s", file->path);
	return NULL;
}

static struct error *map_part(struct elf_file *file, size_t start, size_t end, struct guarded **mapped)
{
	if (start < end &&
	    !(*mapped = guarded_map_over(file->image + start, file->descriptor, start, end - start)))
		return error_system("cannot read %s", file->path);
	return NULL;
}

/* With too many sections for e_shnum, ELF keeps the count in the first section header. */
static size_t count_sections(const struct elf_file *file, const Elf64_Ehdr *header)
{
	Elf64_Shdr first = { 0 };
	if (header->e_shnum || !header->e_shoff ||
	    pread(file->descriptor, &first, sizeof(first), (off_t)header->e_shoff) < 0)
		return header->e_shnum;
	return MIN(first.sh_size, size_of(file) / sizeof(first));
}

static struct error *fill_image(struct elf_file *file)
{
	size_t page = machine_page_size();
	size_t end = MAX(ALIGN_UP(size_of(file), page), page);
	TRY(copy_part(file, 0, page));
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->image;
	size_t table = MIN(header->e_shoff, end);
	size_t table_end = table + count_sections(file, header) * sizeof(Elf64_Shdr);
	table = MAX(ALIGN_DOWN(table, page), page);
	table_end = MAX(MIN(ALIGN_UP(table_end, page), end), table);
	TRY(map_part(file, page, table, &file->mapped[0]));
	TRY(copy_part(file, table, table_end));
	return map_part(file, table_end, end, &file->mapped[1]);
}

struct error *elf_file_map(int descriptor_taken, const char *path, struct elf_file *file)
{
	scoped(elf_file_close) struct elf_file opened = { .path = xstrdup(path),
							  .descriptor = descriptor_taken };
	if (fstat(opened.descriptor, &opened.status))
		return error_system("cannot read %s", path);
	void *image = mmap(NULL, reserved_size(&opened), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (image == MAP_FAILED)
		return error_system("cannot read %s", path);
	opened.image = image;
	TRY(fill_image(&opened));
	elf_version(EV_CURRENT);
	opened.elf = elf_memory(image, size_of(&opened));
	if (!opened.elf)
		return error_new(ERROR_DAMAGED, "%s is damaged: %s", path, elf_errmsg(-1));
	*file = opened;
	opened = (struct elf_file){ 0 };
	return NULL;
}

bool elf_file_open(const char *path, struct elf_file *file)
{
	/* O_NONBLOCK, so that a FIFO is refused and not waited for. */
	scoped_close int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	return descriptor >= 0 && !fstat(descriptor, &status) && S_ISREG(status.st_mode) &&
	       !error_drop(elf_file_map(take_descriptor(&descriptor), path, file));
}

void elf_file_close(struct elf_file *file)
{
	if (!file->path)
		return;
	elf_end(file->elf);
	for (size_t i = 0; i < COUNT_OF(file->mapped); i++) {
		if (file->mapped[i])
			guarded_forget(file->mapped[i]);
	}
	if (file->image)
		munmap(file->image, reserved_size(file));
	close(file->descriptor);
	free(file->path);
	*file = (struct elf_file){ 0 };
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* `cp -p` restores the modification time, so ctime is compared too, unless an unlink explains its change. */
bool file_is_unchanged(const struct stat *before, const struct stat *now)
{
	return before->st_dev == now->st_dev && before->st_ino == now->st_ino &&
	       before->st_size == now->st_size && is_same_time(before->st_mtim, now->st_mtim) &&
	       (is_same_time(before->st_ctim, now->st_ctim) || now->st_nlink < before->st_nlink);
}

bool elf_file_has_changed(const struct elf_file *file)
{
	if (!file->elf)
		return false;
	for (size_t i = 0; i < COUNT_OF(file->mapped); i++) {
		if (file->mapped[i] && guarded_is_broken(file->mapped[i]))
			return true;
	}
	struct stat now;
	return fstat(file->descriptor, &now) || !file_is_unchanged(&file->status, &now);
}
