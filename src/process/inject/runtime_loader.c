#include "process/inject/runtime_loader.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/quantity.h"
#include "process/inject/debuggers.h"
#include "process/patching/frame_tables.h"
#include "process/procfs/permission.h"
#include "process/ptrace/remote_call.h"
#include "process/ptrace/spare_text.h"
#include "process/ptrace/text_write.h"
#include "runtime/machine.h"
#include "runtime/unlocked.h"

#define DISTANCE ((uint64_t)8 << 30)
/* The kernel maps nothing this near below a stack, unless it is told to. */
#define STACK_GAP ((uint64_t)1 << 20)
#define FIRST_STACK_LIMIT ((uint64_t)1 << 30)

struct error *remote_learn_locking(struct target *target)
{
	int64_t page;
	int64_t result = 0;
	/* An exec ends all locks. */
	if (target->knows_locking || target->keeps_held || (target->forbidden & UNLOCKED_SYSTEM_CALLS))
		return NULL;
	TRY(REMOTE_SYSCALL(target, &page, mmap, 0, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX));
	target->knows_locking = true;
	if (page < 0)
		return NULL;
	TRY(REMOTE_SYSCALL(target, &result, madvise, (uint64_t)page, PAGE, MADV_DONTNEED));
	target->locks_future = result == -EINVAL;
	return REMOTE_SYSCALL(target, &result, munmap, (uint64_t)page, PAGE);
}

struct remote_caller {
	struct target *target;
	struct error *error;
};

static int64_t make_remote_call(void *context, enum system_call call, const uint64_t arguments[6])
{
	struct remote_caller *remote_caller = context;
	int64_t result = -ESRCH;
	if (!remote_caller->error)
		remote_caller->error = remote_system_call(remote_caller->target, system_call_number(call),
							  arguments, &result);
	return result;
}

struct error *remote_try_map(struct target *target, uint64_t address, uint64_t size, int protection,
			     int flags, int64_t *result)
{
	const uint64_t arguments[6] = { address, size, (uint64_t)protection, (uint64_t)flags, UINT64_MAX };
	struct remote_caller remote_caller = { target, remote_learn_locking(target) };
	*result = target->locks_future ? map_unlocked(make_remote_call, &remote_caller, arguments)
				       : make_remote_call(&remote_caller, SYSTEM_mmap, arguments);
	return remote_caller.error;
}

struct error *remote_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags)
{
	int64_t result;
	TRY(remote_try_map(target, *address, size, protection, flags, &result));
	*address = (uint64_t)result;
	if (result >= 0)
		return NULL;
	errno = (int)-result;
	return error_hint(error_system("process %d cannot map memory for Sonde", target->pid), "%s",
			  result == -EPERM || result == -ENOSYS
				  ? "its seccomp filter or security policy forbids that"
			  : protection & PROT_EXEC ? "its security policy forbids new code"
						   : "raise its limits on address space and locked memory");
}

uint64_t remote_distant_address(const struct target *target, uint64_t size)
{
	const struct ledger *ledger = &target->ledger;
	uint64_t above = target->runtime_base ? target->runtime_base - LEDGER_DISTANCE : 0;
	for (uint32_t i = 0; i < ledger->range_count; i++)
		above = MIN(above, ledger->ranges[i].address);
	if (!above)
		above = procfs_auxiliary(target->tid, AT_SYSINFO_EHDR) - DISTANCE;
	return above < INT64_MAX && above > size + PAGE ? ALIGN_DOWN(above - size - PAGE, PAGE) : 0;
}

static struct error *write_runtime(struct target *target, uint64_t address)
{
	size_t size = runtime_image_size();
	size_t offset = runtime_header()->rseq_section;
	scoped_free uint8_t *image = memcpy(xalloc(size, 1), runtime_image, size);
	struct rseq_cs section;
	memcpy(&section, image + offset, sizeof(section));
	section.start_ip += address + offset;
	section.abort_ip += address + offset;
	memcpy(image + offset, &section, sizeof(section));
	TRY(frame_root_create(target, address));
	return text_write(target, target->held.tid, address, image, size);
}

static struct error *map_runtime(struct target *target, uint64_t *runtime_base)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	uint64_t size = LEDGER_DISTANCE + RUNTIME_DATA_OFFSET + sizeof(struct runtime_data);
	*runtime_base = remote_distant_address(target, size);
	TRY(remote_map(target, runtime_base, size, PROT_READ | PROT_WRITE, flags));
	*runtime_base += LEDGER_DISTANCE;
	uint64_t data = *runtime_base + RUNTIME_DATA_OFFSET;
	TRY(remote_map(target, runtime_base, RUNTIME_DATA_OFFSET, PROT_READ | PROT_EXEC, flags | MAP_FIXED));
	int64_t result;
	size_t kept = offsetof(struct runtime_data, spare_stacks);
	TRY(REMOTE_SYSCALL(target, &result, madvise, data + kept, sizeof(struct runtime_data) - kept,
			   MADV_WIPEONFORK));
	errno = (int)-result;
	return result ? error_system("process %d cannot have memory that a fork wipes", target->pid)
		      : write_runtime(target, *runtime_base + RUNTIME_CODE_OFFSET);
}

static uint64_t runtime_hash(void)
{
	static uint64_t hash;
	if (!hash)
		hash = hash_bytes(sizeof(struct runtime_data), runtime_image, runtime_image_size());
	return hash;
}

