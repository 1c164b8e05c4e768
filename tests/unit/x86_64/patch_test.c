/* What the patcher decides, from bytes. */
#include "arch/analysis/code_map.h"
#include "arch/x86_64/code_detail.h"
#include "sample.h"

#define AT(offset) (SAMPLE_BASE + (offset))

struct verdict {
	const char *refusal;
	struct patch patch;
};

static struct verdict judge(struct code *code, uint64_t address)
{
	struct patch_site site = { .address = address };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, &site, 1, &patches);
	return site.refusal ? (struct verdict){ .refusal = site.refusal }
			    : (struct verdict){ "", patches.items[site.patch] };
}

#define assert_refused(code, offset, text) assert_non_null(strstr(judge(code, AT(offset)).refusal, text))

#define assert_patch(code, offset, expected_way, from, to)         \
	do {                                                       \
		struct verdict verdict = judge(code, AT(offset));  \
		assert_string_equal(verdict.refusal, "");          \
		assert_int_equal(verdict.patch.way, expected_way); \
		assert_int_equal(verdict.patch.start, AT(from));   \
		assert_int_equal(verdict.patch.end, AT(to));       \
	} while (0)

static struct code *code_of(const struct sample *sample)
{
	return code_from(sample_description(sample, SAMPLE_BASE));
}

SAMPLE(plain, "push %rbx; mov %edi, %ebx; mov %esi, %edi; mov $1, %eax; pop %rbx; ret", "");

TEST(one_instruction_is_preferred_to_a_window)
{
	scoped_code code = code_of(&plain);
	assert_patch(code, 0, PATCH_WINDOW, 0, 5);
	assert_patch(code, 5, PATCH_INSTRUCTION, 5, 10);
	assert_patch(code, 10, PATCH_INSTRUCTION, 5, 10);
	assert_fails_with(code_check_instruction(code, AT(7)), "0x10005 and 0x1000a");
	assert_fails_with(code_check_instruction(code, AT(700)), "not in the object's code");
	struct patch patch = judge(code, AT(0)).patch;
	scoped_free char *text = patch_describe(code, &patch);
	assert_non_null(strstr(text, "0x10000  push %rbx\n  0x10001  mov %edi, %ebx"));
}

TEST(every_kind_of_target_ends_a_window)
{
	struct code_description pointed = sample_description(&plain, SAMPLE_BASE);
	struct code_description landed = sample_description(&plain, SAMPLE_BASE);
	struct code_description named = sample_description(&plain, SAMPLE_BASE);
	vec_push(&pointed.pointers, AT(3));
	vec_push(&landed.landing_pads, (struct code_edge){ AT(0), AT(3) });
	vec_push(&named.extents, (struct code_extent){ EXTENT_FUNCTION, AT(3), AT(3) });
	struct code_description all[] = { pointed, landed, named };
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		scoped_code code = code_from(all[i]);
		assert_refused(code, 0, "no room");
	}
}

SAMPLE(stored, "push %rbx; mov %edi, %ebx; mov %esi, %edi; pop %rbx; ret", ".quad 0x10003");

TEST(a_word_of_data_is_a_target_only_at_a_fixed_address)
{
	struct code_description description = sample_description(&stored, SAMPLE_BASE);
	description.has_fixed_address = true;
	scoped_code fixed = code_from(description);
	scoped_code movable = code_of(&stored);
	assert_refused(fixed, 0, "no room");
	assert_patch(movable, 0, PATCH_WINDOW, 0, 5);
}

SAMPLE(lone_return, "ret; .fill 15, 1, 0xcc", "");

TEST(a_function_of_one_byte_runs_on_into_padding)
{
	scoped_code code = code_of(&lone_return);
	assert_patch(code, 0, PATCH_INSTRUCTION, 0, 5);
	assert_refused(code, 1, "padding that never runs");
}

SAMPLE(live_nops,
       "xor %eax, %eax; 1: dec %edi; .fill 20, 1, 0x90; jne 1b; call *%rsi; .fill 20, 1, 0x90; ret", "");
SAMPLE(one_room, "xor %eax, %eax; 1: inc %eax; 2: dec %edi; je 1b; js 2b; ret; .fill 9, 1, 0x90", "");

TEST(short_jumps_take_only_dead_padding_and_each_piece_once)
{
	scoped_code live = code_of(&live_nops);
	assert_int_not_equal(judge(live, AT(0)).patch.host.end, 0);
	scoped_code code = code_of(&one_room);
	assert_patch(code, 0, PATCH_SHORT_JUMP, 0, 2);
	assert_patch(code, 2, PATCH_SHORT_JUMP, 2, 4);
	struct patch_site sites[] = { { .address = AT(0) }, { AT(2), .needs_write = true } };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, sites, 2, &patches);
	assert_int_equal(patches.count, 1);
	assert_int_equal(patches.items[0].island, AT(11));
	assert_non_null(sites[1].refusal);
}

