/* Translates the metadata that Sonde writes from TSDL into CTF 2, piece by piece. The packets need no change.
 */
#pragma once

#include "base/buffer.h"
#include "ctf/metadata.h"

/* A zeroed one is ready for the first piece. */
struct ctf_translator {
	struct ctf_metadata metadata;
	size_t events_done;
	struct map aliases; /* the number of each type that has one */
	size_t name_count;
	struct buffer *out;
};

void ctf_translator_deinit(struct ctf_translator *translator);
/* Appends the fragments for whole declarations and notes. */
struct error *ctf_translate(struct ctf_translator *translator, const char *text, size_t size,
			    struct buffer *out);
/* Appends the fragment for a note of format.h that is later overwritten by another of its length. */
void ctf_translate_mark(const char *note, struct buffer *out);
