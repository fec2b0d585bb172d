// The flame graph of a selection, with callers above what they call.

/** @typedef {{node: number, depth: number, x: number, width: number}} Box */

class FlameGraph {
  static ROW = 18;
  static MAX_DEPTH = 800;
  static COLORS = [
    [250, 160, 80],
    [125, 175, 235],
    [125, 205, 120],
    [250, 220, 130],
    [240, 110, 150],
    [205, 185, 165],
    [185, 155, 230],
    [205, 208, 214],
  ];

  static CHANGES = { more: [240, 90, 80], less: [80, 150, 240], same: [205, 208, 214] };

  constructor() {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
    /** @type {Weights | null} */
    this.weights = null;
    /** @type {Uint8Array | null} by label */
    this.matches = null;
    /** The node that the keyboard is on, or -1. */
    this.cursor = -1;
    /** @type {Box[][]} by depth, from the left */
    this.rows = [];
    byId("unzoom-graph").addEventListener("click", () => changeView({ zoomed: -1 }));
    this.listen();
  }

  /** @param {Weights} weights @param {Uint8Array | null} matches */
  show(weights, matches) {
    [this.weights, this.matches, this.rows] = [weights, matches, []];
    const zoomed = weights.period[view.zoomed] ? view.zoomed : -1;
    const top = zoomed < 0 ? tree.rootOf[weights.event] : zoomed;
    const width = this.canvas.clientWidth;
    if (weights.period[top]) this.layOut(top, weights.period);
    this.canvas.style.height = `${this.height}px`;
    // A scroll bar may have come or gone.
    if (weights.period[top] && this.canvas.clientWidth !== width) this.layOut(top, weights.period);
    byId("zoomed").hidden = zoomed < 0;
    byId("zoomed-name").textContent = zoomed < 0 ? "" : `Zoomed to ${fitLabel(FlameGraph.nameOf(zoomed), 260)}.`;
    byId("too-deep").textContent =
      this.rows.length < FlameGraph.MAX_DEPTH ? "" : "Deeper frames are not drawn; zoom in for them.";
    this.showLegend(weights);
    this.draw();
  }

  get height() {
    return Math.max(1, this.rows.length) * FlameGraph.ROW;
  }

  /** @param {number} top @param {Float64Array} period by node */
  layOut(top, period) {
    const width = this.canvas.clientWidth;
    const path = [];
    for (let above = top; above >= 0 && path.length < FlameGraph.MAX_DEPTH / 2; above = nodes.parent[above])
      path.push(above);
    this.rows = path.reverse().map((above, depth) => [{ node: above, depth, x: 0, width }]);
    const scale = width / period[top];
    for (let depth = path.length; this.rows[depth - 1] && depth < FlameGraph.MAX_DEPTH; depth++) {
      for (const box of this.rows[depth - 1]) {
        for (let child = tree.firstChild[box.node], x = box.x; child >= 0; child = tree.nextSibling[child]) {
          const across = period[child] * scale;
          if (across >= 0.5) (this.rows[depth] ??= []).push({ node: child, depth, x, width: across });
          x += across;
        }
      }
    }
  }

  /** @param {Weights} weights */
  showLegend({ old }) {
    const { COLORS, CHANGES } = FlameGraph;
    const kinds = new Set(
      this.rows.flat().flatMap(({ node }) => (nodes.parent[node] < 0 ? [] : labels.kind[nodes.label[node]])),
    );
    const noun = description.normalizes ? "share" : "cost";
    const keys = old?.hasLikeStacks
      ? { [`larger ${noun}`]: CHANGES.more, [`smaller ${noun}`]: CHANGES.less, "within noise": CHANGES.same }
      : Object.fromEntries(
          KINDS.flatMap((name, kind) => (kind !== ROOT && kinds.has(kind) ? [[name, COLORS[kind]]] : [])),
        );
    byId("legend").replaceChildren(
      ...Object.entries(keys).map(([name, color]) => {
        const key = makeElement("span", "key", name);
        key.style.setProperty("--key", `rgb(${color})`);
        return key;
      }),
    );
  }

  /** Null unless stacks are being compared. @param {number} node */
  changeAt(node) {
    const { weights } = this;
    const at = (/** @type {TreeWeights} */ { samples, period }) => ({ samples: samples[node], period: period[node] });
    return weights?.old?.hasLikeStacks ? changeOf(weights, at(weights.old), at(weights)) : null;
  }

  /** @param {number} node */
  static nameOf(node) {
    return nodes.parent[node] < 0 ? "all" : labels.name[nodes.label[node]];
  }

