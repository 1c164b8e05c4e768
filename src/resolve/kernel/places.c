/* Places in a kernel that has no DWARF: by its symbols, with what its BTF tells of each function. */
#include <inttypes.h>

#include "base/nearest.h"
#include "resolve/elf/names.h"
#include "resolve/kernel/files.h"
#include "resolve/kernel/image.h"

/* The kernel would take minutes to insert and remove more probes than this. */
#define GLOB_LIMIT 2000

typedef VEC(const struct kernel_symbol *) symbol_list;

static struct error *advise_on_dwarf(const struct kernel_image *image, struct error *error)
{
	scoped_free char *advice =
		image->options->vmlinux ? xstrdup("give -k a vmlinux that has it") : kernel_dwarf_advice();
	return error_hint(error, "%s", advice);
}

struct error *kernel_refuse_lines(const struct kernel_image *image)
{
	return advise_on_dwarf(
		image,
		error_new(ERROR_NOT_FOUND,
			  "source files and lines need the DWARF of %s, and none was found with its build ID",
			  image->module ?: "the kernel"));
}

static struct error *find_variable(const void *context, const char *name, uint64_t *address)
{
	const struct kernel_image *image = context;
	const struct kernel_symbol *symbol =
		image->module ? kernel_symbol_unique(image->symbols, name, image->module) : NULL;
	symbol = symbol ?: kernel_symbol_unique(image->symbols, name, NULL);
	if (symbol) {
		*address = symbol->address;
		return NULL;
	}
	if (kernel_symbol_next(image->symbols, name, NULL))
		return advise_on_dwarf(
			image,
			error_new(
				ERROR_USAGE,
				"the kernel has several symbols named '%s', which only its DWARF tells apart",
				name));
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	vec_for_each(other, &image->symbols->all) {
		if (!other->is_code)
			nearest_offer(&nearest, other->name);
	}
	return nearest_hint(
		&nearest,
		error_new(ERROR_USAGE, "no symbol '%s' in the kernel or its modules%s", name,
			  nearest.count ? "" : ", which lists variables only with CONFIG_KALLSYMS_ALL"));
}

struct prototype *kernel_prototype_create(struct kernel_image *image, const char *module)
{
	struct prototype prototype = { module ?: "vmlinux", .find_symbol = find_variable, .context = image };
	return arena_copy(&image->arena, &prototype, 1, sizeof(prototype));
}

static bool has_namesake(const struct kernel_image *image, const struct kernel_symbol *symbol)
{
	for (const struct kernel_symbol *other = NULL;
	     (other = kernel_symbol_next(image->symbols, symbol->name, other));) {
		if (other->address != symbol->address && other->module == symbol->module && other->is_code)
			return true;
	}
	return false;
}

/* BTF gives a function's prototype as it is in the source, and knows the function only by name. */
static const struct prototype *prototype_function(struct kernel_image *image,
						  const struct kernel_symbol *symbol, uint64_t offset)
{
	struct prototype *prototype = kernel_prototype_create(image, symbol->module);
	struct name_suffix suffix = name_suffix_of(symbol->name);
	const char *lack = "BTF has only parameters, and @NAME:TYPE reads a global variable; other variables "
			   "need the kernel's DWARF";
	prototype->has_address = !image->symbols->hides_addresses;
	prototype->drops_result = suffix.is_clone && !name_keeps_result(symbol->name);
	if (suffix.is_clone || suffix.is_cold)
		lack = "the compiler has changed how this copy of the function is called, so its values need "
		       "the kernel's DWARF";
	else if (has_namesake(image, symbol))
		lack = "several functions have this name, and BTF does not say which it describes; use $arg1 "
		       "and so on, or the kernel's DWARF";
	else if (!btf_reader_knows(image->btf, symbol->module))
		lack = "there is no BTF for it; use $arg1 and so on, or the kernel's DWARF";
	else if (!btf_read_function(image->btf, symbol->module, symbol->name, prototype))
		lack = "BTF does not describe this function; use $arg1 and so on, or the kernel's DWARF";
	else if (offset)
		lack = "BTF tells of parameters only at a function's first instruction; use registers, or "
		       "the kernel's DWARF";
	if (offset) {
		prototype->has_parameters = false;
		prototype->parameter_count = 0;
	}
	scoped_error struct error *advised = advise_on_dwarf(image, error_new(ERROR_NOT_FOUND, "%s", lack));
	prototype->lack = arena_strdup(&image->arena, advised->message);
	return prototype;
}

