// The frames of backtraces, as lines of text. The innermost comes first.

const FRAMES_IN_SUMMARY = 3;

// A frame in the report's JSON, where `$caller` is one and `$backtrace` an array of them.
function isFrame(value) {
  return typeof value?.address === "string" && typeof value.inlined === "boolean" && "function" in value;
}

function isBacktrace(value) {
  return Array.isArray(value) && isFrame(value[0]);
}

function markInlined(line, isInlined) {
  return isInlined ? `${line} (inlined)` : line;
}

// With no line, the address is what tells two calls in one function apart.
function formatFrame({ address, object, function: name, file, line, inlined }) {
  const baseName = path => path.slice(path.lastIndexOf("/") + 1);
  const words = file ? `${name ?? address} at ${baseName(file)}:${line}`
                     : [name, object && `in ${baseName(object)}`, address].filter(Boolean).join(" ");
  return markInlined(words, inlined);
}

// One of the backtraces that call_stacks.c listed.
function listedFrames([earlyEnd, ...frames], names) {
  return [...frames.map(frame => Array.isArray(frame) ? markInlined(names[frame[0]], frame[1]) : frame),
          ...earlyEnd ? [`… ends early: ${earlyEnd}`] : []];
}

function frameList(lines) {
  return element("ol.stack", ...lines.map(line => element("li", shorten(line, 500))));
}

// The first few functions, which open to show every frame.
function foldedBacktrace(label, frames, isCut) {
  const first = frames.slice(0, FRAMES_IN_SUMMARY).map(frame => shorten(frame.function ?? frame.address, 60));
  const more = frames.length > first.length ? [`${frames.length - first.length} more`] : [];
  return element("details", element("summary", label + [...first, ...more].join(" < ")),
                 frameList([...frames.map(formatFrame), ...isCut ? ["… ends early"] : []]));
}
