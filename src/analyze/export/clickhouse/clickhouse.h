/* The export to ClickHouse: rows in a file, or loaded into a server. docs/fleet.md is its manual. */
#pragma once

#include "analyze/export/clickhouse/schema.h"
#include "analyze/export/exporter.h"

struct clickhouse_options {
	struct schema schema;
	const char *credentials; /* a file's name, or NULL */
	uint64_t batch_size;	 /* in rows */
	uint64_t timeout;	 /* in nanoseconds */
	bool is_schema_only;
};

struct error *clickhouse_exporter_create(const struct export_request *request, struct exporter **exporter);
