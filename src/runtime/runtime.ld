/* One read-only section that works at any address. Its data is at the fixed distances of struct home. */
ENTRY(runtime_hit)
SECTIONS
{
	. = 0x2000;
	.text : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) }
	.unwanted : { *(.data .data.* .bss .bss.* .got .tdata .tbss) }
	.rela.dyn : { *(.rela.*) }
	/DISCARD/ : { *(.note.*) *(.comment) *(.eh_frame) }
	HIDDEN(home = ADDR(.text) + 0x10000 - 0x2000);
	ASSERT(SIZEOF(.text) <= 0x10000 - 0x2000, "the runtime has outgrown its place")
	ASSERT(portable_end - system_call <= 256, "the portable code has outgrown CAVE_SIZE_LIMIT")
	ASSERT(SIZEOF(.unwanted) == 0, "the runtime's variables belong in struct home")
	ASSERT(SIZEOF(.rela.dyn) == 0, "the runtime must not need relocating")
}
