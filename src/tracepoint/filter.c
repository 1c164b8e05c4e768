/* Runs a recorder's filter and contexts on a hit. Their ops can read nothing but its fields and contexts. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eval/eval.h"
#include "model/op_rules.h"
#include "tracepoint/library.h"

/* The ops use made-up addresses, which read_view() checks and translates. */
#define NAME_ADDRESS ((uint64_t)1 << 16)
#define FIELDS_ADDRESS ((uint64_t)1 << 32)

struct view {
	struct eval_input input;
	const struct hit *hit;
	const struct slot_mapping *mapping;
	char name[16];
	bool lacks_value; /* an op asked for a field or context that cannot be had */
};

static bool read_from(const void *bytes, size_t limit, uint64_t offset, void *to, size_t size)
{
	if (offset > limit || size > limit - offset)
		return false;
	memcpy(to, (const char *)bytes + offset, size);
	return true;
}

static enum value_status read_view(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	const struct view *view = (struct view *)input;
	const struct hit *hit = view->hit;
	bool is_read = read_from(hit->fields, hit->whole_size, address - FIELDS_ADDRESS, to, size) ||
		       read_from(view->name, sizeof(view->name), address - NAME_ADDRESS, to, size);
	return is_read ? VALUE_OK : VALUE_BAD_ADDRESS;
}

static uint64_t stored_size(const struct hit *hit, const struct registry_field *field, uint64_t offset)
{
	uint32_t count = 0;
	switch (field->shape) {
	case REGISTRY_SCALAR:
		return field->element_size;
	case REGISTRY_STRING:
		return offset < hit->whole_size
			       ? strnlen((char *)hit->fields + offset, hit->whole_size - offset) + 1
			       : 1;
	case REGISTRY_ARRAY:
		return (uint64_t)field->count * field->element_size;
	default:
		read_from(hit->fields, hit->whole_size, offset, &count, sizeof(count));
		return sizeof(count) + (uint64_t)count * field->element_size;
	}
}

static uint64_t offset_of_field(const struct hit *hit, uint32_t index)
{
	const struct registry_field *fields = kind_fields(hit->kind);
	unsigned hidden = fields[index].flags & REGISTRY_FILTER_ONLY;
	uint64_t offset = hidden ? hit->size : 0;
	for (uint32_t i = 0; i < index; i++) {
		if ((fields[i].flags & REGISTRY_FILTER_ONLY) == hidden)
			offset += stored_size(hit, &fields[i], offset);
	}
	return offset;
}

bool hit_find_field(const struct hit *hit, uint32_t index, struct stored_field *field)
{
	if (index >= hit->kind->own->field_count)
		return false;
	field->offset = offset_of_field(hit, index);
	field->size = stored_size(hit, &kind_fields(hit->kind)[index], field->offset);
	return field->offset + field->size <= hit->whole_size;
}

static enum value_status find_field(const struct hit *hit, uint32_t index, uint64_t *address)
{
	if (index >= hit->kind->own->field_count)
		return VALUE_UNSUPPORTED;
	*address = FIELDS_ADDRESS + offset_of_field(hit, index);
	return VALUE_OK;
}

static enum value_status user_or_group(enum context_kind kind, uint64_t *value)
{
	uint32_t ids[3] = { 0 };
	bool is_user = kind == CONTEXT_UID || kind == CONTEXT_EUID || kind == CONTEXT_SUID;
	int failed = is_user ? getresuid(ids, ids + 1, ids + 2) : getresgid(ids, ids + 1, ids + 2);
	*value = ids[kind >= CONTEXT_SUID ? 2 : kind == CONTEXT_EUID || kind == CONTEXT_EGID];
	return failed ? VALUE_FORBIDDEN : VALUE_OK;
}

static enum value_status namespace_id(enum context_kind kind, uint64_t *value)
{
#define LINK(name) "/proc/thread-self/ns/" name
	static const char *const links[] = { LINK("cgroup"), LINK("ipc"),  LINK("mnt"),	 LINK("net"),
					     LINK("pid"),    LINK("time"), LINK("user"), LINK("uts") };
	struct stat status;
	if (stat(links[kind - CONTEXT_CGROUP_NAMESPACE], &status))
		return VALUE_UNSUPPORTED;
	*value = status.st_ino;
	return VALUE_OK;
}

