// The recording, and what a selection of it adds up to. Nothing here draws.
//
// The tables are base64 of 7-bit variable-length numbers. Each but the last begins with its length:
//   labels   kind, object
//   nodes    distance back to the parent (0: a root, whose label is its event), label, own weight
//   threads  event, name, pid, tid - pid, weight
//   sums     distance from the last (event, row, column), percent idle, weight; only if the samples are thinned
//   samples  distance from the last (row, column), thread, node, weight
//   losses   distances between the cells at which a loss begins or ends
"use strict";

/**
 * @typedef {object} Description
 * @property {{name: string, samples: number, period: number, isTime: boolean}[]} events
 * @property {[cpu: number, core: number, socket: number, node: number][]} cpus by row
 * @property {number} columns
 * @property {number} columnNs
 * @property {number} startNs
 * @property {number} usualPeriod
 * @property {number} oneIn of so many samples, one is in the table
 * @property {boolean} hasSums
 * @property {boolean} hasTimes
 * @property {boolean} isFiltered
 * @property {number} leastSamples
 * @property {number} rareSamples
 * @property {number} threadsLeftOut
 * @property {string} names one to a line, as are the next two
 * @property {string} objects
 * @property {string} threadNames
 * @property {string[]} warnings
 * @property {string} summary
 *
 * @typedef {{firstRow: number, lastRow: number, firstColumn: number, lastColumn: number}} Area
 * @typedef {{pid: number, tid: number | null}} Task
 * @typedef {{event: number, area: Area | null, task: Task | null}} Choice
 * @typedef {ReturnType<typeof weigh>} Weights
 */

const KINDS = ["user", "kernel", "JIT", "inlined", "truncated", "unnamed", "waiting", "root"];
const INLINED = KINDS.indexOf("inlined");
const ROOT = KINDS.indexOf("root");

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Description} */
const description = JSON.parse(byId("description").textContent ?? "");
const cellCount = description.cpus.length * description.columns;

function decodeTables() {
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

  /** @param {number} width @param {boolean} hasWeight */
  function table(width, hasWeight) {
    const count = number();
    const columns = Array.from({ length: width }, () => new Int32Array(count));
    const samples = new Float64Array(count);
    const period = new Float64Array(count);
    for (let i = 0; i < count; i++) {
      for (let n = 0; n < width; n++) columns[n][i] = number();
      if (!hasWeight) continue;
      const code = number();
      samples[i] = Math.floor(code / 2);
      period[i] = code % 2 ? number() : samples[i] * description.usualPeriod;
    }
    return { count, columns, samples, period };
  }

  /** @param {Int32Array} distances */
  function positions(distances) {
    for (let i = 1; i < distances.length; i++) distances[i] += distances[i - 1];
    return distances;
  }

  const [labels, nodes, threads, sums, kept] = [
    table(2, false),
    table(2, true),
    table(4, true),
    table(2, true),
    table(3, true),
  ];
  const isLost = new Uint8Array(cellCount);
  for (let cell = 0; at < bytes.length; ) {
    const first = cell + number();
    cell = first + number();
    isLost.fill(1, first, cell);
  }
  const [event, name, pid, distance] = threads.columns;
  return {
    labels: {
      count: labels.count,
      name: description.names.split("\n"),
      kind: labels.columns[0],
      object: labels.columns[1],
    },
    nodes: { ...nodes, parent: nodes.columns[0].map((back, i) => (back ? i - back : -1)), label: nodes.columns[1] },
    threads: { ...threads, event, name, pid, tid: distance.map((more, i) => pid[i] + more) },
    sums: { ...sums, place: positions(sums.columns[0]), idle: sums.columns[1] },
    kept: { ...kept, cell: positions(kept.columns[0]), thread: kept.columns[1], node: kept.columns[2] },
    isLost,
  };
}

const { labels, nodes, threads, sums, kept, isLost } = decodeTables();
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

/** @param {Area | null} area */
function cellsIn(area) {
  const isIn = new Uint8Array(cellCount).fill(area ? 0 : 1);
  for (let row = area?.firstRow ?? 0; area && row <= area.lastRow; row++)
    isIn.fill(1, row * description.columns + area.firstColumn, row * description.columns + area.lastColumn + 1);
  return isIn;
}

/** @param {Choice} choice */
function threadsIn({ event, task }) {
  const isIn = new Uint8Array(threads.count + 1).fill(task ? 0 : 1);
  for (let i = 0; task && i < threads.count; i++)
    isIn[i] = +(
      threads.event[i] === event &&
      threads.pid[i] === task.pid &&
      (task.tid ?? threads.tid[i]) === threads.tid[i]
    );
  return isIn;
}

/** The period in each cell, of the chosen event and task. Idling is not heat. @param {Choice} choice */
function heatOf(choice) {
  const heat = new Float64Array(cellCount);
  const isChosen = threadsIn(choice);
  if (description.hasSums && !choice.task) {
    for (let i = 0; i < sums.count; i++)
      if (Math.floor(sums.place[i] / cellCount) === choice.event)
        heat[sums.place[i] % cellCount] = sums.period[i] * (1 - sums.idle[i] / 100);
    return heat;
  }
  for (let i = 0; !choice.task && i < threads.count; i++) if (threads.pid[i] === 0) isChosen[i] = 0;
  for (let i = 0; i < kept.count; i++)
    if (isChosen[kept.thread[i]] && tree.event[kept.node[i]] === choice.event)
      heat[kept.cell[i]] += kept.period[i] * description.oneIn;
  return heat;
}

