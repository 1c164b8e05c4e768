/* Puts Sonde's parser through probes that use most of the grammar, and some that break it. */
#pragma once

#include <stdio.h>

#include "language/probe.h"

static inline void parse_probes(void)
{
	static const char *const texts[] = {
		"shop.c:14 id total order->item->label if total > 200 && !(flags & 4 == 4)",
		"sold=libshop.so.1@checkout%return $retval:s32 +8(+0($arg1)):string @table+16:x8[4]",
		"shop::Cart::add(int, char*) a->id b->id v[0] v[1] p *p &q $vars",
		"libc.so.6@\"memcpy@GLIBC_2.2.5\" %rdi n=$arg3:u64 if n >> 3 != 0x1f",
		"work if n || $ctx.procname == \"a\\*\"",
		"helper@util.c+0x42 pair.0 if -ratio <= 1.5e3 || c == 'a'",
		"0x1139 $params",
		"Cart::operator<<:3 x",
		"work x:u7",
		"work $retvl",
		"work a if (b",
		"work n=a n=b",
	};
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		struct probe *probe = NULL;
		scoped_error struct error *error = probe_parse(texts[i], &probe);
		if (!error)
			error = probe_add_filter(probe, "pid != 017");
		puts(error ? error->message : probe->text);
		if (probe)
			probe_destroy(probe);
	}
}
