/*
 * The kernel writes an event's stack as a second record, with nothing that names the event. It need not be
 * the next one: an interrupt, or a probe on the event itself, can put other events and their stacks between.
 * But the two records have the same thread, interrupt level and preemption count, and whatever comes between
 * differs in one of those. So the next record that agrees in all three decides: if it is no stack, the event
 * has none.
 *
 * That fails only if the event's stack and a later event were both dropped, and the later event's stack was
 * not. Records are dropped only between pages, so the caller must rule out a loss where the page changes.
 */
#include "kernel/stacks.h"

bool kernel_stack_format_is_known(const struct kernel_format *stacks)
{
	const struct kernel_field *size = kernel_format_field(stacks, "size");
	const struct kernel_field *callers = kernel_format_field(stacks, "caller");
	return size && callers && size->offset + size->size <= callers->offset &&
	       stacks->tid_offset + sizeof(uint32_t) <= callers->offset;
}

/* Formats declare eight callers, or none, whatever a record has. */
static bool read_addresses(const struct kernel_format *stacks, struct kernel_record record,
			   struct cursor *addresses)
{
	uint32_t offset = kernel_format_field(stacks, "caller")->offset;
	if (record.size < offset)
		return false;
	uint64_t count = kernel_field_number(kernel_format_field(stacks, "size"), record);
	count = MIN(count, (record.size - offset) / sizeof(uint64_t));
	*addresses = cursor_over(record.bytes + offset, count * sizeof(uint64_t));
	return true;
}

enum kernel_stack_search kernel_stack_find(struct kernel_pages *pages, const struct kernel_format *stacks,
					   struct cursor *addresses)
{
	struct kernel_lookahead ahead = { .rest = pages->rest };
	while (kernel_pages_look_ahead(pages, &ahead)) {
		if (!kernel_records_share_context(stacks, pages->record, ahead.record))
			continue;
		uint16_t id;
		memcpy(&id, ahead.record.bytes, sizeof(id));
		if (id != stacks->id || !read_addresses(stacks, ahead.record, addresses))
			return KERNEL_STACK_MISSING;
		return ahead.page_count ? KERNEL_STACK_IN_LATER_PAGE : KERNEL_STACK_FOUND;
	}
	return ahead.is_blocked ? KERNEL_STACK_MISSING : KERNEL_STACK_NOT_YET;
}
