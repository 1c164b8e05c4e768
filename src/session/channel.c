#include "session/channel.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/linux.h"
#include "model/sampler.h"
#include "session/programs/quota.h"

#define DEFAULT_FOR_EACH_CPU ((uint64_t)16 << 20)
#define DEFAULT_AT_MOST ((uint64_t)256 << 20)
/* A process whose address space is limited loses what the buffers take, so they get a small part. */
#define DEFAULT_SHARE_OF_LIMIT 64
#define SMALLEST_RING_SHIFT 14
#define LARGEST_RING_SHIFT 30
/* Large enough for any event, and small enough to be still in the cache when it is written out. */
#define USUAL_SUB_BUFFER_SHIFT 18
#define ROOMY_SUB_BUFFER_SHIFT 16 /* the smallest that holds any event */
#define PREFAULT_CHUNK ((size_t)512 << 10)
#define FEWEST_SUB_BUFFERS_SHIFT 2
/* A table's log is a quarter as large as its ring. Generated code reaches past all tables with 31 bits. */
#define TABLE_SHARE_SHIFT 2
#define TABLES_AT_MOST ((size_t)1 << 30)
/* Counts start here, so that a head that a program has zeroed does not look like an unused ring's. */
#define FIRST_COUNT ((uint32_t)1 << 30)

/* Calls `visit` for each CPU in a list like "0-3,8", and returns one more than the highest. */
static uint32_t each_cpu(const char *which, struct channel *channel,
			 void (*visit)(struct channel *, uint32_t))
{
	scoped_free char *path = xformat("/sys/devices/system/cpu/%s", which);
	scoped_free char *list = file_first_line(path);
	unsigned long last = 0;
	if (!list)
		list = xformat("0-%d", get_nprocs_conf() - 1);
	for (char *at = list; *at >= '0' && *at <= '9'; at += *at == ',') {
		unsigned long first = strtoul(at, &at, 10);
		last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
		for (; visit && first <= last; first++)
			visit(channel, (uint32_t)first);
	}
	return (uint32_t)last + 1;
}

static void prefault_chunk(struct channel *channel, uint32_t cpu)
{
	uint8_t *at = (uint8_t *)channel->header + channel_data_offset(channel->geometry, cpu) +
		      channel->prefaulted;
	size_t size = MIN(PREFAULT_CHUNK, (size_t)1 << channel->geometry.ring_shift);
	if (cpu >= channel->geometry.cpu_count || !madvise(at, size, MADV_POPULATE_READ))
		return;
	for (size_t offset = 0; offset < size; offset += MACHINE_MIN_PAGE)
		(void)*(volatile uint8_t *)(at + offset);
}

/*
 * A page that Sonde has touched costs the program far less, and counts against Sonde's memory limit, not the
 * program's. It takes a millisecond for each megabyte, so it is done while the probes are being resolved.
 */
static void *prefault_rings(void *argument)
{
	struct channel *channel = argument;
	for (; !(channel->prefaulted >> channel->geometry.ring_shift);
	     channel->prefaulted += PREFAULT_CHUNK) {
		if (__atomic_load_n(&channel->is_ending, __ATOMIC_RELAXED))
			break;
		each_cpu("online", channel, prefault_chunk);
	}
	return NULL;
}

static int logarithm(uint64_t value)
{
	return 63 - __builtin_clzll(value | 1);
}

struct error *channel_geometry_for(const struct recorder_options *options, struct channel_geometry *geometry)
{
	uint64_t online = (uint64_t)get_nprocs();
	uint64_t memory = (uint64_t)get_phys_pages() * (uint64_t)getpagesize();
	uint64_t usual = MIN(online * DEFAULT_FOR_EACH_CPU, DEFAULT_AT_MOST);
	if (options->address_space)
		usual = MIN(usual, options->address_space / DEFAULT_SHARE_OF_LIMIT);
	uint64_t size = options->buffer_size ? options->buffer_size : usual;
	int shift = MIN(MAX(logarithm(size / online), SMALLEST_RING_SHIFT), LARGEST_RING_SHIFT);
	int sub_shift = MIN(shift - FEWEST_SUB_BUFFERS_SHIFT, USUAL_SUB_BUFFER_SHIFT);
	if (options->snapshot_size)
		sub_shift = MIN(sub_shift,
				MAX(logarithm(options->snapshot_size / online / 4), ROOMY_SUB_BUFFER_SHIFT));
	if (!options->buffer_size && options->sub_buffer_size) {
		sub_shift = MAX(logarithm(options->sub_buffer_size), logarithm(MACHINE_MAX_PAGE));
		shift = sub_shift + MAX(logarithm(options->sub_buffer_count), 1);
		if (shift > LARGEST_RING_SHIFT)
			return error_new(
				ERROR_USAGE,
				"one CPU's buffer can take 1G at most; use fewer or smaller sub-buffers");
		size = online << shift;
	}
	if (size > memory / 2)
		return error_new(ERROR_USAGE,
				 "buffers of %lu MB would take more than half of this machine's memory; use "
				 "smaller ones",
				 size >> 20);
	*geometry = (struct channel_geometry){ each_cpu("possible", NULL, NULL), (uint8_t)shift,
					       (uint8_t)sub_shift, options->mode,
					       .blocking_timeout_us = options->blocking_timeout_us };
	/* A limit on events needs their order, and a table cannot be overwritten. */
	if (options->aggregation && !options->is_kernel && !options->max_events &&
	    options->mode != CHANNEL_OVERWRITE)
		channel_geometry_add_tables(geometry);
	return NULL;
}

