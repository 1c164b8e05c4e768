/*
 * Finds thread-local variables without calling into the program.
 *
 * The executable's block is at a fixed offset from the thread pointer. For a library, the loader has left the
 * way in one of the library's own slots: an offset from the thread pointer, or an index in the thread's
 * vector of blocks (the DTV), whose entries glibc fills on first use.
 */
#include <string.h>

#include "base/file.h"
#include "resolve/elf/relocations.h"
#include "resolve/elf/sections.h"
#include "resolve/value/globals.h"

#define GLIBC_VECTOR_ENTRY 16
#define MUSL_VECTOR_ENTRY 8
/* In glibc's list of modules: a length and a link, then a generation and a link map for each. */
#define GLIBC_LIST_HEADER 16
#define GLIBC_LIST_ENTRY 16

/* A scope's first object is usually the executable, but is a library when only that is being examined. */
static bool is_executable(const struct site *site, struct object *object)
{
	return object == site->resolution->scope->objects[0] && !object_soname(object);
}

static void push_word_at(struct site *site, struct object *object, uint64_t address, op_list *ops)
{
	location_push_bits(location_of_piece(site->arena, site_memory_at(site, object, address)), 0, 64, 0,
			   ops);
}

/* word -- */
static void require(op_list *ops, enum value_status status)
{
	ops_add(ops, OP_SKIP_IF_NONZERO, .value = 1);
	ops_add(ops, OP_FAIL, .index = status);
}

/* Fails unless the top word, which stays, compares so with a constant. */
static void require_top(op_list *ops, uint32_t outcomes, int64_t constant, enum value_status status)
{
	ops_add(ops, OP_PICK);
	ops_add(ops, OP_CONSTANT, .value = constant);
	ops_add(ops, OP_COMPARE, .flags = OP_SIGNED, .index = outcomes);
	require(ops, status);
}

static void push_vector(op_list *ops)
{
	ops_add(ops, OP_CONTEXT, .index = CONTEXT_THREAD_POINTER);
	ops_add(ops, OP_LOAD, .size = 8, .value = native_abi.thread_vector);
}

static const struct symbol *find_anywhere(const struct site *site, const char *name, struct object **object)
{
	const struct resolve_scope *scope = site->resolution->scope;
	const struct symbol *symbol = NULL;
	for (size_t i = 0; i < scope->object_count && !symbol; i++) {
		*object = scope->objects[i];
		symbol = object_find_symbol(*object, name, NULL);
	}
	return symbol;
}

/*
 * index -- index. A thread whose vector is older than the module still has there the block of an unloaded
 * module that had the same index. glibc 2.34 and later tell debuggers where the generations are.
 */
static void require_current_vector(struct site *site, op_list *ops)
{
	struct object *libc;
	struct object *loader;
	const struct symbol *layout =
		find_anywhere(site, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list", &libc);
	const struct symbol *state = find_anywhere(site, "_rtld_global", &loader);
	if (!layout || !state)
		return;
	struct cursor descriptor = object_bytes_from(libc, layout->address + 2 * sizeof(uint32_t));
	push_word_at(site, loader, state->address + cursor_unsigned(&descriptor, 4), ops);
	ops_add(ops, OP_PICK, .index = 1);
	ops_add(ops, OP_PICK, .index = 1);
	ops_add(ops, OP_LOAD, .size = 8);
	ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS);
	require(ops, VALUE_UNSUPPORTED); /* it is past the first part of the list */
	ops_add(ops, OP_PICK, .index = 1);
	ops_apply_constant(ops, OP_MULTIPLY, GLIBC_LIST_ENTRY);
	ops_add(ops, OP_ADD);
	ops_add(ops, OP_LOAD, .size = 8, .value = GLIBC_LIST_HEADER);
	push_vector(ops);
	ops_add(ops, OP_LOAD, .size = 8);
	ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS | OUTCOME_EQUAL);
	require(ops, VALUE_NOT_ALLOCATED);
}

/* index -- the address of that module's block */
static void push_block(struct site *site, op_list *ops)
{
	const char *interpreter = object_interpreter(site->resolution->scope->objects[0]);
	bool is_musl = interpreter && strstr(path_base_name(interpreter), "musl");
	require_top(ops, OUTCOME_GREATER, 0, VALUE_NOT_ALLOCATED);
	if (!is_musl) {
		ops_add(ops, OP_PICK);
		push_vector(ops);
		ops_add(ops, OP_LOAD, .size = 8, .value = -GLIBC_VECTOR_ENTRY); /* its length */
		ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS | OUTCOME_EQUAL);
		require(ops, VALUE_NOT_ALLOCATED);
		require_current_vector(site, ops);
	}
	ops_apply_constant(ops, OP_MULTIPLY, is_musl ? MUSL_VECTOR_ENTRY : GLIBC_VECTOR_ENTRY);
	push_vector(ops);
	ops_add(ops, OP_ADD);
	ops_add(ops, OP_LOAD, .size = 8);
	require_top(ops, OUTCOME_GREATER, 0, VALUE_NOT_ALLOCATED);
}

