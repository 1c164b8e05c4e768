#pragma once

#include "arch/analysis/code_map.h"
#include "arch/x86_64/decoder.h"

static inline bool detail_decode(const struct code *code, uint64_t address, struct detail *detail)
{
	size_t size;
	const uint8_t *bytes = code_bytes_from(code, address, &size);
	return bytes && detail_from_bytes(bytes, size, address, detail);
}
