/* Decodes the fields that are marked as unusual, without regard to speed. The position is aligned already. */
#pragma once

#include "ctf/decode.h"

/* An integer of variable length, with its bits reversed, or with several roles; or a wide boolean. */
enum ctf_outcome ctf_decode_unusual_number(struct ctf_decoder *decoder, const struct ctf_field *field,
					   uint64_t *number);
/* Gives the nearest double. */
enum ctf_outcome ctf_decode_unusual_float(struct ctf_decoder *decoder, struct ctf_value *value);
/* Text in UTF-16 or UTF-32, of `size` bytes unless a NUL ends it; or the digits of a wide integer. */
enum ctf_outcome ctf_decode_unusual_text(struct ctf_decoder *decoder, struct ctf_value *value, uint64_t size);
