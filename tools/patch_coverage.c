/* Reports how much of an object can be patched, and lists instructions for tests to probe. */
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "arch/analysis/padding.h"
#include "arch/analysis/partial_scan.h"
#include "arch/patch.h"
#include "resolve/code/object_code.h"

#define WAY_COUNT (PATCH_DETOUR + 1)

static const char usage[] =
	"usage: patch-coverage OBJECT...                    the shares that can be patched, each site alone\n"
	"       patch-coverage --sample N [--seed S] OBJECT N random instructions that can be patched "
	"together\n"
	"       patch-coverage --function NAME OBJECT       each instruction of a function, with its "
	"verdict\n"
	"       patch-coverage --exits NAME OBJECT          the ways out of a function\n"
	"       patch-coverage --syscalls OBJECT            each system call, its number and its verdicts\n"
	"       patch-coverage --targets OBJECT             each instruction that is kept out of windows\n"
	"       patch-coverage --excerpts N [--seed S] OBJECT\n"
	"                                                   where excerpts around N random instructions "
	"miss something\n";

static const char *const way_names[WAY_COUNT] = { "instruction", "window", "short jump", "detour" };

typedef VEC(struct patch_site) site_list;

struct reason {
	char *text;
	size_t count;
};

struct tally {
	size_t total;
	size_t served;
	size_t ways[WAY_COUNT];
	VEC(struct reason) reasons;
};

static void tally_refusal(struct tally *tally, const char *text)
{
	tally->total++;
	/* Messages that differ only in an address are one reason. */
	const char *address = strstr(text, " at 0x");
	scoped_free char *general = xstrndup(text, address ? (size_t)(address - text) : strlen(text));
	vec_for_each(reason, &tally->reasons) {
		if (!strcmp(reason->text, general)) {
			reason->count++;
			return;
		}
	}
	vec_push(&tally->reasons, (struct reason){ take(general), 1 });
}

/* The refusal of the site alone, else NULL and the way. */
static const char *judge(struct code *code, uint64_t address, enum patch_way *way)
{
	struct patch_site site = { .address = address };
	scoped_vec patch_list patches = { 0 };
	patch_choose(code, &site, 1, &patches);
	if (!site.refusal)
		*way = patches.items[site.patch].way;
	return site.refusal;
}

static void tally_site(struct tally *tally, struct code *code, uint64_t address)
{
	enum patch_way way;
	const char *refusal = judge(code, address, &way);
	if (refusal) {
		tally_refusal(tally, refusal);
		return;
	}
	tally->total++;
	tally->served++;
	tally->ways[way]++;
}

static int compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct patch_site *)a)->address, ((const struct patch_site *)b)->address);
}

static void choose(struct code *code, site_list *sites)
{
	scoped_vec patch_list patches = { 0 };
	vec_sort(sites, compare_sites);
	patch_choose(code, sites->items, sites->count, &patches);
}

static void tally_function(struct tally *tally, struct code *code, uint64_t entry)
{
	const struct code_function *function;
	scoped_error struct error *error = code_function_at(code, entry, &function);
	if (error) {
		tally_refusal(tally, error->message);
		return;
	}
	scoped_vec site_list sites = { 0 };
	vec_push(&sites, (struct patch_site){ .address = entry });
	for (const struct code_exit *exit = function->exits; exit < function->exits + function->exit_count;
	     exit++) {
		bool must_move = code_exit_must_move(exit);
		if (exit->address == entry)
			sites.items[0].must_move |= must_move;
		else if (exit->address == vec_last(&sites)->address)
			vec_last(&sites)->must_move |= must_move;
		else
			vec_push(&sites,
				 (struct patch_site){ .address = exit->address, .must_move = must_move });
	}
	choose(code, &sites);
	vec_for_each(site, &sites) {
		if (site->refusal) {
			tally_refusal(tally, site->refusal);
			return;
		}
	}
	tally->total++;
	tally->served++;
}

static int compare_reasons(const void *a, const void *b)
{
	return COMPARE(((const struct reason *)b)->count, ((const struct reason *)a)->count);
}

static double share(size_t part, size_t total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}

static void tally_finish(struct tally *tally, const char *title)
{
	printf("  %-13s %6.2f%% (%zu of %zu)", title, share(tally->served, tally->total), tally->served,
	       tally->total);
	for (size_t way = 0; way < WAY_COUNT; way++) {
		if (tally->ways[way])
			printf(", %s %.1f%%", way_names[way], share(tally->ways[way], tally->total));
	}
	putchar('\n');
	vec_sort(&tally->reasons, compare_reasons);
	vec_for_each(reason, &tally->reasons) {
		printf("    %7zu  %s\n", reason->count, reason->text);
		free(reason->text);
	}
	vec_deinit(&tally->reasons);
}

/* Those of known functions but the linker's stubs. Returns how many more are padding that never runs. */
static size_t list_instructions(const struct code *code, address_list *addresses)
{
	size_t padding = 0;
	vec_for_each(region, &code->regions) {
		if (code_is_plt(code, region->start))
			continue;
		for (struct instruction at = { .end = region->start }; code_next(code, region->end, &at);) {
			if (padding_holds(code, at.address))
				padding++;
			else
				vec_push(addresses, at.address);
		}
	}
	return padding;
}

