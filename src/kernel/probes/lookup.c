/* Reading /proc/kallsyms takes longer than all else, so it is cached until a module comes or goes. */
#include "kernel/probes/lookup.h"
#include "base/file.h"
#include "base/lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel_symbols kept_symbols;
static uint64_t kept_for;

static struct error *read_text(struct kernel_access *access, const char *path, char **text)
{
	if (access)
		return kernel_read(access, path, text);
	scoped(buffer_deinit) struct buffer content = { 0 };
	TRY(file_read(path, &content));
	*text = buffer_take_text(&content);
	return NULL;
}

const struct kernel_symbols *kernel_symbols_hold(void)
{
	pthread_mutex_lock(&lock);
	return &kept_symbols;
}

void kernel_symbols_release(const struct kernel_symbols **symbols)
{
	*symbols = NULL;
	pthread_mutex_unlock(&lock);
}

struct error *kernel_symbols_refresh(struct kernel_access *access)
{
	scoped_free char *modules = NULL;
	error_drop(read_text(access, "/proc/modules", &modules));
	uint64_t state = !access;
	/* Only a line's name and address are hashed, as the counts between them change all the time. */
	for (char *rest = modules, *line; (line = strsep(&rest, "\n"));)
		state = hash_text(hash_bytes(state, line, strcspn(line, " ")), strstr(line, " 0x") ?: "");
	/* With addresses hidden, nothing shows that a module was loaded anew. */
	if (kept_symbols.text && kept_for == state && !kept_symbols.hides_addresses)
		return NULL;
	char *text;
	TRY(read_text(access, "/proc/kallsyms", &text));
	kernel_symbols_deinit(&kept_symbols);
	kernel_symbols_parse(&kept_symbols, text);
	kept_for = state;
	return NULL;
}

struct error *kernel_lookup_init(struct kernel_lookup *lookup, const struct resolve_options *options,
				 struct kernel_access *access, struct arena *output)
{
	*lookup = (struct kernel_lookup){ .holds_symbols = !options->vmlinux };
	if (lookup->holds_symbols) {
		pthread_mutex_lock(&lock);
		TRY(kernel_symbols_refresh(access));
	}
	return kernel_image_init(&lookup->image, options, &kept_symbols, output);
}

void kernel_lookup_deinit(struct kernel_lookup *lookup)
{
	kernel_image_deinit(&lookup->image);
	if (lookup->holds_symbols)
		pthread_mutex_unlock(&lock);
}
