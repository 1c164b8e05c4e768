/*
 * Reads rows of values from its input, and shows each to a probe, a tracepoint and the kernel. The argument
 * says how many rounds of that to make. A row's id holds its round, so that each rule can have a round to
 * itself.
 */
#include <sonde/tracepoint.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "marks.h"

/* statx() refuses a mask with this bit, so it never writes to its buffer. */
#define RESERVED 0x80000000

enum color {
	RED = -1,
	GREEN = 2,
	GREY = 3
};

struct row {
	uint32_t id;
	int8_t s8;
	uint8_t u8;
	int16_t s16;
	uint16_t u16;
	int32_t s32;
	uint32_t u32;
	int64_t s64;
	uint64_t u64;
	float f32;
	double f64;
	bool flag;
	enum color color;
	const char *text;
};

SONDE_ENUMERATORS(colors, SONDE_VALUE("RED", -1), SONDE_VALUE("GREEN", 2), SONDE_VALUE("GREY", 3));
SONDE_EVENT(rows, row, SONDE_LEVEL_INFO, SONDE_ARGS(const struct row *, r),
	    SONDE_INTEGER(uint32_t, id, r->id), SONDE_STRING(text, r->text), SONDE_INTEGER(int8_t, s8, r->s8),
	    SONDE_INTEGER(uint8_t, u8, r->u8), SONDE_INTEGER(int16_t, s16, r->s16),
	    SONDE_INTEGER(uint16_t, u16, r->u16), SONDE_INTEGER(int32_t, s32, r->s32),
	    SONDE_INTEGER(uint32_t, u32, r->u32), SONDE_INTEGER(int64_t, s64, r->s64),
	    SONDE_INTEGER(uint64_t, u64, r->u64), SONDE_FLOAT(float, f32, r->f32),
	    SONDE_FLOAT(double, f64, r->f64), SONDE_INTEGER(uint8_t, flag, r->flag),
	    SONDE_ENUM(colors, int, color, r->color));

APART void sample(const struct row *row)
{
	sonde_trace(rows, row, row);
	syscall(SYS_statx, row->s32, row->text, row->u32, row->id, row->u64);
}

int main(int argc, char **argv)
{
	static struct row rows[256];
	static char text[256];
	size_t count = 0;
	int flag, color;
	for (struct row *r = rows; scanf("%d %u %lu %f %lf %d %d %255s", &r->s32, &r->u32, &r->u64, &r->f32,
					 &r->f64, &flag, &color, text) == 8;
	     r++) {
		r->s8 = (int8_t)(r->s16 = (int16_t)r->s32);
		r->u8 = (uint8_t)(r->u16 = (uint16_t)r->u32);
		r->s64 = (int64_t)r->u64;
		r->flag = flag;
		r->color = color;
		r->text = *text == '=' ? strdup(text + 1) : NULL;
		count++;
	}
	for (int round = 0; round < atoi(argv[argc - 1]); round++) {
		for (size_t i = 0; i < count; i++) {
			rows[i].id = RESERVED | round << 8 | i;
			sample(&rows[i]);
		}
	}
}
