#include "process/state/state.h"

#include "process/state/attributes.h"

#define NOTICES_REMEMBERED 65536

void probing_notice(struct probing *probing, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = xvformat(format, arguments);
	va_end(arguments);
	if (probing->said.count > NOTICES_REMEMBERED)
		map_deinit(&probing->said);
	if (!map_get(&probing->said, hash_text(0, text)))
		say("%s", text);
	map_put(&probing->said, hash_text(0, text), true);
}

void probing_note_gap(struct probing *probing, pid_t tid, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = xvformat(format, arguments);
	va_end(arguments);
	probing_notice(probing, "%s", text);
	struct attributes attributes = { .pid = tid ? (pid_t)procfs_status_number(tid, "Tgid", 0) : 0,
					 .tid = tid };
	vec_for_each(rule, &probing->rules) {
		struct probe_rule *given = rule->given;
		if (given->is_active &&
		    (attributes.pid <= 0 || selection_takes(&given->selection, &attributes)))
			given->note_gap(given, text);
	}
}

void probing_set_request_timeout(struct probing *probing, uint32_t milliseconds)
{
	probing->request_timeout_ms = milliseconds;
	__atomic_store_n(&probing->control_page.control->request_timeout_ms, milliseconds, __ATOMIC_RELEASE);
}

void update_deinit(struct update *update)
{
	target_deinit(&update->target);
	modules_deinit(&update->modules);
	map_deinit(&update->unrelocated);
	map_deinit(&update->candidates);
	vec_deinit(&update->rules);
	vec_deinit(&update->tail_destinations);
	error_destroy(update->ifunc_error);
}