/** The exact total of a selection whose samples are thinned, if the sums tell it. @param {Choice} choice */
function exactTotal(choice) {
  if (!description.hasSums || (choice.area && choice.task)) return null;
  const total = { samples: 0, period: 0 };
  const table = choice.area ? sums : threads;
  const isIn = choice.area ? cellsIn(choice.area) : threadsIn(choice);
  const first = choice.event * cellCount;
  for (let i = 0; i < table.count; i++) {
    const index = choice.area ? sums.place[i] - first : i;
    if (index < 0 || index >= isIn.length || !isIn[index]) continue;
    total.samples += table.samples[i];
    total.period += table.period[i];
  }
  return total;
}

/** Each node's own and total weight in a selection. @param {Choice} choice */
function weigh(choice) {
  const isWhole = !choice.area && !choice.task;
  const selfSamples = nodes.samples.map((samples, i) => (isWhole && tree.event[i] === choice.event ? samples : 0));
  const selfPeriod = nodes.period.map((period, i) => (isWhole && tree.event[i] === choice.event ? period : 0));
  const seen = { samples: 0, period: 0 };
  const isInArea = cellsIn(choice.area);
  const isChosen = threadsIn(choice);
  for (let i = 0; !isWhole && i < kept.count; i++) {
    const node = kept.node[i];
    if (!isInArea[kept.cell[i]] || !isChosen[kept.thread[i]] || tree.event[node] !== choice.event) continue;
    selfSamples[node] += kept.samples[i];
    selfPeriod[node] += kept.period[i];
    seen.samples += kept.samples[i];
    seen.period += kept.period[i];
  }
  const isEstimate = !isWhole && description.oneIn > 1;
  const exact = isWhole ? description.events[choice.event] : isEstimate ? exactTotal(choice) : seen;
  const total = exact ?? { samples: seen.samples * description.oneIn, period: seen.period * description.oneIn };
  for (let i = 0; isEstimate && seen.samples && i < nodes.count; i++) {
    selfSamples[i] *= total.samples / seen.samples;
    selfPeriod[i] *= total.period / (seen.period || 1);
  }
  const samples = selfSamples.slice();
  const period = selfPeriod.slice();
  for (let i = nodes.count - 1; i >= 0; i--) {
    if (nodes.parent[i] < 0) continue;
    samples[nodes.parent[i]] += samples[i];
    period[nodes.parent[i]] += period[i];
  }
  return {
    event: choice.event,
    selfSamples,
    selfPeriod,
    samples,
    period,
    total,
    isEstimate,
    hasExactTotal: !!exact,
    seen: seen.samples,
  };
}

/** By function. As in a report, the samples of inlined code are those of the function that holds it. @param {Weights} weights */
function weighFunctions(weights) {
  const [self, samples, total] = [0, 0, 0].map(() => new Float64Array(functions.count));
  for (let i = 0; i < nodes.count; i++) {
    if (!weights.samples[i] || nodes.parent[i] < 0) continue;
    if (tree.isOutermost[i]) total[tree.functionOf[i]] += weights.period[i];
    let holder = i;
    while (labels.kind[nodes.label[holder]] === INLINED) holder = nodes.parent[holder];
    self[tree.functionOf[holder]] += weights.selfPeriod[i];
    samples[tree.functionOf[holder]] += weights.selfSamples[i];
  }
  return { self, samples, total };
}

/** The period of each call to and from a function. Recursion counts once. @param {Weights} weights @param {number} chosen */
function weighCalls(weights, chosen) {
  /** @type {Map<number, number>[]} */
  const [callers, callees] = [new Map(), new Map()];
  for (let i = 0; i < nodes.count; i++) {
    const parent = nodes.parent[i];
    const [from, to] = [tree.functionOf[parent], tree.functionOf[i]];
    if (parent < 0 || from < 0 || (from !== chosen && to !== chosen) || !weights.samples[i]) continue;
    let same = tree.isOutermost[i] ? -1 : parent;
    while (same >= 0 && (tree.functionOf[same] !== to || tree.functionOf[nodes.parent[same]] !== from))
      same = nodes.parent[same];
    if (same >= 0) continue;
    if (to === chosen) callers.set(from, (callers.get(from) ?? 0) + weights.period[i]);
    if (from === chosen) callees.set(to, (callees.get(to) ?? 0) + weights.period[i]);
  }
  return { callers, callees };
}

/** The period of the stacks that hold a matching label. @param {Weights} weights @param {Uint8Array} matches */
function weighMatches(weights, matches) {
  const isUnder = new Uint8Array(nodes.count);
  let period = 0;
  for (let i = 0; i < nodes.count; i++) {
    if (nodes.parent[i] < 0) continue;
    isUnder[i] = isUnder[nodes.parent[i]] || matches[nodes.label[i]];
    if (isUnder[i]) period += weights.selfPeriod[i];
  }
  return period;
}

const counts = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
/** @param {number} part @param {number} whole */
const formatShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
/** @param {number} ns */
const formatTime = (ns) => (ns >= 1e9 ? `${(ns / 1e9).toFixed(2)} s` : `${Number((ns / 1e6).toPrecision(3))} ms`);
/** @param {number} event @param {number} period */
const formatPeriod = (event, period) =>
  description.events[event].isTime ? formatTime(period) : `${counts.format(period)} events`;