static struct place_site site_in(struct kernel_image *image, const struct kernel_symbol *symbol,
				 uint64_t offset, bool is_entry)
{
	struct arena *arena = &image->arena;
	struct name_suffix suffix = name_suffix_of(symbol->name);
	const char *label =
		is_entry ? symbol->name : arena_format(arena, "%s+0x%" PRIx64, symbol->name, offset);
	return (struct place_site){
		symbol->address + offset,
		.view = -1,
		.function = suffix.is_cold ? 0 : symbol->address,
		.is_entry = is_entry,
		.is_clone = suffix.is_clone,
		.label = symbol->module ? arena_format(arena, "%s in %s", label, symbol->module)
					: arena_strdup(arena, label),
		.prototype = prototype_function(image, symbol, offset),
	};
}

static void add_match(struct place_matches *found, const char *symbol, const struct place_site *sites,
		      size_t count, bool from_glob)
{
	vec_push(&found->matches,
		 (struct place_match){
			 NULL, arena_strndup(&found->arena, symbol, name_suffix_of(symbol).base_length),
			 arena_copy(&found->arena, sites, count, sizeof(*sites)), count, from_glob, NULL });
}

static bool is_function(const struct kernel_image *image, const struct kernel_symbol *symbol)
{
	/* The padding before each function has a symbol too, and so has code that the kernel generates. */
	return symbol->is_code && (!image->module || symbol->module == image->module) &&
	       strncmp(symbol->name, "__pfx_", strlen("__pfx_")) != 0 &&
	       strncmp(symbol->name, "__cfi_", strlen("__cfi_")) != 0 &&
	       (!symbol->module || (strcmp(symbol->module, "bpf") != 0 && symbol->module[0] != '_'));
}

bool kernel_symbol_matches(const struct kernel_image *image, const struct kernel_symbol *symbol,
			   const char *glob)
{
	/* There are very many symbols, and comparing their first letters rules out nearly all. */
	const char *name = symbol->name;
	const char *at = glob;
	for (; *at && *at == *name; at++)
		name++;
	return (!*at || *at == '*' || *at == '?' || *at == '[' || *at == '\\') &&
	       is_function(image, symbol) && place_glob_matches(glob, symbol->name);
}

static int compare_base_names(const void *left, const void *right)
{
	const struct kernel_symbol *a = *(const struct kernel_symbol *const *)left;
	const struct kernel_symbol *b = *(const struct kernel_symbol *const *)right;
	size_t a_length = name_suffix_of(a->name).base_length;
	size_t b_length = name_suffix_of(b->name).base_length;
	return memcmp(a->name, b->name, MIN(a_length, b_length)) ?: COMPARE(a_length, b_length);
}

static int compare_copies(const void *left, const void *right)
{
	return compare_base_names(left, right)
		       ?: COMPARE(*(const struct kernel_symbol *const *)left,
				  *(const struct kernel_symbol *const *)right);
}

/* Adds the copies of one function. A .part is left out: its calls were counted at the function's start. */
static void add_copies(struct kernel_image *image, const struct kernel_symbol *const *copies, size_t count,
		       bool from_glob, struct place_matches *found)
{
	scoped_vec VEC(struct place_site) sites = { 0 };
	for (int takes_parts = 0; takes_parts < 2 && !sites.count; takes_parts++) {
		for (size_t i = 0; i < count; i++) {
			if (name_suffix_of(copies[i]->name).is_part == takes_parts)
				vec_push(&sites, site_in(image, copies[i], 0, true));
		}
	}
	add_match(found, copies[0]->name, sites.items, sites.count, from_glob);
	struct place_match *match = vec_last(&found->matches);
	for (size_t i = 0; i < count && !match->doubt; i++) {
		if (name_suffix_of(copies[i]->name).is_part)
			match->doubt =
				arena_format(&found->arena,
					     "the compiler split '%s' and may have inlined its first lines; "
					     "without DWARF, some calls are not seen",
					     match->name);
	}
}

