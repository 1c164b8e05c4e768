/* A DWARF package (.dwp): the .dwo files of a program joined in one, with an index of their units. */
#pragma once

#include "resolve/dwarf/reader.h"

struct package;

/* Takes ownership of the file, unless it fails. */
struct error *package_open(struct elf_file *file, struct package **package);
void package_destroy(struct package *package);
DEFINE_SCOPED(struct package, package_destroy)
const struct elf_file *package_file(const struct package *package);

/* Adds the sections that a compilation unit's .dwo file had, except its type units. They last as long as the
 * package and the arena. Returns false if the package has no such unit. */
bool package_find_unit(struct package *package, uint64_t id, struct arena *arena, section_list *sections);
/* Like dwarf_formref_die(), for a reference by signature from a unit that came out of a package. */
bool package_follow_signature(Dwarf_Attribute *reference, Dwarf_Die *type);
