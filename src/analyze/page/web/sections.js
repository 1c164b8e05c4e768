// Fills the page from its data. `report` is the document of `sonde report --json`.

const SLOWEST_IN_MENU = 30;

const text = (title, value) => ({ title, value, cell: row => [shorten(value(row), 500)] });
const count = (title, key) => ({ title, value: row => row[key], format: formatCount });
const duration = (title, key) => ({ title, value: row => row[key], format: formatDuration });
const moment = (title, key) => ({ title, value: row => row[key], format: time => formatMoment(time), isTime: true });
const identifier = (title, key) => ({ title, value: row => row[key], format: String });
const named = title => ({ title, value: row => row.name, cell: row => [swatch(row.name), shorten(row.name, 500)] });
const RATE = { title: "Per second", value: row => row.per_second,
               format: rate => rate < 100 ? rate.toPrecision(3) : formatCount(Math.round(rate)) };

function estimate(title, key) {
  return { ...duration(title, key), cell: row => [`${row.exact ? "" : "~"}${formatDuration(row[key])}`] };
}

// A count of hits, which the trace may mark as approximate.
function hits(title, key) {
  return { ...count(title, key), cell: row => [`${row.count_exact ? "" : "~"}${formatCount(row[key])}`] };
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
    onChange: rows => showHistograms(document.getElementById("latency"), rows),
  };
}

function groupTables({ by, functions, events }) {
  const groupsOf = owners => owners.flatMap(({ name, count_exact, groups = [] }) =>
    groups.map(group => ({ ...group, name, count_exact })));
  const keys = ({ key, key_symbols = {} }) => Object.entries(key)
    .map(([name, value]) => formatCounted({ value, symbol: key_symbols[name] })).join(", ");
  const value = text(by, row => row.other ? "(all others)" : row.key ? keys(row) : formatCounted(row));
  const calls = groupsOf(functions);
  return [
    { id: "function-groups", title: `Functions by ${by}`, sortBy: "Total", rows: calls,
      columns: [named("Function"), value, ...timingColumns(calls)] },
    { id: "event-groups", title: `Events by ${by}`, sortBy: "Count", rows: groupsOf(events),
      columns: [text("Event", row => row.name), value, hits("Count", "count"), RATE] },
  ];
}

function slowestCalls({ functions }) {
  return functions
    .flatMap(({ name, slowest }) => slowest.map(call => ({ ...call, name, start: call.elapsed_ns,
                                                           duration: call.duration_ns })))
    .sort((a, b) => b.duration - a.duration);
}

function slowestTable(calls, timeline) {
  const cutMark = (call, name) => call.truncated?.includes(name) ? "…" : "";
  const fields = (call, values, symbols) => values === null ? "(not known)" : Object.entries(values)
    .map(([name, value]) => `${name}=${formatValue(value, symbols, name)}${cutMark(call, name)}`)
    .join(" ");
  const link = call => {
    const made = element("button", formatMoment(call.start));
    made.onclick = () => timeline.goTo(call);
    return [made];
  };
  return {
    id: "slowest", title: "Slowest calls", sortBy: "Duration", rows: [...calls],
    note: "The slowest few of each function. Click a start to see the call on the timeline.",
    columns: [named("Function"), duration("Duration", "duration"), { ...moment("Start", "start"), cell: link },
              identifier("Thread", "tid"),
              text("Arguments", call => fields(call, call.arguments, call.argument_symbols)),
              text("Results", call => fields(call, call.results, call.result_symbols))],
  };
}

function eventsTable(report) {
  return {
    id: "events", title: "Events", sortBy: "Count", rows: [...report.events],
    columns: [text("Event", row => row.name), hits("Count", "count"),
              { ...count("Share", "count"), format: part => formatShare(part, report.count) }, RATE],
  };
}

function countNotesTable({ events }) {
  return {
    id: "approximate", title: "Approximate counts", sortBy: "Event", rows: events.filter(row => !row.count_exact),
    note: "~ marks a count that may differ from how often the place ran in the source.",
    columns: [text("Event", row => row.name), text("Reason", row => row.count_note)],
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
              text("Value", row => formatCounted(row) + (row.truncated ? "…" : "")),
              { ...count("Count", "count"), cell: bounds },
              { title: "Share", value: row => row.count / (row.field.count + row.field.missing),
                format: share => formatShare(share, 1) }],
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
    ["empty", !report.count, "There are no events: the trace is empty, or the selectors leave none."],
    ["empty", report.count && !report.functions.length,
     "There are no calls, so no flame graph or latencies. --function and --syscall record calls."],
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
  const timeline = marks.spans.length ? new Timeline(document.getElementById("timeline"), marks, names) : null;
  timeline?.offer(calls.slice(0, SLOWEST_IN_MENU));
  if (stacks.length)
    new Flame(document.getElementById("flame"), stacks, names);
  const tables = [functionsTable(report), ...groupTables(report), slowestTable(calls, timeline),
                  eventsTable(report), countNotesTable(report), valuesTable(report), lossesTable(report)];
  document.querySelector("main").append(
    ...tables.filter(({ rows }) => rows.length).map(table => new Table(table).section));
});
