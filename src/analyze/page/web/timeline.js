// The timeline's controls. d3-zoom holds the horizontal position, and the scroller the vertical.

const NARROWEST_VIEW = 20; // nanoseconds
const DEEPEST_ZOOM = 1e12; // beyond it, a double cannot place a pixel
const FRAMES_IN_TOOLTIP = 6;

// As a power of two. A pinch comes as many small turns of the wheel.
function zoomOfWheel({ deltaY, deltaMode }) {
  return -deltaY * (deltaMode ? 0.05 : Math.abs(deltaY) < 30 ? 0.01 : 0.002);
}

class Timeline {
  // `framesOf` gives the lines of a span's backtrace.
  constructor(section, data, names, framesOf) {
    this.section = section;
    this.framesOf = framesOf;
    this.menu = section.querySelector("select");
    this.layout = layOut(data, names);
    this.scroller = section.querySelector(".scroller");
    this.plot = section.querySelector(".plot");
    this.selection = d3.select(this.plot);
    this.view = { start: this.layout.start, end: this.layout.end };
    this.zoom = d3.zoom().clickDistance(3).on("zoom", () => this.zoomed(d3.event))
      .filter(() => d3.event.type === "wheel" ? d3.event.ctrlKey || d3.event.metaKey : !d3.event.button)
      .wheelDelta(() => zoomOfWheel(d3.event))
      .scaleExtent([1, Math.min(Math.max(this.length / NARROWEST_VIEW, 1), DEEPEST_ZOOM)]);
    section.hidden = false;
    section.querySelector(".sheet").style.height = `${this.layout.height}px`;
    this.explain(data);
    this.listen();
    this.resize();
  }

  get length() {
    return this.layout.end - this.layout.start;
  }

  explain({ spans, resolution_ns: resolution }) {
    const words = spans.some(span => span[4] > 1)
      ? [element("b", "Summarised. "), `Events, and calls of up to ${formatDuration(resolution)}, are merged with ` +
         "their neighbours, and striped when you zoom in. Longer calls are exact. Use --begin and --end to see " +
         "every call of a part."]
      : ["Nothing is summarised: each call and event is drawn by itself."];
    this.section.querySelector(".note").append(...words);
  }

  listen() {
    const { section, plot, scroller } = this;
    plot.addEventListener("wheel", event => this.wheelSideways(event), { passive: false });
    this.selection.call(this.zoom).on("dblclick.zoom", null);
    plot.addEventListener("pointerdown", () => plot.focus({ preventScroll: true }));
    plot.addEventListener("keydown", event => this.press(event));
    plot.addEventListener("click", event => this.fitLane(event) || this.choose(this.under(event)));
    addTooltip(plot, event => {
      const found = this.under(event), frames = found ? this.framesOf(found.span) : [];
      return found && [...this.describe(found), ...frames.slice(0, FRAMES_IN_TOOLTIP),
                       frames.length > FRAMES_IN_TOOLTIP && "Click to see all its frames."];
    });
    section.querySelector(".in").onclick = () => this.zoomBy(2);
    section.querySelector(".out").onclick = () => this.zoomBy(0.5);
    section.querySelector(".reset").onclick = () => this.reset();
    scroller.addEventListener("scroll", () => this.repaint());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
    new ResizeObserver(() => this.resize()).observe(scroller);
  }

  describe({ span, lane }) {
    return [...describeSpan(span), span.depth !== ROW_OF_LOSSES && lane.title].filter(Boolean);
  }

  resize() {
    const inMenu = this.menu.selectedIndex, width = Math.max(this.scroller.clientWidth, 1), extent = [[0, 0], [width, 1]];
    Object.assign(this.view, { width, height: this.scroller.clientHeight });
    this.zoom.extent(extent).translateExtent(extent);
    this.show(this.view.start, this.view.end);
    this.menu.selectedIndex = inMenu;
  }

  zoomed({ transform, sourceEvent }) {
    const { view } = this, visibleLength = this.length / transform.k;
    view.start = this.layout.start - transform.x / view.width * visibleLength;
    view.end = view.start + visibleLength;
    if (sourceEvent?.type === "mousemove")
      this.scroller.scrollTop -= sourceEvent.movementY;
    this.section.querySelector(".range").textContent =
      `${formatDuration(visibleLength)} in view, from ${formatMoment(view.start, visibleLength / 100)}`;
    // The menu names a call only while the view is fitted to it.
    this.menu.selectedIndex = 0;
    hideTooltip();
    this.repaint();
  }

