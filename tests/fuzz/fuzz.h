/* What the fuzzers share. Each runs in the folder that seeds.py has filled, and writes only below $TMPDIR. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "cli/probe_query.h"

/* Each fuzzer defines this. */
void fuzz(struct cursor input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
#define REQUIRE_OK(call) fuzz_require_ok(call)
_Noreturn void fuzz_fail(const char *what);
void fuzz_require_ok(struct error *error);

const char *fuzz_folder(void);
/* Makes that file in fuzz_folder(). The path lasts until the next call. */
const char *fuzz_write(const char *name, const void *bytes, size_t size);
/* The input up to its next NUL. The caller frees it. */
char *fuzz_text(struct cursor *input);
/* Asks what `sonde probe` would, and prints the answer. */
void fuzz_ask(struct object *object, const struct query_kind *kind, const char *argument, bool on_calls);
/* Asks every kind of question, of an object that was built from subject.c. */
void fuzz_ask_about_subject(struct object *object);
/* Lists and resolves the events of a file whose section of that name holds the input. A fuzzer has one such
 * file. */
void fuzz_events_with_section(const char *path, const char *name, struct cursor input);
/* For ELF files. Moving bytes would break every offset, so each change stays within a small window. */
size_t fuzz_mutate_in_place(uint8_t *data, size_t size, size_t max_size, unsigned seed);
struct resolve_scope fuzz_scope(struct object *const *object);

/* A sink that reads back what it is given, and fails on any damage. It counts the events as it closes. */
struct ctf_sink *fuzz_checking_sink(uint64_t *event_count);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
