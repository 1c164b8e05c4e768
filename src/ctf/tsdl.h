/*
 * The parser of TSDL, CTF's metadata language: tsdl_tokens.c, tsdl_types.c and tsdl_blocks.c. The first error
 * is kept and ends the input, so that the grammar's functions need not check for one after each token.
 */
#pragma once

#include "base/buffer.h"
#include "ctf/metadata.h"

#define TSDL_DEPTH_LIMIT 100

enum tsdl_token {
	TSDL_END,
	TSDL_WORD,
	TSDL_NUMBER,
	TSDL_STRING,
	TSDL_SIGN,
};

struct tsdl {
	struct ctf_metadata *metadata;
	const char *start;
	const char *at;
	const char *end;
	struct error *error;
	/* The token that comes next. */
	enum tsdl_token token;
	const char *token_start;
	struct buffer text;
	uint64_t number;
	/* Where type names are looked up, outermost first. */
	size_t name_scopes[TSDL_DEPTH_LIMIT + 1];
	size_t depth;
};

/* The right side of `KEY = VALUE;`. */
struct tsdl_value {
	const char *text; /* "" for a number */
	uint64_t number;
	bool is_number;
};

struct error *tsdl_parse(struct ctf_metadata *metadata, const char *text, size_t size);

/* The first is for text that is not TSDL, and the second for TSDL that Sonde cannot read. */
void tsdl_fail(struct tsdl *parser, const char *format, ...) PRINTF_LIKE(2);
void tsdl_refuse(struct tsdl *parser, const char *reason);
void tsdl_advance(struct tsdl *parser);
/* Whether this word or sign comes next. tsdl_accept() also takes it; tsdl_expect() fails without it. */
bool tsdl_sees(const struct tsdl *parser, const char *text);
bool tsdl_accept(struct tsdl *parser, const char *text);
void tsdl_expect(struct tsdl *parser, const char *text);
/* Returns true if the block has more in it. Otherwise takes its closing '}'. */
bool tsdl_block_continues(struct tsdl *parser);
/* Text lives in the metadata's arena. A path is words with dots between them. */
const char *tsdl_take_text(struct tsdl *parser);
const char *tsdl_path(struct tsdl *parser);
uint64_t tsdl_number(struct tsdl *parser);
struct tsdl_value tsdl_value(struct tsdl *parser);
uint64_t tsdl_number_of(struct tsdl *parser, const char *key, struct tsdl_value value);
enum ctf_byte_order tsdl_byte_order_of(struct tsdl *parser, struct tsdl_value value);

/* Parses a type. It returns an empty struct after an error, never NULL. */
const struct ctf_type *tsdl_type(struct tsdl *parser);
/* Takes a typealias or typedef, if one comes next. */
bool tsdl_accept_alias(struct tsdl *parser);
/* Takes "typedef NAME" after a type, which is the other order that C allows. */
bool tsdl_accept_typedef(struct tsdl *parser, const struct ctf_type *type);
/* Opens and closes a scope for type names. */
bool tsdl_enter(struct tsdl *parser);
void tsdl_leave(struct tsdl *parser);