SAMPLE(crowded, "call *%rax; call *%rax; call *%rax; .rept 3; mov $1, %eax; .endr; ret", "");

TEST(with_no_padding_one_short_jump_leads_into_a_window)
{
	scoped_code code = code_of(&crowded);
	struct patch_site sites[] = { { .address = AT(0) }, { .address = AT(2) } };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, sites, 2, &patches);
	assert_int_equal(patches.count, 2);
	const struct patch *host = &patches.items[1];
	assert_int_equal(host->start, AT(6));
	assert_int_equal(host->end, AT(16));
	assert_int_equal(patches.items[0].host.start, host->start);
	assert_int_equal(patches.items[0].island, AT(11));
	assert_null(sites[0].refusal);
	assert_non_null(sites[1].refusal);
}

SAMPLE(cornered, "test %edi, %edi; je 1f; mov $1, %eax; 1: ret", "");

TEST(a_site_with_no_room_has_a_detour_only_if_every_way_in_is_known)
{
	scoped_code code = code_of(&cornered);
	assert_patch(code, 9, PATCH_DETOUR, 9, 9);
	struct patch patch = judge(code, AT(9)).patch;
	scoped_free char *text = patch_describe(code, &patch);
	assert_non_null(strstr(text, "0x10002  jz 0x10009\n  0x10004  mov $0x01, %eax"));

	struct code_description description = sample_description(&cornered, SAMPLE_BASE);
	vec_push(&description.pointers, AT(9));
	scoped_code pointed = code_from(description);
	assert_refused(pointed, 9, "address taken");
}

SAMPLE(returned_to, "test %edi, %edi; je 1f; mov $1, %eax; call *%rsi; 1: ret", "");

TEST(no_detour_catches_a_return_from_a_call)
{
	scoped_code code = code_of(&returned_to);
	assert_refused(code, 11, "a call returns there");
}

SAMPLE(before_gap, "ret", ".quad 0");

TEST(a_gap_between_sections_is_padding)
{
	struct code_description description = sample_description(&before_gap, SAMPLE_BASE);
	vec_push(&description.gaps, (struct code_range){ AT(1), AT(8) });
	scoped_code with_gap = code_from(description);
	scoped_code without = code_of(&before_gap);
	assert_patch(with_gap, 0, PATCH_INSTRUCTION, 0, 5);
	assert_refused(without, 0, "no room");
}

SAMPLE(before_zeroes, "ret; .fill 15, 1, 0; ret", "");

TEST(zeroes_that_align_a_function_are_padding)
{
	for (int is_data = 0; is_data < 2; is_data++) {
		struct code_description description = sample_description(&before_zeroes, SAMPLE_BASE);
		description.extents.items[0] = (struct code_extent){ EXTENT_FUNCTION, AT(0), AT(1) };
		description.extents.items[1] = (struct code_extent){ EXTENT_FUNCTION, AT(16), AT(17) };
		if (is_data)
			vec_push(&description.pointers, AT(8));
		scoped_code code = code_from(description);
		assert_int_equal(*judge(code, AT(0)).refusal != 0, is_data);
	}
}

SAMPLE(half_dead, "xor %eax, %eax; ret; nopl 0x100(%rax); nopl (%rax); inc %eax; ret", "");

TEST(no_window_begins_in_dead_padding)
{
	struct code_description description = sample_description(&half_dead, SAMPLE_BASE);
	vec_push(&description.pointers, AT(11));
	vec_push(&description.pointers, AT(13));
	scoped_code code = code_from(description);
	assert_patch(code, 10, PATCH_SHORT_JUMP, 10, 13);
}

SAMPLE(five_moves, ".rept 5; mov $1, %eax; .endr; ret", "");

TEST(a_restartable_sequence_and_the_instruction_before_it_stay)
{
	struct code_description description = sample_description(&five_moves, SAMPLE_BASE);
	vec_push(&description.pinned, (struct code_range){ AT(10), AT(20) });
	scoped_code code = code_from(description);
	assert_patch(code, 5, PATCH_INSTRUCTION, 0, 5);
	assert_refused(code, 10, "restartable sequence");
	assert_refused(code, 15, "restartable sequence");
	assert_patch(code, 20, PATCH_INSTRUCTION, 20, 25);
}

SAMPLE(signal_return, "nopl 0(%rax, %rax, 1); mov $15, %rax; syscall", "");

TEST(the_return_from_signal_handlers_stays)
{
	struct code_description description = sample_description(&signal_return, SAMPLE_BASE);
	uint64_t end = description.extents.items[0].end;
	description.extents.items[0] = (struct code_extent){ EXTENT_SIGNAL_FRAME, end - 10, end };
	description.extents.count = 1;
	scoped_code code = code_from(description);
	assert_refused(code, end - 9 - SAMPLE_BASE, "signal handlers");
	assert_refused(code, end - 2 - SAMPLE_BASE, "signal handlers");
	assert_non_null(code_entry_refusal(code, end - 9));
}

