#pragma once

/* By their DWARF numbers: rbp and rbx. */
#define MACHINE_FRAME_POINTER 6
#define MACHINE_SECOND_BASE 3

/* The size of an indirect call whose ModRM byte is the first of `left` bytes, or 0 if it is no call. */
static inline size_t indirect_call_size(const uint8_t *modrm, size_t left)
{
	unsigned mode = *modrm >> 6;
	bool has_sib = mode != 3 && (*modrm & 7) == 4;
	if ((*modrm >> 3 & 7) != 2 || (has_sib && left < 2))
		return 0;
	bool is_far = mode == 2 || (mode == 0 && (modrm[has_sib] & 7) == 5);
	return 2U + has_sib + (is_far ? 4 : mode == 1);
}

static inline bool machine_ends_with_call(const uint8_t code[CODE_SAMPLE_SIZE])
{
	const uint8_t *end = code + CODE_SAMPLE_SIZE;
	for (size_t size = 2; size <= 7; size++) {
		if (*(end - size) == 0xff && indirect_call_size(end - size + 1, size - 1) == size)
			return true;
	}
	return end[-5] == 0xe8;
}

static inline bool machine_returns_from_signal(const uint8_t code[CODE_SAMPLE_SIZE])
{
	/* mov $__NR_rt_sigreturn, %rax; syscall */
	static const uint8_t restorer[CODE_SAMPLE_SIZE] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	size_t same = 0;
	while (same < CODE_SAMPLE_SIZE && code[same] == restorer[same])
		same++;
	return same == CODE_SAMPLE_SIZE;
}

/* The registers lie 40 bytes into a ucontext_t, in the order of <sys/ucontext.h>'s REG_ numbers. */
static inline uint32_t machine_signal_offset(uint32_t number)
{
	static const uint8_t places[MACHINE_REGISTER_COUNT] = { 13, 12, 14, 11, 9, 8, 10, 15, 0,
								1,  2,	3,  4,	5, 6, 7,  16 };
	return 40 + 8 * places[number];
}
