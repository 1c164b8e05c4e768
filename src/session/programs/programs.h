/*
 * Records programs that link libsonde, with no ptrace: it finds their registries (model/registry.h), and
 * switches on the events that rules ask for. A starting program waits for its answer, so this has a thread of
 * its own, which never waits for the engine's lock or a recorder's. Thread-safe.
 */
#pragma once

#include "process/state/process_set.h"
#include "session/programs/offering.h"

struct programs;
struct engine_rule;
struct recorder;

struct programs *programs_create(void);
/*
 * Finds the programs that are running, gives them the rules, and goes on doing so for new ones. Only
 * `targets` are recorded; with NULL, every program is. An engine with an identity calls this itself.
 */
struct error *programs_start(struct programs *programs, struct process_set *targets);
/* Call programs_forget() for each recorder first. */
void programs_destroy(struct programs *programs);

/* Takes note of the settings of a PROBE_ON_EVENTS rule, with the engine's lock held. */
void programs_configure(struct programs *programs, struct engine_rule *rule);
/* When this returns, the settings are in force, and hits of what was switched off have ended. */
void programs_apply(struct programs *programs);
/* Applies the rules anew to the programs that have entered or left a cgroup. */
void programs_reconsider(struct programs *programs, const struct cgroup_changes *changes);
/* Switches the recorder's rules off, as if they had been configured so and applied. */
void programs_silence(struct programs *programs, const struct recorder *recorder);
/* Takes the recorder out of every program. Its thread must have ended. */
void programs_forget(struct programs *programs, const struct recorder *recorder);

bool programs_include(struct programs *programs, pid_t pid);
/* Calls `visit`, which must not call the engine, for each program. Returns how many exceeded a quota. */
size_t programs_list(struct programs *programs, offering_visitor *visit, void *context);

/* While this is set, a starting program is held before main(), so that it can be patched first. */
void programs_hold_at_start(struct programs *programs, bool holds);
/* Readable when a program may have been held. */
int programs_descriptor(const struct programs *programs);
/* Returns the program that was held first, or 0. Another thread sets `**gave_up` if it stops waiting. */
pid_t programs_next_held(struct programs *programs, const bool **gave_up);
void programs_release_held(struct programs *programs, pid_t pid);
