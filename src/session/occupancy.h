/* How much of a recorder's buffers a snapshot cannot do without. */
#pragma once

#include "session/recorder.h"

/* A snapshot takes whole sub-buffers, so this is the size of one for each CPU that has recorded an event. */
uint64_t recorder_least_snapshot(struct recorder *recorder);
