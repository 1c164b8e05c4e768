#include "process/ptrace/ledger.h"

#include <linux/futex.h>
#include <string.h>

#include "process/ptrace/text_write.h"
#include "runtime/control.h"

_Static_assert(sizeof(struct ledger) <= MACHINE_MIN_PAGE,
	       "one write saves it whole, even if Sonde is killed");

struct error *ledger_save(struct target *target)
{
	return target_write(target, ledger_address(target), &target->ledger, sizeof(target->ledger));
}

struct error *ledger_move(struct target *target, uint64_t runtime_base)
{
	uint64_t old = target->runtime_base ? ledger_address(target) : 0;
	target->runtime_base = runtime_base;
	target->runtime_size = RUNTIME_DATA_OFFSET;
	target->ledger.version = LEDGER_VERSION;
	/* The heading is harmless by itself: a later Sonde ignores it until the ledger is there too. */
	TRY(text_write(target, target->held.tid, runtime_base, &target->ledger, LEDGER_HEADING_SIZE));
	TRY(ledger_save(target));
	return old ? text_write(target, target->held.tid, old + offsetof(struct ledger, is_retired),
				&(uint32_t){ true }, sizeof(uint32_t))
		   : NULL;
}

struct ledger_owner ledger_self(void)
{
	static struct ledger_owner self;
	struct procfs_stat stat = { 0 };
	if (!self.pid && procfs_stat(getpid(), &stat))
		self = (struct ledger_owner){ (uint32_t)getpid(), 0, procfs_namespace(getpid(), "pid"),
					      stat.start_time };
	return self;
}

bool ledger_is_ours(const struct target *target)
{
	struct ledger_owner self = ledger_self();
	return target->runtime_base && !memcmp(&target->ledger.owner, &self, sizeof(self));
}

static bool owner_is_alive(struct target *target)
{
	const struct ledger_owner *owner = &target->ledger.owner;
	struct procfs_stat stat;
	uint64_t control = 0;
	uint32_t sign_of_life = 0;
	if (owner->pid_namespace == ledger_self().pid_namespace)
		return procfs_stat((pid_t)owner->pid, &stat) && !procfs_is_dead(&stat) &&
		       stat.start_time == owner->start_time;
	return TARGET_GET(target, settings.control, &control) &&
	       target_read(target, control + offsetof(struct control, owner), &sign_of_life,
			   sizeof(sign_of_life)) &&
	       (sign_of_life & FUTEX_TID_MASK);
}

struct error *ledger_check_owner(struct target *target)
{
	const struct ledger_owner *owner = &target->ledger.owner;
	if (!target->runtime_base || !owner->pid || ledger_is_ours(target) || !owner_is_alive(target))
		return NULL;
	return error_new(ERROR_DENIED,
			 "process %d is already traced by another Sonde (pid %u%s); end that recording first",
			 target->pid, owner->pid,
			 owner->pid_namespace == ledger_self().pid_namespace ? ""
									     : " in another PID namespace");
}
