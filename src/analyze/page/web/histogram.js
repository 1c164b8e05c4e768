// A function's latency histogram. Each bar is twice as wide in time as the one before.

const HISTOGRAM_COUNT = 8, FEWEST_BARS = 10;

// Adds empty bars on both sides.
function padded(histogram) {
  const bars = [...histogram];
  while (bars.length < FEWEST_BARS) {
    const first = bars[0].from_ns, last = bars.at(-1).below_ns;
    if (bars.length % 2 && first > 1)
      bars.unshift({ from_ns: first / 2, below_ns: first, count: 0 });
    else
      bars.push({ from_ns: last, below_ns: 2 * last, count: 0 });
  }
  return bars;
}

function bar({ from_ns: from, below_ns: below, count }, timing, tallest) {
  const fill = element("i"), made = element("div", fill);
  fill.style.height = count ? `max(2px, ${100 * count / tallest}%)` : "0";
  fill.style.background = colourOf(timing.name);
  addTooltip(made, () => [`${formatDuration(from)} to ${formatDuration(below)}`,
                          `${plural(count, "call")}, ${formatShare(count, timing.calls - timing.untimed)}`]);
  return made;
}

function histogramCard(timing) {
  const bars = padded(timing.histogram), tallest = d3.max(bars, ({ count }) => count);
  const last = bars.at(-1).below_ns, labels = [bars[0].from_ns, last / 2 ** (bars.length / 2), last];
  const figures = ["p50", "p99", "max"].map(name => `${name} ${formatDuration(timing[`${name}_ns`])}`);
  return element("div.card",
    element("h3", timing.name),
    element("p", figures.join(" · ")),
    element("div.bars", ...bars.map(each => bar(each, timing, tallest))),
    element("div.scale", ...labels.map(label => element("span", formatDuration(label)))));
}

// Under a filter the section keeps its height, since the table that is being typed in lies below it.
function showHistograms(section, functions, isFiltered) {
  const timed = functions.filter(({ histogram }) => histogram.length).slice(0, HISTOGRAM_COUNT);
  section.style.minHeight = isFiltered ? `${section.getBoundingClientRect().height}px` : "";
  section.hidden &&= !timed.length;
  section.querySelector(".cards").replaceChildren(...timed.map(histogramCard));
}
