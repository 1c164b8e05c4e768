#include "analyze/jit_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"

#define FILE_LIMIT (256 << 20)
#define FUNCTION_LIMIT (16 << 20) /* bytes of code */
#define NAME_LIMIT 4

void jit_map_deinit(struct jit_map *map)
{
	arena_deinit(&map->arena);
	vec_deinit(&map->functions);
}

static bool take_number(char **at, uint64_t *number)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, at, 16);
	size_t spaces = strspn(*at, " \t");
	*at += spaces;
	return spaces;
}

static void add_line(struct jit_map *map, char *line)
{
	uint64_t start, size;
	line[strcspn(line, "\r")] = '\0';
	if (take_number(&line, &start) && take_number(&line, &size) && *line && size <= FUNCTION_LIMIT &&
	    start + size > start)
		vec_push(&map->functions, (struct jit_function){ start, start + size, 0, line });
}

size_t jit_map_parse(struct jit_map *map, const char *text, size_t size)
{
	size_t done = 0;
	for (const char *end; done < size && (end = memchr(text + done, '\n', size - done));
	     done = end + 1 - text)
		add_line(map, arena_strndup(&map->arena, text + done, end - (text + done)));
	vec_sort_by(&map->functions, start, NULL);
	uint64_t reach = 0;
	vec_for_each(function, &map->functions)
		function->reach = reach = MAX(reach, function->end);
	return done;
}

/* Anybody can put a file in /tmp, so only root believes another user's. */
void jit_map_update(struct jit_map *map, int64_t pid)
{
	scoped_free char *path = xformat("/tmp/perf-%" PRId64 ".map", pid);
	scoped_close int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	scoped(buffer_deinit) struct buffer text = { 0 };
	struct stat status;
	if (file < 0 || fstat(file, &status) || !S_ISREG(status.st_mode) ||
	    (geteuid() && status.st_uid && status.st_uid != geteuid()) || status.st_size <= map->size_read ||
	    status.st_size > FILE_LIMIT)
		return;
	if (lseek(file, map->size_read, SEEK_SET) >= 0 && file_read_all(file, &text))
		map->size_read += (off_t)jit_map_parse(map, buffer_text(&text), text.size);
}

char *jit_map_name_at(const struct jit_map *map, uint64_t address)
{
	const char *names[NAME_LIMIT];
	size_t count = 0;
	for (size_t i = vec_count_below(&map->functions, start, address + 1);
	     i-- > 0 && map->functions.items[i].reach > address;) {
		const struct jit_function *function = &map->functions.items[i];
		if (function->end <= address || texts_include(names, count, function->name))
			continue;
		if (count == NAME_LIMIT)
			return NULL;
		names[count++] = function->name;
	}
	struct buffer joined = { 0 };
	for (size_t i = 0; i < count; i++)
		buffer_format(&joined, "%s%s", i ? " or " : "", names[i]);
	return count ? buffer_take_text(&joined) : NULL;
}
