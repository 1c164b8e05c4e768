#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#include "cli/doctor.h"
#include "kernel/access.h"
#include "model/channel.h"
#include "process/procfs/permission.h"
#include "process/ptrace/sandbox.h"
#include "process/state/shared_file.h"
#include "resolve/dwarf/advice.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/search.h"
#include "session/clock.h"
#include "session/engine.h"

#define TRIAL_MEMORY (1 << 20)

struct finding finding_make(enum health health, const char *cure, const char *format, ...)
{
	return (struct finding){ health, xformat_arguments(format), xstrdup_or_null(cure) };
}

struct finding finding_of(enum health health, const struct error *error)
{
	static const char advice[] =
		"mend what the lines above name; if they are all ok, look in 'dmesg' and the "
		"audit log for a security policy that refused Sonde, or report this with those lines";
	const char *text = error->message;
	const char *end = strstr(text, "; ");
	return end ? finding_make(health, end + 2, "%.*s", (int)(end - text), text)
		   : finding_make(health, advice, "%s", text);
}

struct finding doctor_ptrace(void)
{
	int scope = permission_yama_scope();
	if (scope >= 3)
		return finding_make(HEALTH_BROKEN, "set it lower in /etc/sysctl.d, and reboot",
				    "kernel.yama.ptrace_scope is %d, which forbids ptrace", scope);
	if (permission_has_ptrace_capability())
		return finding_ok("with CAP_SYS_PTRACE, any user's processes can be traced");
	if (scope == 2)
		return finding_make(HEALTH_BROKEN, "use sudo, or 'sudo sysctl kernel.yama.ptrace_scope=1'",
				    "kernel.yama.ptrace_scope is 2: only root may trace");
	if (scope == 1)
		return finding_make(
			HEALTH_LIMITED, "for -p, use sudo, or 'sudo sysctl kernel.yama.ptrace_scope=0'",
			"kernel.yama.ptrace_scope is 1: a command can be traced, but -p is refused");
	if (!geteuid())
		return finding_make(HEALTH_LIMITED, "start the container with --cap-add SYS_PTRACE",
				    "root lacks CAP_SYS_PTRACE, so other users' processes are refused");
	return finding_ok("your own processes can be traced; other users' need sudo");
}

struct finding doctor_seccomp(void)
{
	if (procfs_status_number(getpid(), "Seccomp", 0) <= 0)
		return finding_ok("Sonde is under no filter");
	uint64_t forbidden = sandbox_judge_own();
	if (!forbidden)
		return finding_ok("Sonde's filter punishes none of the calls made in a traced program");
	scoped_free char *names = sandbox_names(forbidden);
	bool is_vital = error_drop(sandbox_check_essentials(getpid(), forbidden));
	return finding_make(is_vital ? HEALTH_BROKEN : HEALTH_LIMITED,
			    "allow those calls in the seccomp profile of the container or service",
			    "Sonde's filter kills for %s%s", names,
			    is_vital ? "" : "; what needs that is marked missing, lost or not followed");
}

struct finding doctor_clock(void)
{
	if (clock_uses_counter())
		return finding_ok("events are stamped with the processor's counter");
	scoped_free char *source = clock_source();
	return finding_make(HEALTH_LIMITED,
			    "if /sys/devices/system/clocksource/clocksource0/available_clocksource "
			    "lists " MACHINE_CLOCK_SOURCE ", write that to current_clocksource",
			    "the clock source is %s, so a hit calls clock_gettime(), which is slower",
			    source);
}

struct finding doctor_rseq(void)
{
	scoped(object_destroy_at) struct object *loader = NULL;
	bool is_lacking =
		error_drop(object_search_loader(&loader)) || !object_find_symbol(loader, "__rseq_size", NULL);
	const unsigned *size = is_lacking ? NULL : dlsym(RTLD_DEFAULT, "__rseq_size");
	const char *tunables = getenv("GLIBC_TUNABLES");
	if (size && *size)
		return finding_ok("the C library registers it, so a hit takes no lock");
	return finding_make(HEALTH_LIMITED,
			    !size ? "run programs with glibc 2.35 or later"
			    : tunables && strstr(tunables, "glibc.pthread.rseq=0")
				    ? "take glibc.pthread.rseq=0 out of GLIBC_TUNABLES"
				    : "use a kernel with CONFIG_RSEQ, and allow rseq in the seccomp profile",
			    "threads have none, so a hit takes a lock, which is slower");
}

struct finding doctor_shared_memory(void)
{
	signal(SIGXFSZ, SIG_IGN);
	scoped(shared_file_deinit) struct shared_file file = { 0 };
	scoped_error struct error *error =
		shared_file_create("sonde-doctor", TRIAL_MEMORY, MACHINE_MAX_PAGE, &file);
	if (error)
		return finding_of(HEALTH_BROKEN, error);
	return finding_ok("memfd_create() works; /dev/shm is not used");
}

struct finding doctor_tracefs(void)
{
	static const enum kernel_probe_kind kinds[] = { KERNEL_PROBE, KERNEL_UPROBE, KERNEL_EVENT_PROBE };
	scoped(kernel_access_destroy_at) struct kernel_access *access = NULL;
	struct kernel_instance *instance = NULL;
	scoped_error struct error *error = kernel_access_create(&access);
	if (!error)
		error = engine_check_kernel_namespace();
	if (!error)
		error = kernel_instance_create(access, &instance);
	if (error)
		return finding_of(HEALTH_LIMITED, error_prefix(error, "only kernel events need it"));
	kernel_instance_destroy(instance);
	const char *group = kernel_access_group(access);
	scoped_free char *works = group ? xformat("works through the group '%s'", group) : xstrdup("works");
	for (size_t i = 0; i < COUNT_OF(kinds) && !error; i++)
		error = error_prefix(kernel_offers(access, kinds[i]), "%s, but not all probes do", works);
	return error ? finding_of(HEALTH_LIMITED, error)
		     : finding_ok("%s, with kprobes, uprobes and event probes", works);
}

/* Only the C library is checked, as a sample of the system's packages. */
struct finding doctor_debug_information(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	if (servers && *servers)
		return finding_ok("DEBUGINFOD_URLS is set, so what is not installed is fetched");
	scoped(object_destroy_at) struct object *object = NULL;
	scoped_error struct error *error = object_search_libc(&object);
	if (error)
		return finding_make(HEALTH_LIMITED,
				    error->kind == ERROR_NOT_FOUND ? "build your own programs with -g"
								   : "make the system's libraries readable",
				    "%s", error->message);
	if (debug_file_of(object, &(struct resolve_options){ 0 }))
		return finding_ok("the C library's is installed; build your own programs with -g");
	error = advise_on_debug_information(object,
					    error_new(ERROR_NOT_FOUND, "build your own programs with -g"));
	return finding_make(HEALTH_LIMITED, error->message,
			    "the C library has none: its functions can be probed, but not its lines or "
			    "variables");
}
