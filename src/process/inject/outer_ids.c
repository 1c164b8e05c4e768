#include "process/inject/outer_ids.h"

#include <errno.h>
#include <signal.h>

#include "model/outer_ids.h"

static bool has_ended(uint64_t entry)
{
	return !entry || (kill((pid_t)(entry >> 32) & INT32_MAX ?: getpid(), 0) && errno == ESRCH);
}

/* `ways` holds the entries of all the id's places. If each is a living thread's, that one must ask again. */
static uint32_t choose_place(const uint64_t ways[OUTER_ID_WAYS], uint32_t own, uint32_t spared)
{
	static _Atomic uint32_t turn;
	for (uint32_t place = 0; place < OUTER_ID_WAYS; place++) {
		if ((uint32_t)ways[place] == own)
			return place;
	}
	for (uint32_t way = 0; way < OUTER_ID_WAYS; way++) {
		if (has_ended(ways[outer_id_place(own, way, OUTER_ID_WAYS)]))
			return outer_id_place(own, way, OUTER_ID_WAYS);
	}
	uint32_t place = turn++ % OUTER_ID_WAYS;
	return (uint32_t)ways[place] == spared ? place ^ 1 : place;
}

static struct error *tell_one(const struct target *target, pid_t tid, uint32_t own_pid)
{
	uint64_t ways[OUTER_ID_WAYS];
	long own = procfs_status_number(tid, "NSpid", -1);
	uint64_t address = TARGET_DATA(target, outer_ids) +
			   ALIGN_DOWN((uint64_t)own % OUTER_ID_COUNT, OUTER_ID_WAYS) * sizeof(*ways);
	if (own <= 0 || !target_read(target, address, ways, sizeof(ways)))
		return NULL;
	uint64_t entry = OUTER_ID_ENTRY(own, tid);
	uint32_t place = choose_place(ways, (uint32_t)own, own_pid);
	if (ways[place] == entry)
		return NULL;
	/* The kernel need not write a word at once, so the half that a reader goes by is there last. */
	address += place * sizeof(entry);
	TRY(target_write(target, address, &(uint32_t){ 0 }, sizeof(uint32_t)));
	TRY(target_write(target, address + sizeof(uint32_t), &(uint32_t){ (uint32_t)tid }, sizeof(uint32_t)));
	return target_write(target, address, &(uint32_t){ (uint32_t)own }, sizeof(uint32_t));
}

struct error *outer_ids_tell(const struct target *target, pid_t tid)
{
	uint32_t own_pid = (uint32_t)procfs_status_number(tid, "NStgid", -1);
	TRY(tell_one(target, target->pid, own_pid));
	return tid == target->pid ? NULL : tell_one(target, tid, own_pid);
}

struct error *outer_ids_tell_all(const struct target *target, bool shares_pid_namespace)
{
	scoped_vec pid_list threads = { 0 };
	int64_t gate;
	/* The gate has the pid that the former Sonde saw, which may have been in another namespace. */
	if (TARGET_GET(target, identity.gate, &gate) && gate > 0)
		TRY(TARGET_SET(target, identity.gate, &(int64_t){ 0 }));
	TRY(TARGET_SET(target, identity.nesting, &(struct nesting){ 0 }));
	if (shares_pid_namespace)
		return NULL;
	TRY(TARGET_SET(target, outer_ids, &(uint64_t[OUTER_ID_COUNT]){ 0 }));
	uint32_t own_pid = (uint32_t)procfs_status_number(target->tid, "NStgid", -1);
	procfs_threads(target->pid, &threads);
	vec_for_each(tid, &threads)
		TRY(tell_one(target, *tid, own_pid));
	return NULL;
}
