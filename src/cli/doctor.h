/* The checks of `sonde doctor`. None of them changes the machine, or touches a process that it did not start.
 */
#pragma once

#include "base/error.h"

enum health {
	HEALTH_OK,
	HEALTH_LIMITED, /* recording works, but is slower or can do less */
	HEALTH_BROKEN,	/* nothing can be recorded */
};

/* The caller frees both texts. */
struct finding {
	enum health health;
	char *text;
	char *cure; /* or NULL */
};

/* doctor_checks.c */
/* Copies `cure`, which may be NULL. */
struct finding finding_make(enum health health, const char *cure, const char *format, ...) PRINTF_LIKE(3);
#define finding_ok(...) finding_make(HEALTH_OK, NULL, __VA_ARGS__)
/* Splits an error at its first semicolon into text and cure. Without one, the cure is general advice. */
struct finding finding_of(enum health health, const struct error *error);
struct finding doctor_ptrace(void);
struct finding doctor_seccomp(void);
struct finding doctor_clock(void);
struct finding doctor_rseq(void);
struct finding doctor_shared_memory(void);
struct finding doctor_tracefs(void);
struct finding doctor_debug_information(void);

/* doctor_code_writes.c */
struct finding doctor_code_writes(void);

/* doctor_trial.c: real recordings of `sonde doctor --subject`, which runs doctor_subject(). */
struct finding doctor_try_launching(void);
struct finding doctor_try_attaching(void);
int doctor_subject(void);
