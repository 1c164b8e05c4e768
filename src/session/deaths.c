#include "session/deaths.h"

#include <ctype.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/linux.h"
#include "base/quantity.h"
#include "base/signal_name.h"
#include "ctf/event.h"
#include "model/record.h"
#include "session/state.h"

/* Each takes a descriptor, and the programs and the traces need those more. */
#define WATCHED_LIMIT 4096
#define DEATHS_KEPT 1024
#define SEARCH_PERIOD (SECOND / 2)

void death_watch_init(struct death_watch *watch)
{
	*watch = (struct death_watch){ PTHREAD_MUTEX_INITIALIZER, .ended = epoll_create1(EPOLL_CLOEXEC) };
}

void death_watch_deinit(struct death_watch *watch)
{
	scoped_close_at(&watch->ended);
	vec_deinit(&watch->processes);
}

static void add(struct death_watch *watch, struct recorder *recorder, pid_t pid,
		const struct procfs_stat *stat, bool has_sites)
{
	vec_for_each(known, &watch->processes) {
		if (known->recorder == recorder && known->process.pid == pid &&
		    known->start_time == stat->start_time) {
			snprintf(known->process.name, sizeof(known->process.name), "%.15s", stat->name);
			known->has_sites |= has_sites;
			return;
		}
	}
	if (watch->processes.count >= descriptors_share(WATCHED_LIMIT) || recorder->options.is_watcher)
		return;
	scoped_close int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
	struct procfs_stat now;
	/* The pid may have passed to another process meanwhile. */
	if (!procfs_stat(pid, &now) || now.start_time != stat->start_time)
		return;
	epoll_ctl(watch->ended, EPOLL_CTL_ADD, descriptor,
		  &(struct epoll_event){ EPOLLIN, { .fd = descriptor } });
	struct watched_process added = { recorder, { .pid = pid }, stat->start_time, descriptor, has_sites };
	snprintf(added.process.name, sizeof(added.process.name), "%.15s", now.name);
	vec_push(&watch->processes, added);
	descriptor = -1;
}

void death_watch_add(struct death_watch *watch, struct recorder *recorder, pid_t pid,
		     const struct procfs_stat *stat, bool has_sites)
{
	scoped_lock(&watch->lock);
	add(watch, recorder, pid, stat, has_sites);
}

static void add_forks_of(struct death_watch *watch, struct watched_process parent, uint64_t since)
{
	scoped_vec pid_list children = { 0 };
	procfs_add_all_children(parent.process.pid, &children);
	scoped_free char *program = children.count ? procfs_program(parent.process.pid) : NULL;
	vec_for_each(child, &children) {
		struct procfs_stat stat;
		scoped_free char *own_program = procfs_program(*child);
		if (*own_program && !strcmp(own_program, program) && procfs_stat(*child, &stat) &&
		    stat.start_time >= since)
			add(watch, parent.recorder, *child, &stat, true);
	}
}

void death_watch_add_forks(struct death_watch *watch, uint64_t since)
{
	scoped_lock(&watch->lock);
	uint64_t began = monotonic_now();
	if (began < watch->next_search)
		return;
	for (size_t i = 0; i < watch->processes.count; i++) {
		if (watch->processes.items[i].has_sites)
			add_forks_of(watch, watch->processes.items[i], since);
	}
	/* With thousands of threads a search takes long, and it gets a hundredth of the time at most. */
	watch->next_search = began + MAX(SEARCH_PERIOD, 100 * (monotonic_now() - began));
}

/* The status of a process that has ended, or 0 if the kernel does not tell. It also updates the name. */
static int find_status(struct watched_process *ended)
{
	struct procfs_stat stat;
	if (procfs_stat(ended->process.pid, &stat) && stat.start_time == ended->start_time) {
		snprintf(ended->process.name, sizeof(ended->process.name), "%.15s", stat.name);
		if (procfs_is_dead(&stat) && stat.exit_status)
			return stat.exit_status;
	}
	struct pidfd_information information = { .mask = PIDFD_WANTS_EXIT };
	bool is_told = !ioctl(ended->descriptor, PIDFD_GET_INFORMATION, &information) &&
		       (information.mask & PIDFD_WANTS_EXIT);
	return is_told ? information.exit_code : 0;
}

/* Closes the pidfd, and leaves the entry with no recorder. */
static void conclude(struct death_watch *watch, struct watched_process *ended, int status)
{
	struct recorder *recorder = take(ended->recorder);
	/* A child that Sonde has just forked may still hold a copy, so closing would not be enough. */
	epoll_ctl(watch->ended, EPOLL_CTL_DEL, ended->descriptor, NULL);
	scoped_close_at(&ended->descriptor);
	if (!WIFSIGNALED(status) || (!recorder->options.is_kernel && !catalog_is_on(&recorder->catalog)))
		return;
	struct death_log *log = &recorder->deaths;
	scoped_lock(&log->lock);
	if (log->deaths.count == DEATHS_KEPT) {
		vec_remove_if(death, &log->deaths, death == log->deaths.items);
		log->written -= log->written > 0;
	}
	/* A program chooses its own name, which must not control a terminal. */
	for (char *at = ended->process.name; *at; at++)
		*at = iscntrl((uint8_t)*at) ? ' ' : *at;
	ended->process.signal = WTERMSIG(status);
	ended->process.time =
		MAX(clock_read(recorder->clock), log->deaths.count ? vec_last(&log->deaths)->time + 1 : 0);
	vec_push(&log->deaths, ended->process);
}

