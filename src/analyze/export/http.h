/*
 * POST requests to one server. libcurl is loaded on demand, as its thirty libraries would slow every start.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http_options {
	const char *url;
	const char *user; /* NULL for no credentials */
	const char *password;
	uint64_t timeout; /* how long the server may stay silent, in nanoseconds */
};

struct http;

/* Refuses a URL that may hold a secret, without showing it. Does not connect yet. */
struct error *http_create(const struct http_options *options, struct http **http);
void http_destroy(struct http *http);

/*
 * `parameters` are names and values in turn, up to a NULL. Any status but 200 is an error, in the server's
 * words; no redirect is followed. One thread at a time.
 */
struct error *http_post(struct http *http, const char *const *parameters, const struct buffer *body,
			struct buffer *answer);
/* An error that quotes the answer, with no control character and no password in it. */
struct error *http_quote_answer(const struct http *http, const char *what, const struct buffer *answer);
