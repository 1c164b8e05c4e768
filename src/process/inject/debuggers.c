/*
 * gdb reads the tables of generated code from a list in the process, once it has found two symbols, in any
 * object (see "JIT Compilation Interface" in its manual). Sonde has no file to give them in. But gdb reads
 * one object from the process's memory, the vDSO, and that ends in section headers which nothing uses at run
 * time. So the process's private copy of the vDSO gets a symbol table there.
 */
#include "process/inject/debuggers.h"

#include "process/patching/frame_tables.h"
#include "process/ptrace/text_write.h"

#define NOTIFIER "__jit_debug_register_code"
#define DESCRIPTOR "__jit_debug_descriptor"
#define SECTION_LIMIT 64
/* The vDSO's last bytes may be needed for the bootstrap code: see spare_text.c. */
#define KEPT_FREE 256

/* What is written after the vDSO's own section headers. */
struct addition {
	Elf64_Shdr symbol_section;
	Elf64_Shdr name_section;
	Elf64_Sym symbols[3];
	char names[1 + sizeof(NOTIFIER) + sizeof(DESCRIPTOR)];
	uint8_t notifier; /* it never runs, but the debugger puts a breakpoint there */
};

static uint16_t find_section(const Elf64_Shdr *sections, uint16_t count, uint32_t type, uint64_t flags)
{
	for (uint16_t i = 1; i < count; i++) {
		if (sections[i].sh_type == type && (sections[i].sh_flags & flags) == flags)
			return i;
	}
	return 0;
}

/* The vDSO is linked at address 0, so `offset` and `descriptor` are both distances from its start. */
static struct addition make_addition(const Elf64_Shdr *sections, uint16_t count, uint64_t offset,
				     uint64_t descriptor)
{
	struct addition addition = {
		.symbol_section = { .sh_type = SHT_SYMTAB,
				    .sh_offset = offset + offsetof(struct addition, symbols),
				    .sh_size = sizeof(addition.symbols),
				    .sh_link = count + 1U,
				    .sh_info = 1,
				    .sh_entsize = sizeof(Elf64_Sym) },
		.name_section = { .sh_type = SHT_STRTAB,
				  .sh_offset = offset + offsetof(struct addition, names),
				  .sh_size = sizeof(addition.names) },
		.symbols[1] = { .st_name = 1,
				.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				.st_shndx = find_section(sections, count, SHT_PROGBITS, SHF_EXECINSTR),
				.st_value = offset + offsetof(struct addition, notifier) },
		.symbols[2] = { .st_name = 1 + sizeof(NOTIFIER),
				.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
				.st_shndx = find_section(sections, count, SHT_DYNAMIC, SHF_ALLOC),
				.st_value = descriptor },
		.names = "\0" NOTIFIER "\0" DESCRIPTOR,
	};
	return addition;
}

void debuggers_announce(struct target *target)
{
	const struct mapping *vdso = maps_find(&target->maps, procfs_auxiliary(target->tid, AT_SYSINFO_EHDR));
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_LIMIT];
	if (!vdso || !target_read(target, vdso->start, &header, sizeof(header)) ||
	    header.e_shnum > SECTION_LIMIT ||
	    !target_read(target, vdso->start + header.e_shoff, sections, header.e_shnum * sizeof(*sections)))
		return;
	/* The kernel strips the vDSO, so a symbol table is an earlier Sonde's. */
	uint16_t count = find_section(sections, header.e_shnum, SHT_SYMTAB, 0) ?: header.e_shnum;
	uint64_t offset = header.e_shoff + count * sizeof(*sections);
	if (offset + sizeof(struct addition) + KEPT_FREE > vdso->end - vdso->start)
		return;
	for (uint16_t i = 0; i < count; i++) {
		if (sections[i].sh_offset + sections[i].sh_size > header.e_shoff)
			return;
	}
	uint64_t descriptor = frame_root_address(target) + offsetof(struct frame_root, descriptor);
	struct addition addition = make_addition(sections, count, offset, descriptor - vdso->start);
	pid_t tid = target->held.tid;
	if (!error_drop(text_write(target, tid, vdso->start + offset, &addition, sizeof(addition))))
		error_drop(text_write(target, tid, vdso->start + offsetof(Elf64_Ehdr, e_shnum),
				      &(uint16_t){ count + 2 }, sizeof(header.e_shnum)));
}
