/* A marker's message, made from its format and its recorded arguments. Neither is trusted. */
#pragma once

#include "base/buffer.h"
#include "ctf/decode.h"

extern const struct ctf_field ctf_message_field;

/* Formats the struct `arguments` into `text`, replacing its content, and returns a value that points
 * there. */
struct ctf_value ctf_message_make(struct buffer *text, const char *format, const struct ctf_value *arguments);
