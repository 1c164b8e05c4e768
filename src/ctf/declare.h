/* Writes the metadata of Sonde's traces, in CTF's language, TSDL. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "ctf/format.h"
#include "ctf/writer.h"

/* Metadata text that is yet to be written. A zeroed one is empty. The caller may remove text between
 * calls. */
struct ctf_declarations {
	struct buffer text;
	struct map aliases; /* from type_hash() to N, for each type that is declared already as "typeN" */
};

void ctf_declarations_deinit(struct ctf_declarations *declarations);
/* Declares the trace, its clock and its stream class. Call it before declaring any event. */
void ctf_declare_trace(struct ctf_declarations *declarations, const uint8_t uuid[CTF_UUID_SIZE],
		       enum ctf_domain domain, const struct ctf_clock *clock);
void ctf_declare_event(struct ctf_declarations *declarations, uint32_t id,
		       const struct event_description *event);
