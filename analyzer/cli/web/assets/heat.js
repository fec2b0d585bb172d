// The heat map: a lane for each CPU, or for a few neighbours where many are shown, through time.

class HeatMap {
  static MAX_BANDS = 128;
  /** With fewer samples than this in a cell of the whole map, finer cells would show only chance. */
  static LEAST_FOR_DETAIL = 8;

  constructor() {
    /** @type {(Rows & {node: number})[]} */
    this.bands = [];
    this.grid = { from: 0, cellNs: 1, columns: 0 };
    this.heat = new Float64Array();
    this.isEstimate = false;
    this.picture = document.createElement("canvas");
    this.strip = new Strip("heat", {
      count: () => this.bands.length,
      height: () => this.bandHeight,
      stepNs: () => this.grid.cellNs,
      paint: (context) => this.paint(context),
      selected: () => view.rows && [this.bandOf(view.rows.first), this.bandOf(view.rows.last)],
      explain: (spot, isOnName) => this.explain(spot, isOnName),
      select: (first, last, span) => this.select(first, last, span),
      pick: ({ lane, time }, isOnName) => this.select(lane, lane, isOnName ? view.span : this.strip.spanOf(time, time)),
      zoom: (lane, factor) => {
        const [{ first, last }, row] = [view.shownRows, this.bands[lane].first];
        return { shownRows: fitRows(row - (row - first) * factor, (last - first + 1) * factor) };
      },
      pan: (lanes) => {
        const { first, last } = view.shownRows;
        if (areRowsZoomed()) changeView({ shownRows: fitRows(first + lanes * this.bandRows, last - first + 1) });
      },
    });
    watchView(["event", "task", "shownSpan", "shownRows", "theme"], () => this.load());
    watchView(["span", "rows"], () => this.strip.draw());
  }

  get bandHeight() {
    return clampTo(Math.floor((tracks.length ? 128 : 256) / this.bands.length), 2, tracks.length ? 18 : 32);
  }

  /** A power of two keeps a core's CPUs together. */
  get bandRows() {
    const { first, last } = view.shownRows;
    return 2 ** Math.max(0, Math.ceil(Math.log2((last - first + 1) / HeatMap.MAX_BANDS)));
  }

  /** One past the ends for a row that is not shown. @param {number} row */
  bandOf(row) {
    return row > view.shownRows.last ? this.bands.length : this.bands.filter(({ first }) => first <= row).length - 1;
  }

  /** @param {number} firstBand @param {number} lastBand @param {Span | null} span */
  select(firstBand, lastBand, span) {
    const [{ first }, { last }] = [this.bands[firstBand], this.bands[lastBand]];
    changeView({ span, rows: last - first < ALL_ROWS.last ? { first, last } : null });
  }

  load() {
    const { shownSpan, shownRows } = view;
    this.bands = [];
    for (let row = shownRows.first; row <= shownRows.last; row++) {
      const [band, node] = [this.bands.at(-1), description.cpus[row][3]];
      if (band && band.node === node && row - band.first < this.bandRows) band.last = row;
      else this.bands.push({ first: row, last: row, node });
    }
    const isSparse =
      description.events[view.event].hasSums && keptSamples[view.event].count < HeatMap.LEAST_FOR_DETAIL * cellCount;
    const fitting = 2 ** Math.round(Math.log2((shownSpan.until - shownSpan.from) / description.columns));
    const cellNs = clampTo(fitting, isSparse ? description.columnNs : description.tickNs, description.columnNs);
    const from = Math.floor(shownSpan.from / cellNs) * cellNs;
    this.grid = { from, cellNs, columns: Math.ceil((shownSpan.until - from) / cellNs) };
    ({ heat: this.heat, isEstimate: this.isEstimate } = heatOf(view, from, cellNs, this.grid.columns));
    this.describe(this.makePicture());
    this.strip.draw();
  }

  /** The row of a band that has the most in a column. @param {Rows} band @param {number} column */
  hottestRow({ first, last }, column) {
    const { heat, grid } = this;
    let hottest = first;
    for (let row = first + 1; row <= last; row++)
      if (heat[row * grid.columns + column] > heat[hottest * grid.columns + column]) hottest = row;
    return hottest;
  }

  /** Returns the heat of the hottest cell. */
  makePicture() {
    const { columns } = this.grid;
    const shown = new Float64Array(this.bands.length * columns).map((_, at) => {
      const column = at % columns;
      return this.heat[this.hottestRow(this.bands[(at - column) / columns], column) * columns + column];
    });
    const stops = [0, 1, 2, 3, 4].map((n) => themeChannels(`heat${n}`));
    const most = shown.reduce((a, b) => Math.max(a, b), 0);
    const image = new ImageData(columns, Math.max(1, this.bands.length));
    shown.forEach((value, at) => {
      const position = value > 0 ? 0.5 + (value / most) * (stops.length - 1.501) : 0;
      const stop = Math.floor(position);
      for (let n = 0; n < 3; n++)
        image.data[4 * at + n] = stops[stop][n] + (stops[stop + 1][n] - stops[stop][n]) * (position - stop);
      image.data[4 * at + 3] = 255;
    });
    [this.picture.width, this.picture.height] = [image.width, image.height];
    this.picture.getContext("2d")?.putImageData(image, 0, 0);
    return most;
  }

