/*
 * A table that already exists may have been made by anyone. With other column types it would misread the
 * rows, and with another engine it would keep a row that is sent twice. So both are checked before loading.
 */
#include "analyze/export/clickhouse/schema.h"

#include <string.h>

#include "analyze/export/clickhouse/columns.h"
#include "analyze/export/clickhouse/separated.h"
#include "base/arena.h"

#define ROWS_ENDING "_rows"
#define SHARD_ENDING "_shard"
#define STATEMENT_LIMIT 4

/* Every text that the user gave reaches SQL through this, as a name (`) or as a string ('). */
static const char *quoted(struct arena *arena, const char *text, const char *ending, char quote)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	const char *whole = arena_format(arena, "%s%s", text, ending);
	separated_quote(&out, whole, strlen(whole), quote);
	return arena_strdup(arena, buffer_text(&out));
}

static const char *table_name(struct arena *arena, const struct schema *schema, const char *ending)
{
	return arena_format(arena, "%s.%s", quoted(arena, schema->database, "", '`'),
			    quoted(arena, schema->table, ending, '`'));
}

/* Picks the table from system.tables, or its columns from system.columns. */
static const char *condition(struct arena *arena, const struct schema *schema, const char *column,
			     const char *ending)
{
	return arena_format(arena, "database = %s AND %s = %s", quoted(arena, schema->database, "", '\''),
			    column, quoted(arena, schema->table, ending, '\''));
}

static const char *table_statement(struct arena *arena, const char *name, const char *engine)
{
	scoped(buffer_deinit) struct buffer columns = { 0 };
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		scoped_free char *type = column_type(&clickhouse_columns[i]);
		buffer_format(&columns, "%s\n    %s %s", i ? "," : "", clickhouse_columns[i].name, type);
	}
	return arena_format(arena, "CREATE TABLE IF NOT EXISTS %s (%s\n) ENGINE = %s", name,
			    buffer_text(&columns), engine);
}

/* Makes the statements, and returns how many. The view comes last, so if it exists, all the tables do. */
static size_t make_statements(struct arena *arena, const struct schema *schema,
			      const char *statements[STATEMENT_LIMIT])
{
	const char *rows = table_name(arena, schema, ROWS_ENDING);
	size_t count = 0;
	statements[count++] = arena_format(arena, "CREATE DATABASE IF NOT EXISTS %s",
					   quoted(arena, schema->database, "", '`'));
	statements[count++] = table_statement(
		arena, schema->cluster ? table_name(arena, schema, SHARD_ENDING) : rows,
		"ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (event, host, time_ns, trace, id)");
	if (schema->cluster)
		statements[count++] =
			table_statement(arena, rows,
					arena_format(arena, "Distributed(%s, %s, %s, id)",
						     quoted(arena, schema->cluster, "", '\''),
						     quoted(arena, schema->database, "", '\''),
						     quoted(arena, schema->table, SHARD_ENDING, '\'')));
	statements[count++] = arena_format(arena, "CREATE VIEW IF NOT EXISTS %s AS SELECT * FROM %s FINAL",
					   table_name(arena, schema, ""), rows);
	return count;
}

void schema_print(const struct schema *schema, struct buffer *out)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	const char *statements[STATEMENT_LIMIT];
	for (size_t i = 0, count = make_statements(&arena, schema, statements); i < count; i++)
		buffer_format(out, "%s;\n", statements[i]);
}

char *schema_insertion(const struct schema *schema)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped(buffer_deinit) struct buffer columns = { 0 };
	columns_list(&columns, ", ");
	return xformat("INSERT INTO %s (%s) FORMAT RowBinary", table_name(&arena, schema, ROWS_ENDING),
		       buffer_text(&columns));
}

/* The state of a series of queries about one schema. */
struct client {
	struct arena arena;
	const struct schema *schema;
	struct http *http;
	struct buffer answer;
};

static void client_deinit(struct client *client)
{
	arena_deinit(&client->arena);
	buffer_deinit(&client->answer);
}

