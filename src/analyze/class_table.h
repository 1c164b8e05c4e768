/* Lets a module keep data of its own for each class of events. A zeroed table is empty. */
#pragma once

#include "ctf/event.h"

struct class_table {
	struct arena arena;
	VEC(void *) notes; /* by the class's serial */
};

void class_table_deinit(struct class_table *table);
void *class_table_add(struct class_table *table, const struct ctf_event *event, size_t size);

/* NULL until it is added. */
static inline void *class_table_get(const struct class_table *table, const struct ctf_event *event)
{
	size_t serial = event->class->serial;
	return serial < table->notes.count ? table->notes.items[serial] : NULL;
}
