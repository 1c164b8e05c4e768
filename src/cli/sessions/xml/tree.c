#include "cli/sessions/xml/tree.h"

#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <libxml/parser.h>
#include <libxml/xmlwriter.h>
#include <limits.h>

#include "base/text.h"

#if LIBXML_VERSION >= 21400
#define XML_SONAME "libxml2.so.16"
#else
#define XML_SONAME "libxml2.so.2"
#endif

/* clang-format off */
#define XML_FUNCTIONS(X)                                                                                \
	X(ReadMemory) X(FreeDoc) X(DocGetRootElement) X(GetLineNo) X(SetStructuredErrorFunc)            \
	X(OutputBufferCreateIO) X(NewTextWriter) X(FreeTextWriter) X(TextWriterSetIndent)               \
	X(TextWriterSetIndentString) X(TextWriterStartDocument) X(TextWriterEndDocument)                \
	X(TextWriterStartElement) X(TextWriterEndElement) X(TextWriterWriteAttribute)                   \
	X(TextWriterWriteString)
#define AS_MEMBER(name) __typeof__(xml##name) *name;
#define AS_LOADING(name) && (libxml.name = dlsym(handle, "xml" #name))
/* clang-format on */

static struct {
	XML_FUNCTIONS(AS_MEMBER)
} libxml;

struct error *xml_load_library(void)
{
	static bool is_loaded;
	void *handle = is_loaded ? NULL : dlopen(XML_SONAME, RTLD_LAZY);
	is_loaded = is_loaded || (handle XML_FUNCTIONS(AS_LOADING));
	return is_loaded ? NULL
			 : error_new(ERROR_UNSUPPORTED, "cannot load libxml2: %s; install it", dlerror());
}

struct xml_element *xml_create(const char *name)
{
	struct xml_element *element = xalloc(1, sizeof(*element));
	*element = (struct xml_element){ .name = xstrdup(name), .text = xstrdup("") };
	return element;
}

void xml_destroy(struct xml_element *element)
{
	vec_for_each(child, &element->children)
		xml_destroy(*child);
	vec_deinit(&element->children);
	free(element->name);
	free(element->text);
	free(element);
}

struct xml_element *xml_add(struct xml_element *parent, const char *name)
{
	if (!parent)
		return NULL;
	vec_push(&parent->children, xml_create(name));
	return *vec_last(&parent->children);
}

void xml_add_text(struct xml_element *parent, const char *name, const char *text)
{
	struct xml_element *child = text ? xml_add(parent, name) : NULL;
	if (!child)
		return;
	free(child->text);
	child->text = xstrdup(text);
}

void xml_add_number(struct xml_element *parent, const char *name, uint64_t number)
{
	scoped_free char *text = xformat("%" PRIu64, number);
	xml_add_text(parent, name, text);
}

void xml_add_flag(struct xml_element *parent, const char *name, bool flag)
{
	xml_add_text(parent, name, flag ? "true" : "false");
}

struct xml_element *xml_find(const struct xml_element *parent, const char *name)
{
	for (size_t i = 0; parent && i < parent->children.count; i++) {
		if (!strcmp(parent->children.items[i]->name, name))
			return parent->children.items[i];
	}
	return NULL;
}

struct xml_element *xml_find_or_add(struct xml_element *parent, const char *name)
{
	return xml_find(parent, name) ?: xml_add(parent, name);
}

/* Returns a copy with U+FFFD for whatever XML 1.0 does not allow. */
static char *without_odd_characters(const char *text)
{
	struct buffer plain = { 0 };
	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		uint32_t point;
		length = utf8_decode((const uint8_t *)text, left, &point);
		bool is_odd = !length || (point < ' ' && !strchr("\t\n\r", (int)point)) || point == 0xfffe ||
			      point == 0xffff;
		length = length ?: 1;
		buffer_append(&plain, is_odd ? UTF8_REPLACEMENT : text,
			      is_odd ? strlen(UTF8_REPLACEMENT) : length);
	}
	return buffer_take_text(&plain);
}

static bool write_text(xmlTextWriterPtr writer, const char *text, enum xml_odd_text odd)
{
	scoped_free char *plain = without_odd_characters(text);
	if (odd == XML_ODD_REPLACED || !strcmp(plain, text))
		return libxml.TextWriterWriteString(writer, BAD_CAST plain) >= 0;
	scoped(buffer_deinit) struct buffer digits = { 0 };
	for (; *text; text++)
		buffer_format(&digits, "%02x", (unsigned char)*text);
	return libxml.TextWriterWriteAttribute(writer, BAD_CAST "encoding", BAD_CAST "hex") >= 0 &&
	       libxml.TextWriterWriteString(writer, BAD_CAST buffer_text(&digits)) >= 0;
}

static bool write_element(xmlTextWriterPtr writer, const struct xml_element *element,
			  const char *const *attributes, enum xml_odd_text odd)
{
	bool is_well = libxml.TextWriterStartElement(writer, BAD_CAST element->name) >= 0;
	for (; attributes && *attributes; attributes += 2)
		is_well &= libxml.TextWriterWriteAttribute(writer, BAD_CAST attributes[0],
							   BAD_CAST attributes[1]) >= 0;
	if (*element->text)
		is_well &= write_text(writer, element->text, odd);
	vec_for_each(child, &element->children)
		is_well &= write_element(writer, *child, NULL, odd);
	return is_well && libxml.TextWriterEndElement(writer) >= 0;
}

