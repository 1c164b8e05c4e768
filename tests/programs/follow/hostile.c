/* Scenes in which a process spoils, or looks into, the memory that it shares with Sonde. */
#include <stdint.h>
#include <sys/mman.h>

#include "follow/scene.h"

/* Visits each mapping that has the name, and those rights. Returns their number. */
static int each_mapping(const char *name, const char *rights, void (*visit)(char *start, size_t size))
{
	char line[512];
	char has[8];
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	CHECK(maps);
	for (char *start, *end; fgets(line, sizeof(line), maps);) {
		if (sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, has) != 3 ||
		    strcmp(has, rights) != 0 || !strstr(line, name))
			continue;
		visit(start, (size_t)(end - start));
		count++;
	}
	fclose(maps);
	return count;
}

static void zero(char *start, size_t size)
{
	memset(start, 0, size);
}

static void try_to_write(char *start, size_t size)
{
	char path[64];
	CHECK(mprotect(start, size, PROT_READ | PROT_WRITE) && madvise(start, size, MADV_REMOVE));
	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (long)start, (long)(start + size));
	int file = open(path, O_RDWR);
	CHECK(file < 0 ||
	      (write(file, "", 1) < 0 && mmap(NULL, size, PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED));
}

static void zero_in_child(const char *name)
{
	pid_t child = fork();
	if (!child) {
		CHECK(each_mapping(name, "r--s", try_to_write) && each_mapping(name, "rw-s", zero));
		_exit(0);
	}
	await_child(child);
}

static void zeroed_control(void)
{
	hit(100);
	zero_in_child("sonde-control");
	hit(100);
	exec_self();
}

static void zeroed_buffers(void)
{
	hit(100);
	zero_in_child("sonde-buffers");
}

static void keep_zeroing(char *start, size_t size)
{
	for (;; usleep(20))
		zero(start, size);
}

static void execs_under_fire(void)
{
	pid_t vandal = fork();
	if (!vandal)
		_exit(each_mapping("sonde-control", "rw-s", keep_zeroing));
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();
		if (!child)
			exec_self();
		await_child(child);
	}
	kill(vandal, SIGKILL);
	CHECK(wait(NULL) == vandal);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "zeroed_control", zeroed_control, NULL },
		{ "zeroed_buffers", zeroed_buffers, NULL },
		{ "execs_under_fire", execs_under_fire, NULL },
	};
	return argc > 1 ? play(scenes, argv) : 2;
}
