#include "daemon/channels.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/nearest.h"
#include "base/quantity.h"
#include "daemon/chunks.h"
#include "daemon/rules.h"
#include "daemon/session_table.h"
#include "daemon/settings.h"

#define CHANNEL_LIMIT 256
#define DEFAULT_SUB_BUFFER_SIZE (512 << 10)
#define KERNEL_SUB_BUFFER_SIZE (1 << 20)
#define DEFAULT_SUB_BUFFER_COUNT 4
#define LARGEST_RING (1 << 30)
/* Buffered events are lost if the daemon is killed, so none waits longer than this. */
#define LONGEST_FLUSH_PERIOD SECOND
#define STREAM_NAME_LIMIT 64
#define RELAY_FILE_LIMIT 65536 /* the relay keeps a table of files for each stream */

static struct daemon_channel *find(const struct call *call, const char *name)
{
	vec_for_each(channel, &call->session->channels) {
		if ((*channel)->domain == call->domain && !strcmp((*channel)->name, name))
			return *channel;
	}
	return NULL;
}

size_t channels_in_domain(const struct daemon_session *session, enum ctf_domain domain)
{
	size_t count = 0;
	vec_for_each(channel, &session->channels)
		count += (*channel)->domain == domain;
	return count;
}

static bool has_buffers_per_process(const struct call *call)
{
	vec_for_each(channel, &call->session->channels) {
		if ((*channel)->domain == call->domain)
			return (*channel)->settings.is_per_process;
	}
	return call_flag(call, "buffers_pid");
}

static struct channel_settings default_settings(const struct call *call)
{
	return (struct channel_settings){ .overwrites = call->session->is_snapshot,
					  .is_per_process = has_buffers_per_process(call),
					  .sub_buffer_size = call->domain == CTF_DOMAIN_KERNEL
								     ? KERNEL_SUB_BUFFER_SIZE
								     : DEFAULT_SUB_BUFFER_SIZE,
					  .sub_buffer_count = DEFAULT_SUB_BUFFER_COUNT };
}

static bool blocks(const struct channel_settings *settings)
{
	return settings->blocks_forever || settings->blocking_timeout;
}

static struct error *create_recorder(const struct daemon_session *session, struct daemon_channel *channel)
{
	const struct channel_settings *settings = &channel->settings;
	scoped_free char *name = xformat("%.*s", STREAM_NAME_LIMIT, channel->name);
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
	uint64_t period = LONGEST_FLUSH_PERIOD;
	if (settings->switch_timer)
		period = MIN(period, settings->switch_timer * MICROSECOND);
	if (session->live_timer)
		period = MIN(period, session->live_timer * MICROSECOND);
	struct recorder_options options = {
		.name = name,
		.sub_buffer_size = settings->sub_buffer_size,
		.sub_buffer_count = settings->sub_buffer_count,
		.mode = settings->overwrites ? CHANNEL_OVERWRITE
			: blocks(settings)   ? CHANNEL_BLOCKING
					     : CHANNEL_DISCARD,
		.blocking_timeout_us = settings->blocks_forever ? 0 : (uint32_t)settings->blocking_timeout,
		.flush_period = session->output ? period : 0,
		.is_kernel = channel->domain == CTF_DOMAIN_KERNEL,
	};
	return recorder_create(session->daemon->engine, &options, NULL, &channel->recorder);
}

void channels_destroy(struct daemon_channel *channel)
{
	if (channel->recorder)
		recorder_destroy(channel->recorder);
	vec_for_each(rule, &channel->rules)
		rules_destroy(*rule);
	vec_deinit(&channel->rules);
	string_list_deinit(&channel->contexts);
	targets_deinit(&channel->targets);
	free(channel->name);
	free(channel);
}

DEFINE_SCOPED(struct daemon_channel, channels_destroy)

static struct error *create(struct call *call, const char *name, struct channel_settings settings,
			    struct targets *targets, struct daemon_channel **created)
{
	struct daemon_session *session = call->session;
	TRY(check_name("channel", name));
	if (*name == '.')
		return refuse(INVALID, "a channel's name may not begin with '.', as '%s' does", name);
	if (session->channels.count == CHANNEL_LIMIT)
		return refuse(INVALID, "a session can have %d channels at most", CHANNEL_LIMIT);
	scoped(channels_destroy_at) struct daemon_channel *channel = xalloc(1, sizeof(*channel));
	*channel = (struct daemon_channel){
		.name = xstrdup(name), .domain = call->domain, .settings = settings, .is_enabled = true
	};
	channel->targets = *targets;
	*targets = (struct targets){ 0 };
	TRY(create_recorder(session, channel));
	TRY(chunk_join(session, channel, call));
	*created = channel;
	PUBLISH(session, vec_push(&session->channels, take(channel)));
	return NULL;
}

struct error *channels_choose(struct call *call, bool creates, struct daemon_channel **channel)
{
	const struct daemon_session *session = call->session;
	const char *name = call_text(call, "channel");
	if (!name && channels_in_domain(session, call->domain) > (find(call, DEFAULT_CHANNEL) ? 1 : 0))
		return refuse(NEEDS_CHANNEL,
			      "session '%s' has a channel other than " DEFAULT_CHANNEL
			      "; name one with --channel",
			      session->name);
	name = name ? name : DEFAULT_CHANNEL;
	*channel = find(call, name);
	if (*channel)
		return NULL;
	if (creates)
		return create(call, name, default_settings(call), &(struct targets){ 0 }, channel);
	TRY(check_name("channel", name));
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	vec_for_each(other, &session->channels) {
		if ((*other)->domain == call->domain)
			nearest_offer(&nearest, (*other)->name);
	}
	return nearest_hint(&nearest, refuse(NO_CHANNEL, "session '%s' has no %schannel '%s'", session->name,
					     call->domain == CTF_DOMAIN_KERNEL ? "kernel " : "", name));
}

