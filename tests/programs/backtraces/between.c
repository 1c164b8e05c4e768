/* Two frames between a caller and its callback. ROOM changes the frames' sizes, and not that of the code. */
#include <string.h>

#ifndef ROOM
#define ROOM 256
#endif

void between(void (*callback)(void));

__attribute__((noinline)) static void helper(void (*callback)(void))
{
	char room[ROOM];
	memset(room, 0, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	callback();
	__asm__ volatile("" : : "r"(room) : "memory");
}

void between(void (*callback)(void))
{
	helper(callback);
	__asm__ volatile("");
}