SAMPLE(calls, "mov %edi, %eax; mov %rsi, %rdi; call 1f; call *%rax; ud2; 1: ret", "");

TEST(a_call_moves_only_when_nothing_else_will_do)
{
	scoped_code code = code_of(&calls);
	assert_patch(code, 5, PATCH_WINDOW, 0, 5);
	assert_patch(code, 10, PATCH_SHORT_JUMP, 10, 12);
	assert_refused(code, 12, "cannot be moved");
}

SAMPLE(syscalls,
       "mov $56, %r9d; test %edi, %edi; je 1f; inc %esi; 1: mov %r9d, %eax; syscall\n"
       "mov $1, %eax; test %edi, %edi; je 2f; mov $2, %eax; 2: syscall\n"
       "syscall; xor %eax, %eax; mov $58, %al; syscall; test %rax, %rax; je 3f; ret; 3: syscall\n"
       "mov %rdi, %rax; syscall; ret",
       "");

TEST(a_system_call_has_a_number_only_if_every_path_agrees)
{
	const int64_t wanted[] = { 56, SYSCALL_UNKNOWN, SYSCALL_UNKNOWN, 58, 0, SYSCALL_UNKNOWN };
	scoped_code code = code_of(&syscalls);
	const struct code_syscall *found;
	size_t count;
	code_syscalls(code, &found, &count);
	assert_int_equal(count, COUNT_OF(wanted));
	for (size_t i = 0; i < count; i++)
		assert_int_equal(found[i].number, wanted[i]);
}

SAMPLE(orphan, "jmp *%rdi; inc %eax; inc %eax; inc %eax; ret", "");

TEST(code_that_nothing_is_seen_to_reach_shows_that_targets_are_missing)
{
	scoped_code code = code_of(&orphan);
	assert_refused(code, 2, "targets are unknown");
}

SAMPLE(with_data, "lea 1f(%rip), %rax; jmp 2f; 1: .byte 0x0f, 0x05, 0x90, 0x90; 2: xor %eax, %eax; ret", "");

TEST(undescribed_bytes_are_code_only_where_code_leads)
{
	struct code_description description = sample_description(&with_data, SAMPLE_BASE);
	description.extents.items[0].end = description.extents.items[1].end = AT(9);
	scoped_code code = code_from(description);
	assert_fails_with(code_check_instruction(code, AT(9)), "padding or data");
	assert_ok(code_check_instruction(code, AT(13)));
}

/* Four functions of 16 bytes, a stub of the linker with the prefix "bnd", and a slot. */
SAMPLE(leaving,
       "0: je 1f; js 2f + 1; jp 4f; jc 3f; jmp *8(%rdi, %r8, 4); .balign 16, 0x90\n"
       "1: ret; .balign 16, 0x90; 2: push %rax; ret; .balign 16, 0x90\n"
       "3: call 5f; 6: pause; jmp 6b; 5: mov %r11, (%rsp); ret; .balign 16, 0x90; 4: endbr64; .byte 0xf2; "
       "jmp "
       "*9f(%rip); "
       ".balign 16, 0x90",
       "9: .quad 0");

TEST(every_way_out_is_found)
{
	struct code_description description = sample_description(&leaving, SAMPLE_BASE);
	description.extents.count = 0;
	for (uint64_t start = AT(0); start < AT(64); start += 16)
		vec_push(&description.extents, (struct code_extent){ EXTENT_FUNCTION, start, start + 16 });
	vec_push(&description.plt, (struct code_range){ AT(64), AT(80) });
	scoped_code code = code_from(description);
	const struct code_function *function;
	assert_ok(code_function_at(code, AT(0), &function));
	const struct code_exit wanted[] = {
		{ EXIT_JUMP, AT(0), AT(16), .is_conditional = true },
		{ EXIT_SLOT, AT(4), AT(80), .is_conditional = true },
		{ EXIT_INDIRECT, .address = AT(6), .is_conditional = true },
		{ EXIT_INDIRECT, .address = AT(8) },
		{ EXIT_RETURN, .address = AT(33) },
	};
	assert_int_equal(function->part_count, 2);
	assert_int_equal(function->exit_count, COUNT_OF(wanted));
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		const struct code_exit *exit = &function->exits[i];
		struct program_facts facts;
		assert_int_equal(exit->kind, wanted[i].kind);
		assert_int_equal(exit->address, wanted[i].address);
		assert_int_equal(exit->target, wanted[i].target);
		assert_int_equal(exit->is_conditional, wanted[i].is_conditional);
		if (exit->kind != EXIT_RETURN)
			assert_ok(program_check(exit->destination, 1, &facts));
	}
	assert_int_equal(function->exits[2].destination.ops[0].index, 11);
	assert_fails_with(code_function_at(code, AT(64), &function), "stub of the linker");
	assert_fails_with(code_function_at(code, AT(2), &function), "not entered by a call");
}

