/* The patch planner, on any bytes. The input is a struct layout, the code, and then data. */
#include "arch/analysis/code_map.h"
#include "arch/patch.h"
#include "fuzz.h"

#define BASE 0x10000
#define TRAMPOLINES 0x100000

struct layout {
	uint16_t code_size;
	uint16_t second_function;
	uint16_t landing_pad;
	uint8_t flags;
	uint8_t site_step;
};

static struct error *describe(struct layout layout, struct cursor bytes, struct code **code)
{
	uint64_t second = BASE + layout.second_function;
	uint64_t end = BASE + layout.code_size;
	struct code_description description = { .has_fixed_address = layout.flags & 1,
						.is_large = layout.flags & 2 };
	vec_push(&description.segments, (struct code_segment){ BASE, cursor_left(&bytes), bytes.at });
	vec_push(&description.texts, (struct code_range){ BASE, end });
	for (enum extent_kind kind = EXTENT_FRAME; kind <= EXTENT_FUNCTION; kind += EXTENT_FUNCTION) {
		vec_push(&description.extents, (struct code_extent){ kind, BASE, second });
		vec_push(&description.extents, (struct code_extent){ kind, second, end });
	}
	vec_push(&description.landing_pads, (struct code_edge){ BASE, BASE + layout.landing_pad });
	return code_create(&description, code);
}

/* A number that only happens to point into the middle of an instruction does not count. */
static bool may_be_entered(const struct code *code, uint64_t address)
{
	return code_has(code, MARK_TARGET, address) ||
	       (code_has(code, MARK_FROM_OUTSIDE, address) && code_has(code, MARK_START, address));
}

/* No byte is written twice, and nothing can jump into the middle of what is written. */
static void check_writes(struct code *code, const struct patch *patch, bool *is_written)
{
	struct patch_write writes[2];
	size_t count = patch_writes(patch, 0, TRAMPOLINES, writes);
	REQUIRE(count);
	for (const struct patch_write *write = writes; write < writes + count; write++) {
		REQUIRE(code_bytes(code, write->address, write->size));
		for (uint64_t at = write->address; at < write->address + write->size; at++) {
			REQUIRE(!is_written[at - BASE]);
			REQUIRE(at == patch->start || !may_be_entered(code, at));
			is_written[at - BASE] = true;
		}
	}
}

static void build(struct code *code, const struct patch *patch, uint64_t site)
{
	struct stub_call call = { site, STUB_BEFORE, TRAMPOLINES };
	struct trampoline_request request = { .patch = patch, .calls = &call, .call_count = 1 };
	scoped(trampoline_deinit) struct trampoline trampoline = { 0 };
	trampoline_build(code, &request, &trampoline);
	scoped_free uint8_t *placed = xalloc(trampoline.fragment.code.size, 1);
	fragment_place(&trampoline.fragment, TRAMPOLINES, placed);
	free(patch_describe(code, patch));
}

void fuzz(struct cursor input)
{
	struct layout layout;
	scoped(code_destroy_at) struct code *code = NULL;
	if (!cursor_read(&input, &layout, sizeof(layout)) || error_report(describe(layout, input, &code)))
		return;
	const struct code_function *function;
	error_report(code_function_at(code, BASE, &function));
	error_report(code_function_at(code, BASE + layout.second_function, &function));
	code_syscalls(code, &(const struct code_syscall *){ NULL }, &(size_t){ 0 });

	scoped_vec VEC(struct patch_site) sites = { 0 };
	for (uint64_t at = BASE; at < BASE + cursor_left(&input); at += layout.site_step % 16 + 1) {
		if (!error_drop(code_check_instruction(code, at)))
			vec_push(&sites,
				 (struct patch_site){ .address = at, .must_move = layout.site_step & 16 });
	}
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, sites.items, sites.count, &patches);
	scoped_free bool *is_written = xalloc(cursor_left(&input), sizeof(bool));
	for (size_t i = 0; i < patches.count && patches.items[i].way != PATCH_DETOUR; i++) {
		REQUIRE(!i || patches.items[i - 1].end <= patches.items[i].start);
		check_writes(code, &patches.items[i], is_written);
	}
	vec_for_each(site, &sites) {
		if (site->refusal)
			continue;
		const struct patch *patch = &patches.items[site->patch];
		REQUIRE(patch->start <= site->address && site->address + site->must_move <= patch->end);
		build(code, patch, site->address);
	}
}
