#include "analyze/export/protobuf.h"

#include <endian.h>

#include "analyze/output.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_COUNTED = 2,
};

void protobuf_number(struct buffer *out, uint32_t field, uint64_t number)
{
	output_varint(out, field << 3 | WIRE_VARINT);
	output_varint(out, number);
}

void protobuf_double(struct buffer *out, uint32_t field, double real)
{
	uint64_t bits;
	memcpy(&bits, &real, sizeof(bits));
	output_varint(out, field << 3 | WIRE_64_BITS);
	output_bytes(out, &(uint64_t){ htole64(bits) }, sizeof(bits));
}

void protobuf_text(struct buffer *out, uint32_t field, const char *text, size_t size)
{
	size_t opened = protobuf_open(out, field);
	output_escaped(out, text, size, ESCAPE_BARE);
	protobuf_close(out, opened);
}

void protobuf_string(struct buffer *out, uint32_t field, const char *text)
{
	protobuf_text(out, field, text, strlen(text));
}

/* Leaves one byte for the length, which is nearly always enough. */
size_t protobuf_open(struct buffer *out, uint32_t field)
{
	output_varint(out, field << 3 | WIRE_COUNTED);
	output_varint(out, 0);
	return out->size;
}

void protobuf_close(struct buffer *out, size_t opened)
{
	size_t size = out->size - opened;
	if (size < 0x80) {
		out->bytes[opened - 1] = size;
		return;
	}
	char length[VARINT_ROOM];
	size_t extra = (size_t)(put_varint(length, size) - length) - 1;
	output_room(out, extra);
	memmove(out->bytes + opened + extra, out->bytes + opened, size);
	memcpy(out->bytes + opened - 1, length, extra + 1);
	out->size += extra;
}
