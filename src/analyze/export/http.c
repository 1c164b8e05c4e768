#include "analyze/export/http.h"

#include <ctype.h>
#include <dlfcn.h>

#include "analyze/output.h"
#include "base/bundle.h"
#include "base/certificates.h"
#include "base/quantity.h"

#define CURL_SONAME "libcurl.so.4"
#define ANSWER_LIMIT (1 << 20)
#define QUOTE_LIMIT 2000
#define HIDDEN "[hidden]"

static struct {
	__typeof__(curl_easy_init) *easy_init;
	__typeof__(curl_easy_setopt) *easy_setopt;
	__typeof__(curl_easy_perform) *easy_perform;
	__typeof__(curl_easy_getinfo) *easy_getinfo;
	__typeof__(curl_easy_strerror) *easy_strerror;
	__typeof__(curl_easy_cleanup) *easy_cleanup;
} curl;

struct http {
	CURL *handle;
	char *url;
	char *password; /* NULL if there is none */
	uint64_t timeout;
	uint64_t last_movement;
	curl_off_t moved;
	char problem[CURL_ERROR_SIZE];
};

static struct error *load_library(void)
{
	void *handle = dlopen(CURL_SONAME, RTLD_LAZY);
#define LOAD(name) (curl.name = dlsym(handle, "curl_" #name))
	if (handle && LOAD(easy_init) && LOAD(easy_setopt) && LOAD(easy_perform) && LOAD(easy_getinfo) &&
	    LOAD(easy_strerror) && LOAD(easy_cleanup))
		return NULL;
	return error_new(ERROR_NOT_FOUND, "cannot load libcurl: %s; install libcurl4, or use -o FILE",
			 dlerror());
}

static struct error *check_url(const char *url)
{
	if (strpbrk(url, "@?#"))
		return error_new(ERROR_DENIED,
				 "the URL may hold no '@', '?' or '#', as other users can see a "
				 "command's arguments");
	const char *rest = strstr(url, "://");
	bool is_web = !strncasecmp(url, "http://", strlen("http://")) ||
		      !strncasecmp(url, "https://", strlen("https://"));
	if (!is_web || !rest[strlen("://")] || rest[strlen("://")] == '/')
		return error_new(ERROR_USAGE, "the URL must be http://HOST:PORT or https://HOST:PORT");
	return NULL;
}

static size_t receive(char *bytes, size_t unit, size_t count, void *context)
{
	struct buffer *answer = context;
	buffer_append(answer, bytes, unit * count);
	return answer->size > ANSWER_LIMIT ? 0 : unit * count;
}

/* libcurl calls this at least once a second. */
static int has_timed_out(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
			 curl_off_t sent)
{
	(void)to_receive, (void)to_send;
	struct http *http = context;
	if (received + sent != http->moved)
		http->last_movement = monotonic_now();
	http->moved = received + sent;
	return monotonic_now() - http->last_movement > http->timeout;
}

