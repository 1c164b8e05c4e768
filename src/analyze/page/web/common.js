// Words, colours and elements. Text from a trace enters the page only as text nodes, or through the canvas.

const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const PALETTE = ["#7fb2f5", "#f7b267", "#7fd1ae", "#c9a7f0", "#f2d064", "#f29cb7",
                 "#74cfe0", "#b7d67a", "#a5aef7", "#f5a08a", "#d9bd9c", "#e3a3dd"];
const colours = new Map();
const grouping = new Intl.NumberFormat("en-US");

// An integer that a JavaScript number would round.
class LongInteger {
  constructor(digits) { this.digits = digits; }
  valueOf() { return Number(this.digits); }
  toString() { return this.digits; }
}

function parseExactly(json) {
  if (!/[:,[]-?\d{16}/.test(json))
    return JSON.parse(json);
  const quoted = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/g,
    token => /^-?\d{16,}$/.test(token) ? `"\\u0000${token}"` : token);
  return JSON.parse(quoted, (_, value) =>
    typeof value === "string" && /^\0-?\d{16,}$/.test(value) ? new LongInteger(value.slice(1)) : value);
}

function formatCount(count) {
  return grouping.format(count instanceof LongInteger ? BigInt(count.digits) : count);
}

function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function unitOf(nanoseconds) {
  return UNITS.find(([size]) => Math.abs(nanoseconds) >= size) ?? UNITS.at(-1);
}

// As the text report does, it cuts a duration and does not round it.
function formatDuration(nanoseconds) {
  const whole = nanoseconds instanceof LongInteger ? BigInt(nanoseconds.digits) : BigInt(Math.round(nanoseconds));
  const [size, unit] = unitOf(Number(whole)), amount = whole / BigInt(size);
  const decimals = String(whole * 100n / BigInt(size) % 100n).padStart(2, "0").slice(0, amount < 10 ? 2 : 1);
  return `${amount}${size === 1 ? "" : `.${decimals}`} ${unit}`;
}

// As C's printf does, and toFixed() does not, it rounds an exact half to the even digit.
function fixed(number, decimals) {
  const below = Math.floor(number * 10 ** decimals), isHalf = number * 2 ** (decimals + 1) % 2 === 1;
  return (isHalf ? (below + below % 2) / 10 ** decimals : number).toFixed(decimals);
}

// Three digits, as in the text report.
function formatRate(rate) {
  const prefixes = ["", "k", "M", "G"];
  for (; rate >= 999.5 && prefixes.length > 1; prefixes.shift())
    rate /= 1000;
  return `${Number(fixed(rate, rate ? Math.max(2 - Math.floor(Math.log10(rate)), 0) : 0))}${prefixes[0]}`;
}

// A time since the start of the trace, with the digits that tell it from one that is `step` away.
function formatMoment(nanoseconds, step = 1, [size, unit] = unitOf(nanoseconds)) {
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  return `${(nanoseconds / size).toFixed(decimals)} ${unit}`;
}

function formatShare(part, whole) {
  return `${fixed(whole > 0 ? 100 * part / whole : 0, 1)}%`;
}

// Spells out control characters, and those that turn the direction of text.
function visible(text) {
  // eslint-disable-next-line no-control-regex
  return String(text).replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, character => {
    const code = character.charCodeAt(0).toString(16);
    return { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character] ??
      (code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`);
  });
}

function shorten(text, limit) {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}

// `symbols` maps the paths of addresses to their names, and `path` is this value's.
function formatValue(value, symbols = {}, path = "") {
  if (value === null)
    return "<missing>";
  if (Object.hasOwn(symbols, path))
    return `${value}<${symbols[path]}>`;
  if (typeof value === "string")
    return `"${value.replace(/["\\]/g, "\\$&")}"`;
  if (isFrame(value) || isBacktrace(value))
    return `<${[value].flat().map(formatFrame).join(" < ")}>`;
  if (Array.isArray(value))
    return `[${value.map((element, index) => formatValue(element, symbols, `${path}[${index}]`)).join(", ")}]`;
  if (typeof value !== "object" || value instanceof LongInteger)
    return String(value);
  const members = Object.entries(value)
    .map(([name, member]) => `${name}=${formatValue(member, symbols, `${path}.${name}`)}`);
  return `{${members.join(" ")}}`;
}

// A group, or one of a field's frequent values.
function formatCounted({ value, symbol }) {
  return formatValue(value, symbol === undefined ? {} : { "": symbol });
}

// Names take the colours in the order in which they ask.
function colourOf(name) {
  if (!colours.has(name))
    colours.set(name, PALETTE[colours.size % PALETTE.length]);
  return colours.get(name);
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// element("td.number", "12")
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.map(child => child instanceof Node ? child : visible(child)));
  return made;
}

function swatch(name) {
  const made = element("i.swatch");
  made.style.background = colourOf(name);
  return made;
}

// `describe` gives the lines for a pointer event, or nothing.
function addTooltip(target, describe) {
  const tooltip = document.getElementById("tooltip");
  target.addEventListener("pointerleave", hideTooltip);
  target.addEventListener("pointermove", event => {
    const lines = !event.buttons && describe(event);
    tooltip.hidden = !lines;
    if (!lines)
      return;
    tooltip.replaceChildren(...lines.filter(Boolean).map(line => element("p", shorten(line, 600))));
    const { clientX: x, clientY: y } = event, { offsetWidth: width, offsetHeight: height } = tooltip;
    tooltip.style.left = `${Math.max(4, Math.min(x + 14, document.documentElement.clientWidth - width - 4))}px`;
    tooltip.style.top = `${y + height + 20 > innerHeight ? Math.max(4, y - height - 10) : y + 16}px`;
  });
}

// Does what a key is bound to, if anything. A binding is [keys, action].
function obeyKey(event, bindings) {
  const key = event.shiftKey && event.key.startsWith("Arrow") ? `Shift+${event.key}` : event.key;
  const action = bindings.find(([keys]) => keys.includes(key))?.[1];
  if (!action || event.ctrlKey || event.metaKey || event.altKey)
    return;
  event.preventDefault();
  action();
}

// A time that is copied by itself loses its space, so that it is one word on a command line.
function copyTimeAsOneWord(event) {
  const time = /^\s*~?(-?[\d.]+) ([nµm]?s)\s*$/.exec(getSelection());
  if (!time)
    return;
  event.clipboardData.setData("text/plain", time[1] + time[2].replace("µ", "u"));
  event.preventDefault();
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}