bool target_has_runtime(const struct target *target)
{
	return target->runtime_base && target->ledger.runtime_hash == runtime_hash();
}

void runtime_load_prepare(struct target *target, const struct modules *modules)
{
	if (target_has_runtime(target))
		target->bootstrap_code = TARGET_RUNTIME(target, system_call);
	spare_text_choose(target, modules);
}

static struct error *bring_runtime(struct target *target)
{
	uint64_t runtime_base = 0;
	TRY(spare_text_write(target, target->held.tid));
	TRY(map_runtime(target, &runtime_base));
	target->ledger.runtime_hash = runtime_hash();
	TRY(ledger_move(target, runtime_base));
	debuggers_announce(target);
	target->bootstrap_code = TARGET_RUNTIME(target, system_call);
	return NULL;
}

struct error *runtime_load(struct target *target)
{
	TRY(remote_begin(target));
	scoped_error struct error *refusal = target_has_runtime(target) ? NULL : bring_runtime(target);
	scoped_error struct error *uncleared = spare_text_clear(target);
	if (refusal || uncleared)
		return refusal ? take(refusal) : take(uncleared);
	return remote_begin(target);
}

/* Every process has the same vDSO, at an address of its own. */
static struct error *find_clock_gettime(const struct target *target, uint64_t *address)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *own = vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
	uint64_t theirs = procfs_auxiliary(target->tid, AT_SYSINFO_EHDR);
	if (!own || !maps_find(&target->maps, theirs))
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has no vDSO to read the clock with; boot without vdso=0",
				 target->pid);
	*address = theirs + ((uintptr_t)own - getauxval(AT_SYSINFO_EHDR));
	return NULL;
}

/* Anybody may read this file, whereas prlimit() needs the same user. 0 if it cannot be read. */
static uint64_t stack_limit(pid_t tid)
{
	static const char label[] = "Max stack size";
	scoped_free char *path = xformat("/proc/%d/limits", tid);
	scoped(buffer_deinit) struct buffer text = { 0 };
	if (error_drop(file_read(path, &text)))
		return 0;
	buffer_append(&text, "", 1);
	const char *line = strstr((const char *)text.bytes, label);
	char *end = NULL;
	uint64_t limit = line ? strtoull(line + strlen(label), &end, 10) : 0;
	return line && end == line + strlen(label) ? UINT64_MAX : limit;
}

static struct stack_range find_first_stack(const struct target *target)
{
	uint64_t floor = 0;
	vec_for_each(mapping, &target->maps.list) {
		if (!strcmp(mapping->path, "[stack]")) {
			uint64_t size = MIN(ALIGN_DOWN(stack_limit(target->tid), PAGE), FIRST_STACK_LIMIT);
			uint64_t low = MAX(mapping->end - MIN(size, mapping->end), floor);
			return (struct stack_range){ MIN(low, mapping->start), mapping->end };
		}
		floor = mapping->end + STACK_GAP;
	}
	return (struct stack_range){ 0 };
}

/* Libraries allocate their coroutines' stacks, and some that are everywhere, such as OpenSSL, can make them.
 */
static bool makes_coroutines(struct object *executable)
{
	size_t count;
	const struct object_slot *slots = object_slots(executable, &count);
	for (size_t i = 0; i < count; i++) {
		if (slots[i].name && !strcmp(slots[i].name, "makecontext"))
			return true;
	}
	return object_find_symbol(executable, "makecontext", NULL);
}

struct error *runtime_make_settings(struct update *update, uint64_t forbidden, struct settings *settings)
{
	const struct probing_options *options = &update->probing->options;
	const struct target *target = &update->target;
	*settings = (struct settings){
		.clock_scale = trace_clock_scale(options->clock),
		.only_pid = options->follows_children
				    ? 0
				    : (uint32_t)procfs_status_number(target->tid, "NStgid", -1),
		.forbidden = forbidden,
		.recording = (monotonic_now() / MICROSECOND | 1) << WRITER_PID_SHIFT,
		.may_nest_stacks = makes_coroutines(update->modules.list.items->object),
		.first_stack = find_first_stack(target),
		.ptracer = update->is_launched && permission_yama_scope() == 1 ? (uint32_t)getpid() : 0,
		.is_locked_out_by_user_change = !geteuid() && !permission_has_ptrace_capability(),
		.can_read_thread_pointer = getauxval(AT_HWCAP2) & MACHINE_HWCAP2_THREAD_POINTER,
		.shares_pid_namespace = procfs_namespace(target->tid, "pid") == ledger_self().pid_namespace,
	};
	/* Code from an earlier recording may be about to use these. */
	if (target->runtime_base) {
		target_read(target, TARGET_DATA(target, settings.control), &settings->control,
			    sizeof(settings->control));
		target_read(target, TARGET_DATA(target, settings.rseq_offset), &settings->rseq_offset,
			    sizeof(settings->rseq_offset));
		target_read(target, TARGET_DATA(target, settings.tid_offset), &settings->tid_offset,
			    sizeof(settings->tid_offset));
	}
	/* A killed Sonde's hooks are still in place, and must not follow a thread pointer that may be wild.
	 */
	if (target_has_runtime(target) && target->ledger.owner.pid)
		target_read(target, TARGET_DATA(target, settings.distrust_threads),
			    &settings->distrust_threads, sizeof(settings->distrust_threads));
	return options->clock.is_counter ? NULL : find_clock_gettime(target, &settings->clock_gettime);
}
