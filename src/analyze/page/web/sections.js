// Fills the page from its data. `report` is the document of `sonde report --json`.

const SLOWEST_IN_MENU = 30;

const text = (title, value) => ({ title, value, cell: row => [shorten(value(row), 500)] });
const count = (title, key) => ({ title, value: row => row[key], format: formatCount });
const duration = (title, key) => ({ title, value: row => row[key], format: formatDuration });
const moment = (title, key) => ({ title, value: row => row[key], format: time => formatMoment(time), isTime: true });
const identifier = (title, key) => ({ title, value: row => row[key], format: String, isSearched: true });
const naming = column => ({ ...column, isName: true });
const named = title => naming({ title, value: row => row.name,
                                cell: row => [swatch(row.name), shorten(row.name, 500)] });
const eventName = naming(text("Event", row => row.name));

// The JSON has a rate too, but to round that again could change its last digit.
function rateColumn({ span_ns: span }) {
  return { title: "Per second", value: row => span > 0 ? row.count * 1e9 / span : null, format: formatRate };
}

// A column of values, each { label, value, words, isCut }, or a note in their place. Backtraces fold.
function valuesColumn(title, valuesOf) {
  const line = values => values.map(({ label, words, isCut }) => label + words + (isCut ? "…" : "")).join(" ");
  const cell = row => {
    const values = valuesOf(row), stacks = values.filter(({ value }) => isBacktrace(value));
    return [shorten(line(values.filter(value => !stacks.includes(value))), 500),
            ...stacks.map(({ label, value, isCut }) => foldedBacktrace(label, value, isCut))];
  };
  const lines = new Map();
  return { title, cell, value: row => lines.get(row) ?? lines.set(row, line(valuesOf(row))).get(row) };
}

function estimate(title, key) {
  return { ...duration(title, key), cell: row => [`${row.exact ? "" : "~"}${formatDuration(row[key])}`] };
}

// A count of hits, which the trace may mark as approximate. A partial group may have more of them in the others.
function hits(title, key) {
  const mark = row => !row.count_exact ? "~" : row.partial ? ">=" : "";
  return { ...count(title, key), cell: row => [mark(row) + formatCount(row[key])] };
}

function timingColumns(rows) {
  const rare = [count("Untimed", "untimed"), count("No exit", "unfinished"), count("Unwound", "unwound")];
  return [hits("Calls", "calls"), ...rare.filter(column => rows.some(column.value)),
          estimate("Total", "total_ns"), estimate("Self", "self_ns"), duration("Mean", "mean_ns"),
          duration("p50", "p50_ns"), duration("p99", "p99_ns"), duration("Max", "max_ns")];
}

function functionsTable({ functions }) {
  return {
    id: "functions", title: "Functions", sortBy: "Total", rows: [...functions],
    note: "Self time leaves out the traced calls inside. Percentiles are within 1%." +
      (functions.every(({ exact }) => exact) ? "" : " ~ marks an estimate."),
    columns: [named("Function"), ...timingColumns(functions)],
    onChange: (rows, isFiltered) => showHistograms(document.getElementById("latency"), rows, isFiltered),
  };
}

function keysOf(group) {
  const { key, key_symbols: symbols = {}, key_truncated: cuts = {} } = group;
  if (group.other)
    return [{ label: "", words: "(all others)" }];
  if (!key)
    return [{ label: "", value: group.value, words: formatCounted(group), isCut: group.truncated }];
  return Object.entries(key).map(([name, value]) =>
    ({ label: `${name}=`, value, words: formatValue(value, symbols, name), isCut: cuts[name] === true }));
}

function groupTables(report) {
  const groupsOf = owners => owners.flatMap(({ name, count_exact, groups = [] }) =>
    groups.map(group => ({ ...group, name, count_exact })));
  const noteOn = rows =>
    rows.some(row => row.partial) ? ">= marks a group that came late: some of its hits may be among the others." : "";
  const { by } = report, value = naming(valuesColumn(by, keysOf));
  const calls = groupsOf(report.functions), events = groupsOf(report.events);
  return [
    { id: "function-groups", title: `Functions by ${by}`, sortBy: "Total", rows: calls, note: noteOn(calls),
      columns: [named("Function"), value, ...timingColumns(calls)] },
    { id: "event-groups", title: `Events by ${by}`, sortBy: "Count", rows: events, note: noteOn(events),
      columns: [eventName, value, hits("Count", "count"), rateColumn(report)] },
  ];
}

function slowestCalls({ functions }) {
  return functions
    .flatMap(({ name, slowest }) => slowest.map(call => ({ ...call, name, start: call.elapsed_ns,
                                                           duration: call.duration_ns })))
    .sort((a, b) => b.duration - a.duration);
}

function slowestTable(calls, timeline) {
  const fields = (call, values, symbols) => values === null ? [{ label: "", words: "(not known)" }]
    : Object.entries(values).map(([name, value]) =>
      ({ label: `${name}=`, value, words: formatValue(value, symbols, name), isCut: call.truncated?.includes(name) }));
  const link = call => {
    const made = element("button", formatMoment(call.start));
    // A drag that selects the time, to copy it, ends in a click too.
    made.onclick = ({ detail }) => (!detail || !String(getSelection())) && timeline.jumpTo(call);
    return [made];
  };
  return {
    id: "slowest", title: "Slowest calls", sortBy: "Duration", rows: [...calls],
    note: "The slowest few of each function. Click a start to see the call on the timeline.",
    columns: [named("Function"), duration("Duration", "duration"), { ...moment("Start", "start"), cell: link },
              identifier("Thread", "tid"),
              valuesColumn("Arguments", call => fields(call, call.arguments, call.argument_symbols)),
              valuesColumn("Results", call => fields(call, call.results, call.result_symbols))],
  };
}

