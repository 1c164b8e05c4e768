/* Knows nothing of LTTng-UST, whose helpers are preloaded. */
#include <stdlib.h>

static void allocate(void)
{
	free(malloc(12345));
}

int main(void)
{
	for (int i = 0; i < 100; i++)
		allocate();
	return 0;
}
