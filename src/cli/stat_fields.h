/* Looks at the fields that the tables of `sonde stat` name, before anything is started. */
#pragma once

#include "cli/request.h"

/* Adds each context that a table names, and refuses a name that none of the sources can have. */
struct error *stat_fields_settle(struct request *request);