static struct error *PRINTF_LIKE(2) ask(struct client *client, const char *format, ...)
{
	scoped_free char *text = xformat_arguments(format);
	struct buffer query = { .bytes = (uint8_t *)text, .size = strlen(text) };
	return http_post(client->http, (const char *[]){ "wait_end_of_query", "1", NULL }, &query,
			 &client->answer);
}

static bool answer_is(struct client *client, const char *text)
{
	return !strcmp(buffer_text(&client->answer), text);
}

/* Asks how many rows `source` has. */
static struct error *count(struct client *client, const char *source, uint64_t *number)
{
	TRY(ask(client, "SELECT count() FROM %s FORMAT TabSeparated", source));
	char *end;
	*number = strtoull(buffer_text(&client->answer), &end, 10);
	return answer_is(client, end) || strcmp(end, "\n") != 0
		       ? http_quote_answer(client->http, "does not answer as ClickHouse does",
					   &client->answer)
		       : NULL;
}

/* Asks whether the table exists, and its row in system.tables meets the SQL condition `test`. */
static struct error *has_table(struct client *client, const char *ending, const char *test, bool *has)
{
	uint64_t number;
	TRY(count(client,
		  arena_format(&client->arena, "system.tables WHERE %s AND (%s)",
			       condition(&client->arena, client->schema, "name", ending), test),
		  &number));
	*has = number;
	return NULL;
}

static struct error *refuse(struct client *client, const char *ending, const char *why)
{
	return error_new(ERROR_UNSUPPORTED, "%s.%s%s exists, but %s; choose another --table",
			 client->schema->database, client->schema->table, ending, why);
}

/* Refuses the table if it exists and fails the test. */
static struct error *require(struct client *client, const char *ending, const char *test, const char *why)
{
	bool is_wrong;
	TRY(has_table(client, ending, arena_format(&client->arena, "NOT (%s)", test), &is_wrong));
	return is_wrong ? refuse(client, ending, why) : NULL;
}

static struct error *check_engines(struct client *client)
{
	static const char replaces[] = "engine LIKE '%ReplacingMergeTree'";
	static const char spreads[] = "engine = 'Distributed' AND match(engine_full, ', id[,)]')";
	static const char doubles[] = "its engine would keep both copies of a row that is sent twice";
	TRY(require(client, "", "engine = 'View'", "it is not a view"));
	TRY(require(client, ROWS_ENDING, arena_format(&client->arena, "%s OR %s", replaces, spreads),
		    doubles));
	if (!client->schema->cluster)
		return NULL;
	TRY(require(client, SHARD_ENDING, replaces, doubles));
	const char *start = arena_format(&client->arena, "Distributed(%s,",
					 quoted(&client->arena, client->schema->cluster, "", '\''));
	const char *test = arena_format(&client->arena, "position(engine_full, %s) = 1",
					quoted(&client->arena, start, "", '\''));
	return require(client, ROWS_ENDING, test, "it does not spread its rows over that cluster");
}

/* RowBinary names no types, so other ones would be misread without an error. */
static struct error *check_columns(struct client *client)
{
	TRY(ask(client, "SELECT '', name, type FROM system.columns WHERE %s FORMAT TabSeparatedRaw",
		condition(&client->arena, client->schema, "table", ROWS_ENDING)));
	for (const struct column *column = clickhouse_columns; column < clickhouse_columns + COLUMN_COUNT;
	     column++) {
		scoped_free char *type = column_type(column);
		const char *line = arena_format(&client->arena, "\t%s\t%s\n", column->name, type);
		if (!strstr(buffer_text(&client->answer), line))
			return refuse(
				client, ROWS_ENDING,
				arena_format(&client->arena, "it has no column '%s %s'", column->name, type));
	}
	return NULL;
}

/* Refuses a cluster with replicas. Sonde's tables do not replicate, so each would hold only some rows. */
static struct error *check_cluster(struct client *client)
{
	const char *cluster = client->schema->cluster;
	const char *servers = arena_format(&client->arena, "system.clusters WHERE cluster = %s",
					   quoted(&client->arena, cluster, "", '\''));
	uint64_t number;
	TRY(count(client, servers, &number));
	if (!number)
		return error_new(ERROR_NOT_FOUND,
				 "the server knows no cluster '%s'; system.clusters lists them", cluster);
	TRY(count(client, arena_format(&client->arena, "%s AND replica_num > 1", servers), &number));
	if (number)
		return error_new(ERROR_UNSUPPORTED,
				 "the cluster '%s' has replicas, so its tables need a Replicated engine; "
				 "--schema-only -o FILE writes the SQL for you to adapt",
				 cluster);
	return NULL;
}

