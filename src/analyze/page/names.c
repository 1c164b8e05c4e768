#include "analyze/page/names.h"

#include "analyze/json.h"
#include "analyze/output.h"

void names_deinit(struct names *names)
{
	vec_deinit(&names->all);
	map_deinit(&names->by_address);
	map_deinit(&names->by_text);
}

uint32_t names_number(struct names *names, const char *name)
{
	uint32_t known = map_get(&names->by_address, (uintptr_t)name);
	if (known)
		return known - 1;
	uint64_t key = hash_text(0, name);
	if (!map_get(&names->by_text, key)) {
		vec_push(&names->all, name);
		map_put(&names->by_text, key, names->all.count);
	}
	known = map_get(&names->by_text, key);
	map_put(&names->by_address, (uintptr_t)name, known);
	return known - 1;
}

void names_print(const struct names *names, struct buffer *out)
{
	output_text(out, "[");
	vec_for_each(name, &names->all) {
		output_text(out, name == names->all.items ? "" : ",");
		json_print_text(out, *name);
	}
	output_text(out, "]");
}
