/* For probes inside a function, and for values that are gone by its exit. */
#include <string.h>

#include "hazard.h"

/* It passes the label `inside` that many times. */
PROBED long passes(long id, long times)
{
	volatile char room[times + 1];
#pragma GCC unroll 1 /* a copy would define the label again */
	for (long i = 0; i < times; i++)
		__asm__ volatile(".globl inside\ninside: movb $1, %0" : "=m"(room[i]));
	return id;
}

PROBED long wipes(long depth, char *text)
{
	char own[300];
	memset(text, 0, strlen(text));
	snprintf(own, sizeof(own), "%0*ld", (int)(depth % 250), depth - 1);
	return depth ? after_call(wipes(depth - 1, own)) + 1 : 0;
}

int main(void)
{
	char text[] = "outermost";
	for (long id = 0; id < ROUNDS; id++)
		CHECK(passes(id, id % 3) == id);
	CHECK(wipes(500, text) == 500);
}