/* The end comes after the time of a death, whose event still has the process's name. */
static void conclude_ended(struct death_watch *watch, struct watched_process *ended, int status)
{
	struct recorder *recorder = ended->recorder;
	conclude(watch, ended, status);
	load_log_add_end(&recorder->catalog.loads, clock_read(recorder->clock), ended->process.pid,
			 ended->start_time);
}

void death_watch_collect(struct death_watch *watch)
{
	scoped_lock(&watch->lock);
	for (struct epoll_event event; epoll_wait(watch->ended, &event, 1, 0) == 1;) {
		vec_for_each(process, &watch->processes) {
			if (process->descriptor == event.data.fd)
				conclude_ended(watch, process, find_status(process));
		}
		vec_remove_if(process, &watch->processes, !process->recorder);
	}
}

void death_watch_note(struct death_watch *watch, pid_t pid, int status)
{
	scoped_lock(&watch->lock);
	vec_for_each(process, &watch->processes) {
		if (process->process.pid == pid)
			conclude_ended(watch, process, status);
	}
	vec_remove_if(process, &watch->processes, !process->recorder);
}

void death_watch_forget(struct death_watch *watch, const struct recorder *recorder)
{
	scoped_lock(&watch->lock);
	vec_for_each(process, &watch->processes) {
		if (process->recorder == recorder)
			conclude(watch, process, 0);
	}
	vec_remove_if(process, &watch->processes, !process->recorder);
}

static struct error *write_event(struct ctf_stream_writer *stream, uint32_t id, const struct death *death)
{
	struct record_long header = { RECORD_LONG, (uint32_t)death->pid, (uint32_t)death->pid, id,
				      death->time };
	uint8_t bytes[CTF_PACKET_HEADROOM + sizeof(header) + SIGNAL_NAME_SIZE];
	uint8_t *event = memcpy(bytes + CTF_PACKET_HEADROOM, &header, sizeof(header));
	size_t size = sizeof(header) + strlen(signal_name(death->signal, (char *)event + sizeof(header))) + 1;
	return ctf_stream_write(stream, &(struct ctf_packet){ event, size, death->time, death->time, 0, 1 });
}

/* The events have a stream to themselves, since their times are in no ring's order. */
static struct error *write_events(const struct recorder *recorder, struct ctf_writer *writer,
				  struct ctf_stream_writer **stream, death_list *deaths)
{
	scoped_free char *name = xformat("%s_deaths_0", recorder->name);
	*stream = *stream ?: ctf_writer_add_stream(writer, name, 0);
	vec_for_each(death, deaths) {
		death->time = ctf_writer_time(writer, death->time);
		TRY(write_event(*stream, recorder->deaths.event.id, death));
	}
	return NULL;
}

/* A sink can be slow, so it is given a copy, with no lock held that the engine needs. */
static void copy_out(struct death_log *log, bool consumes, death_list *copy)
{
	scoped_lock(&log->lock);
	for (size_t i = consumes ? log->written : 0; i < log->deaths.count; i++)
		vec_push(copy, log->deaths.items[i]);
	log->written = consumes ? log->deaths.count : log->written;
}

struct error *deaths_declare(struct recorder *recorder)
{
	scoped_vec death_list deaths = { 0 };
	copy_out(&recorder->deaths, false, &deaths);
	if (!deaths.count || recorder->deaths.event.key)
		return NULL;
	const struct field signal = { "signal", type_string() };
	return catalog_add(&recorder->catalog, catalog_add_source(&recorder->catalog),
			   &(struct event_description){ CTF_DEATH_NAME, .fields = &signal, .field_count = 1 },
			   &recorder->deaths.event);
}

struct error *deaths_write(struct recorder *recorder)
{
	struct trace_output *output = &recorder->output;
	scoped_vec death_list deaths = { 0 };
	copy_out(&recorder->deaths, true, &deaths);
	if (!deaths.count || !output->writer || output->recorded == output->limit)
		return NULL;
	TRY(deaths_declare(recorder));
	output_catch_up(output);
	return write_events(recorder, output->writer, &recorder->deaths.stream, &deaths);
}

struct error *deaths_copy(struct recorder *recorder, struct ctf_writer *snapshot, uint64_t until)
{
	scoped_vec death_list deaths = { 0 };
	copy_out(&recorder->deaths, false, &deaths);
	vec_remove_if(death, &deaths, death->time > until);
	return recorder->deaths.event.key
		       ? write_events(recorder, snapshot, &(struct ctf_stream_writer *){ NULL }, &deaths)
		       : NULL;
}

void deaths_restart(struct recorder *recorder)
{
	struct death_log *log = &recorder->deaths;
	scoped_lock(&log->lock);
	vec_remove_if(death, &log->deaths, death < log->deaths.items + log->written);
	log->written = 0;
}

void recorder_list_deaths(struct recorder *recorder, death_list *deaths)
{
	copy_out(&recorder->deaths, false, deaths);
}

void recorder_new_deaths(struct recorder *recorder, uint64_t *since, death_list *deaths)
{
	struct death_log *log = &recorder->deaths;
	scoped_lock(&log->lock);
	size_t first = log->deaths.count;
	while (first && log->deaths.items[first - 1].time > *since)
		first--;
	for (; first < log->deaths.count; first++) {
		vec_push(deaths, log->deaths.items[first]);
		*since = log->deaths.items[first].time;
	}
}
