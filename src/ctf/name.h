/*
 * Encodes any text as a TSDL identifier, and decodes it again. An underscore goes in front, which every CTF
 * reader removes, and a byte that an identifier cannot hold becomes _xHH_.
 */
#pragma once

#include "base/buffer.h"

/* With `escape_first`, the first byte is escaped whatever it is. */
void ctf_name_encode(struct buffer *out, const char *name, bool escape_first);
/* Whether the name's first byte is encoded as itself, so that one underscore at most precedes it. */
bool ctf_name_begins_plainly(const char *name);
/* Undoes the escapes in place, in a name that has lost its underscore. */
void ctf_name_unescape(char *name);
