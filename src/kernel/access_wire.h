/*
 * The protocol between a member of the tracing group and root's daemon, on a Unix stream socket.
 *
 * A message is five 32-bit numbers in the machine's order (version, kind, number, and the sizes of two texts)
 * and then the texts. One descriptor may come with its first byte. A request is a `struct tracefs_request`.
 * In an answer, `kind` is 0, and `number` and `text` are the result; or `kind` is 1 more than an enum
 * error_kind, with an errno and a message.
 *
 * The daemon speaks first, with a refusal or with the name of its group. Every version begins so, and keeps
 * the version in its place. A new kind of request needs no new version: an older daemon refuses it.
 */
#pragma once

#include "kernel/access_request.h"

#define ACCESS_VERSION 1
#define ACCESS_REQUEST_LIMIT (1 << 20)
#define ACCESS_ANSWER_LIMIT (256 << 20)
/* In seconds: to send part of a message, to get the greeting, and to get an answer, which may be slow. */
#define ACCESS_SEND_TIMEOUT 10
#define ACCESS_GREETING_TIMEOUT 10
#define ACCESS_REQUEST_TIMEOUT 30

/* `option` is SO_SNDTIMEO, which holds for connect() too, or SO_RCVTIMEO. */
struct error *access_set_timeout(int socket, int option, int seconds);

/* After an error from one of these, the connection is of no more use. ERROR_GONE if the peer has left. */
struct error *access_send(int socket, const struct tracefs_request *request);
struct error *access_answer(int socket, const struct error *refusal_or_null,
			    const struct access_message *result);
/* `limit` is for each text. */
struct error *access_receive(int socket, size_t limit, struct access_message *message);
