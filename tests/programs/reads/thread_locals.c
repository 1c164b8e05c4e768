/*
 * Linked with losing.c, or loaded by it: a megabyte of thread-locals. With OWN_AREA set to a storage class,
 * it registers an rseq area of that class, for a C library that has been told to register none.
 */
#include <linux/rseq.h>
#include <stdlib.h>
#include <sys/syscall.h>

__thread char ballast[1 << 20];

#ifdef OWN_AREA
/* Initialised, so that it comes before the ballast, far from the thread pointer. */
OWN_AREA struct rseq area = { .cpu_id = RSEQ_CPU_ID_UNINITIALIZED };

__attribute__((constructor)) static void register_area(void)
{
	register long signature __asm__("r10") = 0x53053053;
	long result;
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "0"((long)SYS_rseq), "D"(&area), "S"(sizeof(area)), "d"(0), "r"(signature)
			 : "rcx", "r11", "memory");
	if (result)
		abort();
}
#endif
