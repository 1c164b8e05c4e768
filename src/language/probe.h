/* A probe as the user wrote it, parsed. docs/probes.md gives the grammar. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "language/expression.h"

enum place_kind {
	PLACE_SYMBOL,	   /* SYMBOL, SYMBOL+OFFSET or SYMBOL%return */
	PLACE_ADDRESS,	   /* `number` */
	PLACE_LINE,	   /* `file`:`number` */
	PLACE_SYMBOL_LINE, /* `symbol`:`number`, in lines from its declaration */
	PLACE_EVENT, /* the events built into a program whose names, like provider:event, match `symbol` */
};

struct place {
	enum place_kind kind;
	const char *symbol;  /* a name, demangled name or glob, with quotes removed */
	const char *version; /* of the symbol, or NULL */
	const char *file;    /* also for SYMBOL@FILE; else NULL */
	uint64_t number;     /* offset, address or line */
	const char
		*offset_path; /* the PATH, where a line can also be read as PATH:0xFILE_OFFSET; else NULL */
	bool has_offset;
	bool at_return;
};

struct fetch {
	const char *name; /* of its field, and unique in the probe; NULL for $params and $vars */
	bool is_named;	  /* by the user */
	const struct expression *value;
};

static inline bool fetch_is_group(const struct fetch *fetch)
{
	return fetch->value->kind == EXPRESSION_PARAMETERS || fetch->value->kind == EXPRESSION_VARIABLES;
}

/* Log levels go from 0, an emergency, to 14. An event that states none has this one. */
#define USUAL_LOG_LEVEL 13

/* What narrows a PLACE_EVENT. A zeroed one narrows nothing. */
struct event_choice {
	const char *const *exclusions; /* globs */
	size_t exclusion_count;
	bool has_log_level; /* then events must be at least as severe, */
	bool is_only_level; /* or just as severe */
	int log_level;
};

struct probe {
	struct arena arena;
	const char *text;
	const char *origin; /* FILE:LINE, if it was read from a file; else NULL */
	const char *name;   /* or NULL */
	const char *object; /* or NULL */
	struct place place;
	const struct fetch *fetches;
	size_t fetch_count;
	struct event_choice choice;	 /* its exclusions narrow a glob of functions too */
	const struct expression *filter; /* or NULL */
	bool is_scope;			 /* it is for --within, and so is judged as a call begins */
};

/* A syntax error shows the text and points at its column. */
struct error *probe_parse(const char *text, struct probe **probe);
/* Makes a PLACE_EVENT for a glob of names (base/glob.h). It copies `choice`. */
struct error *probe_for_events(const char *glob, const struct event_choice *choice, struct probe **probe);
bool probe_takes_event(const struct probe *probe, const char *name, int log_level);
/* Parses the PROBE of --within. */
struct error *probe_parse_scope(const char *text, struct probe **probe);
void probe_add_exclusion(struct probe *probe, const char *glob);
/* Adds a filter, which must hold as well as any that the probe has. */
struct error *probe_add_filter(struct probe *probe, const char *text);
/* Puts the probe's origin, if it has one, before the message. NULL stays NULL. */
static inline struct error *probe_blame(const struct probe *probe, struct error *error)
{
	return probe->origin ? error_prefix(error, "%s", probe->origin) : error;
}

void probe_destroy(struct probe *probe);
DEFINE_SCOPED(struct probe, probe_destroy)
