/* The messages of ctl/protocol.h on a socket, for the library and the daemon alike. */
#pragma once

#include <json-c/json.h>
#include <sonde/ctl.h>

#include "base/error.h"
#include "ctl/protocol.h"

#define AS_REQUEST(name, members) REQUEST_##name,
enum protocol_request {
	PROTOCOL_REQUESTS(AS_REQUEST) REQUEST_COUNT
};
#undef AS_REQUEST

extern const char *const protocol_request_names[REQUEST_COUNT];
#define RULE_TYPE_COUNT (SONDE_CTL_UPROBE + 1)
extern const char *const rule_type_names[RULE_TYPE_COUNT];
#define CONDITION_COUNT (SONDE_CTL_ROTATION_FINISHES + 1)
extern const char *const condition_names[CONDITION_COUNT];
#define ACTION_TYPE_COUNT (SONDE_CTL_SNAPSHOT_SESSION + 1)
extern const char *const action_type_names[ACTION_TYPE_COUNT];
#define PHASE_COUNT (SONDE_CTL_EXIT + 1)
extern const char *const phase_names[PHASE_COUNT];
/* The attribute's name in the protocol, or NULL if there is no such attribute. */
const char *attribute_name(enum sonde_ctl_attribute attribute);

DEFINE_SCOPED(struct json_object, json_object_put)
#define scoped_json scoped(json_object_put_at)

/* Raises no SIGPIPE: a peer that has left gives ERROR_GONE, and the socket's timeout ERROR_NOT_READY. */
struct error *wire_send(int socket, struct json_object *message);
/*
 * Waits for one message of at most `limit` bytes. ERROR_GONE if the peer left between messages,
 * ERROR_NOT_READY at the socket's timeout, and ERROR_DAMAGED for anything but a whole JSON object. After an
 * error, the position in the stream is unknown.
 */
struct error *wire_receive(int socket, size_t limit, struct json_object **message);
/*
 * Checks a request against PROTOCOL_REQUESTS: ERROR_UNSUPPORTED for another version, else ERROR_USAGE. Once
 * it has passed, no text holds a NUL and every number is from 0 to INT64_MAX.
 */
struct error *wire_check_request(struct json_object *request, enum protocol_request *which);

/* These add a member to an object. A NULL text becomes null. */
void put_text(struct json_object *object, const char *name, const char *text);
void put_number(struct json_object *object, const char *name, uint64_t number);
void put_flag(struct json_object *object, const char *name, bool flag);
/* These return the new array or object, which its parent owns. */
struct json_object *put_array(struct json_object *object, const char *name);
struct json_object *add_object(struct json_object *array);
