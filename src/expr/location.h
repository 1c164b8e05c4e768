/* Where the bits of a value are at one site, and the ops that fetch them. */
#pragma once

#include "model/program.h"

/* The `bit_size` of a piece that is the whole value, however large. */
#define PIECE_WHOLE (UINT64_MAX / 2)

enum piece_kind {
	PIECE_MISSING, /* for the reason `status` */
	PIECE_MEMORY,  /* at `offset` from the address that `program` leaves */
	PIECE_WORD,    /* the word that `program` leaves */
	PIECE_VECTOR,  /* in the vector register `number` */
	PIECE_BYTES,   /* a constant: `byte_count` of `bytes` */
	PIECE_POINTER, /* a pointer that is optimized out, to `offset` in a value that is not: `target` */
};

/* The offsets from an address that certainly can be read. Zeroes trust nothing. */
struct trust {
	int64_t from;
	int64_t to;
};

/* The offsets from an address at which memory does not hold what the source says, and why not. */
struct hole {
	int64_t from;
	int64_t to;
	enum value_status status;
};

/*
 * A `program` stands by itself, unless it begins with OP_PICK 0. It then starts from an address that is
 * *held* on the stack while a struct or array is written, and the functions below must be told how many words
 * lie above.
 */
struct piece {
	enum piece_kind kind;
	uint64_t bit_size;
	uint64_t bit_offset; /* where it begins in its word, register or bytes */
	struct program program;
	int64_t offset;
	struct trust trust;
	const struct hole *holes; /* of memory; like `trust`, they count from what `program` leaves */
	size_t hole_count;
	uint32_t number;
	enum value_status status;
	const uint8_t *bytes;
	size_t byte_count;
	const struct location *target;
	const char *text; /* for people: "in rdi" */
};

/* The pieces, from the value's lowest bit on. What lies past the last is optimized out. */
struct location {
	const struct piece *pieces;
	size_t count;
};

struct source_type;

/* Knows where memory differs from the source's at one site, as it may in optimised code. */
struct hole_finder {
	/* Sets the holes of a piece of memory that holds a value of that type. */
	void (*find)(struct hole_finder *finder, struct piece *memory, const struct source_type *type);
};

struct location location_of_piece(struct arena *arena, struct piece piece);
struct location location_missing(struct arena *arena, enum value_status status);
/* The memory that the word in a location points at. */
struct location location_behind(struct location pointer, struct arena *arena);
/* All of a register of any kind. */
struct piece piece_in_register(struct arena *arena, uint32_t number);

/* The one piece that holds all these bits, or NULL. `*bit_offset` becomes an offset in that piece. */
const struct piece *location_piece_at(struct location location, uint64_t *bit_offset, uint64_t bit_size);
/* Why none of these bits can be read; VALUE_OK if some may be. */
enum value_status location_status(struct location location, uint64_t bit_offset, uint64_t bit_size);
/* "in rdi", or "in pieces: ...". */
const char *location_text(struct location location, struct arena *arena);

/* Pushes 1 to 64 bits. Returns whether the word's higher bits are then 0; otherwise they are anything. */
bool location_push_bits(struct location location, uint64_t bit_offset, uint32_t bit_size, size_t above,
			op_list *ops);
/* Pushes the address of the byte at `offset` in a piece of memory. */
void piece_push_address(const struct piece *piece, int64_t offset, size_t above, op_list *ops);
/* Pushes the address that a piece of memory starts from. Returns the piece from `offset` on, as a held one.
 */
struct piece piece_hold(const struct piece *piece, int64_t offset, op_list *ops, struct arena *arena);
/* The status of a hole that has any of those bytes of a piece of memory; else VALUE_OK. */
enum value_status piece_hole_status(const struct piece *piece, int64_t offset, uint64_t size);
/* Gives the holes of `whole` to a piece whose program leaves the address at `offset` in that. */
void piece_take_holes(struct piece *piece, const struct piece *whole, int64_t offset, struct arena *arena);
/* OP_TRUSTED if those bytes of a piece of memory certainly can be read; else 0. */
uint8_t piece_read_flags(const struct piece *piece, int64_t offset, uint64_t size);

/* The sum of two offsets, which wraps as addresses do. */
static inline int64_t offset_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}
