/* Inlined calls that have instructions in common, or that look like an unrolled loop. */

static volatile long sink;

__attribute__((noinline)) long emit(long word, long flags)
{
	sink = word + flags;
	return sink;
}

static inline long encode(long code, long target, long operand)
{
	return emit(code | target << 7 | operand << 15, code); /* in encode */
}

/* clang shifts `target` once, before the paths part. */
__attribute__((noinline)) long load(long target, long constant)
{
	if (constant < 3)
		return encode(3, target, constant);
	long result = encode(4, target, 0);
	sink = constant;
	return result;
}

static inline void release(long slot)
{
	if (slot >= emit(slot, 0))
		sink--;
}

static inline void release_both(long first, long second)
{
	release(first);
	release(second);
}

int main(int argc, char **argv)
{
	(void)argv;
	for (long i = 0; i < 6 + argc; i++) {
		load(i + 1, i);
		release_both(i, i + 2);
	}
	return 0;
}
