/* Runs patched code. What it should give, and how often each instruction runs, comes from single-stepping it.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "arch/analysis/padding.h"
#include "sample.h"

#define PAGE 4096
#define TEXT_SIZE (2 * PAGE)
#define STUB_SIZE 16
#define INPUT_COUNT 9

/* One mapping, so that everything is in reach of everything else. Each array is by offset in `text`. */
static struct stage {
	uint8_t text[TEXT_SIZE];
	uint64_t counts[STUB_ON_TAKEN + 1][TEXT_SIZE];
	uint8_t generated[16 * PAGE];
} * stage;

static size_t generated_size;
static uint64_t stepped[TEXT_SIZE];
static uint64_t stepped_taken[TEXT_SIZE];
static struct code *stepped_code;

static uint64_t bias(void)
{
	return (uint64_t)stage->text - SAMPLE_BASE;
}

static void on_step(int signal __attribute__((unused)), siginfo_t *info __attribute__((unused)),
		    void *context)
{
	static uint64_t last = UINT64_MAX;
	uint64_t offset =
		(uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (uint64_t)stage->text;
	struct instruction before;
	if (offset < TEXT_SIZE)
		stepped[offset]++;
	if (last < TEXT_SIZE && code_decode(stepped_code, SAMPLE_BASE + last, &before) &&
	    before.end != SAMPLE_BASE + offset)
		stepped_taken[last]++;
	last = offset;
}

/* Calls `function` with the trap flag set. */
uint64_t call_stepping(uint64_t input, const void *function);
__asm__("call_stepping: pushf; orw $0x100, (%rsp); popf; call *%rsi; pushf; andw $~0x100, (%rsp); popf; ret");

static uint8_t *generate(size_t size)
{
	uint8_t *place = stage->generated + generated_size;
	generated_size += ALIGN_UP(size, FRAGMENT_ALIGNMENT);
	assert_true(generated_size <= sizeof(stage->generated));
	return place;
}

/* pushf; incq COUNT(%rip); popf; ret */
static struct stub_call counting_call(uint64_t site, enum stub_moment moment)
{
	uint8_t *stub = generate(STUB_SIZE);
	int32_t distance = (int32_t)((uint8_t *)&stage->counts[moment][site - SAMPLE_BASE] - (stub + 8));
	memcpy(stub, (uint8_t[]){ 0x9c, 0x48, 0xff, 0x05, 0, 0, 0, 0, 0x9d, 0xc3 }, 10);
	memcpy(stub + 4, &distance, sizeof(distance));
	return (struct stub_call){ site, moment, (uint64_t)stub };
}

static void load(const struct sample *sample, uint64_t base)
{
	memset(stage, 0, offsetof(struct stage, generated));
	memcpy(stage->text + (base - SAMPLE_BASE), sample->start, (size_t)(sample->end - sample->start));
	generated_size = 0;
}

/* Returns the run-time address of the trampoline's `after_entry`. */
static uint64_t install(struct code *code, const struct trampoline_request *request)
{
	struct trampoline trampoline;
	trampoline_build(code, request, &trampoline);
	uint8_t *place = generate(trampoline.fragment.code.size);
	assert_true(fragment_place(&trampoline.fragment, (uint64_t)place, place));
	assert_int_equal(trampoline.resume_fixup % 4, 0);
	struct patch_write writes[2];
	size_t count = patch_writes(request->patch, bias(), (uint64_t)place, writes);
	assert_int_equal(!count, request->patch->way == PATCH_DETOUR);
	/* Whatever still runs in a window traps. */
	memset((void *)(request->patch->start + bias()), 0xf4, request->patch->end - request->patch->start);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(writes[i].address / PAGE, (writes[i].address + writes[i].size - 1) / PAGE);
		memcpy((void *)writes[i].address, writes[i].bytes, writes[i].size);
	}
	uint64_t after_entry = (uint64_t)place + trampoline.after_entry;
	trampoline_deinit(&trampoline);
	return after_entry;
}

static uint64_t run(uint64_t base, uint64_t input)
{
	return ((uint64_t(*)(uint64_t))(base + bias()))(input);
}

typedef VEC(struct patch_site) site_list;

