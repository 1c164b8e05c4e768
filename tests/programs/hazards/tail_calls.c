/* Build with -fno-builtin, so that labs() and strlen(), which is an IFUNC, are called. */
#include <string.h>
#include <sys/mman.h>

#include "hazard.h"

static char text[4096];

PROBED long unprobed(long id)
{
	return id;
}

PROBED long last(long id)
{
	return expect("last", id, RETURNS);
}

PROBED long to_unprobed(long id)
{
	return unprobed(id);
}

PROBED long to_probed(long id)
{
	return last(id);
}

PROBED long to_library(long id)
{
	return labs(-id);
}

PROBED long to_ifunc(long id)
{
	return (long)strlen(text + sizeof(text) - 1 - id);
}

static long (*volatile pointer)(long);
static const char *fate;

PROBED long through_pointer(long id)
{
	return pointer(id);
}

PROBED long to_indirect(long id)
{
	return through_pointer(expect("through_pointer", id, fate));
}

PROBED long also_unprobed(long id)
{
	return after_call(id);
}

static long (*volatile further)(long) = also_unprobed;

PROBED long onwards(long id)
{
	return further(id);
}

static long (*const table[])(long) = { unprobed, last, also_unprobed, onwards, labs };

/* Where the table's address is fixed, this looks like a `switch`. */
PROBED long through_table(long id, unsigned long index)
{
	return table[index](id);
}

/* A function that returns its argument, and is in no file. */
static long (*generate(void))(long)
{
	static const unsigned char returns_argument[] = { 0x48, 0x89, 0xf8, 0xc3 };
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	return (long (*)(long))memcpy(code, returns_argument, sizeof(returns_argument));
}

int main(void)
{
	long (*generated)(long) = generate();
	long (*callees[])(long) = { unprobed, last, labs, generated, onwards };
	memset(text, 'x', sizeof(text) - 1);
	for (int round = 0; round < ROUNDS; round++) {
		CALL(to_unprobed);
		CALL(to_probed);
		CALL(to_library);
		CALL(to_ifunc);
		pointer = callees[round % 5];
		fate = pointer == generated ? HIDDEN : RETURNS;
		CHECK(through_pointer(EXPECT(through_pointer, fate)) == last_id);
		CHECK(to_indirect(EXPECT(to_indirect, fate)) == last_id);
		CHECK(through_table(EXPECT(through_table, RETURNS), round % 5) == last_id);
	}
}