static void read_power_of_two(struct call *call, const char *member, const char *option, uint64_t *value)
{
	if (!call_has(call, member))
		return;
	uint64_t asked = call_number(call, member);
	*value = asked > 1 ? (uint64_t)2 << (63 - __builtin_clzll(asked - 1)) : asked;
	if (*value != asked)
		call_warn(call, "%s is rounded up to a power of two, %" PRIu64, option, *value);
}

static struct error *read_sizes(struct call *call, struct channel_settings *settings)
{
	read_power_of_two(call, "subbuf_size", "--subbuf-size", &settings->sub_buffer_size);
	read_power_of_two(call, "num_subbuf", "--num-subbuf", &settings->sub_buffer_count);
	if (settings->sub_buffer_size < MACHINE_MIN_PAGE)
		return refuse(INVALID, "--subbuf-size must be %d or more", MACHINE_MIN_PAGE);
	if (settings->sub_buffer_count == 1 && !settings->overwrites) {
		call_warn(call, "--num-subbuf is raised to the least, 2");
		settings->sub_buffer_count = 2;
	}
	if (settings->sub_buffer_count < 2)
		return refuse(INVALID, "--num-subbuf must be 2 or more");
	if (settings->sub_buffer_size > LARGEST_RING / settings->sub_buffer_count)
		return refuse(INVALID, "--subbuf-size times --num-subbuf can be 1G at most");
	settings->file_size = call_number(call, "tracefile_size");
	settings->file_count = call_number(call, "tracefile_count");
	if (settings->file_count && !settings->file_size)
		return refuse(INVALID, "--tracefile-count needs --tracefile-size");
	if (call->session->relay && settings->file_size &&
	    (!settings->file_count || settings->file_count > RELAY_FILE_LIMIT))
		return refuse(UNSUPPORTED,
			      "for a relay, --tracefile-size needs a --tracefile-count from 1 to %d",
			      RELAY_FILE_LIMIT);
	if (settings->file_size && settings->file_size < settings->sub_buffer_size) {
		settings->file_size = settings->sub_buffer_size;
		call_warn(call, "--tracefile-size is raised to the size of a sub-buffer, %" PRIu64,
			  settings->file_size);
	}
	return NULL;
}

static struct error *read_settings(struct call *call, struct channel_settings *settings)
{
	if (call_has(call, "overwrite"))
		settings->overwrites = call_flag(call, "overwrite");
	settings->switch_timer = call_number(call, "switch_timer");
	settings->read_timer = call_number(call, "read_timer");
	settings->blocking_timeout = call_number(call, "blocking_timeout");
	settings->blocks_forever = call_flag(call, "blocks_forever");
	if (MAX(MAX(settings->switch_timer, settings->read_timer), settings->blocking_timeout) > UINT32_MAX)
		return refuse(INVALID, "a timer or a timeout can be %" PRIu32 " microseconds at most",
			      UINT32_MAX);
	if (blocks(settings) && call->domain == CTF_DOMAIN_KERNEL)
		return refuse(UNSUPPORTED, "the kernel cannot wait for room, so --blocking-timeout is for -u "
					   "only; try a larger --subbuf-size");
	if (blocks(settings) && !call->session->output)
		return refuse(INVALID, "nothing empties the buffers of a session without a trace on disk, so "
				       "--blocking-timeout would only hold programs up");
	if (blocks(settings) && settings->overwrites)
		return refuse(INVALID, "--blocking-timeout and --overwrite contradict each other; give one");
	return read_sizes(call, settings);
}

static struct error *set_enabled(struct daemon_session *session, struct daemon_channel *channel,
				 bool is_enabled)
{
	PUBLISH(session, channel->is_enabled = is_enabled);
	return settings_apply(session);
}

struct error *handle_enable_channel(struct call *call)
{
	const char *name = call_text(call, "channel");
	struct channel_settings settings = default_settings(call);
	scoped(targets_deinit) struct targets targets = { 0 };
	TRY(targets_read(call, &targets));
	TRY(read_settings(call, &settings));
	struct daemon_channel *channel = find(call, name);
	if (call_flag(call, "buffers_pid") && call->domain == CTF_DOMAIN_KERNEL)
		return refuse(INVALID, "--buffers-pid goes with -u");
	if (!channel && call_flag(call, "buffers_pid") != settings.is_per_process)
		return refuse(INVALID,
			      "the channels of session '%s' have --buffers-%s, and all must be alike",
			      call->session->name, settings.is_per_process ? "pid" : "uid");
	if (!channel)
		return create(call, name, settings, &targets, &channel);
	if (channel->is_enabled)
		return refuse(EXISTS, "channel '%s' exists already, and is enabled", name);
	if (targets_are_limited(&targets) && !targets_equal(&targets, &channel->targets))
		return refuse(INVALID, "the processes of channel '%s' cannot change; make another channel",
			      name);
	return set_enabled(call->session, channel, true);
}

struct error *handle_disable_channel(struct call *call)
{
	struct daemon_channel *channel;
	TRY(channels_choose(call, false, &channel));
	return set_enabled(call->session, channel, false);
}
