/* The release of LTTng-UST whose interface these headers have. CMake reads the three numbers as text. */
#ifndef SONDE_LTTNG_UST_VERSION_H
#define SONDE_LTTNG_UST_VERSION_H

#define LTTNG_UST_MAJOR_VERSION 2
#define LTTNG_UST_MINOR_VERSION 13
#define LTTNG_UST_PATCHLEVEL_VERSION 0
#define LTTNG_UST_VERSION "2.13.0"

#endif