static void probe(struct code *code, site_list *sites)
{
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, sites->items, sites->count, &patches);
	scoped(map_deinit) struct map detours = { 0 };
	for (size_t i = patches.count; i-- > 0;) {
		bool is_detour = patches.items[i].way == PATCH_DETOUR;
		scoped_vec VEC(struct stub_call) calls = { 0 };
		assert_true(!i || is_detour || patches.items[i - 1].end <= patches.items[i].start);
		vec_for_each(site, sites) {
			if (site->refusal || site->patch != i)
				continue;
			vec_push(&calls, counting_call(site->address, STUB_BEFORE));
			if (site->must_move)
				vec_push(&calls, counting_call(site->address, STUB_ON_TAKEN));
		}
		uint64_t start = install(
			code, &(struct trampoline_request){ &patches.items[i], bias(), calls.items,
							    .call_count = calls.count, .detours = &detours });
		if (is_detour)
			map_put(&detours, patches.items[i].start, start);
	}
}

struct trial {
	const struct sample *sample;
	uint64_t base;
	struct code *code;
	uint64_t results[INPUT_COUNT];
};

/* Returns how many sites were refused. */
static size_t check_sites(const struct trial *trial, site_list *sites)
{
	size_t refused = 0;
	load(trial->sample, trial->base);
	probe(trial->code, sites);
	for (uint64_t input = 0; input < INPUT_COUNT; input++)
		assert_int_equal(run(trial->base, input), trial->results[input]);
	vec_for_each(site, sites) {
		uint64_t offset = site->address - SAMPLE_BASE;
		refused += site->refusal != NULL;
		if (site->refusal)
			continue;
		assert_int_equal(stage->counts[STUB_BEFORE][offset], stepped[offset]);
		if (site->must_move)
			assert_int_equal(stage->counts[STUB_ON_TAKEN][offset], stepped_taken[offset]);
	}
	return refused;
}

/* Probes each instruction alone, all at once, and random sets. Returns how many were refused on the way. */
static size_t check_at(const struct sample *sample, uint64_t base)
{
	scoped_code code = stepped_code = code_from(sample_description(sample, base));
	struct trial trial = { sample, base, .code = code };
	load(sample, base);
	memset(stepped, 0, sizeof(stepped));
	memset(stepped_taken, 0, sizeof(stepped_taken));
	for (uint64_t input = 0; input < INPUT_COUNT; input++)
		trial.results[input] = call_stepping(input, (void *)(base + bias()));
	assert_true(stepped[base - SAMPLE_BASE] >= INPUT_COUNT);

	scoped_vec site_list all = { 0 };
	for (struct instruction at = { .end = base }; code_next(code, UINT64_MAX, &at);) {
		if (!padding_holds(code, at.address))
			vec_push(&all,
				 (struct patch_site){ at.address, .must_move = at.flow == FLOW_BRANCH });
	}
	size_t refused = check_sites(&trial, &all);
	for (size_t i = 0; i < all.count; i++)
		refused += check_sites(&trial, &(site_list){ &all.items[i], 1, 1 });
	for (uint64_t seed = 0; seed < 20; seed++) {
		scoped_vec site_list some = { 0 };
		vec_for_each(site, &all) {
			if (hash_number(seed, site->address) % 3 == 0)
				vec_push(&some, *site);
		}
		refused += check_sites(&trial, &some);
	}
	return refused;
}

static void check(const struct sample *sample)
{
	assert_int_equal(check_at(sample, SAMPLE_BASE), 0);
}

#define PADDING ".fill 40, 1, 0x90\n"

SAMPLE(state_sample,
       "mov %rdi, -8(%rsp); mov %rdi, -128(%rsp); xor %eax, %eax; cmp $4, %rdi; adc $7, %rax; std; cld\n"
       "add -8(%rsp), %rax; stc; rcl $1, %rax; add -128(%rsp), %rax; ret\n" PADDING,
       "");

TEST(flags_and_the_red_zone_are_kept)
{
	check(&state_sample);
}