static void print_shares(struct code *code, const char *path)
{
	struct tally entries = { 0 };
	struct tally functions = { 0 };
	struct tally instructions = { 0 };
	scoped_vec address_list addresses = { 0 };
	size_t padding = list_instructions(code, &addresses);
	vec_for_each(address, &addresses) {
		tally_site(&instructions, code, *address);
		const struct region *region = code_region_at(code, *address);
		bool may_be_entry = code_has(code, MARK_ENTRY, *address) ||
				    (region->start == *address && !region->is_discovered);
		if (may_be_entry && !code_entry_refusal(code, *address)) {
			tally_site(&entries, code, *address);
			tally_function(&functions, code, *address);
		}
	}
	printf("%s\n", path);
	tally_finish(&entries, "entries");
	tally_finish(&functions, "with exits");
	tally_finish(&instructions, "instructions");
	printf("  not counted: %zu instructions of padding that never runs\n", padding);
}

static struct error *print_sample(struct code *code, size_t wanted, uint64_t seed)
{
	scoped_vec address_list addresses = { 0 };
	scoped_vec site_list sites = { 0 };
	list_instructions(code, &addresses);
	for (size_t kept = SIZE_MAX; kept != wanted;) {
		while (sites.count < wanted) {
			if (!addresses.count)
				return error_new(ERROR_USAGE, "fewer than %zu instructions can be patched",
						 wanted);
			uint64_t *drawn =
				&addresses.items[hash_number(seed, addresses.count) % addresses.count];
			vec_push(&sites, (struct patch_site){ .address = *drawn });
			*drawn = addresses.items[--addresses.count];
		}
		choose(code, &sites);
		kept = 0;
		vec_for_each(site, &sites) {
			if (!site->refusal)
				sites.items[kept++] = *site;
		}
		sites.count = kept;
	}
	vec_for_each(site, &sites)
		printf("0x%" PRIx64 "\n", site->address);
	return NULL;
}

static struct error *find_entry(struct object *object, struct code *code, const char *name, uint64_t *entry)
{
	const struct symbol *symbol = object_find_symbol(object, name, NULL);
	if (!symbol && strncmp(name, "0x", 2) != 0)
		return error_new(ERROR_NOT_FOUND, "no function '%s' in %s", name, object_path(object));
	*entry = symbol ? symbol->address : strtoull(name, NULL, 16);
	return code_check_instruction(code, *entry);
}

static void print_function(struct code *code, uint64_t entry)
{
	uint64_t end = code_region_at(code, entry)->end;
	for (struct instruction at = { .end = entry }; code_next(code, end, &at);) {
		enum patch_way way;
		const char *refusal = judge(code, at.address, &way);
		scoped(buffer_deinit) struct buffer text = { 0 };
		instruction_format(&at, code_bytes(code, at.address, at.end - at.address), &text);
		printf("0x%" PRIx64 "\t%s%s\t%s\n", at.address, refusal ? "refused: " : "",
		       refusal ? refusal : way_names[way], buffer_text(&text));
	}
}

static struct error *print_exits(struct code *code, uint64_t entry)
{
	static const char *const kinds[] = { "return", "jump", "slot", "indirect", "loop" };
	const struct code_function *function;
	TRY(code_function_at(code, entry, &function));
	for (size_t i = 0; i < function->part_count; i++)
		printf("0x%" PRIx64 "\tpart\t0x%" PRIx64 "\n", function->parts[i].start,
		       function->parts[i].end);
	for (const struct code_exit *exit = function->exits; exit < function->exits + function->exit_count;
	     exit++)
		printf("0x%" PRIx64 "\t%s\t0x%" PRIx64 "\n", exit->address, kinds[exit->kind], exit->target);
	return NULL;
}

/* All at once, each with the instruction after it. */
static void print_syscalls(struct code *code)
{
	const struct code_syscall *syscalls;
	size_t count;
	scoped_vec site_list sites = { 0 };
	code_syscalls(code, &syscalls, &count);
	for (size_t i = 0; i < count; i++) {
		if (!i || syscalls[i - 1].next != syscalls[i].address)
			vec_push(&sites, (struct patch_site){ .address = syscalls[i].address });
		vec_push(&sites, (struct patch_site){ .address = syscalls[i].next });
	}
	choose(code, &sites);
	const struct patch_site *site = sites.items;
	for (size_t i = 0; i < count; i++) {
		while (site->address != syscalls[i].address)
			site++;
		printf("0x%" PRIx64 "\t%" PRId64 "\t%s\t%s\n", site->address, syscalls[i].number,
		       site[0].refusal ?: "ok", site[1].refusal ?: "ok");
	}
}

