// What the heat map and the tracks share: lanes along the shown time, and selecting, zooming and panning in them.

/** @typedef {{lane: number, time: number}} Spot */

/** The room for the lanes' names. */
const gutterWidth = () => (!tracks.length ? 72 : innerWidth < 700 ? 100 : 168);

/**
 * What a kind of strip supplies.
 * @typedef {object} Lanes
 * @property {() => number} count
 * @property {() => number} height of one
 * @property {() => number} stepNs to which a selection's ends are rounded
 * @property {(context: CanvasRenderingContext2D) => void} paint
 * @property {() => number[] | null} selected the first and last lane of the selection, if it is not of all
 * @property {(spot: Spot, isOnName: boolean) => string} explain
 * @property {(first: number, last: number, span: Span | null) => void} select
 * @property {(spot: Spot, isOnName: boolean) => void} pick
 * @property {(lane: number, factor: number) => Partial<View>} zoom
 * @property {(lanes: number) => void} pan for a move past the first or last lane
 */

class Strip {
  /** @param {string} id of a canvas, which stays in sight while its frame scrolls @param {Lanes} lanes */
  constructor(id, lanes) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    this.frame = byId(`${id}-frame`);
    this.lanes = lanes;
    /** @type {Spot} */
    this.cursor = { lane: 0, time: 0 };
    /** @type {Spot | null} */
    this.anchor = null;
    this.isDragged = false;
    this.hasCursor = false;
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.takeKey(event));
    this.canvas.addEventListener("focus", () => this.showCursor(this.canvas.matches(":focus-visible")));
    this.canvas.addEventListener("blur", () => this.showCursor(false));
    this.frame.addEventListener("scroll", () => this.draw());
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - gutterWidth());
  }

  get pixelNs() {
    return (view.shownSpan.until - view.shownSpan.from) / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return gutterWidth() + clampTo((time - view.shownSpan.from) / this.pixelNs, 0, this.width);
  }

  /** @param {number} lane */
  yOf(lane) {
    return lane * this.lanes.height() - this.frame.scrollTop;
  }

  /** @param {number} lane @param {number} time */
  spotOf(lane, time) {
    return {
      lane: clampTo(Math.floor(lane), 0, this.lanes.count() - 1),
      time: clampTo(time, view.shownSpan.from, view.shownSpan.until - 1),
    };
  }

  /** @param {MouseEvent} event */
  spotAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const time = view.shownSpan.from + (clientX - left - gutterWidth()) * this.pixelNs;
    return this.spotOf((clientY - top + this.frame.scrollTop) / this.lanes.height(), time);
  }

  /** The whole steps that cover two times. @param {number} a @param {number} b */
  spanOf(a, b) {
    const step = this.lanes.stepNs();
    const [from, last] = [Math.min(a, b), Math.max(a, b)].map((time) => Math.floor(time / step) * step);
    return { from, until: Math.min(last + step, ALL_TIME.until) };
  }

  /** @param {Spot} a @param {Spot} b */
  select(a, b) {
    const span = this.spanOf(a.time, b.time);
    const isAll = span.until - span.from === ALL_TIME.until;
    this.lanes.select(Math.min(a.lane, b.lane), Math.max(a.lane, b.lane), isAll ? null : span);
  }

  /** @param {Span} span @param {number[]} lanes */
  boxOf({ from, until }, [first, last]) {
    const [x, y] = [this.xOf(from), this.yOf(first)];
    return [x, y, Math.max(1, this.xOf(until) - x), this.yOf(last + 1) - y];
  }

  draw() {
    const { lanes, anchor, cursor } = this;
    const fullHeight = lanes.count() * lanes.height();
    /** @type {HTMLElement} */ (this.canvas.parentElement).style.height = `${fullHeight}px`;
    const height = Math.min(fullHeight, this.frame.clientHeight);
    const context = prepareCanvas(this.canvas, height);
    if (!height) return;
    lanes.paint(context);
    const dragged = this.isDragged && anchor;
    const span = dragged ? this.spanOf(anchor.time, cursor.time) : view.span;
    const chosen = dragged ? [anchor.lane, cursor.lane].sort((a, b) => a - b) : lanes.selected();
    if (span || chosen) {
      const [x, y, across, down] = this.boxOf(span ?? ALL_TIME, chosen ?? [0, lanes.count() - 1]);
      const outside = new Path2D();
      outside.rect(gutterWidth(), 0, this.width, height);
      outside.rect(x, y, across, down);
      context.fillStyle = `${themeColor("paper")}88`;
      context.fill(outside, "evenodd");
      Object.assign(context, { strokeStyle: themeColor("accent"), lineWidth: 2 });
      context.strokeRect(x, y + 1, across, Math.max(1, down - 2));
    }
    if (this.hasCursor)
      drawCursor(context, this.boxOf(this.spanOf(cursor.time, cursor.time), [cursor.lane, cursor.lane]));
  }

  /** @param {boolean} isShown */
  showCursor(isShown) {
    this.hasCursor = isShown && this.lanes.count() > 0;
    this.cursor = this.spotOf(this.cursor.lane, this.cursor.time);
    this.draw();
    if (!this.hasCursor) return showTooltip("");
    const { left, top } = this.canvas.getBoundingClientRect();
    const text = this.lanes.explain(this.cursor, false);
    return showTooltip(text, left + this.xOf(this.cursor.time), top + this.yOf(this.cursor.lane + 1));
  }

  /** Keeps a spot where it is. @param {Spot} spot @param {number} timeFactor @param {number} laneFactor */
  zoomAt({ lane, time }, timeFactor, laneFactor) {
    const { from, until } = view.shownSpan;
    const shownSpan = fitSpan(time - (time - from) * timeFactor, (until - from) * timeFactor);
    changeView({ shownSpan, ...this.lanes.zoom(lane, laneFactor) });
  }

  /** @param {number} ns */
  static panTime(ns) {
    const { from, until } = view.shownSpan;
    changeView({ shownSpan: fitSpan(from + ns, until - from) });
  }

  listenToPointer() {
    const { canvas } = this;
    const isOnName = (/** @type {MouseEvent} */ event) =>
      event.clientX - canvas.getBoundingClientRect().left < gutterWidth();
    let down = [0, 0];
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      down = [event.clientX, event.clientY];
      this.anchor = this.cursor = this.spotAt(event);
      this.hasCursor = false;
    });
    canvas.addEventListener("pointermove", (event) => {
      showTooltip(this.lanes.explain(this.spotAt(event), isOnName(event)), event.clientX, event.clientY);
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.isDragged ||= Math.hypot(event.clientX - down[0], event.clientY - down[1]) > 3;
      this.cursor = this.spotAt(event);
      this.draw();
    });
    canvas.addEventListener("pointerup", (event) => {
      const { anchor, isDragged } = this;
      [this.anchor, this.isDragged] = [null, false];
      if (anchor && isDragged) this.select(anchor, this.spotAt(event));
      else if (anchor) this.lanes.pick(anchor, isOnName(event));
    });
    canvas.addEventListener("pointercancel", () => {
      [this.anchor, this.isDragged] = [null, false];
      this.draw();
    });
    canvas.addEventListener("pointerleave", () => showTooltip(""));
    canvas.addEventListener("wheel", (event) => this.takeWheel(event), { passive: false });
  }

  /** A plain wheel is left to scroll the page. @param {WheelEvent} event */
  takeWheel(event) {
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const turn = clampTo((isSideways && event.deltaX) || event.deltaY, -100, 100);
    if (event.ctrlKey || event.metaKey) this.zoomAt(this.spotAt(event), 1.005 ** turn, 1);
    else if (event.altKey) this.zoomAt(this.spotAt(event), 1, turn > 0 ? 2 : 0.5);
    else if (isSideways && isTimeZoomed()) Strip.panTime(turn * this.pixelNs);
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event @param {number} down @param {number} across */
  moveCursor(event, down, across) {
    const { lanes } = this;
    const far = event.ctrlKey ? 10 : 1;
    const stepNs = lanes.stepNs() * Math.ceil((2 * this.pixelNs) / lanes.stepNs());
    const [lane, time] = [this.cursor.lane + down * far, this.cursor.time + across * far * stepNs];
    this.anchor = event.shiftKey ? (this.anchor ?? this.cursor) : null;
    const near = this.spotOf(lane, time);
    if (Number.isFinite(time) && time !== near.time && isTimeZoomed()) Strip.panTime(across * far * stepNs);
    if (Number.isFinite(lane) && lane !== near.lane && !this.anchor) lanes.pan(lane - near.lane);
    this.cursor = this.spotOf(lane, time);
    if (this.anchor) this.select(this.anchor, this.cursor);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const move = {
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
      PageUp: [-Infinity, 0],
      PageDown: [Infinity, 0],
    }[event.key];
    const factor = event.ctrlKey || event.metaKey ? 0 : { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (!this.lanes.count() || event.altKey) return;
    if (move) this.moveCursor(event, move[0], move[1]);
    else if (factor) this.zoomAt(this.cursor, factor, factor);
    else if (event.key === "Enter") this.lanes.pick(this.cursor, event.shiftKey);
    else return;
    event.preventDefault();
    scrollToPart(this.frame, this.cursor.lane * this.lanes.height(), this.lanes.height());
    this.showCursor(true);
  }
}

/** The times under all the strips. */
function drawTimeAxis() {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("axis"));
  const context = prepareCanvas(canvas, description.hasTimes ? 18 : 1);
  const { from, until } = view.shownSpan;
  const pixelNs = (until - from) / Math.max(1, canvas.clientWidth - gutterWidth());
  const magnitude = 10 ** Math.max(0, Math.floor(Math.log10(90 * pixelNs)));
  const stepNs = magnitude * ([1, 2, 5].find((n) => n * magnitude >= 90 * pixelNs) ?? 10);
  context.fillStyle = themeColor("faint");
  const firstStep = Math.max(0, Math.ceil((from - description.firstNs) / stepNs));
  for (let n = 0; description.hasTimes && n * 90 < canvas.clientWidth; n++) {
    const time = description.firstNs + (firstStep + n) * stepNs;
    const [x, text] = [gutterWidth() + (time - from) / pixelNs, formatMoment(time, stepNs)];
    context.fillRect(x, 0, 1, 14);
    if (x + 4 + context.measureText(text).width <= canvas.clientWidth) context.fillText(text, x + 4, 10);
  }
}
