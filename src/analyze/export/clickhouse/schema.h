/* The tables that hold the rows, and the SQL that makes, checks and fills them. */
#pragma once

#include "analyze/export/http.h"

struct schema {
	const char *database;
	const char *table;   /* the view; the tables behind it have this name with an ending */
	const char *cluster; /* or NULL */
};

/* The statements, each with a ';' after it. */
void schema_print(const struct schema *schema, struct buffer *out);
/* Makes what this server lacks, and refuses tables that would misread or double the rows. */
struct error *schema_create(const struct schema *schema, struct http *http);
/* Refuses a cluster in which some server lacks its table. */
struct error *schema_check_shards(const struct schema *schema, struct http *http);
/* The statement that takes rows in RowBinary. The caller frees it. */
char *schema_insertion(const struct schema *schema);

#define SCHEMA_SETTING_LIMIT 3

/*
 * Finds the settings under which the server answers an insert only once the rows are stored, and refuses a
 * server that allows none. `settings` gets names and values in turn, with no NULL after them.
 */
struct error *schema_choose_settings(const struct schema *schema, struct http *http,
				     const char *settings[2 * SCHEMA_SETTING_LIMIT]);
