#include "cli/export_clickhouse.h"

#include "base/quantity.h"

static struct error *take_name(const char **name)
{
	*name = optarg;
	return *optarg ? NULL : error_new(ERROR_USAGE, "needs a name that is not empty");
}

static struct error *take_amount(struct error *(*parse)(const char *, uint64_t *), uint64_t *amount)
{
	TRY(parse(optarg, amount));
	return *amount ? NULL : error_new(ERROR_USAGE, "must be more than 0");
}

static struct error *take_option(struct clickhouse_options *options, int option)
{
	switch (option) {
	case CLICKHOUSE_DATABASE:
		return take_name(&options->schema.database);
	case CLICKHOUSE_TABLE:
		return take_name(&options->schema.table);
	case CLICKHOUSE_CLUSTER:
		return take_name(&options->schema.cluster);
	case CLICKHOUSE_CREDENTIALS:
		return take_name(&options->credentials);
	case CLICKHOUSE_BATCH_SIZE:
		return take_amount(parse_count, &options->batch_size);
	case CLICKHOUSE_TIMEOUT:
		return take_amount(parse_duration, &options->timeout);
	default:
		options->is_schema_only = true;
		return NULL;
	}
}

struct error *clickhouse_option(struct clickhouse_options *options, int option)
{
	static const struct option known[] = { CLICKHOUSE_OPTIONS };
	const char *name = known[option - CLICKHOUSE_DATABASE].name;
	options->first_given = options->first_given ? options->first_given : name;
	return error_prefix(take_option(options, option), "--%s", name);
}
