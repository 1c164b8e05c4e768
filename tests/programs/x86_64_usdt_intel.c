/* USDT probes with every form of operand that gcc and clang write after -masm=intel. */
#include <sys/sdt.h>

struct item {
	signed char change;
	double price;
};

int table[4] = { 10, 11, -12, 13 };
__thread int own = 77;

#define BY_HAND(name, operands) STAP_PROBE_ASM(shop, name, operands)

__attribute__((noinline)) void sell(long id, const int *counts, const struct item *item);

void sell(long id, const int *counts, const struct item *item)
{
	STAP_PROBE8(shop, compiled, id, table[2], table[id], counts[id + 2], item->change, item->price, own,
		    -7);
	STAP_PROBE2(shop, constants, 5, -6L);
}

__attribute__((noinline)) static void show_forms(void)
{
	/* clang-format off */
	__asm__ volatile(
		"lea rsp, [rsp - 256]; push rax; push rdx; push r8; push -99\n"
		"lea rax, [rip + table]; mov r8d, 0x1234; movq xmm15, r8; mov edx, 1\n"
		BY_HAND(gcc, -4@DWORD PTR table[rip+8] -4@-1 8@xmm15 4@DWORD PTR 4[rax+rdx*8] -8@QWORD PTR [rsp] 1@r8b 4@edx 4@DWORD PTR fs:own@tpoff 4@DWORD PTR table[0+rdx*4] 4@DWORD PTR ds:16 4@DWORD PTR absent[rip])
		"nop; nop; nop; nop; nop\n"
		BY_HAND(clang, -4@[rip + offset table+8] 4@[rax + 8*rdx + 4] 4@dword ptr [rdx + rax + 11] -8@[8*rdx + rsp - 8] 4@fs:[own@TPOFF] 4@[4*rdx + table])
#ifdef ADDRESSES
		BY_HAND(addresses, 8@rax 8@OFFSET FLAT:table+8 8@offset table)
#endif
		"pop rax; pop r8; pop rdx; pop rax; lea rsp, [rsp + 256]");
	/* clang-format on */
}

int main(int argc, char **argv)
{
	(void)argv;
	sell(argc, table, &(struct item){ -3, 2.5 });
	show_forms();
	return 0;
}
