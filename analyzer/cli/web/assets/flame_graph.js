// Draws the SVG flame graph at the window's width, and keeps its cursor.
"use strict";

class LiveFlame {
  static ROW = 17;
  static STUB = 3;
  static HEADROOM = 8;
  static MAX_BOXES = 8000;
  /** @typedef {{ frame: number, x: number, width: number }} FlameBox */

  /** @param {FlameTree} tree @param {(id: string) => HTMLElement} find */
  constructor(tree, find) {
    this.tree = tree;
    this.find = find;
    this.scroller = find("scroller");
    /** @type {FlameBox[][]} by depth, and then from left to right */
    this.rows = [];
    /** @type {WeakMap<Element, FlameBox>} */
    this.boxOf = new WeakMap();
    /** @type {ReturnType<FlameTree["search"]>["result"]} */
    this.result = null;
    this.zoomed = this.cursor = this.width = this.height = this.leastRows = 0;
  }

  /** Calls `use` with each callee and its place. @param {FlameBox} box @param {(callee: FlameBox) => void} use */
  eachCallee({ frame, x, width }, use) {
    const { size, self, firstChild, nextSibling } = this.tree;
    const scale = width / size[frame];
    x += self[frame] * scale;
    for (let callee = firstChild[frame]; callee >= 0; callee = nextSibling[callee]) {
      use({ frame: callee, x, width: size[callee] * scale });
      x += size[callee] * scale;
    }
  }

  /** Returns whether that gave few enough boxes. @param {number} narrowest in pixels */
  layOut(narrowest) {
    const rows = (this.rows = /** @type {FlameBox[][]} */ ([]));
    for (let frame = this.zoomed; frame >= 0; frame = this.tree.parent[frame])
      rows.push([{ frame, x: 0, width: this.width }]);
    rows.reverse();
    for (let depth = rows.length, count = 0; rows[depth - 1]; count += rows[depth++]?.length ?? 0) {
      if (count > LiveFlame.MAX_BOXES && narrowest < this.width / 10) return false;
      for (const box of rows[depth - 1])
        this.eachCallee(box, (callee) => callee.width >= narrowest && (rows[depth] ??= []).push(callee));
    }
    return true;
  }

  /** @param {number} frame */
  yOf(frame) {
    return this.height - (this.tree.depth[frame] + 1) * LiveFlame.ROW;
  }

  /** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
  static add(parent, tag, attributes, text = "") {
    const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    for (const name in attributes) element.setAttribute(name, String(attributes[name]));
    element.textContent = text;
    return element;
  }

  /** @param {FlameBox} box */
  drawBox(box) {
    const { tree } = this;
    const { frame, x, width } = box;
    const { name, kind } = tree.labelOf(frame);
    const y = this.yOf(frame);
    const isOuter = tree.depth[frame] < tree.depth[this.zoomed];
    const group = LiveFlame.add(this.find("boxes"), "g", { class: isOuter ? `${kind} outer` : kind });
    LiveFlame.add(group, "title", {}, tree.describe(frame));
    const shape = { x, y, width: width > 3 ? width - 0.7 : width, height: LiveFlame.ROW - 1 };
    LiveFlame.add(group, "rect", { ...shape, fill: tree.colourOf(frame) });
    const label = fitLabel(name, width - 6);
    if (label) LiveFlame.add(group, "text", { x: x + 3, y: y + 12 }, label);
    this.boxOf.set(group, box);
  }

  /** Marks the matches, and gives a stub to callees that are too thin to draw. */
  mark() {
    const { tree, result } = this;
    for (const group of this.find("boxes").children)
      group.classList.toggle("match", !!result?.matches[tree.label[this.boxOf.get(group)?.frame ?? 0]]);
    const boxes = this.rows.slice(tree.depth[this.zoomed]).flat();
    const drawn = new Set(boxes.map((box) => box.frame));
    let [stubs, matching] = ["", ""];
    for (const box of boxes) {
      const y = this.yOf(box.frame) - 1;
      const stub = (/** @type {number} */ x, /** @type {number} */ width) =>
        `M${x} ${y}h${width}v-${LiveFlame.STUB}h${-width}z`;
      const own = (box.width * tree.self[box.frame]) / tree.size[box.frame];
      let [rest, end] = [tree.size[box.frame] - tree.self[box.frame], -1];
      this.eachCallee(box, ({ frame, x }) => {
        if (drawn.has(frame)) rest -= tree.size[frame];
        else if (result?.found[frame] && x >= end) matching += stub(x, (end = x + 1) - x);
      });
      if (rest > 0) stubs += stub(box.x + own, box.width - own);
    }
    this.find("stubs").setAttribute("d", stubs);
    this.find("matching-stubs").setAttribute("d", matching);
  }

  /** Draws with `frame` at the full width, and scrolls to it. @param {number} frame */
  zoom(frame) {
    const { scroller } = this;
    this.zoomed = frame;
    this.width = scroller.clientWidth;
    for (let narrowest = 0.3; !this.layOut(narrowest); ) narrowest *= 1.5;
    // The base stays where it is on the screen when a zoom has fewer rows.
    if (!frame) this.leastRows = this.rows.length;
    const rowsInWindow = Math.ceil(innerHeight / LiveFlame.ROW);
    this.height =
      Math.max(this.rows.length, Math.min(this.leastRows, rowsInWindow)) * LiveFlame.ROW + LiveFlame.HEADROOM;
    this.find("drawing").setAttribute("height", String(this.height));
    this.find("boxes").replaceChildren();
    for (const box of this.rows.flat()) this.drawBox(box);
    this.mark();
    scroller.scrollTop = this.yOf(frame) + LiveFlame.ROW - scroller.clientHeight * 0.85;
    this.moveCursor(this.rows[this.tree.depth[frame]][0]);
  }

  /** @param {FlameBox} box */
  moveCursor({ frame, x, width }) {
    const { scroller } = this;
    const y = this.yOf(frame);
    this.cursor = frame;
    const shown = Math.min(Math.max(width, 5), this.width - 2);
    const place = { x: Math.max(1, Math.min(x, this.width - 1 - shown)), y, width: shown };
    for (const [name, value] of Object.entries(place)) this.find("cursor").setAttribute(name, String(value));
    const [least, most] = [y + 2 * LiveFlame.ROW - scroller.clientHeight, y - LiveFlame.ROW];
    scroller.scrollTop = Math.max(least, Math.min(scroller.scrollTop, most));
  }

  /** Moves the cursor as a key asks, and returns whether it is such a key. @param {string} key */
  step(key) {
    const { parent, depth } = this.tree;
    const level = depth[this.cursor];
    const row = this.rows[level];
    const index = row.findIndex((box) => box.frame === this.cursor);
    const callees = (this.rows[level + 1] ?? []).filter((box) => parent[box.frame] === this.cursor);
    /** @type {Record<string, FlameBox | undefined>} */
    const targets = {
      ArrowLeft: row[index - 1],
      ArrowRight: row[index + 1],
      Home: row[0],
      End: row.at(-1),
      ArrowUp: callees.sort((a, b) => b.width - a.width)[0],
      ArrowDown: this.rows[level - 1]?.find((box) => box.frame === parent[this.cursor]),
    };
    if (key in targets) this.moveCursor(targets[key] ?? row[index]);
    return key in targets;
  }
}
