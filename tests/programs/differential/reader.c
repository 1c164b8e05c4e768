/* A subject of tools/differential: Sonde's parser, and its trace reader with filters on the events. */
#include "ctf/reader.h"
#include "analyze/filter.h"
#include "probes.h"

static void apply(const char *folder, const char *const *texts, size_t count)
{
	scoped(ctf_reader_destroy_at) struct ctf_reader *reader = ctf_reader_create();
	struct event_filter filters[count];
	struct probe *probes[count];
	if (error_drop(ctf_reader_add_folder(reader, folder)))
		exit(1);
	for (size_t i = 0; i < count; i++) {
		if (error_drop(probe_parse(texts[i], &probes[i])))
			exit(1);
		filters[i] = (struct event_filter){ probes[i]->filter };
		scoped_error struct error *error = filter_check(filters[i].tree, reader);
		puts(error ? error->message : texts[i]);
	}
	const struct ctf_event *event;
	while (!error_drop(ctf_reader_next(reader, INT64_MAX, &event)) && event) {
		for (size_t i = 0; i < count; i++)
			printf("%d\n", event->class && filter_accepts(&filters[i], event));
	}
	for (size_t i = 0; i < count; i++) {
		class_table_deinit(&filters[i].compiled);
		probe_destroy(probes[i]);
	}
}

int main(int argc, char **argv)
{
	static const char *const filters[] = {
		"p if id >= 2 || order.price < -0.1",
		"p if order.state == \"PA*\" && order.is_gift && order.item == \"caf*\"",
		"p if (order.sizes[1] & 0xff) >> 2 != ~order.shelf.x ^ 1",
		"p if order.state != OPEN && order.item < \"m\" && $ctx.pid > 0",
		"p if order.shelf.y:u8 == 6 && !order.on_done",
		"p if order.prize > 1",
	};
	parse_probes();
	for (int i = 1; i < argc; i++)
		apply(argv[i], filters, COUNT_OF(filters));
	return 0;
}
