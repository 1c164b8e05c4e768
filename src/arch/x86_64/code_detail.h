#pragma once

#include "arch/analysis/code_map.h"
#include "arch/x86_64/decoder.h"

static inline bool detail_decode(const struct code *code, uint64_t address, struct detail *detail)
{
	struct cursor bytes = described_bytes(&code->description, address);
	return bytes.at && detail_from_bytes(bytes.at, cursor_left(&bytes), address, detail);
}
