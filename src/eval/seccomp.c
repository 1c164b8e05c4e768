#include "eval/seccomp.h"

#include <linux/seccomp.h>
#include <stddef.h>

/* A test of an argument is followed both ways. Past these bounds the answer is no. */
#define PENDING_LIMIT 32
#define INSTRUCTION_LIMIT 8192

static bool is_harmless(uint32_t verdict)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
	/* An error of 0 would fake a success. */
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	       (action == SECCOMP_RET_ERRNO && (verdict & SECCOMP_RET_DATA));
}

static bool holds(struct sock_filter test, uint32_t value)
{
	switch (BPF_OP(test.code)) {
	case BPF_JEQ:
		return value == test.k;
	case BPF_JGT:
		return value > test.k;
	case BPF_JGE:
		return value >= test.k;
	default:
		return value & test.k;
	}
}

bool seccomp_spares(seccomp_fetch *fetch, const void *filter, uint32_t architecture, uint32_t number)
{
	uint16_t pending[PENDING_LIMIT];
	size_t pending_count = 0;
	uint32_t value = 0;
	bool known = true;
	struct sock_filter instruction;
	for (uint32_t at = 0, executed = 0; executed < INSTRUCTION_LIMIT && fetch(filter, at++, &instruction);
	     executed++) {
		if (BPF_CLASS(instruction.code) == BPF_RET) {
			if (BPF_RVAL(instruction.code) != BPF_K || !is_harmless(instruction.k))
				return false;
			if (!pending_count)
				return true;
			at = pending[--pending_count];
			known = false;
		} else if (instruction.code == (BPF_LD | BPF_W | BPF_ABS)) {
			known = instruction.k < offsetof(struct seccomp_data, instruction_pointer);
			value = instruction.k == offsetof(struct seccomp_data, nr) ? number : architecture;
		} else if (instruction.code == (BPF_ALU | BPF_AND | BPF_K)) {
			value &= instruction.k;
		} else if (BPF_CLASS(instruction.code) != BPF_JMP) {
			known = false;
		} else if (BPF_OP(instruction.code) == BPF_JA) {
			at += instruction.k;
		} else if (known && BPF_SRC(instruction.code) == BPF_K) {
			at += holds(instruction, value) ? instruction.jt : instruction.jf;
		} else if (pending_count < PENDING_LIMIT) {
			pending[pending_count++] = (uint16_t)(at + instruction.jf);
			at += instruction.jt;
		} else {
			return false;
		}
	}
	return false;
}
