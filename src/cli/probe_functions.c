/* sonde probe --funcs */
#include "base/file.h"
#include "cli/probe_query.h"
#include "kernel/probes/lookup.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/names.h"

struct function {
	char *name;
	const struct symbol *symbol;
};

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left;
	const struct function *b = right;
	return strcmp(a->name, b->name) ?: COMPARE(a->symbol, b->symbol);
}

static void add_answer(const char *object, const struct function *function, json_object *answers)
{
	json_object *answer = add_object(answers);
	answer_put_text(answer, "name", function->name);
	answer_put_text(answer, "symbol", function->symbol->name);
	answer_put_text(answer, "version", function->symbol->version);
	put_flag(answer, "default_version", function->symbol->is_default);
	answer_put_address(answer, "address", function->symbol->address);
	put_number(answer, "size", function->symbol->size);
	put_flag(answer, "ifunc", function->symbol->kind == SYMBOL_IFUNC);
	put_flag(answer, "exported", function->symbol->is_exported);
	answer_put_text(answer, "object", object);
}

static void list_object(struct object *object, const struct query *query, const char *glob,
			json_object *answers)
{
	scoped_vec VEC(struct function) functions = { 0 };
	vec_for_each(symbol, &debug_file_symbols(object, query->scope.options)->symbols) {
		struct name_suffix suffix = name_suffix_of(symbol->name);
		if (!symbol_is_code(symbol) || suffix.is_cold || !place_glob_matches(glob, symbol->name))
			continue;
		scoped_free char *demangled = name_demangle(symbol->name, true);
		char *name = xformat("%s%s", demangled ?: symbol->name,
				     demangled ? symbol->name + suffix.base_length : "");
		vec_push(&functions, (struct function){ name, symbol });
	}
	vec_sort(&functions, compare_functions);
	vec_for_each(function, &functions) {
		add_answer(object_path(object), function, answers);
		free(function->name);
	}
}

static int compare_kernel_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left;
	const struct kernel_symbol *b = right;
	return strcmp(a->module ?: "", b->module ?: "") ?: strcmp(a->name, b->name) ?: COMPARE(a->address, b->address);
}

static void list_symbols(const struct kernel_image *image, bool has_object, const char *glob,
			 json_object *answers)
{
	const struct kernel_symbols *symbols = image->symbols;
	scoped_vec VEC(struct kernel_symbol) found = { 0 };
	vec_for_each(symbol, &symbols->all) {
		if (kernel_symbol_matches(image, symbol, glob) &&
		    (!has_object || symbol->module == image->module) &&
		    !name_suffix_of(symbol->name).is_cold && !kernel_is_freed(image, NULL, symbol->address))
			vec_push(&found, *symbol);
	}
	vec_sort(&found, compare_kernel_symbols);
	vec_for_each(each, &found) {
		struct symbol symbol = { each->name, .is_default = true };
		if (!symbols->hides_addresses) {
			symbol.address = each->address;
			symbol.size = kernel_symbol_room(symbols, each);
		}
		add_answer(each->module ?: "vmlinux", &(struct function){ (char *)each->name, &symbol },
			   answers);
	}
}

static struct error *list_kernel(const struct query *query, const char *module, const char *glob,
				 json_object *answers)
{
	scoped(arena_deinit) struct arena types = { 0 };
	scoped(kernel_lookup_deinit) struct kernel_lookup lookup;
	TRY(kernel_lookup_init(&lookup, query->scope.options, NULL, &types));
	struct resolve_scope scope = query->scope;
	struct probe in_dwarf;
	if (module)
		TRY(kernel_image_choose(&lookup.image, &(struct probe){ .object = module }, &in_dwarf,
					&scope));
	if (scope.options->vmlinux && lookup.image.module_file)
		list_object(lookup.image.module_file, query, glob, answers);
	else
		list_symbols(&lookup.image, module, glob, answers);
	return json_object_array_length(answers)
		       ? NULL
		       : error_new(ERROR_NOT_FOUND, "no function matches '%s'", glob);
}

static struct error *answer_functions(const struct query *query, json_object *answers)
{
	const char *glob = query->argument ?: "*";
	const char *at = strrchr(glob, '@');
	scoped_free char *object_name = at ? xstrndup(glob, (size_t)(at - glob)) : NULL;
	if (query->is_kernel)
		return list_kernel(query, object_name, at ? at + 1 : glob, answers);
	struct object *first = NULL;
	for (size_t i = 0; i < query->scope.object_count; i++) {
		struct object *object = query->scope.objects[i];
		if (object_name && !object_is_named(object, object_name))
			continue;
		first = first ?: object;
		list_object(object, query, at ? at + 1 : glob, answers);
	}
	if (!first)
		return error_new(ERROR_NOT_FOUND, "%s is not among the objects", object_name ?: "a program");
	if (json_object_array_length(answers))
		return NULL;
	struct error *error = error_new(ERROR_NOT_FOUND, "no function matches '%s'", glob);
	return place_advise_on_symbols(error, first, query->scope.options);
}

static void print_function(const struct query *query, json_object *answer)
{
	bool names_object = query->scope.object_count > 1 ||
			    (query->is_kernel && strcmp(answer_text(answer, "object"), "vmlinux") != 0);
	bool names_version = !answer_flag(answer, "default_version");
	print_line("%s%s%s%s%s", names_object ? path_base_name(answer_text(answer, "object")) : "",
		   names_object ? "@" : "", answer_text(answer, "name"), names_version ? "@" : "",
		   names_version ? answer_text(answer, "version") : "");
}

const struct query_kind query_functions = { answer_functions, print_function };
