#pragma once

#include "arch/semantics.h"
#include "arch/x86_64/decoder.h"

void transfer_describe(const struct detail *detail, struct transfer *transfer);
