/* The descriptions of LTTng-UST providers, in an object that is otherwise sound and has no relocations. */
#include "fuzz.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return fuzz_mutate_in_place(data, size, max_size, seed);
}

void fuzz(struct cursor input)
{
	fuzz_events_with_section("./provider", ".rodata", input);
}
