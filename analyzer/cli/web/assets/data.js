// The recording, decoded. Times are nanoseconds since `description.startNs`. A row is a CPU's place in the heat map.
//
// The tables are base64 of 7-bit variable-length numbers. Each but the last begins with its length:
//   labels    kind, object
//   nodes     distance back to the parent (0: a root, whose label is its event), label, own weight
//   old       each node's own weight in the old recording, if there is one
//   threads   event, name, pid, tid - pid, weight
//   sums      distance from the last (event, row, column), percent idle, weight; only of events that have sums
//   samples   a table for each event: time since the last, row, thread, node, period + 1 (0: as the last)
//   tracks    pid, tid, whether it is of the critical path, number of segments
//   segments  time since the last, time in no state, wake-ups, system call, waker, its tid, time in each state
//   losses    distances between the cells at which a loss begins or ends
"use strict";

/**
 * @typedef {object} RecordedEvent
 * @property {string} name
 * @property {number} samples
 * @property {number} period
 * @property {number} threshold a lighter sample is in the table only by chance, and stands for this much; 0 if all are
 * @property {boolean} isTime
 * @property {boolean} isInterval its samples last for their periods, and have exact times, not ticks
 * @property {boolean} isExhaustive
 * @property {boolean} isCompared
 * @property {boolean} hasSums
 * @property {boolean} hasThreadSums
 *
 * @typedef {object} Description
 * @property {RecordedEvent[]} events
 * @property {[cpu: number, core: number, socket: number, node: number][]} cpus by row
 * @property {number} columns
 * @property {number} columnNs
 * @property {number} tickNs
 * @property {string} startNs
 * @property {number} firstNs
 * @property {number} lastNs
 * @property {number} usualPeriod
 * @property {boolean} hasTimes
 * @property {boolean} hasWakeUps
 * @property {boolean} isFiltered
 * @property {number} leastSamples
 * @property {number} rareSamples
 * @property {number} threadsLeftOut
 * @property {number} tracksLeftOut
 * @property {number[]} elapsed by state, if that is known and there is no critical path
 * @property {number} trackBinNs 0 if no segments are joined
 * @property {string} names one to a line, as are the next four
 * @property {string} objects
 * @property {string} threadNames
 * @property {string} trackNames
 * @property {string} trackTexts
 * @property {string[]} warnings
 * @property {string} summary
 * @property {string[]} arguments with which report reads the same samples, but for --time
 * @property {[first: string, last: string][]} times the ranges of that, on the recording's clock
 * @property {string | null} old the recording that this one is compared with
 * @property {boolean} normalizes
 * @property {{name: string, object: string, lines: (string | number)[]}[]} listings
 * @property {{event: number, name: string, period: number}[]} waits
 */

const KINDS = ["user", "kernel", "JIT", "inlined", "truncated", "unnamed", "waiting", "root"];
const INLINED = KINDS.indexOf("inlined");
const ROOT = KINDS.indexOf("root");
const STATES = ["running", "runnable", "blocked", "lost"];

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Description} */
const description = JSON.parse(byId("description").textContent ?? "");
const cellCount = description.cpus.length * description.columns;

/** @param {string} name */
const findEvent = (name) => description.events.findIndex((event) => event.name === name && event.samples);

const tables = (() => {
  const bytes = atob(byId("tables").textContent ?? "");
  let at = 0;

  function number() {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
    }
    return value;
  }

  /** @param {number} width */
  function table(width, hasWeight = false) {
    const count = number();
    const columns = Array.from({ length: width }, () => new Float64Array(count));
    const [samples, period] = [0, 0].map(() => new Float64Array(hasWeight ? count : 0));
    for (let i = 0; i < count; i++) {
      for (let n = 0; n < width; n++) columns[n][i] = number();
      if (!hasWeight) continue;
      const code = number();
      samples[i] = Math.floor(code / 2);
      period[i] = code % 2 ? number() : samples[i] * description.usualPeriod;
    }
    return { count, columns, samples, period };
  }

  /** @param {Float64Array} distances */
  function positions(distances, unit = 1) {
    for (let i = 0, sum = 0; i < distances.length; i++) distances[i] = (sum += distances[i]) * unit;
    return distances;
  }

  /** The marks in the cells, which end the tables. */
  function losses() {
    const isLost = new Uint8Array(cellCount);
    for (let cell = 0; at < bytes.length; ) {
      const first = cell + number();
      cell = first + number();
      isLost.fill(1, first, cell);
    }
    return isLost;
  }

  return { table, positions, losses };
})();

/** @param {Float64Array} column */
const asIndexes = (column) => new Int32Array(column);

