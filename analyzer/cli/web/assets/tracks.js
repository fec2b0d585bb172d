// A lane for each thread, with its running, runnable and blocked time, who woke it, and the critical path.

/** @typedef {{name: string, thread: Track | null, own: Track[], onPath: Track[]}} Lane the path's has no thread */

const pathTracks = tracks.filter(({ isPath }) => isPath);
const threadTracks = tracks.filter(({ isPath, first, end }) => !isPath && first < end);

/** The time in each state. @param {Track[]} some */
const totalsOf = (some) => STATES.map((_, n) => sumOf(some.map(({ totals }) => totals[n])));

/** @param {number[]} times by state */
const formatStates = (times) =>
  STATES.flatMap((state, n) => (times[n] ? [`${state} ${formatTime(times[n])}`] : [])).join(", ");

class TrackList {
  static LANE = 18;
  static BAR = 12;
  /** More lines than this would hide the tracks, so then only the selected task's are drawn. */
  static MAX_WAKE_UPS = 120;

  constructor() {
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {Map<number, number>} */
    this.laneOfTid = new Map();
    this.picture = document.createElement("canvas");
    this.pictured = "";
    /** @type {Strip} */
    this.strip = new Strip("tracks", {
      count: () => this.lanes.length,
      height: () => TrackList.LANE,
      stepNs: () =>
        description.tickNs * 2 ** Math.max(0, Math.floor(Math.log2(this.strip.pixelNs / description.tickNs))),
      paint: (context) => this.paint(context),
      selected: () => {
        const lane = this.laneOfTid.get(view.task?.tid ?? NaN);
        return lane === undefined ? null : [lane, lane];
      },
      explain: (spot, isOnName) => this.explain(spot, isOnName),
      select: (first, last, span) => changeView({ span, rows: null, task: first === last ? this.taskOf(first) : null }),
      pick: (spot, isOnName) => this.pick(spot, isOnName),
      zoom: () => ({}),
      pan: () => {},
    });
    byId("threads").hidden = false;
    byId("order").addEventListener("click", () => changeView({ order: view.order ? "" : "start" }));
    byId("task-filter").addEventListener("input", () => this.load());
    byId("path-key").hidden = !pathTracks.length;
    byId("lost-key").hidden = !totalsOf(threadTracks)[STATES.indexOf("lost")];
    watchView(["order", "theme"], () => this.load());
    watchView(["task"], () => this.reveal());
    watchView(["span", "task", "shownSpan"], () => this.strip.draw());
  }

  /** @param {number} lane */
  taskOf(lane) {
    const { thread } = this.lanes[lane];
    return thread && { pid: thread.pid, tid: thread.tid };
  }

  load() {
    const wanted = /** @type {HTMLInputElement} */ (byId("task-filter")).value.trim().toLowerCase();
    const paths = new Map(pathTracks.map((track) => [`${track.pid} ${track.tid}`, track]));
    /** @type {Lane[]} */
    const lanes = threadTracks
      .filter(({ name, pid, tid }) => name.toLowerCase().includes(wanted) || [`${pid}`, `${tid}`].includes(wanted))
      .map((thread) => {
        const path = paths.get(`${thread.pid} ${thread.tid}`);
        return { name: thread.name, thread, own: [thread], onPath: path ? [path] : [] };
      });
    const start = (/** @type {Lane} */ { own }) => segments.from[own[0].first];
    const effort = (/** @type {Lane} */ { own, onPath }) => own[0].totals[0] + sumOf(onPath[0]?.totals ?? []);
    lanes.sort((a, b) => (view.order ? 0 : effort(b) - effort(a)) || start(a) - start(b));
    const shown = wanted ? `${counts.format(lanes.length)} of ` : "";
    byId("track-count").textContent = `${shown}${formatCount(threadTracks.length, "thread")},`;
    byId("order").textContent = view.order ? "the earliest first" : "the busiest first";
    this.lanes = pathTracks.length
      ? [{ name: "critical path", thread: null, own: pathTracks, onPath: [] }, ...lanes]
      : lanes;
    this.laneOfTid = new Map(this.lanes.flatMap(({ thread }, lane) => (thread ? [[thread.tid, lane]] : [])));
    this.pictured = "";
    this.strip.draw();
  }

