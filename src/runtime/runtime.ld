/* Read-only code and its unwinding tables, which work at any address. Its data is at the fixed distances of struct runtime_data. */
ENTRY(runtime_hit)
SECTIONS
{
	. = 0x2000;
	.text : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) }
	.eh_frame_hdr : { HIDDEN(frame_index = .); *(.eh_frame_hdr) }
	.eh_frame : { HIDDEN(frames = .); KEEP(*(.eh_frame)) LONG(0) }
	.unwanted : { *(.data .data.* .bss .bss.* .got .tdata .tbss) }
	.rela.dyn : { *(.rela.*) }
	/DISCARD/ : { *(.note.*) *(.comment) }
	HIDDEN(ledger = ADDR(.text) - 0x2000 - 0x1000);
	HIDDEN(frame_root = ADDR(.text) - 0x1000);
	HIDDEN(runtime = ADDR(.text) + 0x18000 - 0x2000);
	ASSERT(ADDR(.eh_frame) + SIZEOF(.eh_frame) <= 0x18000, "the runtime has outgrown its place")
	ASSERT(bootstrap_end - system_call <= 256, "the bootstrap code has outgrown BOOTSTRAP_SIZE_LIMIT")
	ASSERT(SIZEOF(.unwanted) == 0, "the runtime's variables belong in struct runtime_data")
	ASSERT(SIZEOF(.rela.dyn) == 0, "the runtime must not need relocating")
}
