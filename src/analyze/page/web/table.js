// A section with a table that sorts, filters and shows its rows a few at a time.
// A column is { title, value(row) }, and for numbers has format(value); cell(row) may give its own nodes.
// The filter looks in the columns of text, and in those with isSearched. One with isName stays in view.

const FIRST_ROWS = 15, MORE_ROWS = 200;

class Table {
  constructor({ id, title, note = "", columns, rows, sortBy, onChange }) {
    Object.assign(this, { columns, rows, onChange, limit: FIRST_ROWS, body: element("tbody") });
    this.filter = Object.assign(element("input"), { type: "search", placeholder: "Filter", name: id });
    this.filter.ariaLabel = `Filter ${title}`;
    this.filter.hidden = rows.length < 5;
    this.filter.oninput = () => this.refilter();
    this.more = element("button", "Show more");
    this.more.onclick = () => this.fill(this.limit += MORE_ROWS);
    this.tally = element("span");
    this.tally.setAttribute("role", "status");
    this.heads = columns.map(column => this.head(column));
    this.section = element("section",
      element("div.heading", element("h2", title), element("p.note", note), element("div.tools", this.filter)),
      element("div.table", element("table", element("thead", element("tr", ...this.heads)), this.body)),
      element("div.foot", this.tally, this.more));
    this.section.id = id;
    this.sort(columns.find(column => column.title === sortBy));
  }

  kindOf(column) {
    return column.format ? "number" : column.isName ? "text.name" : "text";
  }

  head(column) {
    const made = element(`th.${this.kindOf(column)}`, element("button", column.title));
    made.onclick = () => this.sort(column);
    return made;
  }

  // Numbers start from the largest, and text and times from the first. Sorting again turns the order.
  sort(column) {
    this.isDescending = column === this.sorted ? !this.isDescending : Boolean(column.format) && !column.isTime;
    this.sorted = column;
    const compare = this.isDescending ? d3.descending : d3.ascending;
    this.rows.sort((a, b) => compare(column.value(a) ?? -Infinity, column.value(b) ?? -Infinity));
    this.heads.forEach((head, i) => {
      head.ariaSort = this.columns[i] !== column ? null : this.isDescending ? "descending" : "ascending";
    });
    this.fill();
  }

  cell(column, row) {
    const value = column.value(row);
    const content = column.cell?.(row) ?? [value === null ? "–" : column.format?.(value) ?? value];
    return element(`td.${this.kindOf(column)}`, ...content);
  }

  // While there is a filter, the section and its columns keep their sizes, so that nothing moves as one types.
  refilter() {
    const isFiltered = this.filter.value !== "", top = this.filter.getBoundingClientRect().top;
    if (isFiltered !== Boolean(this.section.style.minHeight)) {
      const widths = this.heads.map(head => head.getBoundingClientRect().width);
      this.section.style.minHeight = isFiltered ? `${this.section.getBoundingClientRect().height}px` : "";
      this.heads.forEach((head, i) => head.style.minWidth = head.style.width = isFiltered ? `${widths[i]}px` : "");
    }
    this.fill();
    scrollBy(0, this.filter.getBoundingClientRect().top - top);
  }

  fill() {
    const wanted = this.filter.value.toLowerCase();
    const searched = this.columns.filter(column => !column.format || column.isSearched);
    const matches = this.rows.filter(row => !wanted ||
      searched.some(column => visible(column.value(row) ?? "").toLowerCase().includes(wanted)));
    const shown = matches.slice(0, this.limit);
    this.body.replaceChildren(
      ...shown.map(row => element("tr", ...this.columns.map(column => this.cell(column, row)))));
    const all = plural(this.rows.length, "row");
    this.tally.textContent = !wanted ? `${formatCount(shown.length)} of ${all}`
      : `${formatCount(matches.length)} of ${all} ${matches.length === 1 ? "matches" : "match"}` +
        (shown.length < matches.length ? `; the first ${formatCount(shown.length)} are shown` : "");
    this.tally.parentNode.hidden = !wanted && shown.length === this.rows.length;
    this.more.hidden = shown.length === matches.length;
    this.onChange?.(matches, wanted !== "");
  }
}
