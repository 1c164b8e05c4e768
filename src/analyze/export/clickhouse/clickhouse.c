/* Rows gather in one batch while a thread sends the one before. */
#include "analyze/export/clickhouse/clickhouse.h"

#include <inttypes.h>
#include <pthread.h>

#include "analyze/export/clickhouse/credentials.h"
#include "analyze/export/clickhouse/rows.h"
#include "analyze/export/clickhouse/separated.h"
#include "analyze/output.h"

#define BATCH_BYTE_LIMIT ((size_t)64 << 20)
#define FILE_BATCH_BYTES ((size_t)64 << 10)

struct batch {
	struct buffer bytes;
	uint64_t count;
};

struct clickhouse {
	struct exporter exporter;
	struct clickhouse_options options;
	const char *destination;
	struct rows rows;
	struct batch filling;
	uint64_t lost;

	int descriptor; /* for a file */
	struct buffer text;

	struct http *http; /* for a server */
	char *insertion;
	const char *parameters[2 * (1 + SCHEMA_SETTING_LIMIT) + 1]; /* of each insert, up to a NULL */
	struct batch sending;
	bool is_sending;
	pthread_t sender;
	uint64_t loaded;
};

static struct error *write_batch(struct clickhouse *export)
{
	if (export->filling.count)
		separated_rows(&export->text, &export->filling.bytes);
	export->filling.count = export->filling.bytes.size = 0;
	return output_write(&export->text, export->descriptor)
		       ? NULL
		       : error_system("cannot write %s", export->destination);
}

/* The sender thread. Its result is a struct error *. */
static void *send_batch(void *context)
{
	struct clickhouse *export = context;
	scoped(buffer_deinit) struct buffer answer = { 0 };
	TRY(http_post(export->http, export->parameters, &export->sending.bytes, &answer));
	if (answer.size)
		return http_quote_answer(export->http, "did not take the rows", &answer);
	export->loaded += export->sending.count;
	return NULL;
}

static struct error *await_sender(struct clickhouse *export)
{
	void *error = NULL;
	if (export->is_sending)
		pthread_join(export->sender, &error);
	export->is_sending = false;
	return error_hint(error, "%" PRIu64 " rows were loaded before that, and exporting again doubles none",
			  export->loaded);
}

static struct error *load_batch(struct clickhouse *export)
{
	TRY(await_sender(export));
	if (!export->filling.count)
		return NULL;
	struct buffer spare = export->sending.bytes;
	spare.size = 0;
	export->sending = export->filling;
	export->filling = (struct batch){ .bytes = spare };
	int number = pthread_create(&export->sender, NULL, send_batch, export);
	export->is_sending = !number;
	return number ? error_new(ERROR_SYSTEM, "cannot start a thread: %s", strerror(number)) : NULL;
}

static struct error *add(struct exporter *exporter, const struct ctf_event *event, bool is_selected)
{
	struct clickhouse *export = (struct clickhouse *)exporter;
	struct batch *batch = &export->filling;
	if (!is_selected)
		return NULL;
	rows_add(&export->rows, &batch->bytes, event);
	batch->count++;
	export->lost += event->lost;
	if (!export->http)
		return batch->bytes.size < FILE_BATCH_BYTES ? NULL : write_batch(export);
	bool is_full = batch->count == export->options.batch_size || batch->bytes.size >= BATCH_BYTE_LIMIT;
	return is_full ? load_batch(export) : NULL;
}

static struct error *finish(struct exporter *exporter)
{
	struct clickhouse *export = (struct clickhouse *)exporter;
	const struct schema *schema = &export->options.schema;
	if (!export->http)
		return write_batch(export);
	TRY(load_batch(export));
	TRY(await_sender(export));
	if (export->options.is_schema_only)
		say("%s.%s is ready", schema->database, schema->table);
	else
		say("loaded %" PRIu64 " row%s into %s.%s", export->loaded, export->loaded == 1 ? "" : "s",
		    schema->database, schema->table);
	if (export->lost)
		say("events lost while recording: %" PRIu64 "; see the rows named " CTF_LOSS_NAME,
		    export->lost);
	return NULL;
}

static void destroy(struct exporter *exporter)
{
	struct clickhouse *export = (struct clickhouse *)exporter;
	error_destroy(await_sender(export));
	http_destroy(export->http);
	rows_deinit(&export->rows);
	buffer_deinit(&export->filling.bytes);
	buffer_deinit(&export->sending.bytes);
	buffer_deinit(&export->text);
	free(export->insertion);
	free(export);
}

static struct error *prepare_server(struct clickhouse *export)
{
	const struct clickhouse_options *options = &export->options;
	scoped(credentials_deinit) struct credentials credentials = { 0 };
	TRY(credentials_find(options->credentials, &credentials));
	struct http_options http = { export->destination, credentials.user, credentials.password,
				     options->timeout };
	struct error *error = http_create(&http, &export->http);
	if (!error)
		error = schema_create(&options->schema, export->http);
	if (error && error->kind == ERROR_DENIED)
		return error_hint(
			error,
			"credentials go in CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or --credentials FILE");
	TRY(error);
	if (options->is_schema_only)
		return NULL;
	export->insertion = schema_insertion(&options->schema);
	export->parameters[0] = "query";
	export->parameters[1] = export->insertion;
	TRY(schema_choose_settings(&options->schema, export->http, export->parameters + 2));
	return schema_check_shards(&options->schema, export->http);
}

struct error *clickhouse_exporter_create(const struct export_request *request, struct exporter **exporter)
{
	struct clickhouse *export = xalloc(1, sizeof(*export));
	*export = (struct clickhouse){
		.exporter = { .add = add, .finish = finish, .destroy = destroy },
		.options = *request->clickhouse,
		.destination = request->destination,
		.descriptor = request->descriptor,
	};
	struct error *error = NULL;
	if (request->descriptor < 0)
		error = prepare_server(export);
	else if (export->options.is_schema_only)
		schema_print(&export->options.schema, &export->text);
	else
		separated_header(&export->text);
	if (error)
		destroy(&export->exporter);
	else
		*exporter = &export->exporter;
	return error;
}