static void fill_randomly(uint8_t *bytes, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(hash_number(seed, i) >> 24);
}

TEST(remembered_shapes_agree_with_zydis)
{
	static uint8_t bytes[200000];
	fill_randomly(bytes, sizeof(bytes), 1);
	scoped_code code = code_of(&(struct sample){ bytes, bytes + 1, bytes + sizeof(bytes) });
	for (uint64_t address = AT(0); address < AT(sizeof(bytes)); address++) {
		struct instruction instruction;
		struct detail detail;
		bool is_valid = detail_decode(code, address, &detail);
		assert_int_equal(code_decode(code, address, &instruction), is_valid);
		if (!is_valid || (instruction.traits & TRAIT_IMMOVABLE))
			continue;
		assert_int_equal(instruction.end - address, detail.instruction.length);
		assert_int_equal(instruction.displacement, detail.instruction.raw.disp.value);
		assert_int_equal((instruction.traits & TRAIT_RELATIVE) || instruction.flow == FLOW_CALL ||
					 instruction_is_direct_jump(&instruction),
				 (detail.instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0);
	}
}

static void patch_everything(struct code *code, size_t size)
{
	scoped_free struct patch_site *sites = xalloc(size, sizeof(*sites));
	scoped_vec patch_list patches = { 0 };
	for (size_t i = 0; i < size; i++) {
		const struct code_function *function;
		sites[i].address = AT(i);
		error_drop(code_function_at(code, AT(i), &function));
	}
	patch_choose(code, sites, size, &patches);
	vec_for_each(patch, &patches) {
		struct trampoline trampoline;
		if (patch->way == PATCH_DETOUR)
			continue;
		assert_true(patch == patches.items || patch[-1].end <= patch->start);
		trampoline_build(code, &(struct trampoline_request){ .patch = patch }, &trampoline);
		assert_int_equal(trampoline.points.items[0].address, patch->start);
		trampoline_deinit(&trampoline);
	}
	const struct code_syscall *found;
	code_syscalls(code, &found, &size);
}

TEST(random_bytes_give_patches_that_do_not_overlap)
{
	uint8_t bytes[1024];
	for (uint64_t seed = 0; seed < 300; seed++) {
		fill_randomly(bytes, sizeof(bytes), seed);
		struct code_description description = sample_description(
			&(struct sample){ bytes, bytes + 900, bytes + sizeof(bytes) }, SAMPLE_BASE);
		description.has_fixed_address = seed % 2;
		description.is_large = seed % 3 == 0;
		description.extents.count = 0;
		for (uint64_t i = 0; i < 30; i++) {
			uint64_t random = hash_number(~seed, i);
			uint64_t start = AT(random % 1000);
			vec_push(&description.extents, (struct code_extent){ (random >> 20) % 4, start,
									     start + (random >> 30) % 64 });
		}
		scoped_code code = code_from(description);
		patch_everything(code, sizeof(bytes));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_instruction_is_preferred_to_a_window),
		cmocka_unit_test(every_kind_of_target_ends_a_window),
		cmocka_unit_test(a_word_of_data_is_a_target_only_at_a_fixed_address),
		cmocka_unit_test(a_function_of_one_byte_runs_on_into_padding),
		cmocka_unit_test(short_jumps_take_only_dead_padding_and_each_piece_once),
		cmocka_unit_test(with_no_padding_one_short_jump_leads_into_a_window),
		cmocka_unit_test(a_site_with_no_room_has_a_detour_only_if_every_way_in_is_known),
		cmocka_unit_test(no_detour_catches_a_return_from_a_call),
		cmocka_unit_test(a_gap_between_sections_is_padding),
		cmocka_unit_test(zeroes_that_align_a_function_are_padding),
		cmocka_unit_test(no_window_begins_in_dead_padding),
		cmocka_unit_test(a_restartable_sequence_and_the_instruction_before_it_stay),
		cmocka_unit_test(the_return_from_signal_handlers_stays),
		cmocka_unit_test(a_call_moves_only_when_nothing_else_will_do),
		cmocka_unit_test(a_system_call_has_a_number_only_if_every_path_agrees),
		cmocka_unit_test(code_that_nothing_is_seen_to_reach_shows_that_targets_are_missing),
		cmocka_unit_test(undescribed_bytes_are_code_only_where_code_leads),
		cmocka_unit_test(every_way_out_is_found),
		cmocka_unit_test(remembered_shapes_agree_with_zydis),
		cmocka_unit_test(random_bytes_give_patches_that_do_not_overlap),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
