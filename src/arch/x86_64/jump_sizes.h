/* The two jumps that a patch is made of. */
#pragma once

#define BREAKPOINT_BYTE 0xcc
#define JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2
/* How far a short jump reaches, from its own end. */
#define SHORT_JUMP_BACK 128
#define SHORT_JUMP_FORWARD 127

#define INSTRUCTION_SIZE_LIMIT 15
#define SYSTEM_ENTRY_SIZE 2 /* with no prefix */
#define CODE_PAGE_SIZE 4096
