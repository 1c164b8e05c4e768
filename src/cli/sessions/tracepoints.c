/* `list -u` and `list -k`, in LTTng's words. */
#include "cli/sessions/tracepoints.h"

#include <inttypes.h>

#include "cli/sessions/loglevel.h"
#include "cli/sessions/xml/mi.h"
#include "ctl/wire.h"
#include "daemon/tracepoints.h"

static void tell_fields(const struct sonde_ctl_tracepoint *tracepoint)
{
	const struct sonde_ctl_field *field;
	for (size_t i = 0; (field = sonde_ctl_tracepoint_field(tracepoint, i)); i++)
		tell("            field: %s (%s)%s", sonde_ctl_field_name(field), sonde_ctl_field_type(field),
		     sonde_ctl_field_is_recorded(field) ? "" : " [no write]");
}

static void tell_tracepoint(const struct sonde_ctl_tracepoint *tracepoint, bool with_fields)
{
	uint64_t level = sonde_ctl_tracepoint_loglevel(tracepoint);
	tell("      %s (loglevel: TRACE_%s (%" PRIu64 ")) (type: tracepoint)",
	     sonde_ctl_tracepoint_name(tracepoint), loglevel_name(level), level);
	if (with_fields)
		tell_fields(tracepoint);
}

/* This needs no daemon, as the names also serve `record`. It builds the JSON that a daemon would send. */
static int list_kernel(bool of_syscalls, bool with_fields, bool as_json)
{
	scoped_json struct json_object *result = json_object_new_object();
	OR_EXIT(complain_of(tracepoints_of_kernel(of_syscalls, with_fields || as_json, result)));
	const struct sonde_ctl_listing *listing = (const struct sonde_ctl_listing *)result;
	if (as_json) {
		tell_json(sonde_ctl_listing_json(listing));
		return 0;
	}
	mi_tracepoints(listing, SONDE_CTL_KERNEL, of_syscalls, with_fields);
	tell(of_syscalls ? "System calls:" : "Kernel events:");
	tell("-------------");
	const struct sonde_ctl_program *kernel = sonde_ctl_listing_program(listing, 0);
	const struct sonde_ctl_tracepoint *event;
	for (size_t i = 0; (event = sonde_ctl_program_tracepoint(kernel, i)); i++) {
		tell("      %s (type: %s)", sonde_ctl_tracepoint_name(event),
		     of_syscalls ? "syscall" : "tracepoint");
		if (with_fields)
			tell_fields(event);
	}
	tell("%s", "");
	return 0;
}

static int list_programs(const struct controller *control, bool with_fields, bool as_json)
{
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_report(control, sonde_ctl_list_tracepoints(control->ctl, &listing), NULL));
	if (as_json) {
		tell_json(sonde_ctl_listing_json(listing));
		return 0;
	}
	mi_tracepoints(listing, SONDE_CTL_USER, false, with_fields);
	tell("UST events:");
	tell("-------------");
	if (!sonde_ctl_listing_program(listing, 0))
		tell("None");
	const struct sonde_ctl_program *program;
	for (size_t i = 0; (program = sonde_ctl_listing_program(listing, i)); i++) {
		tell("%s", "");
		tell("PID: %" PRIu64 " - Name: %s", sonde_ctl_program_pid(program),
		     sonde_ctl_program_name(program));
		const struct sonde_ctl_tracepoint *tracepoint;
		for (size_t j = 0; (tracepoint = sonde_ctl_program_tracepoint(program, j)); j++)
			tell_tracepoint(tracepoint, with_fields);
	}
	tell("%s", "");
	return 0;
}

int tracepoints_list(const struct controller *control, bool of_syscalls, bool with_fields, bool as_json)
{
	if (global_options.writes_xml && of_syscalls && control->is_user_domain)
		return complain("with --mi, list system calls and -u one at a time");
	if (control->is_kernel_domain)
		OR_EXIT(list_kernel(of_syscalls, with_fields, as_json));
	return control->is_user_domain ? list_programs(control, with_fields, as_json) : 0;
}
