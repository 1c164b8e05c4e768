/*
 * libdebuginfod has no setting for certificates, so the bundled one would look for them only where Debian
 * keeps them. In the bundle Sonde loads this library in its place. It depends on libdebuginfod, and so comes
 * before libcurl when libdebuginfod looks for curl_easy_init().
 */
#include <dlfcn.h>

#include "base/certificates.h"

CURL *curl_easy_init(void)
{
	__typeof__(curl_easy_init) *init = dlsym(RTLD_NEXT, "curl_easy_init");
	CURL *handle = init();
	if (handle)
		certificates_choose(handle, dlsym(RTLD_NEXT, "curl_easy_setopt"), true);
	return handle;
}
