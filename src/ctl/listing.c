/* The getters. Each opaque pointer is the JSON object that ctl/protocol.h describes. */
#include <string.h>

#include "ctl/client.h"

static struct json_object *member(const void *handle, const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(handle, key);
	return json_object_is_type(value, type) ? value : NULL;
}

static struct json_object *item(const void *handle, const char *key, size_t index, enum json_type type)
{
	struct json_object *array = member(handle, key, json_type_array);
	struct json_object *value = array ? json_object_array_get_idx(array, index) : NULL;
	return json_object_is_type(value, type) ? value : NULL;
}

static int64_t id_at(const void *handle, const char *key, size_t index)
{
	struct json_object *id = item(handle, key, index, json_type_int);
	return id ? json_object_get_int64(id) : -1;
}

#define GETTER(type, owner, name, value)                                       \
	type sonde_ctl_##owner##_##name(const struct sonde_ctl_##owner *owner) \
	{                                                                      \
		return value;                                                  \
	}
#define TEXT(owner, name) \
	GETTER(const char *, owner, name, json_object_get_string(member(owner, #name, json_type_string)))
#define NUMBER(owner, name) \
	GETTER(uint64_t, owner, name, json_object_get_uint64(member(owner, #name, json_type_int)))
#define FLAG(owner, name) \
	GETTER(bool, owner, name, json_object_get_boolean(member(owner, #name, json_type_boolean)))

#define INDEXED(type, owner, name, value)                                                    \
	type sonde_ctl_##owner##_##name(const struct sonde_ctl_##owner *owner, size_t index) \
	{                                                                                    \
		return value;                                                                \
	}
#define TEXTS(owner, name, key) \
	INDEXED(const char *, owner, name, json_object_get_string(item(owner, key, index, json_type_string)))
#define IDS(owner, name, key) INDEXED(int64_t, owner, name, id_at(owner, key, index))
#define PARTS(owner, name, key, part)                         \
	INDEXED(const struct sonde_ctl_##part *, owner, name, \
		(const void *)item(owner, key, index, json_type_object))

PARTS(listing, session, "sessions", session)

TEXT(session, name)
TEXT(session, output)
TEXT(session, trace_format)
FLAG(session, is_active)
FLAG(session, is_snapshot)
NUMBER(session, created)
NUMBER(session, live_timer)
NUMBER(session, rotation_timer)
NUMBER(session, rotation_size)
PARTS(session, snapshot_output, "snapshot_outputs", output)
PARTS(session, channel, "channels", channel)

NUMBER(output, id)
TEXT(output, name)
TEXT(output, path)
NUMBER(output, max_size)

TEXT(channel, name)
FLAG(channel, is_enabled)
FLAG(channel, overwrite)
FLAG(channel, buffers_pid)
NUMBER(channel, subbuf_size)
NUMBER(channel, num_subbuf)
NUMBER(channel, switch_timer)
NUMBER(channel, read_timer)
NUMBER(channel, tracefile_size)
NUMBER(channel, tracefile_count)
NUMBER(channel, recorded)
NUMBER(channel, lost)
NUMBER(channel, skipped)
NUMBER(channel, waiting)
NUMBER(channel, doubtful)
TEXT(channel, problem)
IDS(channel, pid, "pids")
FLAG(channel, no_children)
TEXTS(channel, cgroup, "cgroups")
TEXTS(channel, context, "contexts")
PARTS(channel, rule, "rules", rule)

TEXT(rule, name)
FLAG(rule, is_enabled)
TEXT(rule, probe)
TEXT(rule, filter)
NUMBER(rule, loglevel)
FLAG(rule, all_processes)
NUMBER(rule, hits)
NUMBER(rule, lost)
NUMBER(rule, skipped)
TEXTS(rule, within, "within")
NUMBER(rule, depth)
NUMBER(rule, sample)
NUMBER(rule, rate)
TEXT(rule, pending)
TEXT(rule, problem)
TEXT(rule, count_note)
TEXTS(rule, exclusion, "exclusions")
IDS(rule, pid, "pids")
FLAG(rule, no_children)
TEXTS(rule, cgroup, "cgroups")
TEXTS(rule, context, "contexts")
NUMBER(rule, process_count)
PARTS(rule, process, "processes", process)

NUMBER(process, pid)
TEXT(process, name)
NUMBER(process, sites)
FLAG(process, is_alive)
FLAG(process, was_late)

PARTS(listing, program, "programs", program)
NUMBER(program, pid)
TEXT(program, name)
PARTS(program, tracepoint, "tracepoints", tracepoint)

TEXT(tracepoint, name)
NUMBER(tracepoint, loglevel)
PARTS(tracepoint, field, "fields", field)

TEXT(field, name)
TEXT(field, type)
FLAG(field, is_recorded)

PARTS(listing, trigger, "triggers", trigger)
GETTER(const char *, trigger, name, json_object_get_string(member(trigger, "trigger", json_type_string)))
TEXT(trigger, condition)
NUMBER(trigger, hits)
TEXT(trigger, problem)

TEXT(notification, trigger)
NUMBER(notification, missed)
TEXT(notification, event)
NUMBER(notification, pid)
NUMBER(notification, tid)
NUMBER(notification, value)
NUMBER(notification, capacity)
TEXT(notification, archive)

const char *sonde_ctl_notification_capture(const struct sonde_ctl_notification *notification, size_t index)
{
	struct json_object *captures = member(notification, "captures", json_type_array);
	return captures ? json_object_get_string(json_object_array_get_idx(captures, index)) : NULL;
}

const char *sonde_ctl_notification_json(const struct sonde_ctl_notification *notification)
{
	return sonde_ctl_listing_json((const struct sonde_ctl_listing *)notification);
}

void sonde_ctl_listing_free(struct sonde_ctl_listing *listing)
{
	json_object_put((struct json_object *)listing);
}

const char *sonde_ctl_listing_json(const struct sonde_ctl_listing *listing)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
	return listing ? json_object_to_json_string_ext((struct json_object *)listing, flags) : NULL;
}

static bool tracks_all(const void *session, const char *key, enum sonde_ctl_attribute attribute)
{
	const char *name = attribute_name(attribute);
	return session && name && !member(member(session, key, json_type_object), name, json_type_array);
}

static int64_t tracked(const void *session, const char *key, enum sonde_ctl_attribute attribute, size_t index)
{
	const char *name = attribute_name(attribute);
	return name ? id_at(member(session, key, json_type_object), name, index) : -1;
}

bool sonde_ctl_session_tracks_all(const struct sonde_ctl_session *session, enum sonde_ctl_attribute attribute)
{
	return tracks_all(session, "tracked", attribute);
}

int64_t sonde_ctl_session_tracked(const struct sonde_ctl_session *session, enum sonde_ctl_attribute attribute,
				  size_t index)
{
	return tracked(session, "tracked", attribute, index);
}

bool sonde_ctl_session_kernel_tracks_all(const struct sonde_ctl_session *session,
					 enum sonde_ctl_attribute attribute)
{
	return tracks_all(session, "kernel_tracked", attribute);
}

int64_t sonde_ctl_session_kernel_tracked(const struct sonde_ctl_session *session,
					 enum sonde_ctl_attribute attribute, size_t index)
{
	return tracked(session, "kernel_tracked", attribute, index);
}

enum sonde_ctl_domain sonde_ctl_channel_domain(const struct sonde_ctl_channel *channel)
{
	const char *name = json_object_get_string(member(channel, "domain", json_type_string));
	return name && !strcmp(name, "kernel") ? SONDE_CTL_KERNEL : SONDE_CTL_USER;
}

uint64_t sonde_ctl_channel_blocking_timeout(const struct sonde_ctl_channel *channel)
{
	if (json_object_get_boolean(member(channel, "blocks_forever", json_type_boolean)))
		return SONDE_CTL_FOREVER;
	return json_object_get_uint64(member(channel, "blocking_timeout", json_type_int));
}

const char *sonde_ctl_rule_type_name(const struct sonde_ctl_rule *rule)
{
	return json_object_get_string(member(rule, "type", json_type_string));
}

enum sonde_ctl_level_match sonde_ctl_rule_level_match(const struct sonde_ctl_rule *rule)
{
	if (!member(rule, "loglevel", json_type_int))
		return SONDE_CTL_LEVEL_ANY;
	bool is_only = json_object_get_boolean(member(rule, "loglevel_only", json_type_boolean));
	return is_only ? SONDE_CTL_LEVEL_ONLY : SONDE_CTL_LEVEL_AS_SEVERE;
}