  /** @param {number} most */
  describe(most) {
    const { cellNs, columns } = this.grid;
    byId("scale").textContent =
      `A column is ${formatTime(cellNs)}; the hottest cell, ${this.isEstimate ? "about " : ""}${formatPeriod(view.event, most)}.` +
      (this.bandRows > 1 ? ` A row is the busiest of ${this.bandRows} neighbouring CPUs.` : "") +
      (isLost.includes(1) ? " Blue marks lost samples." : "");
    const totals = description.cpus.map((_, row) => sumOf(this.heat.subarray(row * columns, (row + 1) * columns)));
    const row = totals.reduce((best, total, each) => (total > totals[best] ? each : best), 0);
    const rows = { first: row, last: row };
    const button = byId("busiest");
    button.hidden = totals.length < 2 || !totals[row];
    button.textContent = `Busiest: ${formatCpus(rows)}, ${this.isEstimate ? "about " : ""}${formatPeriod(view.event, totals[row] ?? 0)}`;
    const isInSight = this.bands.some(({ first, last }) => first === row && last === row);
    button.onclick = () => changeView({ rows, shownRows: isInSight ? view.shownRows : fitRows(row - 8, 16) });
  }

  /** @param {Rows} band @param {number} column of the whole map */
  static hasLoss({ first, last }, column) {
    for (let row = first; row <= last; row++) if (isLost[row * description.columns + column]) return true;
    return false;
  }

  /** @param {CanvasRenderingContext2D} context */
  paint(context) {
    const { strip, bandHeight, grid } = this;
    const { columnNs } = description;
    const x = gutterWidth() + (grid.from - view.shownSpan.from) / strip.pixelNs;
    const height = this.bands.length * bandHeight;
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, x, 0, (grid.columns * grid.cellNs) / strip.pixelNs, height);
    context.clearRect(0, 0, gutterWidth(), height);
    context.fillStyle = themeColor("lost");
    for (const [lane, band] of isLost.includes(1) ? this.bands.entries() : []) {
      for (let column = Math.floor(grid.from / columnNs); column * columnNs < view.shownSpan.until; column++) {
        if (!HeatMap.hasLoss(band, column)) continue;
        const [left, y, width] = strip.boxOf({ from: column * columnNs, until: (column + 1) * columnNs }, [lane, lane]);
        context.fillRect(left, y, Math.ceil(width), Math.max(2, bandHeight / 3));
      }
    }
    this.paintNames(context);
  }

  /** @param {CanvasRenderingContext2D} context */
  paintNames(context) {
    const { bands, bandHeight } = this;
    const [paper, faint] = [themeColor("paper"), themeColor("faint")];
    const isByNode = bandHeight < 12 && bands.some(({ node }) => node !== bands[0].node);
    let free = 0;
    for (const [lane, { first, node }] of bands.entries()) {
      const y = lane * bandHeight;
      const beginsNode = node !== bands[lane - 1]?.node;
      context.fillStyle = paper;
      if (lane && (beginsNode || (bandHeight >= 8 && description.cpus[first][1] !== description.cpus[first - 1][1])))
        context.fillRect(gutterWidth(), y, this.strip.width, 1);
      if (y < free || (isByNode && !beginsNode) || y + 12 > bands.length * bandHeight) continue;
      context.fillStyle = faint;
      context.fillText(
        isByNode ? `node ${node}` : formatCpus({ first, last: first }),
        2,
        y + Math.max(7, bandHeight / 2),
      );
      free = y + (bandHeight < 12 && !isByNode ? 32 : 12);
    }
  }

  /** @param {Spot} spot @param {boolean} isOnName */
  explain({ lane, time }, isOnName) {
    const band = this.bands[lane];
    const place = `${formatCpus(band)}${band.node < 0 ? "" : `, node ${band.node}`}`;
    if (isOnName) return `${place}\nClick to select it`;
    const { from, cellNs, columns } = this.grid;
    const column = Math.floor((time - from) / cellNs);
    const row = this.hottestRow(band, column);
    const heat = this.heat[row * columns + column];
    return (
      `${place}, at ${formatMoment(from + column * cellNs, cellNs)}\n${formatPeriod(view.event, heat)}` +
      (band.first < band.last && heat ? ` on ${formatCpus({ first: row, last: row })}` : "") +
      (HeatMap.hasLoss(band, Math.floor(time / description.columnNs)) ? "; samples were lost here" : "")
    );
  }
}