/* offset -- address */
static void add_thread_pointer(op_list *ops)
{
	require_top(ops, OUTCOME_LESS, 0, VALUE_NOT_ALLOCATED);
	ops_add(ops, OP_CONTEXT, .index = CONTEXT_THREAD_POINTER);
	ops_add(ops, OP_ADD);
}

/* argument -- address. The argument is an offset, or points at an index and an offset in that block. */
static void follow_descriptor(struct site *site, op_list *ops)
{
	ops_add(ops, OP_PICK);
	ops_add(ops, OP_CONSTANT);
	ops_add(ops, OP_COMPARE, .flags = OP_SIGNED, .index = OUTCOME_GREATER);
	size_t to_dynamic = ops_open(ops, OP_SKIP_IF_NONZERO);
	add_thread_pointer(ops);
	size_t to_end = ops_open(ops, OP_SKIP);
	ops_close(ops, to_dynamic);
	ops_add(ops, OP_PICK);
	ops_add(ops, OP_LOAD, .size = 8);
	push_block(site, ops);
	ops_add(ops, OP_SWAP);
	ops_add(ops, OP_LOAD, .size = 8, .value = 8);
	ops_add(ops, OP_ADD);
	ops_close(ops, to_end);
}

/* Pushes the address that the relocation stands for: its variable's, or with no name its addend's. */
static void push_relocated(struct site *site, struct object *object, const struct relocation *relocation,
			   op_list *ops)
{
	bool is_descriptor = relocation->kind == ABI_RELOCATION_THREAD_DESCRIPTOR;
	push_word_at(site, object, relocation->address + (is_descriptor ? 8 : 0), ops);
	if (is_descriptor) {
		follow_descriptor(site, ops);
	} else if (relocation->kind == ABI_RELOCATION_THREAD_OFFSET) {
		add_thread_pointer(ops);
	} else {
		push_block(site, ops);
		if (relocation->name) {
			push_word_at(site, object, relocation->address + 8, ops);
			ops_add(ops, OP_ADD);
		}
	}
}

/* The quickest relocation for that name, or for the object's own block where `name` is NULL. */
static const struct relocation *find_relocation(struct object *object, const char *name)
{
	const struct relocation *best = NULL;
	vec_for_each(one, &object_relocations(object)->of_variables) {
		bool matches = name && one->name ? !strcmp(name, one->name) : name == one->name;
		if (matches && one->kind != ABI_RELOCATION_COPY && (!best || one->kind < best->kind))
			best = one;
	}
	return best;
}

/* Finds a relocation for another variable of the same block, one that no other object can have interposed. */
static const struct relocation *find_neighbour(struct site *site, struct object *object, uint64_t *offset)
{
	vec_for_each(one, &object_relocations(object)->of_variables) {
		struct object *definer;
		const struct symbol *symbol = one->name ? find_anywhere(site, one->name, &definer) : NULL;
		if (symbol && symbol->kind == SYMBOL_THREAD_LOCAL && definer == object) {
			*offset = symbol->address;
			return one;
		}
	}
	return NULL;
}

struct piece thread_local_at(struct site *site, struct object *object, const char *name, uint64_t offset)
{
	scoped_vec op_list ops = { 0 };
	GElf_Phdr block;
	if (!program_header_find(object_elf(object), PT_TLS, &block))
		return (struct piece){ PIECE_MISSING, .status = VALUE_OPTIMIZED_OUT };
	if (offset >= block.p_memsz)
		offset -= block.p_vaddr; /* gcc's split DWARF gives an address in the block's first image */
	if (offset >= block.p_memsz)
		return (struct piece){ PIECE_MISSING, .status = VALUE_UNSUPPORTED };
	uint64_t reached = offset; /* the offset in the block whose address the ops leave */
	if (is_executable(site, object)) {
		ops_add(&ops, OP_CONTEXT, .index = CONTEXT_THREAD_POINTER);
		reached = 0 - (uint64_t)native_abi.executable_thread_block(block.p_vaddr, block.p_memsz,
									   block.p_align);
	} else {
		const struct relocation *relocation = name ? find_relocation(object, name) : NULL;
		if (!relocation) {
			reached = 0;
			relocation = find_relocation(object, NULL);
		}
		if (!relocation)
			relocation = find_neighbour(site, object, &reached);
		if (!relocation)
			return (struct piece){ PIECE_MISSING, .status = VALUE_UNSUPPORTED };
		push_relocated(site, object, relocation, &ops);
		reached += (uint64_t)relocation->addend;
	}
	return (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, site->arena),
			       .offset = (int64_t)(offset - reached), .text = "in thread-local storage" };
}
