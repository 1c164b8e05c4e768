/*
 * The files that hold an object's debug information, and compressed kernel modules. The first byte picks a
 * folder of sound files, and one of them, whose place the rest of the input takes.
 */
#include "fuzz.h"
#include "resolve/kernel/files.h"

static const struct sample {
	const char *folder;
	const char *varied;
	const char *other; /* or NULL */
} samples[] = {
	{ "package4", "object.dwp", "object" }, { "package5", "object.dwp", "object" },
	{ "package5", "object", "object.dwp" }, { "split", "object.dwo", "object" },
	{ "dwz", "object", "shared" },		{ "dwz", "shared", "object" },
	{ "module", "object", NULL },
};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return fuzz_mutate_in_place(data, size, max_size, seed);
}

void fuzz(struct cursor input)
{
	const struct sample *sample = &samples[cursor_unsigned(&input, 1) % COUNT_OF(samples)];
	const char *varied = fuzz_write(sample->varied, input.at, cursor_left(&input));
	scoped_free char *to_remove = xstrdup(varied);
	scoped_free char *path = xformat("%s/object", fuzz_folder());
	scoped(buffer_deinit) struct buffer content = { 0 };
	const char *other = NULL;
	if (sample->other) {
		scoped_free char *sound = xformat("./%s/%s", sample->folder, sample->other);
		REQUIRE_OK(file_read(sound, &content));
		other = fuzz_write(sample->other, content.bytes, content.size);
	}
	scoped(object_destroy_at) struct object *object = NULL;
	if (!error_report(other ? object_open(path, &object) : kernel_module_open(path, &object)))
		fuzz_ask_about_subject(object);
	unlink(to_remove);
	if (other)
		unlink(other);
}
