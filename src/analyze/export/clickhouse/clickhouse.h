/* The export to ClickHouse: rows in a file, or loaded into a server. docs/fleet.md is its manual. */
#pragma once

#include "analyze/export/clickhouse/schema.h"
#include "analyze/export/exporter.h"

/* What is 0 or NULL gets its default. */
struct clickhouse_options {
	struct schema schema;
	const char *credentials; /* a file's name */
	uint64_t batch_size;	 /* in rows */
	uint64_t timeout;	 /* in nanoseconds */
	bool is_schema_only;
	const char *first_given; /* the first of these options that was given, for error messages */
};

struct error *clickhouse_exporter_create(const struct export_request *request, struct exporter **exporter);
