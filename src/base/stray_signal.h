/*
 * Sonde has handlers for a few signals that it uses itself, so those cannot be blocked and read from a
 * signalfd. Where one of them was sent by another process, its handler passes it here, to be read like the
 * rest.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns a descriptor from which each siginfo_t can be read without blocking, or -1 with errno set. */
int stray_signals_open(void);
/* Called by a handler. Returns false if this process or the kernel raised the signal, or no pipe is open. */
bool stray_signal_keep(const siginfo_t *info);