  /** @param {number} node */
  colorOf(node) {
    const label = nodes.label[node];
    if (nodes.parent[node] >= 0 && this.matches?.[label]) return "#e879f9";
    const change = this.changeAt(node);
    if (change) {
      const { same, [toneOf(change)]: full } = FlameGraph.CHANGES;
      const strength = 0.4 + 0.6 * Math.min(1, Math.abs(change.percent) / 20);
      return `rgb(${same.map((channel, n) => Math.round(channel + (full[n] - channel) * strength))})`;
    }
    if (nodes.parent[node] < 0) return `rgb(${FlameGraph.COLORS[ROOT]})`;
    const [red, green, blue] = FlameGraph.COLORS[labels.kind[label]];
    const shade = labels.kind[label] === ROOT ? 0 : ((label * 37) % 41) - 20;
    return `rgb(${red},${green + shade},${blue + (shade >> 1)})`;
  }

  draw() {
    const { ROW } = FlameGraph;
    const context = prepareCanvas(this.canvas, this.height);
    const boxes = this.rows.flat();
    for (const { node, depth, x, width } of boxes) {
      context.fillStyle = this.colorOf(node);
      context.fillRect(x, depth * ROW, width > 2 ? width - 1 : width, ROW - 1);
      if (width < 12) continue;
      context.fillStyle = "#111";
      context.fillText(fitLabel(FlameGraph.nameOf(node), width - 6), x + 3, (depth + 0.5) * ROW);
    }
    const cursor = boxes.find(({ node }) => node === this.cursor);
    if (cursor) drawCursor(context, [cursor.x, cursor.depth * ROW, cursor.width, ROW]);
  }

  /** @param {Box | undefined} box @param {number} x @param {number} y */
  explain(box, x, y) {
    const { weights } = this;
    if (!box || !weights) return showTooltip("");
    const label = nodes.label[box.node];
    const kind = nodes.parent[box.node] < 0 ? ROOT : labels.kind[label];
    const change = this.changeAt(box.node);
    return showTooltip(
      `${FlameGraph.nameOf(box.node)}\n${weights.estimate ? "about " : ""}${counts.format(weights.samples[box.node])} samples, ` +
        `${formatPeriod(weights.event, weights.period[box.node])}, ${formatShare(weights.period[box.node], weights.total.period)}` +
        (change
          ? `\n${formatChange(change)}; it was ${formatPeriod(weights.event, weights.old?.period[box.node] ?? 0)}`
          : "") +
        (kind === ROOT ? "" : `\n${KINDS[kind]} ${objectNames[labels.object[label]]}`),
      x,
      y,
    );
  }

  /** @param {Box | undefined} box */
  enter(box) {
    if (!box) return;
    const number = tree.functionOf[box.node];
    changeView({
      zoomed: nodes.parent[box.node] < 0 ? -1 : box.node,
      chosen: isFunction(number) ? number : view.chosen,
    });
  }

  /** @param {number} node */
  moveCursor(node) {
    const box = this.rows.flat().find((each) => each.node === node);
    this.cursor = node;
    this.draw();
    if (!box) return showTooltip("");
    scrollToPart(byId("graph-frame"), box.depth * FlameGraph.ROW, FlameGraph.ROW);
    const { left, top } = this.canvas.getBoundingClientRect();
    return this.explain(box, left + box.x, top + (box.depth + 0.5) * FlameGraph.ROW);
  }

  /** @param {Box} box @param {string} key */
  neighbour(box, key) {
    const row = this.rows[box.depth];
    const below = (this.rows[box.depth + 1] ?? []).filter(({ node }) => nodes.parent[node] === box.node);
    return {
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
      ArrowUp: this.rows[box.depth - 1]?.find(({ node }) => node === nodes.parent[box.node]),
      ArrowDown: below.sort((a, b) => b.width - a.width)[0],
    }[key];
  }

  listen() {
    const { canvas } = this;
    /** @param {MouseEvent} event */
    const boxAt = ({ offsetX, offsetY }) =>
      this.rows[Math.floor(offsetY / FlameGraph.ROW)]?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
    canvas.addEventListener("mousemove", (event) => this.explain(boxAt(event), event.clientX, event.clientY));
    canvas.addEventListener("mouseleave", () => showTooltip(""));
    canvas.addEventListener("blur", () => this.moveCursor(-1));
    canvas.addEventListener(
      "focus",
      () => canvas.matches(":focus-visible") && this.moveCursor(this.rows[0]?.[0].node ?? -1),
    );
    canvas.addEventListener("click", (event) => this.enter(boxAt(event)));
    canvas.addEventListener("keydown", (event) => {
      let box = this.rows.flat().find(({ node }) => node === this.cursor) ?? this.rows[0]?.[0];
      if (!box || event.altKey || !/^(Arrow|Enter)/.test(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") this.enter(box);
      for (let steps = event.ctrlKey ? 10 : 1; steps; steps--) box = this.neighbour(box, event.key) ?? box;
      this.moveCursor(box.node);
    });
  }
}
