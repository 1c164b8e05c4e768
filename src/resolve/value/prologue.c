#include "resolve/value/prologue.h"

#include "arch/abi.h"
#include "arch/prologue.h"
#include "resolve/value/describe.h"

#define LARGEST_PARAMETER 1024

typedef VEC(struct piece) piece_list;

/* A piece of memory at a register plus an offset, or behind a pointer that is stored at such an address. */
struct address {
	uint32_t number;
	int64_t offset;
	bool is_indirect;
	int64_t inner_offset; /* from that pointer */
};

static uint64_t body_of(struct site *site)
{
	return debug_info_prologue_end(site->debug, site_outer_function(site));
}

static const struct prologue *prologue_of(struct site *site)
{
	if (!site->knows_prologue)
		site->prologue = prologue_run(site_function_bytes(site, site->place.function),
					      body_of(site) - site->place.function);
	site->knows_prologue = true;
	return site->prologue;
}

static bool read_address(const struct piece *piece, struct address *address)
{
	const struct op *op = piece->program.ops;
	const struct op *end = op + piece->program.count;
	if (piece->kind != PIECE_MEMORY || piece->bit_offset || op->code != OP_REGISTER)
		return false;
	*address = (struct address){ .number = op->index };
	int64_t *sum = &address->offset;
	for (op++; op < end; op++) {
		bool loads = op->code == OP_LOAD && op->size == 8 && !address->is_indirect;
		if (!loads && (op->code != OP_CONSTANT || op + 1 == end || op[1].code != OP_ADD))
			return false;
		*sum = offset_sum(*sum, op->value);
		op += !loads;
		address->is_indirect |= loads;
		sum = address->is_indirect ? &address->inner_offset : sum;
	}
	*sum = offset_sum(*sum, piece->offset);
	return true;
}

static struct piece piece_from(struct site *site, struct origin origin)
{
	if (origin.kind == ORIGIN_NONE)
		return (struct piece){ PIECE_MISSING, .status = VALUE_NOT_IN_SCOPE };
	struct piece piece = piece_in_register(site->arena, origin.number);
	if (origin.kind == ORIGIN_REGISTER) {
		piece.bit_offset = 8 * (uint64_t)origin.offset;
		return piece;
	}
	if (origin.number == native_abi.stack_pointer)
		return site_frame_memory(site, origin.offset - native_abi.cfa_at_entry);
	if (piece.kind != PIECE_WORD)
		return (struct piece){ PIECE_MISSING, .status = VALUE_UNSUPPORTED };
	return (struct piece){ PIECE_MEMORY, .program = piece.program, .offset = origin.offset,
			       .text = "behind a pointer" };
}

/* Adds the pieces that `size` bytes came from, which are in memory or, without an address, in a register. */
static bool add_sources(struct site *site, const struct address *address, uint32_t number, uint64_t size,
			piece_list *pieces)
{
	struct origin last = { .kind = ORIGIN_UNKNOWN };
	for (uint64_t i = 0; i < size; i++) {
		struct origin origin =
			address ? prologue_memory(site->prologue, address->number,
						  offset_sum(address->offset, (int64_t)i), true)
				: prologue_register(site->prologue, number, i);
		/* A register that passes nothing was only being saved. */
		bool is_passed = native_abi.is_vector(origin.number) ||
				 (origin.number < 64 && native_abi.argument_registers >> origin.number & 1) ||
				 (origin.kind == ORIGIN_MEMORY && origin.number == native_abi.stack_pointer);
		if (origin.kind == ORIGIN_UNKNOWN || (origin.kind && !is_passed))
			return false;
		if (origin.kind != last.kind || (origin.kind && (origin.number != last.number ||
								 origin.offset != (int64_t)last.offset + 1)))
			vec_push(pieces, piece_from(site, origin));
		vec_last(pieces)->bit_size += 8;
		last = origin;
	}
	return true;
}

static bool add_piece(struct site *site, const struct piece *piece, uint64_t size, piece_list *pieces)
{
	struct address address;
	if (piece->kind == PIECE_WORD && !piece->bit_offset && piece->program.count == 1 &&
	    piece->program.ops->code == OP_REGISTER)
		return add_sources(site, NULL, piece->program.ops->index, size, pieces);
	if (!read_address(piece, &address))
		return false;
	scoped_vec piece_list pointer = { 0 };
	if (!add_sources(site, address.is_indirect ? &address : NULL, address.number, 8, &pointer) ||
	    pointer.count != 1)
		return !address.is_indirect && size <= LARGEST_PARAMETER &&
		       add_sources(site, &address, 0, size, pieces);
	vec_push(pieces, *location_behind((struct location){ pointer.items, 1 }, site->arena).pieces);
	vec_last(pieces)->bit_size = 8 * size;
	vec_last(pieces)->offset = address.is_indirect ? address.inner_offset : address.offset;
	return true;
}

bool prologue_find_source(struct site *site, Dwarf_Die *parameter, struct location *location)
{
	if (!prologue_of(site))
		return false;
	scoped(site_deinit) struct site body = site_within(site, body_of(site));
	site_scopes(&body);
	struct described described = describe_variable(&body, parameter);
	struct location stored = described.location;
	/* In optimised code, a register may already stand for a value that was assigned since. */
	if (described.is_listed && (stored.count > 1 || stored.pieces->kind != PIECE_MEMORY))
		return false;
	uint64_t size = site_type_of(site, parameter)->size;
	scoped_vec piece_list pieces = { 0 };
	for (const struct piece *piece = stored.pieces; piece < stored.pieces + stored.count; piece++) {
		/* An array with no known bound still has a first byte, which tells where it is. */
		uint64_t bits = stored.count == 1 && piece->bit_size == PIECE_WHOLE ? 8 * MAX(size, 1)
										    : piece->bit_size;
		if (bits % 8 || !add_piece(site, piece, bits / 8, &pieces))
			return false;
	}
	struct location found = { arena_copy_vec(site->arena, &pieces), pieces.count };
	if (location_status(found, 0, 8 * size) != VALUE_OK)
		return false;
	*location = pieces.count == 1 && stored.pieces->bit_size == PIECE_WHOLE
			    ? location_of_piece(site->arena, pieces.items[0])
			    : found;
	return true;
}

static bool is_at_body(struct site *site)
{
	return site_outer_function(site) && site->place.address == body_of(site) && prologue_of(site);
}

bool prologue_has_not_stored(struct site *site, struct location location)
{
	struct address address;
	return read_address(location.pieces, &address) && is_at_body(site) &&
	       prologue_memory(site->prologue, address.number, address.offset, false).kind == ORIGIN_NONE;
}

bool prologue_push_entry_value(struct site *site, uint32_t number, op_list *ops)
{
	if (!is_at_body(site))
		return false;
	for (uint32_t holder = 0; native_abi.register_name(holder) && !native_abi.is_vector(holder);
	     holder++) {
		struct origin target = prologue_memory(site->prologue, holder, 0, false);
		if (target.kind == ORIGIN_MEMORY && target.number == number && !target.offset &&
		    holder != native_abi.stack_pointer) {
			site_push_register(site, holder, ops);
			return true;
		}
	}
	return false;
}
