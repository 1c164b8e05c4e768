// The flame graphs, from the nodes that flame.c wrote. One is shown at a time, and is one stop of the Tab key.

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 0.003; // of the graph's width
const FEWEST_OF_THE_REST = 200; // so that each click on the narrow frames shows some
const FLAME_KEYS = "A click or Enter zooms · arrows move · 0 resets";

// The first that the trace has is shown at the start.
const FLAME_KINDS = [
  { key: "time", title: "Backtraces, by time", root: "all calls", format: formatDuration,
    note: "Time in the calls that have a backtrace, under the functions that made them." },
  { key: "hits", title: "Backtraces, by hits", root: "all events", format: count => plural(count, "hit"),
    note: "Events that have a backtrace, each under its name and the functions that led to it." },
  { key: "calls", title: "Traced calls", root: "all calls", format: formatDuration,
    note: "Time in calls, summed over all threads, with callers on top." },
];

function flameTree(nodes, names, root) {
  const made = [{ name: root, self: 0, children: [] }];
  for (const [parent, name, calls, sum, self] of nodes) {
    made.push({ name: names[name] ?? "(other stacks)", isOther: name < 0, calls, sum, self, children: [] });
    made[parent].children.push(made.at(-1));
  }
  return d3.partition()(d3.hierarchy(made[0]).sum(node => node.self).sort((a, b) => b.value - a.value));
}

