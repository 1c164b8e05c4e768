/* Sessions as text, laid out as `lttng list` does, with lines added for what only Sonde knows. */
#pragma once

#include <sonde/ctl.h>

/* What is shown of a session. */
struct description {
	bool has_user;
	bool has_kernel;
	const char *channel; /* only those of this name, unless it is NULL */
};

bool describe_shows(const struct description *shown, const struct sonde_ctl_channel *channel);
/* Whether the session has a channel there, or tracks something there. */
bool describe_uses_domain(const struct sonde_ctl_session *session, enum sonde_ctl_domain domain);
/* The title, which names the session, then its state and its output. */
void describe_heading(const char *title, const struct sonde_ctl_session *session);
/* Everything below the heading. */
void describe_session(const struct sonde_ctl_session *session, const struct description *shown);
/* Whether its channels have --buffers-pid. */
bool describe_buffers_per_process(const struct sonde_ctl_session *session);
