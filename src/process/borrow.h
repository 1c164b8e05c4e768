/* Makes one of a process's threads do something for Sonde, and then go on as it was. */
#pragma once

#include "process/world.h"
#include "runtime/image.h"

/* Stops one thread as `target->held`, unless one is held already. */
struct error *borrow_begin(struct target *target);
/* Lets it go, unless the visit keeps it. */
void borrow_end(struct target *target);

/*
 * Takes the step with one thread borrowed and all others stopped: for an errand that opens descriptors, whose
 * numbers another thread might count on, close, or pass to a child. The step must not call borrow_end().
 */
struct error *borrow_alone(struct target *target, struct error *(*step)(struct target *target, void *context),
			   void *context);
/* The same, where all threads are stopped already. */
struct error *borrow_from(struct world *world, struct error *(*step)(struct target *target, void *context),
			  void *context);

/* `result` is the kernel's: a negated errno on failure. */
struct error *borrow_system_call(struct target *target, int64_t number, const uint64_t arguments[6],
				 int64_t *result);
#define BORROW_CALL(target, result, name, ...) \
	borrow_system_call(target, SYS_##name, (const uint64_t[6]){ __VA_ARGS__ }, result)

/* `descriptor` is passed to the errand if it asks for one. Needs a home. */
struct error *borrow_errand(struct target *target, enum errand errand, const uint64_t arguments[3],
			    int descriptor, int64_t *result);
