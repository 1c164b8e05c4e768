/*
 * Writes the HTML report: a fixed shell that assemble.py builds, then the data as JSON in inert <script>
 * elements.
 */
#include "analyze/page/page.h"

#include <sys/stat.h>

#include "analyze/output.h"
#include "analyze/page/call_stacks.h"
#include "analyze/page/timeline.h"
#include "analyze/report/saved.h"
#include "analyze/text.h"
#include "analyze/values.h"
#include "base/file.h"

#define DETAILS_SIZE_LIMIT 400 /* of one call or event */
#define CHUNK_SIZE (64 << 10)
#define DATA(name) "<script type=\"application/json\" id=\"data-" name "\">"
#define END_OF_DATA "</script>\n"

extern const unsigned char page_shell[];

struct page {
	char *path;
	int descriptor;
	bool is_stdout;
	struct report *report;
	int64_t start;
	struct names names;
	struct timeline timeline;
	struct flame flame; /* of the traced calls */
	struct call_stacks stacks;
	struct buffer details;
	/* Of the last exit that was drawn as a call. */
	const struct ctf_event_class *exit_class;
	int64_t exit_time;
};

static struct mark mark_of(const struct page *page, const struct ctf_event *event, int64_t start, int row)
{
	return (struct mark){
		.thread = { event->trace->metadata.hostname, event->pid, event->tid },
		.start = (int64_t)((uint64_t)start - page->start),
		.row = row,
	};
}

/* Appends the fields of the space's event as one line, in the form that `view` prints. */
static void put_fields(struct buffer *out, const struct address_space *space, bool is_exit,
		       const struct ctf_value *left_out)
{
	const struct ctf_value *fields = space->fields;
	if (!fields)
		return;
	const char *separator = out->size ? "\n" : "";
	ctf_for_each_part(value, fields) {
		if (value == left_out || (is_exit && !strcmp(value->field->name, "duration_ns")))
			continue;
		output_text(out, separator);
		output_name(out, value->field, ESCAPE_BARE);
		output_text(out, "=");
		text_print_value(out, value, space);
		separator = " ";
	}
}

/* A call or a plain event, as far as it has values. */
struct subject {
	struct address_space at_entry; /* it has no fields unless it is of a call whose entry is known */
	struct address_space at_event;
	bool is_call;
	const struct ctf_value *stack; /* the value that `backtrace` was read from, or NULL */
	struct backtrace backtrace;
};

/* `call` is NULL for a plain event. */
static struct subject subject_of(const struct page *page, const struct ctf_event *event,
				 const struct report_call *call)
{
	struct address_space space = address_space_of(report_symbols(page->report), event);
	struct subject subject = { space, space, .is_call = call };
	subject.at_entry.time = call ? call->start : event->time;
	subject.at_entry.fields = call ? call->entry_fields : NULL;
	const struct ctf_value *at_entry = backtrace_among(subject.at_entry.fields);
	subject.stack = at_entry ?: backtrace_among(event->fields) ?: backtrace_among(event->context);
	if (subject.stack)
		subject.backtrace = backtrace_read(subject.stack, at_entry ? &subject.at_entry : &space);
	return subject;
}

static void subject_deinit(struct subject *subject)
{
	backtrace_deinit(&subject->backtrace);
}

/* For a tooltip. */
static void add_details(struct page *page, const struct subject *subject, struct mark *mark)
{
	struct buffer *out = &page->details;
	if (!timeline_wants_details(&page->timeline))
		return;
	out->size = 0;
	if (subject->stack)
		mark->backtrace = call_stacks_list(&page->stacks, &subject->backtrace, &page->names);
	const struct ctf_value *listed = mark->backtrace ? subject->stack : NULL;
	put_fields(out, &subject->at_entry, false, listed);
	put_fields(out, &subject->at_event, subject->is_call, listed);
	if (out->size > DETAILS_SIZE_LIMIT) {
		out->size = DETAILS_SIZE_LIMIT;
		while (out->size && (out->bytes[out->size] & 0xc0) == 0x80)
			out->size--;
		output_text(out, "…");
	}
	mark->details = out;
}

static void add_to_flames(struct page *page, const struct report_call *call, const struct subject *subject)
{
	uint32_t node = 0;
	for (size_t i = 0; i < MIN(call->caller_count, FLAME_DEPTH_LIMIT); i++)
		node = flame_descend(&page->flame, node, call->callers[i].function->name);
	node = flame_descend(&page->flame, node, call->function->name);
	flame_add(&page->flame, node, call->duration, call->self);
	if (subject->stack)
		call_stacks_add_call(&page->stacks, call, &subject->backtrace);
}