SAMPLE(relative_sample,
       "endbr64; movl $0x1234, 1f(%rip); addb $3, 1f(%rip); addw $0x300, 1f(%rip); imul $77, 1f(%rip), %eax\n"
       "lea 1f(%rip), %rcx; add (%rcx), %eax; pshufd $1, 2f(%rip), %xmm0; movd %xmm0, %edx; add %edx, %eax\n"
       "lock add %edi, 1f(%rip); add 1f(%rip), %eax; ret\n" PADDING,
       "1: .quad 0; .balign 16; 2: .long 1, 20, 300, 4000");

TEST(relative_operands_keep_their_targets)
{
	check(&relative_sample);
}

/* 0xf2 is the prefix "bnd", which newer assemblers refuse. */
SAMPLE(branch_sample,
       "xor %eax, %eax; mov %rdi, %rcx; jrcxz 2f; 1: add %rcx, %rax; loop 1b\n"
       "2: mov %edi, %ecx; bts $40, %rcx; jecxz 3f; mov %edi, %ecx; 4: inc %eax; test $3, %al; loopne 4b\n"
       "3: cmp $5, %edi; .byte 0xf2; jb 5f; add $100, %eax; test $1, %edi; {disp32} jne 5f; .byte 0xf2; jmp "
       "6f\n" PADDING "5: add $1000, %eax; 6: .byte 0xf2; ret\n" PADDING,
       "");

TEST(branches_of_every_form_move)
{
	check(&branch_sample);
}

/* The callee adds up the offsets of the return addresses that it sees. */
SAMPLE(call_sample,
       "0: push %rbx; xor %eax, %eax; call 1f; lea 1f(%rip), %rbx; call *%rbx; mov %rbx, %r11; notrack call "
       "*%r11\n"
       "push %rbx; call *(%rsp); sub $120, %rsp; call *120(%rsp); mov $15, %r9d; call *(%rsp, %r9, 8)\n"
       "add $128, %rsp; mov %rbx, 2f(%rip); call *2f(%rip); lea 2f(%rip), %r8; call *(%r8); addr32 call 1f\n"
       ".byte 0x66, 0x66, 0x48; call 1f; pop %rbx; ret\n" PADDING
       "1: lea 0b(%rip), %rdx; imul $3, %rax; add (%rsp), %rax; sub %rdx, %rax; ret\n" PADDING,
       "2: .quad 0");

TEST(a_moved_call_returns_to_its_own_place)
{
	check(&call_sample);
}

SAMPLE(table_sample,
       "and $3, %edi; lea 9f(%rip), %rdx; movslq (%rdx, %rdi, 4), %rcx; add %rdx, %rcx; xor %eax, %eax\n"
       "notrack jmp *%rcx\n" PADDING "1: inc %eax; 2: inc %eax; 3: inc %eax; 4: inc %eax; ret\n" PADDING,
       "9: .long 1b - 9b, 2b - 9b, 3b - 9b, 4b - 9b");

TEST(cases_that_fall_into_each_other_take_short_jumps)
{
	check(&table_sample);
}

SAMPLE(computed_sample,
       "and $3, %edi; lea 1f(%rip), %rcx; lea (%rcx, %rdi, 2), %rcx; xor %eax, %eax; jmp *%rcx\n"
       "1: inc %eax; inc %eax; inc %eax; inc %eax; add $0x1000, %eax; ret\n" PADDING,
       "");

TEST(a_computed_jump_lands_in_no_window)
{
	assert_int_not_equal(check_at(&computed_sample, SAMPLE_BASE), 0);
}

SAMPLE(overlap_sample,
       "movq $5, -8(%rsp); test $1, %edi; je 1f; lock; 1: add %edi, -8(%rsp); mov -8(%rsp), %rax; "
       "ret\n" PADDING,
       "");

TEST(a_jump_past_a_lock_prefix_still_works)
{
	check(&overlap_sample);
}

SAMPLE(skip_sample,
       "xor %eax, %eax; test $1, %edi; je 1f; add $7, %eax; test $2, %edi; jne 1f; imul %edi, %eax; 1: ret",
       "");

TEST(a_lone_return_with_no_padding_after_it_works)
{
	check_at(&skip_sample, SAMPLE_BASE);
}

TEST(no_write_crosses_a_page)
{
	for (uint64_t before = 1; before < 24; before++) {
		check_at(&state_sample, SAMPLE_BASE + PAGE - before);
		check_at(&table_sample, SAMPLE_BASE + PAGE - before);
	}
}

