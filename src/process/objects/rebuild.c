#include "process/objects/rebuild.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "process/patching/code_store.h"
#include "process/patching/editor.h"

#define SEGMENT_LIMIT 64
#define SIZE_LIMIT ((uint64_t)2 << 30)

static const struct mapping *find_header(const struct target *target, const struct mapping *mapping)
{
	for (; mapping->inode && mapping->offset && mapping > target->maps.list.items; mapping--) {
		if (mapping[-1].inode != mapping->inode)
			return NULL;
	}
	return mapping->offset ? NULL : mapping;
}

/* The loader has added the bias to the object's pointers into itself. */
static void undo_relocation(uint8_t *bytes, const Elf64_Phdr *segment, uint64_t bias, uint64_t start,
			    uint64_t end)
{
	for (uint64_t at = -segment->p_vaddr % 8, word; at + sizeof(word) <= segment->p_filesz;
	     at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		if (word >= start && word < end)
			memcpy(bytes + at, &(uint64_t){ word - bias }, sizeof(word));
	}
}

static bool copy_segments(const struct target *target, uint64_t start, const Elf64_Phdr *segments,
			  size_t count, struct buffer *image)
{
	scoped(code_store_deinit) struct code_store store = { 0 };
	scoped(editor_deinit) struct editor editor = { .target = target };
	if (error_drop(code_store_load(&store, target)))
		return false;
	editor_undo_all(&editor, &store);
	uint64_t bias = 0;
	uint64_t end = 0;
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_offset > SIZE_LIMIT || segment->p_filesz > SIZE_LIMIT)
			return false;
		if (!end)
			bias = start - ALIGN_DOWN(segment->p_vaddr, machine_page_size());
		end = bias + segment->p_vaddr + segment->p_memsz;
		if (segment->p_offset + segment->p_filesz > image->size)
			buffer_align(image, segment->p_offset + segment->p_filesz);
	}
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		uint8_t *bytes = image->bytes + segment->p_offset;
		if (!editor_read(&editor, bias + segment->p_vaddr, bytes, segment->p_filesz))
			return false;
		if (segment->p_flags & PF_W)
			undo_relocation(bytes, segment, bias, start, end);
	}
	return true;
}

struct error *rebuild_from_memory(const struct target *target, const struct mapping *mapping, int *descriptor)
{
	const struct mapping *first = find_header(target, mapping);
	scoped(buffer_deinit) struct buffer image = { 0 };
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENT_LIMIT];
	buffer_append(&image, &(Elf64_Ehdr){ 0 }, sizeof(header));
	if (!first || !target_read(target, first->start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENT_LIMIT ||
	    !target_read(target, first->start + header.e_phoff, segments,
			 header.e_phnum * sizeof(*segments)) ||
	    !copy_segments(target, first->start, segments, header.e_phnum, &image))
		return error_new(
			ERROR_DENIED,
			"cannot read %s, which process %d has loaded and is no longer on disk; use sudo",
			mapping->path, target->pid);
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	memcpy(image.bytes, &header, sizeof(header));
	scoped_close int file = memfd_create("sonde-object", MFD_CLOEXEC);
	if (file < 0 || !file_write_all(file, image.bytes, image.size))
		return error_system("cannot keep a copy of %s", mapping->path);
	*descriptor = take_descriptor(&file);
	return NULL;
}
