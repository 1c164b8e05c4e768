#pragma once

#include <asm/prctl.h>
#include <linux/audit.h>

static inline uint64_t machine_system_call_argument(const uint64_t *registers, unsigned index)
{
	static const uint8_t numbers[] = { 5, 4, 1, 10, 8, 9 };
	return registers[numbers[index]];
}

static inline int64_t machine_system_call(int64_t number, const uint64_t arguments[6])
{
	register uint64_t fourth __asm__("r10") = arguments[3];
	register uint64_t fifth __asm__("r8") = arguments[4];
	register uint64_t sixth __asm__("r9") = arguments[5];
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
			   "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline uint64_t machine_counter(void)
{
	uint32_t low;
	uint32_t high;
	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

/* Linux keeps the CPU's number in the limit of a segment, on every processor. */
static inline uint32_t machine_cpu(void)
{
	uint32_t limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}

static inline uint64_t machine_own_thread_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

static inline uint64_t machine_thread_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("rdfsbase %0" : "=r"(pointer));
	return pointer;
}

static inline uint64_t machine_return_address(const uint64_t *registers __attribute__((unused)),
					      uint64_t frame)
{
	return *(const uint64_t *)(uintptr_t)frame;
}

static inline bool machine_frame_returns_to(uint64_t frame, uint32_t return_address)
{
	return *(const uint32_t *)(uintptr_t)frame == return_address;
}

static inline uint64_t machine_first_argument(const uint64_t *registers)
{
	return registers[5];
}

/* It takes the exclusive or with a guard in the control block, and rotates left by 17 bits. */
static inline uint64_t machine_glibc_demangle(uint64_t word, uint64_t thread_pointer)
{
	return (word >> 17 | word << 47) ^ *(const uint64_t *)(uintptr_t)(thread_pointer + 0x30);
}