const labels = (() => {
  const { count, columns } = tables.table(2);
  const [kind, object] = columns.map(asIndexes);
  return { count, name: description.names.split("\n", count), kind, object };
})();

const nodes = (() => {
  const { count, columns, samples, period } = tables.table(2, true);
  const [back, label] = columns.map(asIndexes);
  const parent = back.map((distance, i) => (distance ? i - distance : -1));
  return { count, samples, period, parent, label, old: tables.table(0, true) };
})();

const threads = (() => {
  const { count, columns, samples, period } = tables.table(4, true);
  const [event, name, pid, distance] = columns.map(asIndexes);
  return { count, samples, period, event, name, pid, tid: distance.map((more, i) => pid[i] + more) };
})();

const sums = (() => {
  const { count, columns, samples, period } = tables.table(2, true);
  return { count, samples, period, place: asIndexes(tables.positions(columns[0])), idle: columns[1] };
})();

/** By event, in time order. */
const keptSamples = description.events.map(({ isInterval }) => {
  const { count, columns } = tables.table(5);
  const [row, thread, node] = columns.slice(1, 4).map(asIndexes);
  const period = columns[4];
  for (let i = 0, last = 0; i < count; i++) period[i] = last = period[i] ? period[i] - 1 : last;
  return { count, time: tables.positions(columns[0], isInterval ? 1 : description.tickNs), row, thread, node, period };
});

/** A track has the segments from `first` to before `end`, and `totals` by state. */
const { tracks, segments } = (() => {
  const [pids, tids, arePaths, counts] = tables.table(4).columns.map(asIndexes);
  const [from, until, wakeUps, syscall, waker, wakerTid, ...inState] = tables.table(6 + STATES.length).columns;
  const names = description.trackNames.split("\n");
  let end = 0;
  const all = Array.from(pids, (pid, number) => {
    const first = end;
    const totals = STATES.map(() => 0);
    for (let time = 0; end < first + counts[number]; end++) {
      from[end] = time += from[end];
      for (let n = 0; n < totals.length; n++) {
        totals[n] += inState[n][end];
        time += inState[n][end];
      }
      until[end] = time += until[end];
    }
    return {
      pid,
      tid: tids[number],
      name: names[number] || "[unknown]",
      isPath: !!arePaths[number],
      first,
      end,
      totals,
    };
  });
  const texts = description.trackTexts.split("\n");
  return { tracks: all, segments: { from, until, wakeUps, syscall, waker, wakerTid, inState, texts } };
})();
/** @typedef {(typeof tracks)[number]} Track */

const isLost = tables.losses();
const objectNames = description.objects.split("\n");
const threadNames = description.threadNames.split("\n");

/** A function is a name in an object, whether it was inlined there or not. */
const functions = (() => {
  /** @type {Map<string, number>} */
  const numbers = new Map();
  /** @type {number[]} */
  const label = [];
  const ofLabel = labels.kind.map((kind, i) => {
    const key = `${kind === ROOT ? -1 : labels.object[i]} ${labels.name[i]}`;
    const number = numbers.get(key) ?? label.length;
    numbers.set(key, number);
    if (number === label.length || kind !== INLINED) label[number] = i;
    return number;
  });
  return { count: label.length, label, ofLabel };
})();

/** The tree's links, and for each node whether no node above it has the same function. */
const tree = (() => {
  const firstChild = new Int32Array(nodes.count).fill(-1);
  const nextSibling = new Int32Array(nodes.count).fill(-1);
  const functionOf = nodes.label.map((label, i) => (nodes.parent[i] < 0 ? -1 : functions.ofLabel[label]));
  const event = new Int32Array(nodes.count);
  const isOutermost = new Uint8Array(nodes.count);
  const rootOf = description.events.map(() => -1);
  for (let i = nodes.count - 1; i >= 0; i--) {
    const parent = nodes.parent[i];
    if (parent < 0) {
      rootOf[nodes.label[i]] = i;
    } else {
      nextSibling[i] = firstChild[parent];
      firstChild[parent] = i;
    }
  }
  const above = new Int32Array(functions.count);
  for (const [number, root] of rootOf.entries()) {
    if (root < 0) continue;
    event[root] = number;
    for (let node = firstChild[root]; node !== root; ) {
      event[node] = number;
      isOutermost[node] = above[functionOf[node]]++ ? 0 : 1;
      let next = firstChild[node];
      for (; next < 0 && node !== root; node = nodes.parent[node]) {
        above[functionOf[node]]--;
        next = nextSibling[node];
      }
      node = next < 0 ? root : next;
    }
  }
  return { firstChild, nextSibling, functionOf, event, isOutermost, rootOf };
})();
