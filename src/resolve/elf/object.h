/* An executable or library on disk. What is costly to learn about it is learnt on first use. Not thread-safe.
 */
#pragma once

#include "base/cursor.h"
#include "resolve/elf/file.h"

struct object;

/*
 * Refuses, with the cause, what is missing, not ELF, of another architecture or word size, or made by Go.
 * `path` is the name by which people and the object's own process know it. `root` is the folder that is that
 * process's "/", searched for debug files and sources before Sonde's own, or NULL.
 */
struct error *object_open(const char *path, struct object **object);
struct error *object_open_descriptor(int descriptor_taken, const char *path, const char *root,
				     struct object **object);
void object_destroy(struct object *object);
DEFINE_SCOPED(struct object, object_destroy)

const char *object_path(const struct object *object);
const char *object_real_path(const struct object *object);   /* with symbolic links followed */
const char *object_root(const struct object *object);	     /* or NULL */
const char *object_soname(const struct object *object);	     /* or NULL */
const char *object_interpreter(const struct object *object); /* or NULL */
Elf *object_elf(const struct object *object);
const struct elf_file *object_file(const struct object *object);
/* Whether the OBJECT of a probe means this one: the same file by a path, or its file name or soname. */
bool object_is_named(const struct object *object, const char *name);

struct object_segment {
	uint64_t address;
	uint64_t memory_size;
	uint64_t file_offset;
	uint64_t file_size;
	const uint8_t *bytes; /* `file_size` of them */
	bool is_executable;
	bool is_writable;
};

/* The loadable segments, by address. */
const struct object_segment *object_segments(const struct object *object, size_t *count);
/* The segment that holds an address, or NULL. */
const struct object_segment *object_segment_at(const struct object *object, uint64_t address);
/* The file's bytes from an address to the end of its segment; none where the file has none. */
struct cursor object_bytes_from(const struct object *object, uint64_t address);

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC, /* its address is that of the resolver */
	SYMBOL_DATA,
	SYMBOL_THREAD_LOCAL,
};

struct symbol {
	const char *name;    /* as the linker spells it, without a version */
	const char *version; /* or NULL */
	uint64_t address;
	uint64_t size;
	enum symbol_kind kind;
	bool is_exported; /* other objects can bind to it */
	bool is_default;  /* unversioned, or the version that a new link would get */
	bool is_local;	  /* static, or hidden by the linker */
	bool is_weak;
	const char *file; /* the source of a static one, where the table tells; else NULL */
};

static inline bool symbol_is_code(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC;
}

/* The defined symbols of the file's own tables, by address. They never depend on a debug file. */
const struct symbol *object_symbols(struct object *object, size_t *count);
/* One of those, exported before local, or NULL. A NULL `version` asks for the default. */
const struct symbol *object_find_symbol(struct object *object, const char *name, const char *version);
/* The address of the entry by which the loader binds calls of this function of the object's, or 0. */
uint64_t object_dynamic_symbol(const struct object *object, const char *name);

/* What the loader stores in a slot of the global offset table. */
struct object_slot {
	uint64_t address;
	const char *name; /* the symbol that it is bound to, or NULL for a local IFUNC */
	const char *version;
	uint64_t resolver; /* of the local IFUNC */
};

/* The slots that hold a symbol's or an IFUNC's address, by address. */
const struct object_slot *object_slots(struct object *object, size_t *count);
/* libdw's view of .eh_frame, or NULL. The object owns it. */
struct Dwarf_CFI_s *object_frames(struct object *object);

/* Other modules cache what they learn about the object in these slots, which are destroyed with it. */
enum object_part {
	OBJECT_PART_CODE,
	OBJECT_PART_SYSTEM_ENTRIES,
	OBJECT_PART_MINI_DEBUG_INFO,
	OBJECT_PART_DEBUG_FILE,
	OBJECT_PART_DEBUG,
	OBJECT_PART_CALLS,
	OBJECT_PART_STACK_USE,
	OBJECT_PART_PATCHES,
	OBJECT_PART_WALK_TABLES,
	OBJECT_PART_LTTNG_PROVIDERS,
	OBJECT_PART_COUNT,
};

void *object_part(const struct object *object, enum object_part part);
void object_set_part(struct object *object, enum object_part part, void *value, void (*destroy)(void *value));
void object_drop_part(struct object *object, enum object_part part);
