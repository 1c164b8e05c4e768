/* Chooses the certificates that libcurl trusts. It is inline so that the bundle's debuginfod.c can use it. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* Returns the path of the distribution's file of certificates, or NULL if none is found. */
static inline const char *certificates_of_system(void)
{
	static const char *const files[] = {
		"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Alpine, Arch */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", /* SUSE */
		"/etc/ssl/cert.pem",
	};
	for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++) {
		if (!access(files[i], R_OK))
			return files[i];
	}
	return NULL;
}

/*
 * CURL_CA_BUNDLE replaces the system's certificates. libcurl is built with a default file and a default
 * folder, and has a second such pair for HTTPS proxies, so all four must be overridden. A bundled libcurl has
 * the defaults of the system that it came from, so it is told where this one keeps its file.
 */
static inline void certificates_choose(CURL *handle, __typeof__(curl_easy_setopt) *set, bool is_bundled)
{
	const char *file = getenv("CURL_CA_BUNDLE");
	if (file && *file) {
		set(handle, CURLOPT_CAPATH, NULL);
		set(handle, CURLOPT_PROXY_CAPATH, NULL);
	} else {
		file = is_bundled ? certificates_of_system() : NULL;
	}
	if (file) {
		set(handle, CURLOPT_CAINFO, file);
		set(handle, CURLOPT_PROXY_CAINFO, file);
	}
}