static void set_up(struct http *http, const struct http_options *options)
{
	curl.easy_setopt(http->handle, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(http->handle, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
	curl.easy_setopt(http->handle, CURLOPT_ERRORBUFFER, http->problem);
	curl.easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, receive);
	curl.easy_setopt(http->handle, CURLOPT_NOPROGRESS, 0L);
	curl.easy_setopt(http->handle, CURLOPT_XFERINFOFUNCTION, has_timed_out);
	curl.easy_setopt(http->handle, CURLOPT_XFERINFODATA, http);
	static struct curl_slist no_waiting = { "Expect:", NULL };
	static struct curl_slist headers = { "Content-Type: application/octet-stream", &no_waiting };
	curl.easy_setopt(http->handle, CURLOPT_HTTPHEADER, &headers);
	certificates_choose(http->handle, curl.easy_setopt, bundle_is_running());
	if (options->user) {
		curl.easy_setopt(http->handle, CURLOPT_USERNAME, options->user);
		curl.easy_setopt(http->handle, CURLOPT_PASSWORD, options->password);
	}
}

struct error *http_create(const struct http_options *options, struct http **http)
{
	TRY(check_url(options->url));
	TRY(load_library());
	CURL *handle = curl.easy_init();
	if (!handle)
		return error_new(ERROR_SYSTEM, "libcurl cannot start");
	*http = xalloc(1, sizeof(**http));
	**http = (struct http){
		.handle = handle,
		.url = xstrdup(options->url),
		.password = options->user && *options->password ? xstrdup(options->password) : NULL,
		.timeout = options->timeout,
	};
	set_up(*http, options);
	return NULL;
}

void http_destroy(struct http *http)
{
	if (!http)
		return;
	curl.easy_cleanup(http->handle);
	free(http->url);
	free(http->password);
	free(http);
}

/* Returns the size of a secret that begins at `at`: the password, or the header that carried it. Else 0. */
static size_t secret_at(const struct http *http, const char *at, size_t left)
{
	static const char scheme[] = "Basic ";
	if (!http->password)
		return 0;
	size_t size = strlen(http->password);
	if (size <= left && !memcmp(at, http->password, size))
		return size;
	size = strlen(scheme);
	if (size > left || memcmp(at, scheme, size) != 0)
		return 0;
	while (size < left && (isalnum((uint8_t)at[size]) || (at[size] && strchr("+/=", at[size]))))
		size++;
	return size;
}

struct error *http_quote_answer(const struct http *http, const char *what, const struct buffer *answer)
{
	const char *text = (const char *)answer->bytes;
	scoped(buffer_deinit) struct buffer words = { 0 };
	size_t at = 0;
	while (at < answer->size && words.size < QUOTE_LIMIT) {
		size_t secret = secret_at(http, text + at, answer->size - at);
		buffer_append(&words, secret ? HIDDEN : text + at, secret ? strlen(HIDDEN) : 1);
		at += MAX(secret, 1);
	}
	while (words.size && isspace(words.bytes[words.size - 1]))
		words.size--;
	scoped(buffer_deinit) struct buffer shown = { 0 };
	output_escaped(&shown, buffer_text(&words), words.size, ESCAPE_BARE);
	return error_new(ERROR_SYSTEM, "%s %s%s%s%s", http->url, what, shown.size ? ": " : "",
			 buffer_text(&shown), at < answer->size ? "..." : "");
}

static char *url_with(const struct http *http, const char *const *parameters)
{
	struct buffer url = { 0 };
	buffer_append_text(&url, http->url);
	for (size_t i = 0; parameters[i]; i++) {
		buffer_append_text(&url, i % 2 ? "=" : i ? "&" : "?");
		for (const uint8_t *at = (const uint8_t *)parameters[i]; *at; at++)
			buffer_format(&url, isalnum(*at) || *at == '_' ? "%c" : "%%%02X", *at);
	}
	return buffer_take_text(&url);
}

static struct error *failure_of(const struct http *http, CURLcode code)
{
	const char *words = *http->problem ? http->problem : curl.easy_strerror(code);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_new(ERROR_NOT_READY, "%s has been silent for %g s; --timeout allows longer",
				 http->url, (double)http->timeout / SECOND);
	/* Do not show the URL: what did not parse as a host and a port may be a user and a password. */
	if (code == CURLE_URL_MALFORMAT)
		return error_new(ERROR_USAGE,
				 "the URL is malformed; use http://HOST:PORT or https://HOST:PORT");
	struct error *error = error_new(ERROR_NOT_READY, "no answer from %s: %s", http->url, words);
	if (code == CURLE_COULDNT_CONNECT)
		return error_hint(error, "check that the server runs, and that this is its HTTP port");
	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		return error_hint(error, "CURL_CA_BUNDLE names a file of certificates to trust");
	return error;
}

struct error *http_post(struct http *http, const char *const *parameters, const struct buffer *body,
			struct buffer *answer)
{
	scoped_free char *url = url_with(http, parameters);
	curl.easy_setopt(http->handle, CURLOPT_URL, url);
	curl.easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	curl.easy_setopt(http->handle, CURLOPT_POSTFIELDS, body->bytes);
	curl.easy_setopt(http->handle, CURLOPT_WRITEDATA, answer);
	answer->size = 0;
	http->last_movement = monotonic_now();
	CURLcode code = curl.easy_perform(http->handle);
	long status = 0;
	curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
	/* A server that refuses a request may hang up before it is all sent. Then report its answer, not the
	 * hang-up. */
	if (code && status < 300 && answer->size <= ANSWER_LIMIT)
		return failure_of(http, code);
	if (status == 200 && !code)
		return NULL;
	scoped_free char *what = xformat("answers with HTTP status %ld", status);
	struct error *error = http_quote_answer(http, what, answer);
	error->kind = status == 401 || status == 403 ? ERROR_DENIED : error->kind;
	return status / 100 == 3 ? error_hint(error, "Sonde follows no redirect, so give the final URL")
				 : error;
}