static void print_targets(const struct code *code)
{
	vec_for_each(region, &code->regions) {
		for (struct instruction at = { .end = region->start }; code_next(code, region->end, &at);) {
			if (code_is_target(code, at.address) || region->is_opaque)
				printf("0x%" PRIx64 "\t%s\n", at.address,
				       region->is_opaque ? "opaque" : "target");
		}
	}
}

/* Prints each way in which the excerpt would allow a patch near the address that the whole would not. */
static void compare_marks(const struct code *whole, const struct code *excerpt, uint64_t address)
{
	for (uint64_t at = address - MIN(address, MACHINE_SHORT_JUMP_BACK);
	     at < address + MACHINE_SHORT_JUMP_FORWARD; at++) {
		if (!code_has(excerpt, MARK_START, at))
			continue;
		bool is_opaque = code_region_at(excerpt, at)->is_opaque;
		const char *missed =
			!code_has(whole, MARK_START, at) ? "no instruction"
			: code_has(whole, MARK_PINNED, at) && !code_has(excerpt, MARK_PINNED, at) ? "fixed"
			: code_has(whole, MARK_ADDRESS_TAKEN, at) && code_has(whole, MARK_ENTRY, at) &&
					!code_has(excerpt, MARK_ADDRESS_TAKEN, at)
				? "taken"
			: is_opaque						    ? NULL
			: code_region_at(whole, at)->is_opaque			    ? "opaque"
			: code_is_target(whole, at) && !code_is_target(excerpt, at) ? "target"
										    : NULL;
		if (missed)
			printf("0x%" PRIx64 "\t%s\n", at, missed);
	}
}

static bool has_same_exits(struct code *whole, struct code *excerpt, uint64_t entry)
{
	const struct code_function *right;
	const struct code_function *found;
	if (error_drop(code_function_at(whole, entry, &right)))
		return true;
	if (error_drop(code_function_at(excerpt, entry, &found)) || found->exit_count != right->exit_count ||
	    found->sharer_count != right->sharer_count)
		return false;
	for (size_t i = 0; i < right->exit_count; i++) {
		if (found->exits[i].address != right->exits[i].address ||
		    found->exits[i].kind != right->exits[i].kind)
			return false;
	}
	return true;
}

static struct error *compare_excerpts(struct object *object, struct code *whole, size_t count, uint64_t seed)
{
	size_t compared = 0;
	for (size_t i = 0; i < count && whole->regions.count; i++) {
		const struct region *region =
			&whole->regions.items[hash_number(seed, i) % whole->regions.count];
		uint64_t address = region->start + hash_number(~seed, i) % (region->end - region->start);
		struct code_description description;
		scoped(code_destroy_at) struct code *excerpt = NULL;
		TRY(object_describe_code(object, &description));
		description.is_large = true;
		TRY(code_create(&description, &excerpt));
		code_examine_at(excerpt, address);
		compare_marks(whole, excerpt, address);
		if (!has_same_exits(whole, excerpt, region->start))
			printf("0x%" PRIx64 "\texits\n", region->start);
		compared += !excerpt->is_whole;
	}
	printf("%zu\tcompared\n", compared);
	return NULL;
}

struct request {
	int mode; /* the option's letter, or 0 */
	const char *argument;
	uint64_t seed;
};

static struct error *report(const struct request *request, const char *path)
{
	scoped(object_destroy_at) struct object *object = NULL;
	struct code *code;
	uint64_t entry = 0;
	TRY(object_open(path, &object));
	TRY(object_code(object, &code));
	if (request->mode == 'f' || request->mode == 'e')
		TRY(find_entry(object, code, request->argument, &entry));
	else if (request->mode != 'y')
		code_examine_all(code);
	switch (request->mode) {
	case 'x':
		return compare_excerpts(object, code, strtoull(request->argument, NULL, 0), request->seed);
	case 'n':
		return print_sample(code, strtoull(request->argument, NULL, 0), request->seed);
	case 'e':
		return print_exits(code, entry);
	case 'f':
		print_function(code, entry);
		return NULL;
	case 'y':
		print_syscalls(code);
		if (!object_syscalls(object)->is_complete)
			say("%s may enter the kernel in other ways too, which rules out direct reads", path);
		return NULL;
	case 't':
		print_targets(code);
		return NULL;
	default:
		print_shares(code, path);
		return NULL;
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "sample", required_argument, NULL, 'n' },   { "seed", required_argument, NULL, 's' },
		{ "function", required_argument, NULL, 'f' }, { "exits", required_argument, NULL, 'e' },
		{ "syscalls", no_argument, NULL, 'y' },	      { "targets", no_argument, NULL, 't' },
		{ "excerpts", required_argument, NULL, 'x' }, { 0 },
	};
	struct request request = { 0 };
	for (int option;
	     request.mode != '?' && (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 's') {
			request.seed = strtoull(optarg, NULL, 0);
		} else {
			request.mode = option;
			request.argument = optarg;
		}
	}
	if (request.mode == '?' || optind == argc) {
		fputs(usage, stderr);
		return EXIT_FAILURE;
	}
	for (int i = optind; i < argc; i++) {
		if (error_report(report(&request, argv[i])))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
