/* A library with a system call of its own. Each -DAWKWARD= hides a way into the kernel from a plain listing.
 */
#include <stddef.h>
#include <sys/syscall.h>

#define FOREIGN "jmp 1f; int $0x80; 1: mov %1, %%eax; syscall"
#define AFTER_DATA "jmp 1f; .byte 6; 1: mov %1, %%eax; syscall"
#define IN_A_CONSTANT "jmp 1f; .byte 0x48, 0xb8; 1: mov %1, %%eax; syscall; nop"
/* In a function that has no symbol and no unwinding entry, beside enough that have. */
#define UNDESCRIBED_AFTER(bytes)                                                                        \
	"lea 1f(%%rip), %%rax; call *%%rax; .subsection 1; " bytes "; 1: mov %1, %%eax; syscall; ret; " \
	".subsection 0; .fill 4096, 1, 0x90"
#define UNDESCRIBED UNDESCRIBED_AFTER(".rept 100; inc %%eax; ret; .endr")
#define UNDESCRIBED_AND_SHORT UNDESCRIBED_AFTER("")
#define UNDESCRIBED_AFTER_DATA UNDESCRIBED_AFTER(".byte 6; .rept 400; inc %%eax; ret; .endr")
#ifndef AWKWARD
#define AWKWARD "mov %1, %%eax; syscall"
#endif

int unmap_by_itself(void *start, size_t size)
{
	int result;
	__asm__ volatile(AWKWARD
			 : "=a"(result)
			 : "i"(SYS_munmap), "D"(start), "S"(size)
			 : "rcx", "r11", "memory");
	return result;
}
