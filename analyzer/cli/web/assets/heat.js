// The heat map: a row for each CPU, or for a few neighbours where there are many, through time.

/** Sizes a canvas for the screen's density, and returns its context. @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  const density = Math.min(devicePixelRatio, 16000 / height);
  canvas.width = Math.round(canvas.clientWidth * density);
  canvas.height = Math.round(height * density);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(density, density);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {string} name */
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Shows text beside a point of the window, or with no text hides it. @param {string} text */
function showTooltip(text, x = 0, y = 0) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  tooltip.textContent = text;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${y + tooltip.offsetHeight + 24 > innerHeight ? y - tooltip.offsetHeight - 8 : y + 16}px`;
}

/** @param {number} firstRow @param {number} lastRow */
function describeCpus(firstRow, lastRow) {
  const cpus = description.cpus
    .slice(firstRow, lastRow + 1)
    .map(([cpu]) => cpu)
    .sort((a, b) => a - b);
  const ends = cpus.filter((cpu, i) => cpus[i + 1] !== cpu + 1);
  const runs = cpus
    .filter((cpu, i) => cpus[i - 1] !== cpu - 1)
    .map((cpu, i) => (cpu === ends[i] ? cpu : `${cpu}-${ends[i]}`));
  return cpus[0] < 0 ? "any CPU" : runs.length > 6 ? `${cpus.length} CPUs` : `CPU ${runs.join(",")}`;
}

/** In the seconds that --time takes. @param {number} firstColumn @param {number} lastColumn */
function describeTimes(firstColumn, lastColumn) {
  const [from, to] = [firstColumn, lastColumn + 1].map(
    (column) => (description.startNs + column * description.columnNs) / 1e9,
  );
  return description.hasTimes ? `--time ${from.toFixed(6)},${to.toFixed(6)}` : "in the order of the file";
}

/** @typedef {{band: number, column: number}} Spot */

class HeatMap {
  static LEFT = 64;
  static AXIS = 20;
  static MAX_BANDS = 128;
  static LIGHT = [
    [243, 245, 247],
    [254, 227, 145],
    [251, 146, 60],
    [200, 40, 40],
    [90, 10, 50],
  ];
  static DARK = [
    [30, 35, 41],
    [80, 30, 110],
    [190, 55, 85],
    [249, 140, 30],
    [252, 245, 170],
  ];

  /** @param {(area: Area | null) => void} onSelect */
  constructor(onSelect) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("heat"));
    this.onSelect = onSelect;
    this.bands = HeatMap.makeBands();
    this.bandHeight = Math.max(2, Math.min(32, Math.floor(256 / this.bands.length)));
    this.picture = document.createElement("canvas");
    this.shown = new Float64Array(this.bands.length * description.columns);
    this.lost = new Uint8Array(this.shown.length);
    this.event = 0;

    /** @type {Spot} */
    this.cursor = { band: 0, column: 0 };
    /** @type {Spot | null} */
    this.anchor = null;
    this.listen();
  }

  /** Rows of one node, as few to a band as will fit; a power of two keeps a core's CPUs together. */
  static makeBands() {
    const { cpus } = description;
    const most = 2 ** Math.max(0, Math.ceil(Math.log2(cpus.length / HeatMap.MAX_BANDS)));
    /** @type {{first: number, last: number, node: number}[]} */
    const bands = [];
    for (const [row, [, , , node]] of cpus.entries()) {
      const band = bands.at(-1);
      if (band && band.node === node && row - band.first < most) band.last = row;
      else bands.push({ first: row, last: row, node });
    }
    return bands;
  }

  /** @param {Choice} choice */
  load(choice) {
    const { columns } = description;
    const heat = heatOf(choice);
    this.event = choice.event;
    this.shown.fill(0);
    for (const [band, { first, last }] of this.bands.entries()) {
      for (let cell = first * columns; cell < (last + 1) * columns; cell++) {
        const at = band * columns + (cell % columns);
        this.shown[at] = Math.max(this.shown[at], heat[cell]);
        this.lost[at] |= isLost[cell];
      }
    }
    this.paint();
  }

  paint() {
    const stops = document.documentElement.classList.contains("dark") ? HeatMap.DARK : HeatMap.LIGHT;
    const most = this.shown.reduce((a, b) => Math.max(a, b), 0);
    const image = new ImageData(description.columns, Math.max(1, this.bands.length));
    this.shown.forEach((value, at) => {
      const position = value ? 0.5 + (value / most) * (stops.length - 1.501) : 0;
      const stop = Math.floor(position);
      for (let n = 0; n < 3; n++)
        image.data[4 * at + n] = stops[stop][n] + (stops[stop + 1][n] - stops[stop][n]) * (position - stop);
      image.data[4 * at + 3] = 255;
    });
    [this.picture.width, this.picture.height] = [image.width, image.height];
    this.picture.getContext("2d")?.putImageData(image, 0, 0);
    const merged = Math.max(...this.bands.map(({ first, last }) => last - first + 1));
    byId("scale").textContent =
      `Drag to select. A column is ${formatTime(description.columnNs)}; the hottest cell, ${formatPeriod(this.event, most)}.` +
      (merged > 1 ? ` A row is the busiest of ${merged} neighbouring CPUs.` : "") +
      (isLost.includes(1) ? " Blue marks lost samples." : "");
    this.draw();
  }

  get columnWidth() {
    return (this.canvas.clientWidth - HeatMap.LEFT) / description.columns;
  }

  draw() {
    const { LEFT, AXIS } = HeatMap;
    const height = this.bands.length * this.bandHeight;
    const context = prepareCanvas(this.canvas, height + AXIS);
    const { columnWidth } = this;
    const width = columnWidth * description.columns;
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, LEFT, 0, width, height);
    context.fillStyle = themeColor("lost");
    this.lost.forEach((lost, at) => {
      const y = Math.floor(at / description.columns) * this.bandHeight;
      if (lost)
        context.fillRect(
          LEFT + (at % description.columns) * columnWidth,
          y,
          Math.ceil(columnWidth),
          Math.max(2, this.bandHeight / 3),
        );
    });
    this.drawAxes(context, width, height);
    if (!this.anchor && !this.canvas.matches(":focus-visible")) return;
    const [from, to] = this.corners();
    const [x, y] = [LEFT + from.column * columnWidth, from.band * this.bandHeight];
    const [across, down] = [(to.column - from.column + 1) * columnWidth, (to.band - from.band + 1) * this.bandHeight];
    if (this.anchor) {
      const outside = new Path2D();
      outside.rect(LEFT, 0, width, height);
      outside.rect(x, y, across, down);
      context.fillStyle = themeColor("paper");
      context.globalAlpha = 0.55;
      context.fill(outside, "evenodd");
      context.globalAlpha = 1;
    }
    context.strokeStyle = themeColor("accent");
    context.lineWidth = 2;
    context.strokeRect(x, y, across, down);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} height */
  drawAxes(context, width, height) {
    const { LEFT } = HeatMap;
    const [paper, faint] = [themeColor("paper"), themeColor("faint")];
    const hasNodes = this.bands.some(({ node }) => node !== this.bands[0].node);
    let free = 0;
    for (const [band, { first, node }] of this.bands.entries()) {
      const y = band * this.bandHeight;
      const [cpu, core] = description.cpus[first];
      const beginsNode = node !== this.bands[band - 1]?.node;
      context.fillStyle = beginsNode ? faint : paper;
      if (band && (beginsNode || (this.bandHeight >= 8 && core !== description.cpus[first - 1][1])))
        context.fillRect(beginsNode ? 0 : LEFT, y, width + LEFT, 1);
      const isByNode = hasNodes && this.bandHeight < 12;
      if (y < free || (isByNode && !beginsNode)) continue;
      context.fillStyle = faint;
      context.fillText(
        isByNode ? `node ${node}` : cpu < 0 ? "any CPU" : `CPU ${cpu}`,
        2,
        y + Math.max(7, this.bandHeight / 2),
      );
      free = y + (this.bandHeight < 12 && !isByNode ? 32 : 12);
    }
    const lengthNs = description.columns * description.columnNs;
    const magnitude = 10 ** Math.floor(Math.log10((lengthNs * 80) / width));
    const stepNs = magnitude * ([1, 2, 5].find((n) => (n * magnitude * width) / lengthNs >= 80) ?? 10);
    context.fillStyle = faint;
    for (let ns = 0; description.hasTimes && ns < lengthNs - stepNs / 2; ns += stepNs) {
      context.fillRect(LEFT + (ns / lengthNs) * width, height, 1, 14);
      context.fillText(formatTime(ns), LEFT + (ns / lengthNs) * width + 4, height + 11);
    }
  }

  corners() {
    const [a, b] = [this.anchor ?? this.cursor, this.cursor];
    return [Math.min, Math.max].map((pick) => ({ band: pick(a.band, b.band), column: pick(a.column, b.column) }));
  }

  announce() {
    const [from, to] = this.corners();
    this.draw();
    this.onSelect(
      this.anchor && {
        firstRow: this.bands[from.band].first,
        lastRow: this.bands[to.band].last,
        firstColumn: from.column,
        lastColumn: to.column,
      },
    );
  }

  /** @param {number} band @param {number} column */
  clamp(band, column) {
    return {
      band: Math.max(0, Math.min(this.bands.length - 1, Math.floor(band))),
      column: Math.max(0, Math.min(description.columns - 1, Math.floor(column))),
    };
  }

  /** @param {Spot} spot */
  explain({ band, column }) {
    const { first, last, node } = this.bands[band];
    const at = band * description.columns + column;
    const box = this.canvas.getBoundingClientRect();
    showTooltip(
      `${describeCpus(first, last)}${node < 0 ? "" : `, node ${node}`}, at ${formatTime(column * description.columnNs)}\n` +
        `${formatPeriod(this.event, this.shown[at])}${this.lost[at] ? "; samples were lost here" : ""}`,
      box.left + HeatMap.LEFT + column * this.columnWidth,
      box.top + (band + 1) * this.bandHeight,
    );
  }

  listen() {
    const { canvas } = this;
    if (!this.bands.length) return;
    /** @param {PointerEvent} event */
    const spotOf = (event) =>
      this.clamp(event.offsetY / this.bandHeight, (event.offsetX - HeatMap.LEFT) / this.columnWidth);
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.anchor = this.cursor = spotOf(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      this.explain(spotOf(event));
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.cursor = spotOf(event);
      this.draw();
    });
    canvas.addEventListener("pointerup", () => this.announce());
    canvas.addEventListener("pointerleave", () => showTooltip(""));
    canvas.addEventListener("focus", () => this.draw());
    canvas.addEventListener("blur", () => showTooltip(""));
    canvas.addEventListener("keydown", (event) => {
      const far = Infinity;
      const step = {
        ArrowLeft: [0, -1],
        ArrowRight: [0, 1],
        ArrowUp: [-1, 0],
        ArrowDown: [1, 0],
        Home: [0, -far],
        End: [0, far],
        PageUp: [-far, 0],
        PageDown: [far, 0],
      }[event.key];
      if (!step) return;
      event.preventDefault();
      this.anchor = event.shiftKey ? (this.anchor ?? this.cursor) : null;
      this.cursor = this.clamp(this.cursor.band + step[0], this.cursor.column + step[1] * (event.ctrlKey ? 10 : 1));
      this.explain(this.cursor);
      this.announce();
    });
  }
}
