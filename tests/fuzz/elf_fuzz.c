/* Whole objects: their headers, symbols, unwinding tables, code and DWARF. */
#include "fuzz.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return fuzz_mutate_in_place(data, size, max_size, seed);
}

void fuzz(struct cursor input)
{
	scoped(object_destroy_at) struct object *object = NULL;
	if (!error_report(object_open(fuzz_write("object", input.at, cursor_left(&input)), &object)))
		fuzz_ask_about_subject(object);
}