void channel_geometry_add_tables(struct channel_geometry *geometry)
{
	int shift =
		MIN(MAX(geometry->ring_shift - TABLE_SHARE_SHIFT, TABLE_SMALLEST_SHIFT), TABLE_LARGEST_SHIFT);
	while (shift >= TABLE_SMALLEST_SHIFT &&
	       channel_ring_count(*geometry) * table_size((unsigned)shift) > TABLES_AT_MOST)
		shift--;
	geometry->table_shift = shift >= TABLE_SMALLEST_SHIFT ? (uint8_t)shift : 0;
}

static struct table_reader *make_table_readers(struct channel_geometry geometry)
{
	return geometry.table_shift ? xalloc(channel_ring_count(geometry), sizeof(struct table_reader))
				    : NULL;
}

struct error *channel_create(struct channel_geometry geometry, struct channel **created)
{
	scoped_free struct channel *channel = xalloc(1, sizeof(*channel));
	channel->geometry = geometry;
	channel->user = NO_USER_YET;
	TRY(shared_file_create("sonde-buffers", channel_size(geometry), sizeof(channel->header->keys),
			       &channel->file));
	channel->header = channel->file.memory;
	channel->tables = make_table_readers(geometry);
	channel->first_count = FIRST_COUNT;
	for (size_t i = 0; i < channel_ring_count(geometry); i++)
		channel->header->rings[i].head = FIRST_COUNT * HEAD_ONE_EVENT;
	channel->file.rseq_size = channel_data_offset(geometry, geometry.cpu_count);
	*created = take(channel);
	return NULL;
}

void channel_prefault(struct channel *channel)
{
	channel->has_prefaulter = !pthread_create(&channel->prefaulter, NULL, prefault_rings, channel);
}

bool channel_believes_pid(const struct channel *channel, uint32_t pid)
{
	if (!channel->foreign.pid || channel->foreign.has_own_pids || pid == (uint32_t)channel->foreign.pid)
		return true;
	return pid <= INT32_MAX && (user_owns_process(channel->user, (pid_t)pid) || kill((pid_t)pid, 0));
}

uint64_t channel_memory_in_use(const struct channel *channel)
{
	struct stat status;
	return fstat(channel->file.descriptor, &status) ? 0 : (uint64_t)status.st_blocks * S_BLKSIZE;
}

uint64_t channel_skipped(const struct channel *channel, uint32_t sampler)
{
	if (channel->mapping && sampler >= __atomic_load_n(&channel->counted_samplers, __ATOMIC_ACQUIRE))
		return 0;
	return sampler_skipped(sampler_in(channel->header, sampler));
}

struct channel *channel_of_program(struct channel_geometry geometry, struct guarded *mapping,
				   const char *name)
{
	struct channel *channel = xalloc(1, sizeof(*channel));
	*channel = (struct channel){ .geometry = geometry,
				     .header = (struct channel_header *)mapping->memory,
				     .stream_prefix = xstrdup(name),
				     .tables = make_table_readers(geometry),
				     .mapping = mapping };
	return channel;
}

void channel_destroy(struct channel *channel)
{
	if (channel->mapping)
		guarded_unmap(channel->mapping);
	__atomic_store_n(&channel->is_ending, true, __ATOMIC_RELAXED);
	if (channel->has_prefaulter)
		pthread_join(channel->prefaulter, NULL);
	shared_file_deinit(&channel->file);
	for (size_t i = 0; channel->tables && i < channel_ring_count(channel->geometry); i++) {
		vec_deinit(&channel->tables[i].marks);
		vec_deinit(&channel->tables[i].reported);
	}
	free(channel->tables);
	free(channel->stream_prefix);
	free(channel);
}