  reveal() {
    const { frame } = this.strip;
    const y =
      this.lanes.findIndex(({ thread }) => view.task && thread && isOfTask(view.task, thread.pid, thread.tid)) *
      TrackList.LANE;
    if (y >= 0 && view.task?.tid !== null)
      frame.scrollTop = clampTo(frame.scrollTop, y + TrackList.LANE - frame.clientHeight, y);
  }

  /** The first of a track's segments that ends after a time, or else its `end`. @param {Track} track @param {number} time */
  static segmentAfter({ first, end }, time) {
    let [low, high] = [first, end];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (segments.until[middle] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** @param {Track[]} some @param {(segment: number) => void} visit */
  static visitShown(some, visit) {
    const { from, until } = view.shownSpan;
    for (const track of some)
      for (let i = TrackList.segmentAfter(track, from); i < track.end && segments.from[i] < until; i++) visit(i);
  }

  /** By state and then by pixel, the time in it. @param {Track[]} some */
  spread(some) {
    const grid = new Spreader(STATES.length, this.strip.width, view.shownSpan.from, this.strip.pixelNs);
    const { from, until, inState } = segments;
    TrackList.visitShown(some, (i) => {
      for (let n = 0; n < STATES.length; n++)
        if (inState[n][i]) grid.add(n, from[i], until[i], inState[n][i] / (until[i] - from[i]));
    });
    return grid.settle();
  }

  /** In each column of pixels, the states are stacked by their shares. @param {number} first @param {Lane[]} lanes */
  makePicture(first, lanes) {
    const { LANE, BAR } = TrackList;
    const { width, pixelNs } = this.strip;
    const key = `${first} ${lanes.length} ${width} ${view.shownSpan.from} ${pixelNs}`;
    if (key === this.pictured) return;
    this.pictured = key;
    const image = new ImageData(width, lanes.length * LANE);
    const pixels = new Uint32Array(image.data.buffer);
    const colors = new Uint32Array(
      Uint8Array.from([...STATES, "path"].flatMap((name) => [...themeChannels(name), 255])).buffer,
    );
    for (const [lane, { own, onPath }] of lanes.entries()) {
      const [times, pathTimes] = [this.spread(own), this.spread(onPath)];
      const bottom = lane * LANE + 1 + BAR;
      for (let x = 0; x < width; x++) {
        let [total, totalOnPath] = [0, 0];
        for (let n = 0; n < STATES.length; n++) {
          total += times[n * width + x];
          totalOnPath += pathTimes[n * width + x];
        }
        for (let n = 0, y = 0, below = 0; total && n < STATES.length; n++) {
          below += times[n * width + x];
          for (const top = Math.max(+(below > 0), Math.round((BAR * below) / total)); y < top; y++)
            pixels[(bottom - 1 - y) * width + x] = colors[n];
        }
        for (let y = 0; y < Math.min(3, (3 * totalOnPath) / pixelNs); y++)
          pixels[(bottom + y) * width + x] = colors[STATES.length];
      }
    }
    [this.picture.width, this.picture.height] = [image.width, image.height];
    this.picture.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** @param {CanvasRenderingContext2D} context */
  paint(context) {
    const { LANE, BAR } = TrackList;
    const { strip } = this;
    const first = Math.min(this.lanes.length - 1, Math.floor(strip.frame.scrollTop / LANE));
    const lanes = this.lanes.slice(first, first + 1 + Math.ceil(strip.frame.clientHeight / LANE));
    this.makePicture(first, lanes);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, gutterWidth(), strip.yOf(first));
    for (const [n, { name, thread }] of lanes.entries()) {
      const y = strip.yOf(first + n) + 2 + BAR / 2;
      const id = thread && gutterWidth() > 100 ? `${thread.tid}` : "";
      const idWidth = context.measureText(id).width;
      context.fillStyle = themeColor(
        !thread ? "path" : view.task && isOfTask(view.task, thread.pid, thread.tid) ? "accent" : "ink",
      );
      context.fillText(fitLabel(name, gutterWidth() - (id ? idWidth + 14 : 2)), 0, y);
      context.fillStyle = themeColor("faint");
      context.fillText(id, gutterWidth() - idWidth - 8, y);
    }
    this.paintWakeUps(context, first, lanes);
  }

  /**
   * A line from the waker's lane to a dot where the thread became runnable.
   * @param {CanvasRenderingContext2D} context @param {number} first @param {Lane[]} lanes
   */
  paintWakeUps(context, first, lanes) {
    const { MAX_WAKE_UPS, BAR } = TrackList;
    /** @type {{lane: number, waker: number, time: number}[]} */
    let wakeUps = [];
    let joined = 0;
    for (const [n, { thread }] of lanes.entries()) {
      TrackList.visitShown(thread ? [thread] : [], (i) => {
        const [lane, time] = [first + n, segments.from[i]];
        if (!segments.waker[i]) joined += segments.wakeUps[i];
        else if (segments.wakeUps[i] && time >= view.shownSpan.from)
          wakeUps.push({ lane, waker: this.laneOfTid.get(segments.wakerTid[i]) ?? lane, time });
      });
    }
    const count = wakeUps.length + joined;
    const selected = this.laneOfTid.get(view.task?.tid ?? NaN);
    if (wakeUps.length > MAX_WAKE_UPS)
      wakeUps = wakeUps.filter(({ lane, waker }) => lane === selected || waker === selected);
    if (wakeUps.length > MAX_WAKE_UPS) wakeUps = [];
    byId("wake-ups").textContent = !description.hasWakeUps
      ? "no wake-ups recorded"
      : wakeUps.length < count
        ? `${formatCount(count, "wake-up")}, ${wakeUps.length || "none"} drawn${joined ? "" : "; zoom in for all"}`
        : "wake-up";
    const middleOf = (/** @type {number} */ lane) => this.strip.yOf(lane) + 1 + BAR / 2;
    context.fillStyle = themeColor("ink");
    for (const { lane, waker, time } of wakeUps) {
      const x = Math.round(this.strip.xOf(time));
      context.globalAlpha = 0.35;
      context.fillRect(x, middleOf(lane), 1, middleOf(waker) - middleOf(lane));
      context.globalAlpha = 1;
      context.fillRect(x - 1, middleOf(lane) - 1, 3, 3);
    }
  }

  /** @param {Spot} spot */
  segmentAt({ lane, time }) {
    for (const track of this.lanes[lane].own) {
      const segment = TrackList.segmentAfter(track, time);
      if (segment < track.end && segments.from[segment] <= time) return { track, segment };
    }
    return null;
  }

  /** @param {Spot} spot @param {boolean} isOnName */
  explain(spot, isOnName) {
    const { thread, own, onPath } = this.lanes[spot.lane];
    const found = isOnName ? null : this.segmentAt(spot);
    const who = found?.track ?? thread;
    const heading = who ? `${who.name}, thread ${who.tid} of process ${who.pid}` : "What the end had to wait for";
    if (!found) {
      const path = onPath.length ? `\n${formatTime(sumOf(totalsOf(onPath)))} on the critical path` : "";
      return `${heading}\nIn all: ${formatStates(totalsOf(own))}${path}`;
    }
    const { segment } = found;
    const { texts, from, inState, wakeUps, wakerTid } = segments;
    const [syscall, waker] = [texts[segments.syscall[segment]], texts[segments.waker[segment]]];
    return (
      `${heading}\nFrom ${formatMoment(from[segment], this.strip.pixelNs)}: ${formatStates(inState.map((times) => times[segment]))}` +
      (syscall ? ` in ${syscall}` : "") +
      (waker ? `\nWoken by ${waker}${wakerTid[segment] ? ` (${wakerTid[segment]})` : ""}` : "") +
      (!waker && wakeUps[segment] ? `\n${formatCount(wakeUps[segment], "wake-up")}` : "")
    );
  }

  /**
   * A wait has no samples of the CPU, so picking one turns to the event that has its stack.
   * @param {Spot} spot @param {boolean} isOnName
   */
  pick(spot, isOnName) {
    const found = isOnName ? null : this.segmentAt(spot);
    const isOfPath = !this.lanes[spot.lane].thread;
    const isWait = found && !segments.inState[0][found.segment];
    const needed = findEvent(isOfPath ? "critical-path" : isWait ? "wall" : "");
    const event = needed < 0 ? view.event : needed;
    const [from, until] = found ? [segments.from[found.segment], segments.until[found.segment]] : [];
    const onTicks = (/** @type {(ticks: number) => number} */ round, ns = 0) =>
      round(ns / description.tickNs) * description.tickNs;
    const span = found ? { from: onTicks(Math.floor, from), until: onTicks(Math.ceil, until) } : view.span;
    changeView({ event, span, rows: null, task: this.taskOf(spot.lane) });
  }
}