static int collect(void *document, const char *bytes, int size)
{
	buffer_append(document, bytes, (size_t)size);
	return size;
}

struct error *xml_write(const struct xml_element *root, const char *const *attributes, enum xml_odd_text odd,
			struct buffer *document)
{
	TRY(xml_load_library());
	xmlTextWriterPtr writer = checked_allocation(
		libxml.NewTextWriter(libxml.OutputBufferCreateIO(collect, NULL, document, NULL)));
	bool is_well = libxml.TextWriterSetIndent(writer, 1) >= 0 &&
		       libxml.TextWriterSetIndentString(writer, BAD_CAST "\t") >= 0 &&
		       libxml.TextWriterStartDocument(writer, NULL, "UTF-8", NULL) >= 0 &&
		       write_element(writer, root, attributes, odd) &&
		       libxml.TextWriterEndDocument(writer) >= 0;
	libxml.FreeTextWriter(writer);
	return is_well ? NULL : error_new(ERROR_SYSTEM, "libxml2 cannot write the document");
}

static bool is_in_hex(const xmlNode *node)
{
	for (const xmlAttr *attribute = node->properties; attribute; attribute = attribute->next) {
		if (!strcmp((const char *)attribute->name, "encoding") && attribute->children)
			return texts_are_equal((const char *)attribute->children->content, "hex");
	}
	return false;
}

static bool decode_hex(char *text)
{
	char *next = text;
	for (; *text; text += 2) {
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return false;
		*next = (char)strtol((char[]){ text[0], text[1], 0 }, NULL, 16);
		if (!*next++)
			return false;
	}
	*next = '\0';
	return true;
}

/* libxml2 limits the depth to 256. */
static struct error *copy_node(xmlNode *node, struct xml_element *element)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	element->line = (unsigned)libxml.GetLineNo(node);
	for (xmlNode *child = node->children; child; child = child->next) {
		if (child->type == XML_ELEMENT_NODE)
			TRY(copy_node(child, xml_add(element, (const char *)child->name)));
		else if (child->content &&
			 (child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE))
			buffer_append_text(&text, (const char *)child->content);
	}
	if (element->children.count && strspn(buffer_text(&text), " \t\r\n") < text.size)
		return error_new(ERROR_DAMAGED, "line %u: <%s> holds both text and elements", element->line,
				 element->name);
	if (element->children.count)
		return NULL;
	free(element->text);
	element->text = buffer_take_text(&text);
	if (is_in_hex(node) && !decode_hex(element->text))
		return error_new(ERROR_DAMAGED,
				 "line %u: <%s> must hold pairs of hexadecimal digits, and no 00",
				 element->line, element->name);
	return NULL;
}

/* The first error is the cause, and the later ones follow from it. Its type changed in libxml2 2.12. */
static void keep_first_error(void *context,
#if LIBXML_VERSION >= 21200
			     const
#endif
			     xmlError *problem)
{
	struct error **first = context;
	const char *message = problem->message ?: "";
	if (!*first && problem->level > XML_ERR_WARNING)
		*first = error_new(ERROR_DAMAGED, "line %d: this is not well-formed XML: %.*s",
				   MAX(problem->line, 1), (int)strcspn(message, "\n"), message);
}

static bool has_byte_order_mark(const void *bytes, size_t size)
{
	return size >= 3 && (!memcmp(bytes, "\xef\xbb\xbf", 3) || !memcmp(bytes, "\xff\xfe", 2) ||
			     !memcmp(bytes, "\xfe\xff", 2));
}

struct error *xml_parse(const void *bytes, size_t size, struct xml_element **root)
{
	TRY(xml_load_library());
	if (!size || size > INT_MAX)
		return error_new(ERROR_DAMAGED, "line 1: the file is %s", size ? "too large" : "empty");
	/* An editor that saves in another encoding adds the mark, and leaves the declaration as it was. */
	int options = XML_PARSE_NONET | XML_PARSE_BIG_LINES |
		      (has_byte_order_mark(bytes, size) ? XML_PARSE_IGNORE_ENC : 0);
	scoped_error struct error *error = NULL;
	libxml.SetStructuredErrorFunc(&error, keep_first_error);
	xmlDoc *document = libxml.ReadMemory(bytes, (int)size, NULL, NULL, options);
	libxml.SetStructuredErrorFunc(NULL, NULL);
	xmlNode *top = document ? libxml.DocGetRootElement(document) : NULL;
	scoped_xml struct xml_element *copy = top ? xml_create((const char *)top->name) : NULL;
	if (!error && !top)
		error = error_new(ERROR_DAMAGED, "line 1: this is not XML");
	if (!error && document->intSubset)
		error = error_new(ERROR_DAMAGED, "line 1: a DOCTYPE is not allowed; remove it");
	if (!error)
		error = copy_node(top, copy);
	libxml.FreeDoc(document);
	if (!error)
		*root = take(copy);
	return take(error);
}
