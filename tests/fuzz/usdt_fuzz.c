/* The notes of USDT probes, in an object that is otherwise sound. */
#include "fuzz.h"

void fuzz(struct cursor input)
{
	fuzz_events_with_section("./noted", ".note.stapsdt", input);
}
