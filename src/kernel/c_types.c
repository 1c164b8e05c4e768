#include "kernel/c_types.h"

#include "base/text.h"

static const struct {
	uint32_t size;
	bool is_signed;
	const char *spellings;
} integers[] = {
	{ 1, false, "|u8|__u8|uint8_t|unsigned char|" },
	{ 1, true, "|s8|__s8|int8_t|signed char|" },
	{ 2, false, "|u16|__u16|uint16_t|unsigned short|umode_t|old_uid_t|old_gid_t|" },
	{ 2, true, "|s16|__s16|int16_t|short|" },
	{ 4, false, "|u32|__u32|uint32_t|unsigned|unsigned int|uid_t|gid_t|qid_t|" },
	{ 4, true, "|s32|__s32|int32_t|int|pid_t|clockid_t|timer_t|mqd_t|key_t|key_serial_t|rwf_t|" },
	{ 8, false, "|u64|__u64|uint64_t|unsigned long|unsigned long long|size_t|" },
	{ 8, true, "|s64|__s64|int64_t|long|long long|off_t|loff_t|ssize_t|" },
};

/* NULL for a spelling that is not known. */
static const struct type *scalar_type(const char *spelling)
{
	if (strchr(spelling, '*') || starts_with(spelling, "cap_user_"))
		return type_hex(sizeof(void *));
	skip_prefix(&spelling, "const ");
	if (starts_with(spelling, "enum "))
		return type_integer(sizeof(int), false);
	scoped_free char *word = xformat("|%s|", spelling);
	for (size_t i = 0; i < COUNT_OF(integers); i++) {
		if (strstr(integers[i].spellings, word))
			return type_integer(integers[i].size, integers[i].is_signed);
	}
	return NULL;
}

const struct type *kernel_argument_type(const char *spelling)
{
	const struct type *known = scalar_type(spelling);
	return known ? known : type_integer(sizeof(long), false);
}

static bool is_integer_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static const struct type *integer_of(const struct kernel_field *field, uint32_t size)
{
	bool is_address = strchr(field->type, '*') || !strcmp(field->name, "call_site") ||
			  !strcmp(field->name, "ip") || !strcmp(field->name, "address");
	return is_address ? type_hex(size) : type_integer(size, field->is_signed);
}

const struct type *kernel_field_type(const struct kernel_field *field, struct arena *arena)
{
	if (!field->is_array && is_integer_size(field->size))
		return integer_of(field, field->size);
	if (field->is_array && (!strcmp(field->type, "char") || !strcmp(field->type, "const char")))
		return type_string();
	const struct type *element = field->is_array ? scalar_type(field->type) : NULL;
	if (!element && field->count && !(field->size % field->count) &&
	    is_integer_size(field->size / field->count))
		element = integer_of(field, field->size / field->count);
	if (!element || (field->storage == KERNEL_FIXED && field->size % element->size))
		element = type_hex(1);
	return field->storage == KERNEL_FIXED ? type_array(arena, element, field->size / element->size)
					      : type_sequence(arena, element);
}
