/* After -gsplit-dwarf a program holds only a skeleton of each unit. This finds the rest, in a .dwo or a .dwp
 * file. */
#pragma once

#include "resolve/dwarf/package.h"
#include "resolve/scope.h"

/* A zeroed one finds nothing. */
struct split_units {
	struct arena arena;
	VEC(const char *) folders; /* in which .dwo files are looked for */
	const char *root;	   /* the object's, or NULL */
	VEC(struct package *) packages;
	struct error *package_problem; /* why one that exists cannot be used */
	VEC(struct elf_file) refused;  /* a few unusable files, watched in case they were half written */
	VEC(struct reader) stand_ins;
};

/* `debug_path` is that of the file that holds the skeletons. */
void split_units_init(struct split_units *split, const struct object *object, const char *debug_path,
		      const struct resolve_options *options);
void split_units_deinit(struct split_units *split);
/* Gives the root of the unit that a skeleton stands for. It is loaded anew at each call, and lasts until
 * deinit. */
bool split_units_load(struct split_units *split, Dwarf_Die *skeleton, Dwarf_Die *root);
/* Says why split_units_load() failed, and what to do. */
struct error *split_units_explain(const struct split_units *split, const struct object *object,
				  Dwarf_Die *skeleton);
/* Whether a package or a refused file has changed since. .dwo files are copied, so they do not matter. */
bool split_units_have_changed(const struct split_units *split);
