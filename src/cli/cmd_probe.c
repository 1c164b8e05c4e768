/* sonde probe: looks at a file or a process, and changes nothing. */
#include <sys/stat.h>

#include "cli/options.h"
#include "cli/probe_query.h"
#include "ctl/wire.h"
#include "process/discovery/inspection.h"
#include "resolve/elf/search.h"
#include "resolve/resolve.h"

static const char help[] =
	"Usage: sonde probe (-x OBJECT | -p PID | -k [VMLINUX]) QUERY [OPTION...]\n\n"
	"Shows what can be probed, and how. It changes nothing, and does not stop the process.\n\n"
	"Where to look:\n"
	"  -x, --exec OBJECT      a program or library: a path, or a name to search for\n"
	"  -p, --pid PID          a running process and its libraries, by number or name\n"
	"  -k, --kernel [VMLINUX] the running kernel and its modules, or the kernel in that file\n\n"
	"Queries:\n"
	"  -F, --funcs [GLOB]     the functions; OBJECT@GLOB picks one object, or one module\n"
	"      --events [GLOB]    the events that are built in, which --event records\n"
	"  -L, --lines PLACE      the source of a function or file, with a number on each line that\n"
	"                         can be probed; :12, :12-20 or :12+8 after it picks lines\n"
	"  -V, --vars PLACE       the variables there, their types, and whether they can be read\n"
	"      --explain PROBE    its sites, how each is patched, and where each value lives\n"
	"  -D, --definition PROBE its line for tracefs: a kprobe with -k, and a uprobe with -x\n\n"
	"Options:\n"
	"      --function         with --explain or -D: probe the entry and the exit\n"
	"      --debug-dir DIR    also look there for debug files; may be repeated\n"
	"      --json             print a JSON array\n\n"
	"Examples:\n"
	"  sonde probe -x libsqlite3.so.0 -F 'sqlite3_bind_*'\n"
	"  sonde probe -x ./shop -L checkout\n"
	"  sonde probe -x ./shop -V shop.c:14\n"
	"  sonde probe -x ./shop --explain 'shop.c:14 total order->item->label'\n"
	"  sonde probe -p 4242 --explain 'libc.so.6@memcpy%return'\n"
	"  sonde probe -k -D 'vfs_read file->f_inode->i_ino count'\n";

struct request {
	char **argv;
	char target_option; /* 'x', 'p', 'k' or 0 */
	const char *target;
	const struct query_kind *kind;
	struct query query;
	text_list debug_folders;
	bool wants_json;
};

static void request_deinit(struct request *request)
{
	vec_deinit(&request->debug_folders);
}

static struct error *set_query(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	if (request->kind)
		return error_new(
			ERROR_USAGE,
			"give only one of --funcs, --events, --lines, --vars, --explain and --definition");
	request->kind = flag->detail;
	request->query.argument = value;
	return NULL;
}

static struct error *set_target(const struct flag *flag, const char *value)
{
	struct request *request = flag->context;
	if (request->target_option)
		return error_new(ERROR_USAGE, "give only one -x or -p, or -k");
	/* -k may take the next word as its vmlinux, but not in `-F -k GLOB`. */
	const char *next = request->argv[optind];
	if (!value && next && *next != '-' &&
	    (!request->kind || request->query.argument || !access(next, F_OK)))
		value = request->argv[optind++];
	request->target_option = flag->letter;
	request->target = value;
	return NULL;
}

static struct error *check_folder(const struct flag *flag, const char *path)
{
	struct stat status;
	if (stat(path, &status) || !S_ISDIR(status.st_mode))
		return error_new(ERROR_USAGE, "--%s: %s is not a folder", flag->name, path);
	return NULL;
}

