/* Session files. Whatever is taken must be requests that the protocol has, and any text must come back. */
#include <string.h>

#include "cli/sessions/xml/session_file.h"
#include "fuzz.h"

static void check_requests(const struct saved_session *session)
{
	REQUIRE(session->requests.count && session->requests.items[0].which == REQUEST_create);
	vec_for_each(request, &session->requests) {
		enum protocol_request which;
		put_number(request->members, "version", PROTOCOL_VERSION);
		put_text(request->members, "request", protocol_request_names[request->which]);
		put_text(request->members, request->which == REQUEST_create ? "traces" : "session", "/");
		REQUIRE_OK(wire_check_request(request->members, &which));
	}
}

static void check_text_comes_back(struct cursor input)
{
	scoped_free char *text = fuzz_text(&input);
	scoped_xml struct xml_element *written = xml_create("outer");
	scoped_xml struct xml_element *read = NULL;
	scoped(buffer_deinit) struct buffer document = { 0 };
	xml_add_text(written, "inner", text);
	REQUIRE_OK(xml_write(written, NULL, XML_ODD_IN_HEX, &document));
	REQUIRE_OK(xml_parse(document.bytes, document.size, &read));
	REQUIRE(!strcmp(xml_find(read, "inner")->text, text));
}

void fuzz(struct cursor input)
{
	scoped(saved_sessions_deinit) saved_sessions sessions = { 0 };
	if (!error_drop(session_file_read(input.at, cursor_left(&input), &(struct session_file_options){ 0 },
					  &sessions))) {
		vec_for_each(session, &sessions)
			check_requests(session);
	}
	check_text_comes_back(input);
}

typedef VEC(struct xml_element *) element_list;

static void list_elements(struct xml_element *element, element_list *all)
{
	vec_push(all, element);
	vec_for_each(child, &element->children)
		list_elements(*child, all);
}

static void change_tree(struct xml_element *root, unsigned *seed)
{
	scoped_vec element_list all = { 0 };
	list_elements(root, &all);
	struct xml_element *chosen = all.items[(size_t)rand_r(seed) % all.count];
	const struct xml_element *other = all.items[(size_t)rand_r(seed) % all.count];
	size_t count = chosen->children.count;
	if (rand_r(seed) % 3 == 0) {
		xml_add_text(chosen, other->name, other->text);
	} else if (count) {
		struct xml_element **child = &chosen->children.items[(size_t)rand_r(seed) % count];
		xml_destroy(*child);
		*child = chosen->children.items[--chosen->children.count];
	} else {
		char text[64];
		snprintf(text, sizeof(text), "%s", rand_r(seed) % 2 ? chosen->text : other->text);
		text[LLVMFuzzerMutate((uint8_t *)text, strlen(text), sizeof(text) - 1)] = '\0';
		free(chosen->text);
		chosen->text = xstrdup(text);
	}
}

/* Few changes of bytes leave XML well-formed, so most changes are made to its tree. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	scoped_xml struct xml_element *root = NULL;
	scoped(buffer_deinit) struct buffer document = { 0 };
	if (rand_r(&seed) % 8 == 0 || error_drop(xml_parse(data, size, &root)))
		return LLVMFuzzerMutate(data, size, max_size);
	change_tree(root, &seed);
	if (error_drop(xml_write(root, NULL, XML_ODD_IN_HEX, &document)) || document.size > max_size)
		return size;
	memcpy(data, document.bytes, document.size);
	return document.size;
}
