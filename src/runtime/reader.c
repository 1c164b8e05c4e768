/* Answers the interpreter's questions about the running program. */
#include <linux/fcntl.h>
#include <linux/prctl.h>
#include <linux/uio.h>

#include "model/op_rules.h"
#include "runtime/runtime.h"

enum value_status read_safely(uint32_t tid, uint64_t address, void *to, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { at_address(void, address), size };
	int64_t got = system_call(process_vm_readv, tid, (uintptr_t)&local, 1, (uintptr_t)&remote, 1);
	if (got == (int64_t)size)
		return VALUE_OK;
	return got >= 0 || got == -EFAULT ? VALUE_BAD_ADDRESS : VALUE_FORBIDDEN;
}

/* Neighbouring members cost one system call, and a pointer that is met twice is read once. */
static enum value_status read_ahead(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	struct hit *hit = (struct hit *)input;
	if (address < MACHINE_MIN_PAGE)
		return VALUE_BAD_ADDRESS;
	if (size >= READ_AHEAD)
		return readable_read(&hit->thread, address, to, size);
	uint64_t offset = address - hit->ahead_address;
	if (offset >= hit->ahead_size || size > hit->ahead_size - offset) {
		size_t left = MACHINE_MIN_PAGE - address % MACHINE_MIN_PAGE;
		size_t wanted = left < READ_AHEAD ? left : READ_AHEAD;
		hit->ahead_size = 0;
		enum value_status status = readable_read(&hit->thread, address, hit->ahead, wanted);
		if (status != VALUE_OK)
			return status;
		hit->ahead_address = address;
		hit->ahead_size = wanted;
		offset = 0;
	}
	__builtin_memcpy(to, hit->ahead + offset, size);
	return VALUE_OK;
}

static enum value_status from_kernel(int64_t result, uint64_t *value)
{
	*value = (uint64_t)result;
	return result < 0 ? VALUE_FORBIDDEN : VALUE_OK;
}

/* The link reads like "net:[4026531840]". A process can change its namespaces at any time, so none is
 * remembered. */
static enum value_status namespace_id(enum context_kind kind, uint64_t *value)
{
#define LINK(name) "/proc/thread-self/ns/" name
	static const char links[][sizeof(LINK("cgroup"))] = { LINK("cgroup"), LINK("ipc"), LINK("mnt"),
							      LINK("net"),    LINK("pid"), LINK("time"),
							      LINK("user"),   LINK("uts") };
	char text[32] = { 0 };
	int64_t length =
		system_call(readlinkat, (uint64_t)AT_FDCWD, (uintptr_t)links[kind - CONTEXT_CGROUP_NAMESPACE],
			    (uintptr_t)text, sizeof(text));
	*value = 0;
	for (int64_t i = 0; i < length; i++)
		*value = text[i] >= '0' && text[i] <= '9' ? *value * 10 + (uint64_t)(text[i] - '0') : *value;
	return *value ? VALUE_OK : length == -ENOSYS ? VALUE_FORBIDDEN : VALUE_UNSUPPORTED;
}

static enum value_status saved_id(bool of_group, uint64_t *value)
{
	uint32_t ids[3] = { 0 };
	uintptr_t at = (uintptr_t)ids;
	int64_t result = of_group ? system_call(getresgid, at, at + 4, at + 8)
				  : system_call(getresuid, at, at + 4, at + 8);
	return from_kernel(result ? result : ids[2], value);
}

static enum value_status context(struct hit *hit, enum context_kind kind, uint64_t *value)
{
	switch (kind) {
	case CONTEXT_PID:
		return from_kernel(hit->thread.own_pid, value);
	case CONTEXT_TID:
		return from_kernel(WRITER_TID(hit->thread.writer), value);
	case CONTEXT_CPU:
		return from_kernel(machine_cpu(), value);
	case CONTEXT_THREAD_POINTER:
		*value = hit->thread.thread_pointer;
		return *value ? VALUE_OK : VALUE_NOT_ALLOCATED;
	case CONTEXT_SITE:
		*value = hit->hook->site;
		return VALUE_OK;
	case CONTEXT_NAME:
		*value = (uintptr_t)hit->name;
		return system_call(prctl, PR_GET_NAME, *value) ? VALUE_FORBIDDEN : VALUE_OK;
	case CONTEXT_UID:
		return from_kernel(system_call(getuid, 0), value);
	case CONTEXT_EUID:
		return from_kernel(system_call(geteuid, 0), value);
	case CONTEXT_GID:
		return from_kernel(system_call(getgid, 0), value);
	case CONTEXT_EGID:
		return from_kernel(system_call(getegid, 0), value);
	case CONTEXT_SUID:
	case CONTEXT_SGID:
		return saved_id(kind == CONTEXT_SGID, value);
	case CONTEXT_CGROUP_NAMESPACE ... CONTEXT_UTS_NAMESPACE:
		return namespace_id(kind, value);
	}
	return VALUE_UNSUPPORTED;
}

static enum value_status outer_id(struct hit *hit, enum context_kind kind, uint64_t *value)
{
	uint64_t ids = outer_ids_of(&hit->thread, hit->thread.writer);
	hit->lacks_ids = !ids;
	return from_kernel(kind == CONTEXT_PID ? WRITER_PID(ids) : WRITER_TID(ids), value);
}

static enum value_status ask(struct eval_input *input, const struct op *op, uint64_t *value)
{
	uint64_t halves[2];
	if (op_walks_stack(op))
		return backtraces_answer_op((struct hit *)input, op, value);
	if (op->code == OP_CONTEXT && op->value == CONTEXT_OUTER)
		return outer_id((struct hit *)input, op->index, value);
	if (op->code == OP_CONTEXT && op->index == CONTEXT_SITE && op->size == OP_IN_RECEIVER) {
		*value = at_address(const struct lttng_hit, input->registers[MACHINE_THIRD_ARGUMENT])->site;
		return VALUE_OK;
	}
	if (op->code == OP_CONTEXT)
		return context((struct hit *)input, op->index, value);
	if (!machine_vector(op->index, halves))
		return VALUE_UNSUPPORTED;
	*value = halves[op->value != 0];
	return VALUE_OK;
}

void hit_init(struct hit *hit, const struct hook *hook, uint64_t *registers)
{
	/* Field by field, since the compiler would clear the whole with a slow string instruction. */
	hit->input.registers = registers;
	hit->input.read = read_ahead;
	hit->input.ask = ask;
	hit->input.end = CALL_RETURNED;
	hit->input.duration = 0;
	hit->input.kept = NULL;
	hit->input.carried = NULL;
	hit->input.carried_size = 0;
	hit->hook = hook;
	hit->registers = registers;
	hit->has_lost_frames = hit->lacks_ids = false;
	hit->ahead_address = 0;
	hit->ahead_size = 0;
}