struct error *schema_create(const struct schema *schema, struct http *http)
{
	scoped(client_deinit) struct client client = { .schema = schema, .http = http };
	bool has_view;
	bool has_rows;
	TRY(has_table(&client, "", "1", &has_view));
	TRY(has_table(&client, ROWS_ENDING, "1", &has_rows));
	TRY(check_engines(&client));
	if (has_rows)
		TRY(check_columns(&client));
	else if (schema->cluster)
		TRY(check_cluster(&client));
	if (has_rows && has_view)
		return NULL;
	const char *statements[STATEMENT_LIMIT];
	for (size_t i = 0, total = make_statements(&client.arena, schema, statements); i < total; i++)
		TRY(error_prefix(ask(&client, "%s", statements[i]), "cannot create the tables"));
	return NULL;
}

struct error *schema_check_shards(const struct schema *schema, struct http *http)
{
	scoped(client_deinit) struct client client = { .schema = schema, .http = http };
	uint64_t number;
	const char *nothing = arena_format(&client.arena, "%s WHERE event = ''",
					   table_name(&client.arena, schema, ROWS_ENDING));
	return schema->cluster
		       ? error_hint(count(&client, nothing, &number),
				    "every server of the cluster must be running, and have been given its "
				    "tables with --schema-only")
		       : NULL;
}

/* Whether this user's queries may give the setting that value, 0 or 1. Repeating a locked value is allowed.
 */
static struct error *may_set(struct client *client, const char *name, int value, bool *may)
{
	uint64_t number;
	TRY(count(client,
		  arena_format(&client->arena,
			       "system.settings WHERE name = '%s' AND (value = '%d' OR "
			       "NOT readonly AND ifNull(min, '0') <= '%d' AND ifNull(max, '1') >= '%d')",
			       name, value, value, value),
		  &number));
	*may = number;
	return NULL;
}

/* A table's own async_insert holds whatever the query says. */
static struct error *has_async_table(struct client *client, bool *has)
{
	static const char test[] = "match(engine_full, '[ ,]async_insert = .?(1|true)')";
	TRY(has_table(client, ROWS_ENDING, test, has));
	return *has ? NULL : has_table(client, SHARD_ENDING, test, has);
}

struct error *schema_choose_settings(const struct schema *schema, struct http *http,
				     const char *settings[2 * SCHEMA_SETTING_LIMIT])
{
	scoped(client_deinit) struct client client = { .schema = schema, .http = http };
	/* A Distributed table would otherwise answer before its shards have the rows. */
	*settings++ = "insert_distributed_sync";
	*settings++ = "1";
	/* Old servers reject these settings, and lack the columns that may_set() reads. */
	uint64_t is_known;
	TRY(count(&client, "system.settings WHERE name = 'wait_for_async_insert'", &is_known));
	if (!is_known)
		return NULL;
	bool may_be_synchronous;
	bool may_wait;
	bool is_async_anyway = false;
	TRY(may_set(&client, "async_insert", 0, &may_be_synchronous));
	TRY(may_set(&client, "wait_for_async_insert", 1, &may_wait));
	if (!may_wait)
		TRY(has_async_table(&client, &is_async_anyway));
	if (!may_wait && (!may_be_synchronous || is_async_anyway))
		return error_new(
			ERROR_UNSUPPORTED,
			"the server would answer before it has stored the rows, as this user must use "
			"async_insert and may not wait for it; let the user set wait_for_async_insert = 1");
	if (may_be_synchronous) {
		*settings++ = "async_insert";
		*settings++ = "0";
	}
	if (may_wait) {
		*settings++ = "wait_for_async_insert";
		*settings++ = "1";
	}
	return NULL;
}