function placedFrame(label, depth, left, width) {
  const made = element("button", width > 0.02 ? shorten(label, 300) : "");
  Object.assign(made.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * FRAME_HEIGHT}px` });
  return Object.assign(made, { tabIndex: -1, depth, left, right: left + width });
}

class Flame {
  constructor(section, graphs, names) {
    const kinds = FLAME_KINDS.filter(({ key }) => graphs[key].length), menu = section.querySelector("select");
    this.section = section;
    this.frames = section.querySelector(".frames");
    this.status = section.querySelector(".foot");
    section.hidden = false;
    menu.hidden = kinds.length < 2;
    menu.append(...kinds.map(({ title }) => element("option", title)));
    menu.onchange = () => this.show(kinds[menu.selectedIndex], graphs, names);
    section.querySelector(".reset").onclick = () => this.zoomTo(this.root);
    addTooltip(this.frames, ({ target }) => target.node && this.describe(target));
    this.frames.onclick = ({ target }) => target.node && this.zoomTo(target.node, target.skipped);
    this.frames.onkeydown = event => this.press(event);
    this.frames.addEventListener("focusin", ({ target }) => this.focused(target));
    this.frames.addEventListener("focusout", () => this.status.textContent = FLAME_KEYS);
    this.status.textContent = FLAME_KEYS;
    this.show(kinds[0], graphs, names);
  }

  show(kind, graphs, names) {
    const nodes = graphs[kind.key], note = this.section.querySelector(".note");
    this.kind = kind;
    this.root = flameTree(nodes, names, kind.root);
    note.replaceChildren(kind.note);
    if (nodes.some(([, name]) => name < 0)) {
      note.append(element("b", " Summarised. "),
        "Stacks that are too many or too deep to tell apart are together, as “(other stacks)”.");
    }
    const lacksCallees = ({ data, value }) => !data.isOther && data.sum > 1.01 * value + data.calls;
    if (kind.key === "calls" && this.root.descendants().some(lacksCallees)) {
      note.append(element("b", " Some callees are not under their callers: "),
        "they were left out by a selector, or the caller's entry was not recorded.");
    }
    this.zoomTo(this.root);
  }

  describe({ node: { data, value, children }, skipped }) {
    const { format, key } = this.kind;
    if (skipped !== undefined) {
      const rest = children.slice(skipped);
      return [plural(rest.length, "narrow frame"), `${format(d3.sum(rest, node => node.value))} in all`];
    }
    const own = key === "hits" ? `${format(data.self)} here`
                               : `${plural(data.calls, "call")}; ${format(data.self)} self`;
    return [data.name, `${format(value)}, ${formatShare(value, this.root.value)} of all`, data.calls > 0 && own,
            data.calls === 0 && key !== "hits" && "No call of it was timed here: this is the time of its callees."];
  }

  // The frame that last had the focus is the graph's stop for the Tab key.
  focused(frame) {
    this.frames.querySelector("[tabindex='0']").tabIndex = -1;
    frame.tabIndex = 0;
    this.status.textContent = visible(this.describe(frame).filter(Boolean).join(" · "));
  }

  press(event) {
    const { target } = event, middle = frame => (frame.left + frame.right) / 2;
    const row = step => [...this.frames.children].filter(({ depth }) => depth === target.depth + step);
    const holds = (outer, inner) => outer.left <= middle(inner) && middle(inner) <= outer.right;
    const beside = step => row(0)[row(0).indexOf(target) + step];
    const go = frame => {
      frame?.scrollIntoView({ block: "nearest" });
      frame?.focus({ preventScroll: true });
    };
    obeyKey(event, [
      [["ArrowLeft"], () => go(beside(-1))],
      [["ArrowRight"], () => go(beside(1))],
      [["ArrowUp"], () => go(row(-1).find(frame => holds(frame, target)))],
      [["ArrowDown"], () => go(row(1).find(frame => holds(target, frame)))],
      [["0", "Escape"], () => this.zoomTo(this.root)],
    ]);
  }

  frame(node, left, width) {
    const made = placedFrame(node.data.name, node.depth, left, width);
    made.ariaLabel = `${visible(node.data.name)}, ${this.kind.format(node.value)}`;
    if (node.parent && !node.data.isOther)
      made.style.background = colourOf(node.data.name);
    return Object.assign(made, { node });
  }

  // The frames of a node's children from `first` on. Those too narrow to see share one.
  framesUnder(node, first, fewest, place) {
    const children = node.children ?? [], made = [];
    let next = first;
    for (; next < children.length; next++) {
      const [left, width] = place(children[next].x0, children[next].x1);
      if (width < NARROWEST_FRAME && next >= first + fewest)
        break;
      made.push(this.frame(children[next], left, width));
    }
    const [left, width] = next < children.length ? place(children[next].x0, children.at(-1).x1) : [];
    if (width >= NARROWEST_FRAME) {
      const rest = placedFrame(`${formatCount(children.length - next)} more`, node.depth + 1, left, width);
      rest.ariaLabel = plural(children.length - next, "narrow frame");
      made.push(Object.assign(rest, { node, skipped: next }));
    }
    return made;
  }

  // To a node, or to its children but the first `skipped`.
  zoomTo(focus, skipped) {
    const isRest = skipped !== undefined, hadFocus = this.frames.contains(document.activeElement);
    const [from, to] = isRest ? [focus.children[skipped].x0, focus.children.at(-1).x1] : [focus.x0, focus.x1];
    const place = (x0, x1) => [(x0 - from) / (to - from || 1), (x1 - x0) / (to - from || 1)];
    const made = focus.ancestors().reverse().map(node => this.frame(node, 0, 1));
    made.slice(0, focus.depth + isRest).forEach(frame => frame.classList.add("caller"));
    made.push(...this.framesUnder(focus, skipped ?? 0, isRest ? FEWEST_OF_THE_REST : 0, place));
    for (let i = focus.depth + 1; i < made.length; i++) {
      if (made[i].skipped === undefined)
        made.push(...this.framesUnder(made[i].node, 0, 0, place));
    }
    this.frames.replaceChildren(...made);
    this.frames.style.height = `${parseInt(made.at(-1).style.top) + FRAME_HEIGHT}px`;
    made[focus.depth].tabIndex = 0;
    hideTooltip();
    if (hadFocus)
      made[focus.depth].focus({ preventScroll: true });
  }
}
