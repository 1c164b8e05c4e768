/* A library whose IFUNC is resolved at its first call, under a frame of the loader's that rbx addresses. */
void mark(void);
void between(void (*callback)(void));

static void chosen(void (*callback)(void))
{
	(void)callback;
}

static void (*choose(void))(void (*)(void))
{
	mark();
	return chosen;
}

void between(void (*callback)(void)) __attribute__((ifunc("choose")));
