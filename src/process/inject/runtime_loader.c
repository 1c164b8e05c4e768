#include "process/inject/runtime_loader.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "process/inject/debuggers.h"
#include "process/inject/spare_text.h"
#include "process/patching/frame_tables.h"
#include "process/procfs/permission.h"
#include "process/ptrace/remote_map.h"
#include "process/ptrace/text_write.h"
#include "runtime/machine.h"

/* The kernel maps nothing this near below a stack, unless it is told to. */
#define STACK_GAP ((uint64_t)1 << 20)
#define FIRST_STACK_LIMIT ((uint64_t)1 << 30)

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

static struct error *bring_runtime(struct target *target)
{
	uint64_t runtime_base = 0;
	TRY(text_write_bootstrap(target, target->held.tid));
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
	scoped_free char *text = procfs_text(tid, "limits");
	const char *line = strstr(text, label);
	char *end = NULL;
	uint64_t limit = line ? strtoull(line + strlen(label), &end, 10) : 0;
	return line && end == line + strlen(label) ? UINT64_MAX : limit;
}

static struct stack_range find_first_stack(const struct target *target)
{
	uint64_t floor = 0;
	vec_for_each(mapping, &target->maps.list) {
		if (!strcmp(mapping->path, "[stack]")) {
			uint64_t size = MIN(ALIGN_DOWN(stack_limit(target->tid), machine_page_size()),
					    FIRST_STACK_LIMIT);
			uint64_t low = MAX(mapping->end - MIN(size, mapping->end), floor);
			return (struct stack_range){ MIN(low, mapping->start), mapping->end };
		}
		floor = mapping->end + STACK_GAP;
	}
	return (struct stack_range){ 0 };
}

/* Whether a coroutine's stack may be a local array. Only the executable counts: libraries allocate such
 * stacks, and some that nearly every program loads, such as OpenSSL, import makecontext(). */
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
		.walks.loader_events = 1,
		.ptracer = update->is_launched && permission_yama_scope() == 1 ? (uint32_t)getpid() : 0,
		.is_locked_out_by_user_change = !geteuid() && !permission_has_ptrace_capability(),
		.can_read_thread_pointer = MACHINE_CAN_READ_THREAD_POINTER(),
		.shares_pid_namespace =
			procfs_namespace(target->tid, "pid") == ledger_self().pid_namespace &&
			procfs_namespace(target->tid, "pid_for_children") == ledger_self().pid_namespace,
	};
	/* Code from an earlier recording may be about to use these. */
	if (target->runtime_base) {
		TARGET_GET(target, settings.control, &settings->control);
		TARGET_GET(target, settings.rseq_offset, &settings->rseq_offset);
		TARGET_GET(target, settings.tid_offset, &settings->tid_offset);
	}
	/* A killed Sonde's hooks are still in place, and must not follow a thread pointer that may be wild.
	 */
	if (target_has_runtime(target) && target->ledger.owner.pid)
		TARGET_GET(target, settings.distrust_threads, &settings->distrust_threads);
	return options->clock.is_counter ? NULL : find_clock_gettime(target, &settings->clock_gettime);
}
