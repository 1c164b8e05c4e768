// Lays out what timeline.c wrote: lanes from top to bottom, each a title and strips of spans that do not overlap.

const ROW_OF_LOSSES = -2, ROW_OF_EVENTS = -1, OTHER_THREADS = -2;
const TITLE_HEIGHT = 20, STRIP_HEIGHT = 18, LANE_GAP = 6;
const STRIPS_IN_A_ROW = 64;

function readSpan([, start, length, name, count, sum, flags, extra, backtrace], depth, names) {
  return { start, end: start + length, name: names[name], depth, count, sum, backtrace,
           isMixed: flags & 1, isUnfinished: flags & 2,
           longest: count > 1 ? extra : length, details: count > 1 ? undefined : extra };
}

// Calls of one row overlap where only exits were recorded, and in the lane of other threads.
function spread(spans) {
  const strips = [];
  spans.sort((a, b) => a.start - b.start || b.end - a.end);
  for (const span of spans) {
    const free = strips.find(strip => strip.at(-1).end <= span.start);
    if (free || strips.length === STRIPS_IN_A_ROW)
      (free ?? strips.at(-1)).push(span);
    else
      strips.push([span]);
  }
  return strips;
}

function laneTitle({ pid, tid, host, name }, hasManyHosts) {
  if (tid === OTHER_THREADS)
    return "Other threads and depths, too many for rows of their own";
  const thread = tid < 0 ? "No thread recorded" : `thread ${tid}`;
  const process = pid >= 0 && pid !== tid ? ` of process ${pid}` : "";
  return visible([hasManyHosts && host, name, thread + process].filter(Boolean).join(" · "));
}

function hostsOf(data) {
  return [...new Set(data.lanes.map(([, , host]) => host).filter(Boolean))];
}

function groupByLane(data, names) {
  const threads = data.lanes.map(([pid, tid, host, name]) => ({ pid, tid, host, name, rows: [] }));
  const losses = { title: "Lost events", rows: [] };
  const rows = data.rows.map(([lane, depth]) => {
    const row = { depth, spans: [] };
    (depth === ROW_OF_LOSSES ? losses : threads[lane]).rows.push(row);
    return row;
  });
  for (const span of data.spans)
    rows[span[0]].spans.push(readSpan(span, rows[span[0]].depth, names));
  threads.sort((a, b) => (a.tid < 0) - (b.tid < 0) || d3.ascending(a.host, b.host) || a.pid - b.pid || a.tid - b.tid);
  return [losses, ...threads].filter(lane => lane.rows.length);
}

function layOut(data, names) {
  const lanes = groupByLane(data, names), hasManyHosts = hostsOf(data).length > 1, strips = [];
  let top = 0, start = Infinity, end = -Infinity;
  for (const lane of lanes) {
    lane.title ??= laneTitle(lane, hasManyHosts);
    lane.top = top;
    top += TITLE_HEIGHT;
    for (const spans of lane.rows.sort((a, b) => a.depth - b.depth).flatMap(row => spread(row.spans))) {
      let reach = -Infinity;
      for (const span of spans)
        span.reach = reach = Math.max(reach, span.end);
      strips.push({ lane, top, spans });
      start = Math.min(start, spans[0].start);
      end = Math.max(end, reach);
      top += STRIP_HEIGHT;
    }
    lane.bottom = top += LANE_GAP;
  }
  return { lanes, strips, start, end: Math.max(end, start + 1), height: top };
}

// The index of the first span of the strip that ends at `time` or later.
function firstSpanFrom(strip, time) {
  return d3.bisector(span => span.reach).left(strip.spans, time);
}

function stripsBetween({ strips }, top, bottom) {
  const above = d3.bisector(strip => strip.top).right;
  return strips.slice(above(strips, top - STRIP_HEIGHT), above(strips, bottom));
}

// The span nearest to `time`, if it is within `slack`.
function spanNear(strip, time, slack) {
  const index = firstSpanFrom(strip, time);
  const distance = span => Math.max(span.start - time, time - span.end, 0);
  return strip.spans.slice(Math.max(index - 1, 0), index + 1).filter(span => distance(span) <= slack)
    .sort((a, b) => distance(a) - distance(b))[0];
}

function describeSpan(span) {
  const { name, count, sum, depth } = span;
  const when = count > 1 ? `from ${formatMoment(span.start)} to ${formatMoment(span.end)}`
                         : `at ${formatMoment(span.start)}`;
  if (depth === ROW_OF_LOSSES)
    return [`${plural(sum, "event")} lost`, when];
  if (count === 1) {
    const length = span.isUnfinished ? "No exit was recorded; drawn up to the thread's last entry or exit"
                                     : formatDuration(sum);
    return [name, depth === ROW_OF_EVENTS ? when : `${length}, starting ${when}`,
            ...span.details?.split("\n") ?? []];
  }
  if (depth === ROW_OF_EVENTS)
    return [`Summary of ${plural(count, "event")}`, span.isMixed ? `${name} and others` : name, when];
  return [`Summary of ${plural(count, "call")}`, span.isMixed ? "of several functions" : `of ${name}`, when,
          `${formatDuration(sum)} in all; the longest: ${name}, ${formatDuration(span.longest)}`,
          span.isUnfinished && "Some have no exit, and count up to their thread's last entry or exit."];
}