static void see_call(void *context, const struct report_call *call)
{
	struct page *page = context;
	struct mark mark = mark_of(page, call->exit, call->start, (int)call->caller_count);
	mark.name = names_number(&page->names, call->function->name);
	mark.duration = call->duration;
	mark.is_unfinished = call->is_unfinished;
	scoped(subject_deinit) struct subject subject = subject_of(page, call->exit, call);
	add_details(page, &subject, &mark);
	timeline_add(&page->timeline, &mark);
	if (!call->is_unfinished)
		add_to_flames(page, call, &subject);
	page->exit_class = call->exit->class;
	page->exit_time = call->exit->time;
}

static void see_event(void *context, const struct ctf_event *event, bool is_entry)
{
	struct page *page = context;
	struct mark mark = mark_of(page, event, event->time, event->class ? ROW_OF_EVENTS : ROW_OF_LOSSES);
	bool is_exit = event->class && event->class == page->exit_class && event->time == page->exit_time;
	scoped(subject_deinit) struct subject subject = subject_of(page, event, NULL);
	if (event->class && subject.stack)
		call_stacks_add_event(&page->stacks, event, &subject.backtrace);
	if (!is_entry && !is_exit) {
		mark.name = names_number(&page->names, event->class ? event->class->name : CTF_LOSS_NAME);
		mark.lost = event->class ? 0 : event->lost;
		add_details(page, &subject, &mark);
		timeline_add(&page->timeline, &mark);
	}
	if (!event->class || is_entry)
		return;
	const struct ctf_value *name = event_thread_name(event);
	if (name)
		timeline_name_thread(&page->timeline, mark.thread, name->text, name->size);
}

struct error *page_create(const char *path, struct report *report, int64_t start, struct page **made)
{
	bool is_stdout = !strcmp(path, "-");
	int descriptor = STDOUT_FILENO;
	if (!is_stdout)
		TRY(error_hint(error_prefix(file_open_private(path, false, &descriptor),
					    "cannot write the page to '%s'", path),
			       "give --html a file in a folder that you can write to"));
	struct page *page = *made = xalloc(1, sizeof(*page));
	page->path = xstrdup(path);
	page->descriptor = descriptor;
	page->is_stdout = is_stdout;
	page->report = report;
	page->start = start;
	report_observe(report,
		       (struct report_observer){ .event = see_event, .call = see_call, .context = page });
	return NULL;
}

void page_destroy(struct page *page)
{
	if (!page->is_stdout)
		close(page->descriptor);
	names_deinit(&page->names);
	timeline_deinit(&page->timeline);
	flame_deinit(&page->flame);
	call_stacks_deinit(&page->stacks);
	buffer_deinit(&page->details);
	free(page->path);
	free(page);
}

static bool write_text(const struct page *page, const char *text)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	output_text(&out, text);
	return output_write(&out, page->descriptor);
}

/* Writes and empties `json`. Each '<' is escaped, so that no string can end the element or open a comment. */
static bool write_json(const struct page *page, struct buffer *json)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	for (size_t i = 0; i < json->size; i++) {
		if (json->bytes[i] == '<')
			output_text(&out, "\\u003c");
		else
			output_bytes(&out, &json->bytes[i], 1);
		if (out.size >= CHUNK_SIZE && !output_write(&out, page->descriptor))
			return false;
	}
	json->size = 0;
	return output_write(&out, page->descriptor);
}

/* Each part is freed before the next is printed, which keeps the peak of memory down. */
static bool write_data(struct page *page)
{
	scoped(buffer_deinit) struct buffer json = { 0 };
	bool is_written = write_text(page, DATA("timeline"));
	size_t done = 0;
	for (bool has_more = true; has_more && is_written; is_written = write_json(page, &json))
		has_more = timeline_print(&page->timeline, &done, &json);
	timeline_deinit(&page->timeline);
	output_text(&json, "{\"calls\":");
	flame_print(&page->flame, &page->names, &json);
	flame_deinit(&page->flame);
	output_text(&json, ",");
	call_stacks_print(&page->stacks, &page->names, &json);
	call_stacks_deinit(&page->stacks);
	output_text(&json, "}");
	if (!is_written || !write_text(page, END_OF_DATA DATA("flame")) || !write_json(page, &json))
		return false;
	names_print(&page->names, &json);
	if (!write_text(page, END_OF_DATA DATA("names")) || !write_json(page, &json))
		return false;
	report_print_json(page->report, true, &json);
	return write_text(page, END_OF_DATA DATA("report")) && write_json(page, &json) &&
	       write_text(page, END_OF_DATA);
}

static bool empty_file(const struct page *page)
{
	struct stat status;
	return page->is_stdout || fstat(page->descriptor, &status) || !S_ISREG(status.st_mode) ||
	       !ftruncate(page->descriptor, 0);
}

struct error *page_write(struct page *page)
{
	report_tell_unfinished(page->report);
	if (empty_file(page) && write_text(page, (const char *)page_shell) && write_data(page) &&
	    write_text(page, "</body>\n</html>\n"))
		return NULL;
	return error_system("cannot write the page to '%s'", page->path);
}
