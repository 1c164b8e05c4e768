/* The arguments of a USDT probe, as its note describes them. */
#pragma once

#include "resolve/value/evaluate.h"

/* The probe itself if it has fetches. Otherwise a copy that fetches arg1, arg2 and so on: as many as any of
 * the match's sites has. */
const struct probe *noted_probe(const struct probe *probe, const struct place_match *match,
				struct arena *arena);
/* N if the site is a USDT probe and the value is the name argN, which there means $argN; otherwise 0. */
int64_t noted_number(const struct site *site, const struct expression *value);
/* `number` counts from 1. */
struct error *noted_argument(struct site *site, int64_t number, struct value *value);
