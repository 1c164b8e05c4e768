/*
 * Picks the entry of a location list that holds at a site.
 *
 * Optimised code has several statements at one address, and a variable may change between them. gcc numbers
 * these "views", and gives each entry its first and last view in a list that libdw does not read.
 */
#include <dwarf.h>

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/reader.h"
#include "resolve/value/describe.h"

/* A site with no view stands for the instruction itself, which comes after all views at its address. */
#define LAST_VIEW UINT64_MAX

struct point {
	uint64_t address;
	uint64_t view;
};

static bool is_before(struct point a, struct point b)
{
	return a.address != b.address ? a.address < b.address : a.view < b.view;
}

/*
 * Gives the list's view numbers. They are empty if the compiler wrote none, and every view then reads as 0.
 */
static struct cursor views_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Half version;
	uint8_t unit_type;
	uint8_t offset_size;
	if (!dwarf_attr(die, DW_AT_GNU_locviews, &attribute) ||
	    dwarf_whatform(&attribute) != DW_FORM_sec_offset ||
	    dwarf_cu_info(die->cu, &version, &unit_type, NULL, NULL, NULL, NULL, &offset_size))
		return (struct cursor){ 0 };
	struct cursor offset = cursor_over(attribute.valp, offset_size);
	struct cursor views = reader_section(dwarf_cu_getdwarf(die->cu), version >= 5 ? "loclists" : "loc");
	/* In a split unit, gcc counts from the end of the section's header. */
	if (version >= 5 && unit_type == DW_UT_split_compile)
		cursor_take(&views, offset_size == 4 ? 12 : 20);
	cursor_take(&views, cursor_unsigned(&offset, offset_size));
	return views;
}

static struct point point_of(const struct site *site)
{
	bool is_called = site_is_first_instruction(site) && !site->place.is_inlined && !site->callee;
	return (struct point){ site->place.address, site->place.view >= 0 ? (uint64_t)site->place.view
						    : is_called		  ? 0
									  : LAST_VIEW };
}

bool description_at(struct site *site, Dwarf_Die *die, unsigned attribute, struct description *found)
{
	if (!dwarf_attr(die, attribute, &found->attribute))
		return false;
	found->is_listed = attribute_is_list(&found->attribute);
	if (!found->is_listed)
		return !dwarf_getlocation(&found->attribute, &found->ops, &found->count) && found->count;

	struct cursor views = views_of(die);
	struct point wanted = point_of(site);
	/* On entry, a parameter has its first value, even if that is bound a few views later. */
	bool takes_later_view = site->place.is_entry && dwarf_tag(die) == DW_TAG_formal_parameter;
	struct point start;
	struct point end;
	Dwarf_Addr base;
	Dwarf_Op *ops;
	size_t count;
	found->count = 0;
	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&found->attribute, at, &base, &start.address,
							&end.address, &ops, &count)) > 0;) {
		start.view = cursor_leb128(&views, false);
		end.view = cursor_leb128(&views, false);
		/*
		 * A range that ends here may hold only on the path through the line, but hits come by other
		 * paths too.
		 */
		if (site->place.is_shared && end.address == wanted.address)
			continue;
		bool has_begun = !is_before(wanted, start);
		/* Without views, an empty range at the first instruction says where the caller put the
		 * parameter. */
		bool is_passed =
			views.failed && start.address == wanted.address && site_is_first_instruction(site);
		if ((!is_before(wanted, end) && !is_passed) ||
		    !(has_begun || (takes_later_view && !found->count && start.address == wanted.address)))
			continue;
		found->ops = ops;
		found->count = count;
		if (has_begun)
			break;
	}
	return found->count;
}
