#include "resolve/kernel/symbols.h"

#include "base/file.h"
#include "base/map.h"
#include "base/sort.h"

#define MADE_UP_SHIFT 32
#define BUCKET_COUNT 65536

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left;
	const struct kernel_symbol *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(a->next_alike, b->next_alike);
}

static void finish(struct kernel_symbols *symbols)
{
	struct kernel_symbol *all = symbols->all.items;
	size_t sorted = 1;
	symbols->hides_addresses = !symbols->all.count || !vec_last(&symbols->all)->address;
	for (size_t i = 0; i < symbols->all.count; i++) {
		all[i].next_alike = (uint32_t)i;
		if (symbols->hides_addresses)
			all[i].address = (uint64_t)(i + 1) << MADE_UP_SHIFT;
		sorted += i == sorted && all[i - 1].address <= all[i].address;
	}
	/* The kernel's own come first, in order, and the modules lie above them. */
	while (sorted && sorted <= symbols->all.count && all[sorted - 1].module)
		sorted--;
	if (sorted < symbols->all.count)
		qsort(all + sorted, symbols->all.count - sorted, sizeof(*all), compare_symbols);
	symbols->buckets = xalloc(BUCKET_COUNT, sizeof(*symbols->buckets));
	for (size_t i = symbols->all.count; i-- > 0;) {
		uint32_t *bucket = &symbols->buckets[hash_text(0, all[i].name) % BUCKET_COUNT];
		all[i].next_alike = *bucket;
		*bucket = (uint32_t)i + 1;
	}
}

static const char *intern_module(struct kernel_symbols *symbols, char *name)
{
	*strchrnul(name, ']') = '\0';
	for (size_t i = symbols->modules.count; i-- > 0;) {
		if (!strcmp(symbols->modules.items[i], name))
			return symbols->modules.items[i];
	}
	vec_push(&symbols->modules, name);
	return name;
}

/* "ffffffffc0403010 t null_queue_rq\t[null_blk]" */
static void parse_line(struct kernel_symbols *symbols, char *line)
{
	char *rest = line;
	struct kernel_symbol symbol = { 0 };
	for (; *rest > ' '; rest++)
		symbol.address =
			symbol.address << 4 | (uint64_t)(*rest <= '9' ? *rest - '0' : *rest - 'a' + 10);
	if (rest == line || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;
	symbol.is_code = rest[1] == 't' || rest[1] == 'T' || rest[1] == 'w' || rest[1] == 'W';
	symbol.name = rest + 3;
	char *module = strchr(rest, '\t');
	if (module) {
		*module++ = '\0';
		symbol.module = intern_module(symbols, module + (*module == '['));
	}
	vec_push(&symbols->all, symbol);
}

void kernel_symbols_parse(struct kernel_symbols *symbols, char *kallsyms_taken)
{
	symbols->text = kallsyms_taken;
	for (char *rest = symbols->text; rest;)
		parse_line(symbols, strsep(&rest, "\n"));
	finish(symbols);
}

void kernel_symbols_of_object(struct kernel_symbols *symbols, struct object *vmlinux)
{
	size_t count;
	const struct symbol *own = object_symbols(vmlinux, &count);
	for (size_t i = 0; i < count; i++)
		vec_push(&symbols->all, (struct kernel_symbol){ own[i].address, own[i].name,
								.is_code = symbol_is_code(&own[i]) });
	finish(symbols);
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	free(symbols->text);
	vec_deinit(&symbols->all);
	vec_deinit(&symbols->modules);
	free(symbols->buckets);
	*symbols = (struct kernel_symbols){ 0 };
}

const struct kernel_symbol *kernel_symbol_next(const struct kernel_symbols *symbols, const char *name,
					       const struct kernel_symbol *after)
{
	size_t number = after ? after->next_alike : symbols->buckets[hash_text(0, name) % BUCKET_COUNT];
	while (number && strcmp(symbols->all.items[number - 1].name, name) != 0)
		number = symbols->all.items[number - 1].next_alike;
	return number ? &symbols->all.items[number - 1] : NULL;
}

const struct kernel_symbol *kernel_symbol_unique(const struct kernel_symbols *symbols, const char *name,
						 const char *module)
{
	const struct kernel_symbol *found = NULL;
	for (const struct kernel_symbol *symbol = NULL;
	     (symbol = kernel_symbol_next(symbols, name, symbol));) {
		if (module && symbol->module != module)
			continue;
		if (found)
			return NULL;
		found = symbol;
	}
	return found;
}

static size_t count_up_to(const struct kernel_symbols *symbols, uint64_t address)
{
	return address == UINT64_MAX ? symbols->all.count
				     : vec_count_below(&symbols->all, address, address + 1);
}

const struct kernel_symbol *kernel_symbol_at(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t count = count_up_to(symbols, address);
	return count ? &symbols->all.items[count - 1] : NULL;
}

uint64_t kernel_symbol_room(const struct kernel_symbols *symbols, const struct kernel_symbol *symbol)
{
	size_t next = count_up_to(symbols, symbol->address);
	return (next < symbols->all.count ? symbols->all.items[next].address : UINT64_MAX) - symbol->address;
}

bool kernel_symbols_enclose(const struct kernel_symbols *symbols, const char *first, const char *end,
			    uint64_t address)
{
	const struct kernel_symbol *low = kernel_symbol_next(symbols, first, NULL);
	const struct kernel_symbol *high = kernel_symbol_next(symbols, end, NULL);
	return low && high && address >= low->address && address < high->address;
}

bool kernel_module_is_named(const char *module, const char *file)
{
	const char *name = path_base_name(file);
	for (; *module && (*name == '-' ? '_' : *name) == *module; module++)
		name++;
	return !*module && (!*name || !strncmp(name, ".ko", strlen(".ko")));
}

const char *kernel_symbols_module(const struct kernel_symbols *symbols, const char *name)
{
	vec_for_each(module, &symbols->modules) {
		if (kernel_module_is_named(*module, name))
			return *module;
	}
	return NULL;
}
