/* The reasons why a channel's trace may lack events that were not counted as lost. Thread-safe. */
#pragma once

#include "base/lock.h"
#include "base/text.h"
#include "ctf/loads.h"
#include "ctf/writer.h"

/* Start with `{ .lock = PTHREAD_MUTEX_INITIALIZER }`. */
struct gap_log {
	pthread_mutex_t lock;
	VEC(struct ctf_gap) gaps;
};

void gap_log_deinit(struct gap_log *log);
/* Keeps each reason once, and only the first few. */
void gap_log_add(struct gap_log *log, uint64_t time, const char *reason);
/* Writes the gaps from number `*written` on, and advances that past them. */
void gap_log_write(struct gap_log *log, size_t *written, struct ctf_writer *writer);
/* Drops the first `count` gaps, which belong to a trace that has ended. */
void gap_log_forget(struct gap_log *log, size_t count);
/* Appends a copy of each reason that the list lacks. */
void gap_log_list(struct gap_log *log, string_list *reasons);