static enum value_status outer_id(const struct view *view, uint32_t kind, uint64_t *value)
{
	struct event_ids ids = outer_ids_for(view->mapping->slot);
	*value = kind == CONTEXT_PID ? ids.pid : ids.tid;
	return VALUE_OK;
}

static enum value_status context(struct view *view, uint32_t kind, uint64_t *value)
{
	switch (kind) {
	case CONTEXT_PID:
		*value = WRITER_PID(thread_writer());
		return VALUE_OK;
	case CONTEXT_TID:
		*value = WRITER_TID(thread_writer());
		return VALUE_OK;
	case CONTEXT_CPU:
		*value = ring_host_cpu();
		return VALUE_OK;
	case CONTEXT_THREAD_POINTER:
		*value = machine_own_thread_pointer();
		return VALUE_OK;
	case CONTEXT_SITE:
		*value = (uintptr_t)view->hit->site;
		return VALUE_OK;
	case CONTEXT_NAME:
		*value = NAME_ADDRESS;
		return prctl(PR_GET_NAME, view->name) ? VALUE_FORBIDDEN : VALUE_OK;
	case CONTEXT_UID ... CONTEXT_SGID:
		return user_or_group(kind, value);
	case CONTEXT_CGROUP_NAMESPACE ... CONTEXT_UTS_NAMESPACE:
		return namespace_id(kind, value);
	default:
		return VALUE_UNSUPPORTED;
	}
}

static enum value_status ask(struct eval_input *input, const struct op *op, uint64_t *value)
{
	struct view *view = (struct view *)input;
	enum value_status status = op->code == OP_REGISTER ? find_field(view->hit, op->index, value)
				   : op->code == OP_CONTEXT && op->value == CONTEXT_OUTER
					   ? outer_id(view, op->index, value)
				   : op->code == OP_CONTEXT ? context(view, op->index, value)
				   : op_walks_stack(op)	    ? backtrace_ask(view->hit, op, value)
							    : VALUE_UNSUPPORTED;
	view->lacks_value |= status != VALUE_OK;
	return status;
}

/* Returns NULL unless the block lies within the slot's ops. */
static const struct registry_ops *block_at(const struct slot_mapping *mapping, uint32_t offset,
					   uint64_t *filter_count, uint64_t *context_count)
{
	if (offset % 8 || offset >= REGISTRY_OPS_SIZE)
		return NULL;
	const struct registry_ops *block = (void *)(mapping->start + offset);
	*filter_count = peek(&block->filter_count);
	*context_count = peek(&block->context_count);
	uint64_t end = offset + sizeof(*block) + (*filter_count + *context_count) * sizeof(struct op);
	return end <= REGISTRY_OPS_SIZE ? block : NULL;
}

size_t filter_backtrace_room(const struct slot_mapping *mapping, uint32_t offset)
{
	uint64_t filter_count;
	uint64_t context_count;
	const struct registry_ops *block = block_at(mapping, offset, &filter_count, &context_count);
	size_t room = 0;
	for (uint64_t i = 0; block && i < context_count && room < EVENT_SIZE_LIMIT; i++) {
		struct op op = *(const volatile struct op *)&block->ops[filter_count + i];
		room += op.code == OP_PUT_BACKTRACE && op_operands_fit(&op) ? op_output_size(&op) : 0;
	}
	return room;
}

enum verdict filter_run(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
			size_t *context_size)
{
	uint64_t filter_count;
	uint64_t context_count;
	const struct registry_ops *block = block_at(mapping, offset, &filter_count, &context_count);
	if (!block)
		return VERDICT_LOSE;
	if (!filter_count && !context_count)
		return VERDICT_RECORD;

	size_t room = REGISTRY_CONTEXT_LIMIT + hit->backtrace_room;
	struct view view = { .input = { .read = read_view, .ask = ask }, .hit = hit, .mapping = mapping };
	struct eval_output output = { .bytes = hit->fields - room };
	if (filter_count) {
		enum value_status status = eval_run_warily(block->ops, filter_count, &view.input, &output, 0);
		/* A filter that could not be run might have accepted the event, so that is a loss. */
		if (status != VALUE_OK || !output.result)
			return status == EVAL_BAD_OP || view.lacks_value ? VERDICT_LOSE : VERDICT_REJECT;
	}
	if (eval_run_warily(block->ops + filter_count, context_count, &view.input, &output, room) != VALUE_OK)
		return VERDICT_LOSE;
	memmove(hit->fields - output.size, output.bytes, output.size);
	*context_size = output.size;
	return VERDICT_RECORD;
}
