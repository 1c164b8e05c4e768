/* The sets of processes, users and groups that a session is limited to. */
#include <inttypes.h>
#include <string.h>

#include "daemon/call.h"
#include "daemon/settings.h"
#include "daemon/warnings.h"

_Static_assert((int)ATTRIBUTE_VGID == SONDE_CTL_VGID, "the public attributes are numbered like the engine's");

static struct error *change_set(const struct call *call, struct id_list *set, bool adds)
{
	const char *attribute = call_text(call, "attribute");
	int64_t id = (int64_t)call_number(call, "id");
	scoped_lock(&call->session->list_lock);
	if (!call_has(call, "id")) {
		id_list_deinit(set);
		set->is_limited = !adds;
		return NULL;
	}
	if (id > UINT32_MAX)
		return refuse(INVALID, "%" PRId64 " is too large for a %s", id, attribute);
	if (adds && set->ids.count == ID_LIMIT)
		return refuse(INVALID, "a session can track %d of each attribute at most", ID_LIMIT);
	if (adds ? id_list_add(set, id) : id_list_remove(set, id))
		return NULL;
	if (adds)
		return refuse(ALREADY_TRACKED, "%s %" PRId64 " is tracked already", attribute, id);
	return refuse(NOT_TRACKED, "%s %" PRId64 " is not in the tracked set%s", attribute, id,
		      set->is_limited ? "" : ": all are tracked, and one cannot be taken out of all");
}

static struct error *change(struct call *call, bool adds)
{
	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++) {
		if (strcmp(attribute_name(i), call_text(call, "attribute")) != 0)
			continue;
		bool widens = adds && !call_has(call, "id");
		if (call->domain == CTF_DOMAIN_KERNEL && i >= ATTRIBUTE_UID && !widens)
			return refuse(UNSUPPORTED, "the kernel's events cannot be chosen by user or group; "
						   "track processes by --pid or --vpid");
		TRY(change_set(call, &call->session->tracked[call->domain][i], adds));
		return settings_apply(call->session);
	}
	return refuse(INVALID, "the attributes that can be tracked are pid, vpid, uid, vuid, gid and vgid");
}

struct error *handle_track(struct call *call)
{
	TRY(change(call, true));
	warn_of_problems(call->session, call);
	return NULL;
}

struct error *handle_untrack(struct call *call)
{
	return change(call, false);
}