static struct error *parse_request(int argc, char **argv, struct request *request)
{
	const struct flag flags[] = {
		{ "exec", 'x', FLAG_TEXT, .then = set_target, request },
		{ "pid", 'p', FLAG_TEXT, .then = set_target, request },
		{ "kernel", 'k', FLAG_JOINED_TEXT, .then = set_target, request },
		{ "definition", 'D', FLAG_TEXT, .then = set_query, request, &query_definition },
		{ "funcs", 'F', FLAG_JOINED_TEXT, .then = set_query, request, &query_functions },
		{ "events", 0, FLAG_JOINED_TEXT, .then = set_query, request, &query_events },
		{ "lines", 'L', FLAG_TEXT, .then = set_query, request, &query_lines },
		{ "vars", 'V', FLAG_TEXT, .then = set_query, request, &query_variables },
		{ "explain", 0, FLAG_TEXT, .then = set_query, request, &query_explanation },
		{ "function", 0, FLAG_SWITCH, .target = &request->query.on_calls },
		{ "debug-dir", 0, FLAG_TEXTS, &request->debug_folders, .then = check_folder },
		{ "json", 0, FLAG_SWITCH, .target = &request->wants_json },
		{ 0 },
	};
	TRY(options_parse(&probe_command, argc, argv, flags));
	if ((request->kind == &query_functions || request->kind == &query_events) &&
	    !request->query.argument && optind < argc)
		request->query.argument = argv[optind++];
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s'; put quotes around a probe or a glob",
				 argv[optind]);
	if (!request->target_option)
		return error_new(
			ERROR_USAGE,
			"say where to look, with -x OBJECT or -p PID, or -k; see 'sonde probe --help'");
	if (!request->kind)
		return error_new(ERROR_USAGE, "ask for --funcs, --events, --lines, --vars, --explain or "
					      "--definition; see 'sonde probe --help'");
	if (request->query.on_calls && request->kind != &query_explanation &&
	    request->kind != &query_definition)
		return error_new(ERROR_USAGE, "--function goes with --explain or --definition");
	if (request->target_option == 'p' && request->kind == &query_definition)
		return error_new(ERROR_USAGE,
				 "a line of tracefs is for a file or for the kernel; give -x OBJECT or -k");
	request->query.is_kernel = request->target_option == 'k';
	if (request->query.is_kernel && request->kind == &query_events)
		return error_new(ERROR_USAGE, "'sonde list -k' lists the kernel's events");
	if (request->query.is_kernel && request->kind == &query_explanation)
		request->kind = &query_kernel_explanation;
	return NULL;
}

static struct error *open_process(const char *text, struct resolve_scope *scope,
				  struct process_inspection **inspection)
{
	scoped_vec pid_list pids = { 0 };
	TRY(process_find(text, &pids));
	if (pids.count != 1)
		return error_new(ERROR_USAGE, "'%s' means %zu processes; give the pid of one", text,
				 pids.count);
	return process_inspection_create(pids.items[0], scope, inspection);
}

static struct error *answer(const struct request *request)
{
	scoped_json json_object *answers = json_object_new_array();
	scoped_error struct error *error = request->kind->answer(&request->query, answers);
	TRY(resolve_check_files(&request->query.scope));
	TRY(take(error));
	if (request->wants_json)
		puts(json_object_to_json_string_ext(answers,
						    JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	for (size_t i = 0; !request->wants_json && i < json_object_array_length(answers); i++)
		request->kind->print(&request->query, json_object_array_get_idx(answers, i));
	return fflush(stdout) || ferror(stdout) ? error_system("cannot write the answer") : NULL;
}

static struct error *probe(int argc, char **argv)
{
	scoped(request_deinit) struct request request = { .argv = argv };
	TRY(parse_request(argc, argv, &request));
	struct resolve_options resolving = { .debug_folders = request.debug_folders.items,
					     .debug_folder_count = request.debug_folders.count,
					     .string_size = DEFAULT_STRING_SIZE };
	scoped(object_destroy_at) struct object *object = NULL;
	scoped(process_inspection_destroy_at) struct process_inspection *inspection = NULL;
	request.query.scope =
		(struct resolve_scope){ .options = &resolving, .objects = &object, .object_count = 1 };
	if (request.query.is_kernel)
		resolving.vmlinux = request.target;
	else if (request.target_option == 'x')
		TRY(object_search(request.target, &object));
	else
		TRY(open_process(request.target, &request.query.scope, &inspection));
	request.query.inspection = inspection;
	return answer(&request);
}

static int run(int argc, char **argv)
{
	return error_report(probe(argc, argv)) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command probe_command = { "probe", "list functions, lines and variables; explain a probe", help,
				       .run = run };