  repaint() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.view.top = this.scroller.scrollTop;
      const painter = new Painter(this.layout, this.view);
      painter.paintAxis(this.section.querySelector(".axis"));
      painter.paintPlot(this.plot, this.chosen);
    });
  }

  show(start, end) {
    const scale = Math.min(Math.max(this.length / (end - start), 1), this.zoom.scaleExtent()[1]);
    const middle = ((start + end) / 2 - this.layout.start) / this.length * this.view.width;
    this.selection.call(this.zoom.scaleTo, scale).call(this.zoom.translateTo, middle, 0);
  }

  zoomBy(factor) {
    this.selection.call(this.zoom.scaleBy, factor);
  }

  moveBy(pixels) {
    this.selection.call(this.zoom.translateBy, -pixels / d3.zoomTransform(this.plot).k, 0);
  }

  reset() {
    this.select(null);
    this.show(this.layout.start, this.layout.end);
  }

  // A plain turn of the wheel is left to the browser, which scrolls the lanes and then the page.
  wheelSideways(event) {
    // At the limits of the zoom, d3 would leave this to the browser, which would zoom the whole page.
    if (event.ctrlKey || event.metaKey)
      return event.preventDefault();
    if (!event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY))
      return;
    event.preventDefault();
    this.moveBy(event.deltaX || event.deltaY);
  }

  press(event) {
    const step = this.view.width / 8, scrollRows = rows => this.scroller.scrollTop += rows * STRIP_HEIGHT;
    obeyKey(event, [
      [["+", "=", "w"], () => this.zoomBy(2)],
      [["-", "s"], () => this.zoomBy(0.5)],
      [["ArrowLeft", "a"], () => this.moveBy(-step)],
      [["ArrowRight", "d"], () => this.moveBy(step)],
      [["ArrowUp"], () => scrollRows(-3)],
      [["ArrowDown"], () => scrollRows(3)],
      [["Shift+ArrowLeft"], () => this.step(-1, 0)],
      [["Shift+ArrowRight"], () => this.step(1, 0)],
      [["Shift+ArrowUp"], () => this.step(0, -1)],
      [["Shift+ArrowDown"], () => this.step(0, 1)],
      [["Enter"], () => this.chosen ? this.choose(this.chosen) : this.step(0, 0)],
      [["0", "Escape"], () => this.reset()],
    ]);
  }

  // Selects the next span in the strip, or the nearest in the next strip. With none selected, the first in view.
  step(along, across) {
    const { chosen, view, scroller, layout: { strips } } = this;
    const top = chosen?.top ?? scroller.scrollTop, time = chosen?.span.start ?? view.start;
    const row = strips.findIndex(strip => strip.top >= top), strip = strips[row + (chosen ? across : 0)];
    const index = chosen && along ? strip.spans.indexOf(chosen.within ?? chosen.span) + along : null;
    const span = strip && (index === null ? spanNear(strip, time + Boolean(chosen), Infinity) : strip.spans[index]);
    if (!span)
      return;
    this.select({ span, lane: strip.lane, top: strip.top });
    const half = (view.end - view.start) / 2;
    if (span.end < view.start || span.start > view.end)
      this.show(span.start - half, span.start + half);
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, strip.top + STRIP_HEIGHT - view.height),
                                  strip.top - TITLE_HEIGHT);
  }

  // { span, lane, top }, or nothing.
  under({ offsetX, offsetY }) {
    const { view, chosen } = this, y = offsetY + this.scroller.scrollTop;
    const perPixel = (view.end - view.start) / view.width, time = view.start + offsetX * perPixel;
    const [strip] = stripsBetween(this.layout, y, y);
    if (chosen && chosen.top === strip?.top && chosen.span.start <= time && time <= chosen.span.end)
      return chosen;
    const span = strip && spanNear(strip, time, 3 * perPixel);
    return span && { span, lane: strip.lane, top: strip.top };
  }

  // If the click is on a lane's title.
  fitLane({ offsetY }) {
    const y = offsetY + this.scroller.scrollTop;
    const own = this.layout.strips.filter(({ lane }) => lane.top <= y && y < lane.top + TITLE_HEIGHT);
    if (own.length)
      this.show(d3.min(own, ({ spans }) => spans[0].start), d3.max(own, ({ spans }) => spans.at(-1).reach));
    return own.length > 0;
  }

  // Outlines a span, and shows its details as text that stays, and can be copied.
  select(found) {
    this.chosen = found;
    this.menu.selectedIndex = 0;
    const frames = found ? this.framesOf(found.span) : [];
    const word = time => formatMoment(time).replace(" ", "").replace("µ", "u");
    this.section.querySelector(".chosen").replaceChildren(...!found ? [] : [
      ...this.describe(found).map(line => element("p", line)), ...frames.length ? [frameList(frames)] : [],
      element("code", `--begin=${word(found.span.start)} --end=${word(found.span.end)}`)]);
    this.repaint();
  }

  choose(found) {
    this.select(found);
    const { start, end } = found?.span ?? {};
    if (end > start)
      this.show(start - (end - start) / 6, end + (end - start) / 6);
  }

  // Finds a call of the report's tables: as itself, or else in the deepest summary that can hold it.
  goTo(call) {
    const { name, pid, tid, start, duration } = call, end = start + duration;
    const holders = this.layout.strips
      .filter(({ lane }) => (lane.tid === (tid ?? -1) && lane.pid === (pid ?? -1)) || lane.tid === OTHER_THREADS)
      .flatMap(({ spans, lane, top }) => spans
        .filter(span => span.depth >= 0 && span.start <= start && span.end >= end && span.longest >= duration &&
                        (span.isMixed || span.name === name))
        .map(span => ({ span, lane, top })));
    const found = holders.find(({ span }) => span.name === name && span.longest === duration) ??
      holders.findLast(({ span }) => span.count > 1);
    if (!found)
      return;
    if (found.span.count > 1) {
      found.within = found.span;
      found.span = { name, start, end, count: 1, sum: duration, depth: found.span.depth };
    }
    this.choose(found);
    this.menu.selectedIndex = this.offered.indexOf(call) + 1;
    this.scroller.scrollTop = Math.max(found.lane.top, found.top - this.view.height / 2);
    this.section.scrollIntoView({ block: "nearest" });
  }

  // From elsewhere on the page, so the keyboard comes along.
  jumpTo(call) {
    this.goTo(call);
    this.plot.focus({ preventScroll: true });
  }

  offer(calls) {
    const { menu } = this;
    this.offered = calls;
    menu.hidden = !calls.length;
    menu.append(...calls.map(call => element("option", `${formatDuration(call.duration)} ${shorten(call.name, 60)}`)));
    menu.onchange = () => menu.selectedIndex ? this.goTo(calls[menu.selectedIndex - 1]) : this.reset();
  }
}
