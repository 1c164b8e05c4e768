/*
 * XML as LTTng uses it: elements that hold either text or other elements. libxml2 reads and writes it, and is
 * loaded at the first use, so that other commands do not wait for it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

struct xml_element {
	char *name;
	char *text; /* "" if it has children */
	VEC(struct xml_element *) children;
	unsigned line;
	bool was_read; /* for a reader's use */
};

struct xml_element *xml_create(const char *name);
void xml_destroy(struct xml_element *element);
DEFINE_SCOPED(struct xml_element, xml_destroy)
#define scoped_xml scoped(xml_destroy_at)

/* These add a child. With a NULL parent, or a NULL text, they do nothing. */
struct xml_element *xml_add(struct xml_element *parent, const char *name);
void xml_add_text(struct xml_element *parent, const char *name, const char *text);
void xml_add_number(struct xml_element *parent, const char *name, uint64_t number);
void xml_add_flag(struct xml_element *parent, const char *name, bool flag);
/* Returns the first child of that name, or NULL. The parent may be NULL. */
struct xml_element *xml_find(const struct xml_element *parent, const char *name);
struct xml_element *xml_find_or_add(struct xml_element *parent, const char *name);

/* What becomes of a text with a control character or a byte that is not UTF-8, which XML cannot hold. */
enum xml_odd_text {
	XML_ODD_REPLACED, /* each such character becomes U+FFFD */
	XML_ODD_IN_HEX,	  /* the element gets encoding="hex", which xml_parse() undoes */
};

struct error *xml_load_library(void);
/* `attributes` are the root's: NULL, or names and values in turn, and then NULL. */
struct error *xml_write(const struct xml_element *root, const char *const *attributes, enum xml_odd_text odd,
			struct buffer *document);
/* It opens no file and no connection, and refuses a DOCTYPE. An error begins with "line N: ". */
struct error *xml_parse(const void *bytes, size_t size, struct xml_element **root);
