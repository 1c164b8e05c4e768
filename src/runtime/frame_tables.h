/*
 * The unwinding tables of Sonde's code, as a process holds them: one set for the runtime, and one before each
 * arena. They are read-only there, only ever grow, and stay when Sonde leaves. runtime/unwinders.c shows them
 * to the program's unwinder, and a debugger reads them as it would a JIT compiler's.
 */
#pragma once

#include <elf.h>
#include <stdint.h>

#define ISLAND_FILTER_BITS 16384
#define ISLAND_SIZE_LIMIT 8

/* The start of an .eh_frame_hdr. Its entries follow, sorted by address. */
struct frame_index {
	uint8_t version;
	uint8_t encodings[3];
	int32_t frames; /* the distance from this field to the .eh_frame */
	uint32_t count;
};

/* Both are distances from the struct frame_index. */
struct frame_index_entry {
	int32_t code;
	int32_t description;
};

/* A branch island: Sonde's jump among the program's bytes, which the program's tables miss or get wrong. */
struct island_frame {
	uint64_t address; /* 0 after the last */
	uint64_t trampoline;
	uint8_t size;
	uint8_t is_in_padding; /* so no other instruction is ever at that address */
	uint8_t patched[ISLAND_SIZE_LIMIT];
	uint8_t original[ISLAND_SIZE_LIMIT];
	struct frame_index index;
	struct frame_index_entry entry;
};

/* The head of a set of tables, which is also the start of an ELF file that describes its code to a debugger.
 */
struct frame_tables {
	Elf64_Ehdr file;
	Elf64_Shdr sections[5];
	Elf64_Sym symbols[2];
	char names[64];
	/* The `struct jit_code_entry` of gdb's JIT interface. */
	struct frame_link {
		uint64_t next; /* another struct frame_link, or 0 */
		uint64_t previous;
		uint64_t tables;
		uint64_t size;
	} link;
	uint64_t start; /* of the code */
	uint64_t end;
	uint64_t index;
	uint64_t islands;
	uint64_t link_map[5]; /* the public part of a `struct link_map` */
	/* How much has been written. Only Sonde reads this. */
	struct frame_counts {
		uint32_t frames_size;
		uint32_t entries;
		uint32_t islands;
	} written;
	uint8_t island_filter[ISLAND_FILTER_BITS / 8]; /* a bit for each island's address, modulo the size */
};

/* The two functions by which unwinders find tables. */
enum lookup_function {
	LOOKUP_FIND_OBJECT,  /* _dl_find_object() */
	LOOKUP_ITERATE_PHDR, /* dl_iterate_phdr() */
	LOOKUP_FUNCTIONS,
};

/* In the page before the runtime's code. */
struct frame_root {
	struct frame_tables runtime;	      /* the first of the list */
	uint64_t originals[LOOKUP_FUNCTIONS]; /* the C library's own functions */
	/* The `struct jit_descriptor` of gdb's JIT interface. */
	struct {
		uint32_t version;
		uint32_t action;
		uint64_t relevant;
		uint64_t first;
	} descriptor;
};

#define FRAME_ROOT_DISTANCE 0x1000 /* runtime.ld has the same number */
