/* Says what a patch does, for people. */
#include <inttypes.h>

#include "arch/analysis/code_map.h"
#include "arch/analysis/predecessors.h"
#include "arch/patch.h"

static void add_instruction(const struct code *code, const struct instruction *at, struct buffer *text)
{
	buffer_format(text, "\n  0x%" PRIx64 "  ", at->address);
	instruction_format(at, code_bytes(code, at->address, at->end - at->address), text);
}

static char *describe_detour(struct code *code, uint64_t site)
{
	struct buffer text = { 0 };
	scoped_vec address_list predecessors = { 0 };
	struct instruction predecessor;
	buffer_append_text(&text, "it stays in place, and what leads to it moves, to take a detour:");
	predecessors_find(code, site, &predecessors);
	vec_for_each(address, &predecessors) {
		code_decode(code, *address, &predecessor);
		add_instruction(code, &predecessor, &text);
	}
	return buffer_take_text(&text);
}

char *patch_describe(struct code *code, const struct patch *patch)
{
	struct buffer text = { 0 };
	if (patch->way == PATCH_DETOUR)
		return describe_detour(code, patch->start);
	if (patch->host.end)
		buffer_format(&text,
			      "a short jump into the instructions that move away from 0x%" PRIx64
			      " replaces:",
			      patch->host.start);
	else if (patch->way == PATCH_SHORT_JUMP)
		buffer_format(&text, "a short jump to padding at 0x%" PRIx64 " replaces:", patch->island);
	else if (patch->way == PATCH_WINDOW)
		buffer_append_text(&text, "a jump replaces a window of instructions:");
	else
		buffer_append_text(&text, "a jump replaces one instruction:");
	struct instruction at = { .end = patch->start };
	while (instruction_goes_on(&at) && code_next(code, patch->end, &at))
		add_instruction(code, &at, &text);
	if (at.end < patch->end)
		buffer_format(&text, "\n  0x%" PRIx64 "  (padding)", at.end);
	if (patch_hides_line(code, patch))
		buffer_append_text(
			&text,
			"\n  a line may begin inside the jump: set no breakpoint on it while this is probed");
	if (patch->prologue_size)
		buffer_append_text(&text, "\n  the probe sees the registers as they were at its own site");
	return buffer_take_text(&text);
}
