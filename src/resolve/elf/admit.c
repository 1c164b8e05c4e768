#include "resolve/elf/admit.h"

#include "arch/abi.h"
#include "resolve/elf/sections.h"

#define GO_BUILD_ID_NOTE 4
#define GO_BUILD_INFO "\xff Go buildinf:"

static struct error *refuse_script(const char *path, const char *start)
{
	const char *interpreter = start + 2 + strspn(start + 2, " \t");
	return error_new(
		ERROR_UNSUPPORTED,
		"%s is not an ELF file but a script, run by '%.*s'; probe that program, or one that the "
		"script starts",
		path, (int)strcspn(interpreter, "\r\n"), interpreter);
}

static const char *machine_name(unsigned machine)
{
	switch (machine) {
	case EM_AARCH64:
		return "AArch64";
	case EM_X86_64:
		return "x86-64";
	case EM_RISCV:
		return "RISC-V";
	case EM_PPC64:
		return "PowerPC";
	default:
		return "another architecture";
	}
}

struct error *admit_header(int descriptor, const char *path)
{
	union {
		Elf64_Ehdr header;
		char text[128];
	} start = { .text = "" };
	ssize_t size = pread(descriptor, start.text, sizeof(start.text) - 1, 0);
	if (size < 0)
		return error_system("cannot read %s", path);
	if (!strncmp(start.text, "#!", 2))
		return refuse_script(path, start.text);
	if (strncmp(start.text, ELFMAG, SELFMAG) != 0)
		return error_new(ERROR_UNSUPPORTED,
				 "%s is not an ELF file; name a program or a shared library", path);
	const Elf64_Ehdr *header = &start.header;
	if (header->e_ident[EI_CLASS] == ELFCLASS32)
		return error_new(ERROR_UNSUPPORTED,
				 "%s is a 32-bit program; Sonde probes only 64-bit %s code", path,
				 native_abi.name);
	if ((size_t)size < sizeof(*header) || header->e_ident[EI_CLASS] != ELFCLASS64)
		return error_new(ERROR_DAMAGED, "%s is damaged: its ELF header is not whole", path);
	if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != native_abi.elf_machine)
		return error_new(ERROR_UNSUPPORTED, "%s is built for %s; Sonde probes only %s code", path,
				 machine_name(header->e_machine), native_abi.name);
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return error_new(ERROR_UNSUPPORTED, "%s is %s; name a program or a shared library", path,
				 header->e_type == ET_REL ? "an object file that is not linked yet"
							  : "an ELF file that cannot be run");
	return NULL;
}

static bool is_made_by_go(const struct object *object)
{
	Elf *elf = object_elf(object);
	struct cursor note;
	if (note_find(elf, "Go", GO_BUILD_ID_NOTE, &note) || section_named(elf, ".go.buildinfo") ||
	    section_named(elf, ".gopclntab"))
		return true;
	/* Go's linker begins the writable data with this, so it is found even without section headers. */
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (size_t i = 0; i < count; i++) {
		if (segments[i].is_writable && segments[i].file_size >= strlen(GO_BUILD_INFO) &&
		    !memcmp(segments[i].bytes, GO_BUILD_INFO, strlen(GO_BUILD_INFO)))
			return true;
	}
	return false;
}

struct error *admit_language(const struct object *object)
{
	if (!is_made_by_go(object))
		return NULL;
	return error_new(
		ERROR_UNSUPPORTED,
		"%s is a Go program, which Sonde cannot probe safely: Go's stacks are small, and move",
		object_path(object));
}
