#include "session/relay/url.h"

#include "base/text.h"

#define USUAL_CONTROL_PORT 5342
#define USUAL_DATA_PORT 5343
#define FOLDER_LIMIT 1024

void relay_url_deinit(struct relay_url *url)
{
	free(take(url->text));
	free(take(url->host));
	free(take(url->folder));
}

static struct error *read_host(const char **at, struct relay_url *url)
{
	bool has_brackets = skip_prefix(at, "[");
	if (has_brackets && !url->is_ipv6)
		return error_new(ERROR_USAGE, "an IPv6 address needs net6://");
	size_t length = strcspn(*at, has_brackets ? "]/" : ":/[] ");
	url->host = xstrndup(*at, length);
	*at += length;
	if (!length || (has_brackets && !skip_prefix(at, "]")))
		return error_new(ERROR_USAGE, "it names no host; an IPv6 address goes in brackets");
	return NULL;
}

static struct error *read_port(const char **at, uint16_t *port)
{
	if (!skip_prefix(at, ":"))
		return NULL;
	size_t digits = strspn(*at, "0123456789");
	unsigned long number = digits ? strtoul(*at, NULL, 10) : 0;
	if (!number || number > UINT16_MAX)
		return error_new(ERROR_USAGE, "a port is a number from 1 to %d", UINT16_MAX);
	*port = (uint16_t)number;
	*at += digits;
	return NULL;
}

static struct error *read_folder(const char *at, struct relay_url *url)
{
	if (*at && *at != '/')
		return error_new(ERROR_USAGE, "'%s' is not understood", at);
	url->folder = xstrdup(at + strspn(at, "/"));
	scoped_free char *fenced = xformat("%s/", at);
	if (strstr(fenced, "/../"))
		return error_new(ERROR_USAGE,
				 "its folder may not hold '..', which would leave the relay's own");
	if (strlen(at) > FOLDER_LIMIT)
		return error_new(ERROR_USAGE, "its folder is longer than %d bytes", FOLDER_LIMIT);
	return NULL;
}

/* A URL from --ctrl-url or --data-url has a single port, which goes to `only_port`. */
static struct error *read_parts(const char *at, uint16_t *only_port, struct relay_url *url)
{
	url->is_ipv6 = skip_prefix(&at, "net6://") || (only_port && skip_prefix(&at, "tcp6://"));
	if (!url->is_ipv6 && !skip_prefix(&at, "net://") && !(only_port && skip_prefix(&at, "tcp://")))
		return error_new(ERROR_USAGE, "it must begin with %s",
				 only_port ? "tcp:// or tcp6://" : "net:// or net6://");
	TRY(read_host(&at, url));
	TRY(read_port(&at, only_port ? only_port : &url->control_port));
	if (!only_port)
		TRY(read_port(&at, &url->data_port));
	return read_folder(at, url);
}

static struct error *read_url(const char *text, uint16_t *only_port, struct relay_url *url)
{
	return error_hint(error_prefix(read_parts(text, only_port, url), "'%s' is no relay's URL", text),
			  "the form is %s",
			  only_port ? "tcp://HOST[:PORT][/FOLDER]" : "net://HOST[:CTRL[:DATA]][/FOLDER]");
}

struct error *relay_url_parse(const char *url, const char *data_url, struct relay_url *parsed)
{
	*parsed = (struct relay_url){ .control_port = USUAL_CONTROL_PORT, .data_port = USUAL_DATA_PORT };
	TRY(read_url(url, data_url ? &parsed->control_port : NULL, parsed));
	if (data_url) {
		scoped(relay_url_deinit) struct relay_url data = { 0 };
		TRY(read_url(data_url, &parsed->data_port, &data));
		if (strcmp(data.host, parsed->host) != 0 || data.is_ipv6 != parsed->is_ipv6)
			return error_new(ERROR_USAGE, "%s and %s must name the same host", url, data_url);
	}
	if (parsed->control_port == parsed->data_port)
		return error_new(ERROR_USAGE,
				 "a relay has one port for control and another for data; both are %u",
				 parsed->data_port);
	bool has_brackets = strchr(parsed->host, ':');
	parsed->text =
		xformat("net%s://%s%s%s:%u:%u%s%s", parsed->is_ipv6 ? "6" : "", has_brackets ? "[" : "",
			parsed->host, has_brackets ? "]" : "", parsed->control_port, parsed->data_port,
			*parsed->folder ? "/" : "", parsed->folder);
	return NULL;
}