static struct error *add_offset(struct kernel_image *image, const struct place *place,
				const symbol_list *symbols, struct place_matches *found)
{
	const struct kernel_symbol *symbol = symbols->items[0];
	size_t exact = 0;
	vec_for_each(other, symbols) {
		if (!strcmp((*other)->name, place->symbol)) {
			symbol = *other;
			exact++;
		}
	}
	if (symbols->count > 1 && exact != 1)
		return error_new(ERROR_USAGE,
				 "an offset needs one function, but '%s' is %zu; give an address, "
				 "MODULE@SYMBOL or the full name",
				 place->symbol, symbols->count);
	uint64_t room = kernel_symbol_room(image->symbols, symbol);
	if (place->number >= room)
		return error_new(ERROR_USAGE,
				 "offset 0x%" PRIx64 " is past the end of '%s', which is at most 0x%" PRIx64
				 " bytes long",
				 place->number, symbol->name, room);
	struct place_site site = site_in(image, symbol, place->number, false);
	add_match(found, symbol->name, &site, 1, false);
	return NULL;
}

static struct error *explain_unknown(const struct kernel_image *image, const char *name)
{
	const char *where = image->module ?: "the kernel or its loaded modules";
	if (name_is_glob(name))
		return error_new(ERROR_NOT_FOUND, "no function in %s matches '%s'", where, name);
	const struct kernel_symbol *other = kernel_symbol_next(image->symbols, name, NULL);
	if (other && !other->is_code)
		return error_new(ERROR_NOT_FOUND,
				 "'%s' is a variable, not a function; to record it, fetch @%s at some place",
				 name, name);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	vec_for_each(symbol, &image->symbols->all) {
		if (is_function(image, symbol))
			nearest_offer(&nearest, symbol->name);
	}
	struct error *error =
		nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "no function '%s' in %s", name, where));
	return advise_on_dwarf(
		image, error_hint(error, "a function that was inlined is found only by the kernel's DWARF"));
}

static struct error *find_symbol(struct kernel_image *image, const struct probe *probe,
				 struct place_matches *found)
{
	const struct place *place = &probe->place;
	bool is_glob = name_is_glob(place->symbol);
	scoped_vec symbol_list symbols = { 0 };
	vec_for_each(symbol, &image->symbols->all) {
		if (kernel_symbol_matches(image, symbol, place->symbol) &&
		    !(probe->object && !image->module && symbol->module) &&
		    (!name_suffix_of(symbol->name).is_cold ||
		     (place->has_offset && !strcmp(symbol->name, place->symbol))))
			vec_push(&symbols, symbol);
	}
	if (!symbols.count)
		return explain_unknown(image, place->symbol);
	for (size_t i = 0; i < probe->choice.exclusion_count; i++)
		vec_remove_if(symbol, &symbols,
			      place_glob_matches(probe->choice.exclusions[i], (*symbol)->name));
	if (!symbols.count)
		return error_new(ERROR_USAGE, "all that '%s' matches is excluded; narrow --exclude",
				 place->symbol);
	if (place->has_offset && (place->number || !is_glob))
		return add_offset(image, place, &symbols, found);
	if (symbols.count > GLOB_LIMIT)
		return error_new(ERROR_USAGE,
				 "'%s' matches %zu of the kernel's functions, and the limit is %d; narrow it",
				 place->symbol, symbols.count, GLOB_LIMIT);
	vec_sort(&symbols, compare_copies);
	for (size_t first = 0, end = 0; first < symbols.count; first = end) {
		while (end < symbols.count && !compare_base_names(&symbols.items[first], &symbols.items[end]))
			end++;
		add_copies(image, symbols.items + first, end - first, is_glob, found);
	}
	return NULL;
}

static struct error *find_address(struct kernel_image *image, uint64_t address, struct place_matches *found)
{
	if (image->symbols->hides_addresses)
		return error_new(ERROR_DENIED,
				 "kernel.kptr_restrict hides the kernel's addresses; write SYMBOL+OFFSET");
	const struct kernel_symbol *symbol = kernel_symbol_at(image->symbols, address);
	if (!symbol || !is_function(image, symbol) || address - symbol->address > INT32_MAX)
		return error_new(ERROR_NOT_FOUND,
				 "0x%" PRIx64 " is not in the kernel's code; give an address as "
				 "/proc/kallsyms has it since this boot, or SYMBOL+OFFSET",
				 address);
	struct place_site site =
		site_in(image, symbol, address - symbol->address, address == symbol->address);
	add_match(found, symbol->name, &site, 1, false);
	return NULL;
}

struct error *kernel_find_by_symbols(struct kernel_image *image, const struct probe *probe,
				     struct place_matches *found)
{
	const struct place *place = &probe->place;
	if (place->kind == PLACE_ADDRESS)
		return find_address(image, place->number, found);
	if (place->kind == PLACE_SYMBOL && !place->file)
		return find_symbol(image, probe, found);
	return kernel_refuse_lines(image);
}
