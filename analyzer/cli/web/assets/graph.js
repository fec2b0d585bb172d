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

  /** @param {(chosen: number) => void} onChoose */
  constructor(onChoose) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
    this.onChoose = onChoose;
    /** @type {Weights | null} */
    this.weights = null;
    /** @type {Uint8Array | null} by label */
    this.matches = null;
    this.zoomed = -1;
    this.cursor = -1;

    /** @type {Box[][]} by depth, from the left */
    this.rows = [];
    for (const [kind, color] of FlameGraph.COLORS.entries()) {
      if (kind === ROOT || !labels.kind.includes(kind)) continue;
      const key = byId("legend").appendChild(document.createElement("span"));
      key.textContent = KINDS[kind];
      key.style.background = `rgb(${color})`;
    }
    this.listen();
  }

  /** @param {Weights} weights */
  load(weights) {
    this.weights = weights;
    this.zoom(weights.period[this.zoomed] ? this.zoomed : -1);
  }

  /** @param {number} node or -1 for the root */
  zoom(node) {
    const { weights } = this;
    this.zoomed = node;
    this.rows = [];
    const top = node < 0 && weights ? tree.rootOf[weights.event] : node;
    const width = this.canvas.clientWidth;
    if (weights?.period[top]) {
      const path = [];
      for (let above = top; above >= 0 && path.length < FlameGraph.MAX_DEPTH / 2; above = nodes.parent[above])
        path.push(above);
      this.rows = path.reverse().map((above, depth) => [{ node: above, depth, x: 0, width }]);
      const scale = width / weights.period[top];
      for (let depth = path.length; this.rows[depth - 1] && depth < FlameGraph.MAX_DEPTH; depth++) {
        for (const box of this.rows[depth - 1]) {
          for (let child = tree.firstChild[box.node], x = box.x; child >= 0; child = tree.nextSibling[child]) {
            const across = weights.period[child] * scale;
            if (across >= 0.5) (this.rows[depth] ??= []).push({ node: child, depth, x, width: across });
            x += across;
          }
        }
      }
    }
    this.draw();
  }

  /** @param {number} node */
  static nameOf(node) {
    return nodes.parent[node] < 0 ? "all" : labels.name[nodes.label[node]];
  }

  /** @param {number} node */
  colorOf(node) {
    const label = nodes.label[node];
    if (nodes.parent[node] < 0) return `rgb(${FlameGraph.COLORS[ROOT]})`;
    if (this.matches?.[label]) return "#e879f9";
    const [red, green, blue] = FlameGraph.COLORS[labels.kind[label]];
    const shade = labels.kind[label] === ROOT ? 0 : ((label * 37) % 41) - 20;
    return `rgb(${red},${green + shade},${blue + (shade >> 1)})`;
  }

  draw() {
    const { ROW } = FlameGraph;
    const context = prepareCanvas(this.canvas, Math.max(1, this.rows.length) * ROW);
    context.font = '12px "DejaVu Sans Mono", Menlo, Consolas, monospace';
    const characterWidth = context.measureText("m").width;
    for (const { node, depth, x, width } of this.rows.flat()) {
      context.fillStyle = this.colorOf(node);
      context.fillRect(x, depth * ROW, width > 2 ? width - 1 : width, ROW - 1);
      const name = FlameGraph.nameOf(node);
      const room = Math.floor((width - 6) / characterWidth);
      context.fillStyle = "#111";
      if (room >= 3)
        context.fillText(name.length > room ? `${name.slice(0, room - 1)}\u2026` : name, x + 3, (depth + 0.5) * ROW);
      if (node !== this.cursor) continue;
      context.strokeStyle = themeColor("ink");
      context.strokeRect(x + 0.5, depth * ROW + 0.5, width - 1, ROW - 2);
    }
  }

  /** @param {Box | undefined} box @param {number} x @param {number} y */
  explain(box, x, y) {
    const { weights } = this;
    if (!box || !weights) return showTooltip("");
    const label = nodes.label[box.node];
    const kind = nodes.parent[box.node] < 0 ? ROOT : labels.kind[label];
    return showTooltip(
      `${FlameGraph.nameOf(box.node)}\n${weights.isEstimate ? "about " : ""}${counts.format(weights.samples[box.node])} samples, ` +
        `${formatPeriod(weights.event, weights.period[box.node])}, ${formatShare(weights.period[box.node], weights.total.period)}` +
        (kind === ROOT ? "" : `\n${KINDS[kind]} ${objectNames[labels.object[label]]}`),
      x,
      y,
    );
  }

  /** @param {Box | undefined} box */
  enter(box) {
    if (!box) return;
    this.cursor = box.node;
    this.zoom(nodes.parent[box.node] < 0 ? -1 : box.node);
    if (nodes.parent[box.node] >= 0) this.onChoose(tree.functionOf[box.node]);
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
    canvas.addEventListener("blur", () => showTooltip(""));
    canvas.addEventListener("click", (event) => this.enter(boxAt(event)));
    canvas.addEventListener("keydown", (event) => {
      const box = this.rows.flat().find(({ node }) => node === this.cursor) ?? this.rows[0]?.[0];
      if (event.key === "Enter") this.enter(box);
      if (!box || !event.key.startsWith("Arrow")) return;
      event.preventDefault();
      const next = this.neighbour(box, event.key) ?? box;
      this.cursor = next.node;
      this.draw();
      const frame = byId("graph-frame");
      const y = next.depth * FlameGraph.ROW;
      frame.scrollTop = Math.min(y, Math.max(frame.scrollTop, y + FlameGraph.ROW - frame.clientHeight));
      const { left, top } = canvas.getBoundingClientRect();
      this.explain(next, left + next.x, top + y);
    });
  }
}