function eventsTable(report) {
  return {
    id: "events", title: "Events", sortBy: "Count", rows: [...report.events],
    columns: [eventName, hits("Count", "count"),
              { ...count("Share", "count"), format: part => formatShare(part, report.count) }, rateColumn(report)],
  };
}

function countNotesTable({ events }) {
  return {
    id: "approximate", title: "Approximate counts", sortBy: "Event", rows: events.filter(row => !row.count_exact),
    note: "~ marks a count that may differ from how often the place ran in the source.",
    columns: [eventName, text("Reason", row => row.count_note)],
  };
}

function valuesTable({ events }) {
  const rows = events.flatMap(event => event.fields.flatMap(field => [
    ...field.values, ...(field.missing ? [{ value: null, count: field.missing, exact: true }] : []),
  ].map(value => ({ ...value, event, field }))));
  const bounds = row => [formatCount(row.count) + (row.exact ? "" : ` to ${formatCount(row.at_most)}`)];
  return {
    id: "values", title: "Frequent values", sortBy: "Count", rows,
    note: "The most frequent few of each field." +
      (rows.every(({ exact }) => exact) ? "" : " Among very many values, a count is known only within bounds."),
    columns: [text("Event", row => row.event.name), text("Field", row => row.field.name),
              naming(text("Value", row => formatCounted(row) + (row.truncated ? "…" : ""))),
              { ...count("Count", "count"), cell: bounds },
              { title: "Share", value: row => row.count / (row.field.count + row.field.missing),
                format: String, cell: row => [formatShare(row.count, row.field.count + row.field.missing)] }],
  };
}

function lossesTable({ losses }) {
  return {
    id: "losses", title: "Losses", sortBy: "Lost", rows: [...losses],
    columns: [text("Host", row => row.host ?? ""), identifier("CPU", "cpu"), count("Lost", "count"),
              moment("First", "first_elapsed_ns"), moment("Last", "last_elapsed_ns")],
  };
}

function showHeader(report, hosts) {
  const start = `${report.start.slice(0, 10)} ${report.start.slice(11, 19)} UTC`;
  const where = hosts.length > 3 ? plural(hosts.length, "host") : hosts.join(", ");
  document.getElementById("origin").append(visible([start, where].filter(Boolean).join(" · ")));
  const totals = {
    "Duration": formatDuration(report.span_ns),
    "Events": formatCount(report.count),
    "Calls": (report.functions.every(({ count_exact }) => count_exact) ? "" : "~") +
      formatCount(d3.sum(report.functions, ({ calls }) => calls)),
    "Functions": formatCount(report.functions.length),
    "Lost": formatCount(report.lost),
    ...report.skipped ? { "Skipped": formatCount(report.skipped) } : {},
  };
  document.getElementById("totals").append(...Object.entries(totals).map(([title, value]) =>
    element("div", element("dt", title), element(title === "Lost" && report.lost ? "dd.loss" : "dd", value))));
}

function showWarnings(report) {
  const warnings = [
    ["warning", report.damaged,
     "The trace is damaged, and this page shows what is intact. sonde view names the places."],
    ["warning", report.gaps,
     "The trace has gaps: events may be missing that are not counted as lost. sonde report gives the reasons."],
    ["warning", !report.complete,
     "The trace is incomplete: it was not closed, so events may be missing that are not counted as lost."],
    ["warning", report.lost, `Lost while recording: ${plural(report.lost, "event")}. Counts leave them out, and ` +
      "total and self times are estimates. A larger --buffer-size, or --blocking, prevents losses."],
    ["empty", report.skipped, `Skipped by --sample or --rate: ${plural(report.skipped ?? 0, "hit")}. Counts and ` +
      "total times are those of the recorded ones."],
    ["empty", !report.count, "There are no events: the trace is empty, or the selectors leave none."],
    ["empty", report.count && !report.functions.length,
     "There are no calls, so no latencies. --function and --syscall record calls."],
  ];
  document.getElementById("warnings").append(
    ...warnings.filter(([, applies]) => applies).map(([kind, , words]) => element(`p.${kind}`, words)));
}

document.addEventListener("DOMContentLoaded", () => {
  const data = name => document.getElementById(`data-${name}`).textContent;
  const report = parseExactly(data("report"));
  const [names, marks, stacks] = ["names", "timeline", "flame"].map(name => JSON.parse(data(name)));
  report.functions.forEach(({ name }) => colourOf(name));
  showHeader(report, hostsOf(marks));
  showWarnings(report);
  const calls = slowestCalls(report);
  const framesOf = span => span.backtrace ? listedFrames(stacks.backtraces[span.backtrace], names) : [];
  const timeline = marks.spans.length && new Timeline(document.getElementById("timeline"), marks, names, framesOf);
  if (timeline)
    timeline.offer(calls.slice(0, SLOWEST_IN_MENU));
  if (FLAME_KINDS.some(({ key }) => stacks[key].length))
    new Flame(document.getElementById("flame"), stacks, names);
  document.addEventListener("copy", copyTimeAsOneWord);
  const tables = [functionsTable(report), ...groupTables(report), slowestTable(calls, timeline),
                  eventsTable(report), countNotesTable(report), valuesTable(report), lossesTable(report)];
  document.querySelector("main").append(
    ...tables.filter(({ rows }) => rows.length).map(table => new Table(table).section));
});