SAMPLE(cornered_sample,
       "mov %edi, %eax; add $1000, %eax; call 2f; add $1000, %eax; cmp $3, %edi; jb 1f; cmp $5, %edi; "
       "{disp32} je 1f\n"
       "cmp $6, %edi; ja 3f; add $1000, %eax; 1: ret; 2: ret; 3: add $2000, %eax; add $3000, %eax; jmp "
       "2b\n" PADDING,
       "");

TEST(a_site_with_no_room_is_reached_by_a_detour)
{
	check(&cornered_sample);
}

SAMPLE(syscall_sample, "mov $39, %eax; syscall; add $1, %rax; ret\n" PADDING, "");

TEST(a_system_call_is_served_by_the_patch_that_ends_at_it)
{
	scoped_code code = code_from(sample_description(&syscall_sample, SAMPLE_BASE));
	struct patch_site sites[] = { { .address = SAMPLE_BASE + 5 }, { .address = SAMPLE_BASE + 7 } };
	load(&syscall_sample, SAMPLE_BASE);
	probe(code, &(site_list){ sites, 2, 2 });
	assert_int_equal(run(SAMPLE_BASE, 0), getpid() + 1);
	assert_memory_equal(stage->text + 5, "\x0f\x05", 2);
	assert_int_equal(stage->counts[STUB_BEFORE][5], 1);
	assert_int_equal(stage->counts[STUB_BEFORE][7], 1);
}

static void check_loop(const struct sample *sample)
{
	scoped_code code = code_from(sample_description(sample, SAMPLE_BASE));
	const struct code_function *function;
	assert_ok(code_function_at(code, SAMPLE_BASE, &function));
	assert_int_equal(function->exits[0].kind, EXIT_LOOP);
	struct patch_site sites[] = { { .address = SAMPLE_BASE },
				      { function->exits[0].address, .must_move = true } };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, sites, 2, &patches);
	assert_null(sites[1].refusal);

	load(sample, SAMPLE_BASE);
	struct stub_call calls[] = { counting_call(SAMPLE_BASE, STUB_ON_ENTRY),
				     counting_call(SAMPLE_BASE, STUB_BEFORE) };
	struct loop_redirect redirect = { sites[1].address, 0 };
	redirect.to = install(code, &(struct trampoline_request){ &patches.items[0], bias(), calls, 2,
								  &redirect, 1, NULL });
	if (sites[1].patch)
		install(code, &(struct trampoline_request){ &patches.items[1], bias(), NULL, 0, &redirect, 1,
							    NULL });
	run(SAMPLE_BASE, 7);
	assert_int_equal(stage->counts[STUB_ON_ENTRY][0], 1);
	assert_int_equal(stage->counts[STUB_BEFORE][0], 7);
}

SAMPLE(tight_loop, "1: dec %edi; jne 1b; ret\n" PADDING, "");
SAMPLE(long_loop, "1: .fill 40, 1, 0xf8; dec %edi; je 2f; jmp 1b; 2: ret\n" PADDING, "");

TEST(a_loop_to_the_entry_is_no_new_call)
{
	check_loop(&tight_loop);
	check_loop(&long_loop);
}

int main(void)
{
	stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	if (stage == MAP_FAILED ||
	    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO }, NULL))
		return EXIT_FAILURE;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flags_and_the_red_zone_are_kept),
		cmocka_unit_test(relative_operands_keep_their_targets),
		cmocka_unit_test(branches_of_every_form_move),
		cmocka_unit_test(a_moved_call_returns_to_its_own_place),
		cmocka_unit_test(cases_that_fall_into_each_other_take_short_jumps),
		cmocka_unit_test(a_computed_jump_lands_in_no_window),
		cmocka_unit_test(a_jump_past_a_lock_prefix_still_works),
		cmocka_unit_test(a_lone_return_with_no_padding_after_it_works),
		cmocka_unit_test(no_write_crosses_a_page),
		cmocka_unit_test(a_site_with_no_room_is_reached_by_a_detour),
		cmocka_unit_test(a_system_call_is_served_by_the_patch_that_ends_at_it),
		cmocka_unit_test(a_loop_to_the_entry_is_no_new_call),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
