#include "arch/fragment.h"

#include <string.h>

#include "base/map.h"

void fragment_deinit(struct fragment *fragment)
{
	buffer_deinit(&fragment->code);
	vec_deinit(&fragment->fixups);
	vec_deinit(&fragment->rows);
}

void fragment_add_fixup(struct fragment *fragment, enum fixup_kind kind, uint64_t target)
{
	const uint64_t zero = 0;
	vec_push(&fragment->fixups, (struct fixup){ kind, (uint32_t)fragment->code.size, target });
	buffer_append(&fragment->code, &zero, kind == FIXUP_RELATIVE ? sizeof(int32_t) : sizeof(uint64_t));
}

void fragment_add_row(struct fragment *fragment, struct frame_row row)
{
	row.offset = (uint32_t)fragment->code.size;
	if (fragment->rows.count && vec_last(&fragment->rows)->offset == row.offset)
		fragment->rows.count--;
	vec_push(&fragment->rows, row);
}

uint64_t fragment_hash(uint64_t seed, const struct fragment *fragment)
{
	uint64_t hash = hash_bytes(seed, fragment->code.bytes, fragment->code.size);
	hash = hash_bytes(hash, fragment->rows.items, fragment->rows.count * sizeof(struct frame_row));
	return hash_bytes(hash, fragment->fixups.items, fragment->fixups.count * sizeof(struct fixup));
}

bool fragment_place(const struct fragment *fragment, uint64_t address, uint8_t *bytes)
{
	memcpy(bytes, fragment->code.bytes, fragment->code.size);
	vec_for_each(fixup, &fragment->fixups) {
		if (fixup->kind == FIXUP_SELF) {
			uint64_t own = address + fixup->target;
			memcpy(bytes + fixup->offset, &own, sizeof(own));
			continue;
		}
		int32_t word;
		if (!machine_aim_jump(address + fixup->offset, fixup->target, &word))
			return false;
		memcpy(bytes + fixup->offset, &word, sizeof(word));
	}
	return true;
}
