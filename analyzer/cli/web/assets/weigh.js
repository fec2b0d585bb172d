// What a selection of the recording adds up to. Nothing here draws.

/**
 * @typedef {{from: number, until: number}} Span of time, without its end
 * @typedef {{first: number, last: number}} Rows
 * @typedef {{pid: number, tid: number | null}} Task
 * @typedef {{event: number, span: Span | null, rows: Rows | null, task: Task | null}} Choice
 * @typedef {{samples: number, period: number}} Weight
 * @typedef {ReturnType<typeof growTree>} TreeWeights
 * @typedef {ReturnType<typeof weigh>} Weights
 */

const ALL_TIME = { from: 0, until: description.columns * description.columnNs };
const ALL_ROWS = { first: 0, last: description.cpus.length - 1 };

/** @param {ArrayLike<number>} values */
function sumOf(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  return sum;
}

/** @param {Task | null} task @param {number} pid @param {number} tid */
const isOfTask = (task, pid, tid) => !task || (task.pid === pid && (task.tid ?? tid) === tid);

/** The last stands for the threads that are not listed. @param {Task | null} task */
function threadsIn(task) {
  const isIn = new Uint8Array(threads.count + 1).fill(task ? 0 : 1);
  for (let i = 0; task && i < threads.count; i++) isIn[i] = +isOfTask(task, threads.pid[i], threads.tid[i]);
  return isIn;
}

/** The chance that a sample had of being in the table. @param {number} period @param {number} threshold */
const chanceOf = (period, threshold) => (period >= threshold ? 1 : Math.max(period, 1) / threshold);

/** Adds a stretch of time to the cells that it covers, which begin at `from`. Call settle() at the end. */
class Spreader {
  /** @param {number} lines @param {number} columns @param {number} from @param {number} cellNs */
  constructor(lines, columns, from, cellNs) {
    this.columns = columns;
    this.from = from;
    this.cellNs = cellNs;
    this.cells = new Float64Array(lines * columns);
    this.steps = new Float64Array(lines * columns);
  }

  /** @param {number} line @param {number} from @param {number} until @param {number} density for each nanosecond */
  add(line, from, until, density) {
    const left = Math.max(0, (from - this.from) / this.cellNs);
    const right = Math.min(this.columns, (until - this.from) / this.cellNs);
    if (right <= left) return;
    const [first, last] = [Math.floor(left), Math.ceil(right) - 1];
    const [at, whole] = [line * this.columns, density * this.cellNs];
    this.cells[at + first] += (Math.min(right, first + 1) - left) * whole;
    if (last === first) return;
    this.cells[at + last] += (right - last) * whole;
    this.steps[at + first + 1] += whole;
    this.steps[at + last] -= whole;
  }

  settle() {
    for (let at = 0, level = 0; at < this.cells.length; at++) {
      level = at % this.columns ? level + this.steps[at] : 0;
      if (level > 1e-3) this.cells[at] += level;
    }
    return this.cells;
  }
}

/**
 * The period in each cell of a grid with all rows, of the chosen event and task. Idling is not heat.
 * @param {Choice} choice @param {number} from @param {number} cellNs @param {number} columns
 */
function heatOf({ event, task }, from, cellNs, columns) {
  const { hasSums, isInterval, threshold } = description.events[event];
  const grid = new Spreader(description.cpus.length, columns, from, cellNs);
  /** @param {number} row @param {number} time @param {number} period */
  function addPoint(row, time, period) {
    const column = Math.floor((time - from) / cellNs);
    if (column >= 0 && column < columns) grid.cells[row * columns + column] += period;
  }
  if (hasSums && !task && cellNs >= description.columnNs) {
    for (let i = 0; i < sums.count; i++) {
      const cell = sums.place[i] - event * cellCount;
      if (cell < 0 || cell >= cellCount) continue;
      const time = (cell % description.columns) * description.columnNs;
      addPoint(Math.floor(cell / description.columns), time, sums.period[i] * (1 - sums.idle[i] / 100));
    }
    return { heat: grid.cells, isEstimate: false };
  }
  const isChosen = threadsIn(task);
  for (let i = 0; !task && i < threads.count; i++) if (threads.pid[i] === 0) isChosen[i] = 0;
  const { count, time, row, thread, period } = keptSamples[event];
  for (let i = 0; i < count; i++) {
    if (!isChosen[thread[i]]) continue;
    const scale = 1 / chanceOf(period[i], threshold);
    if (isInterval) grid.add(row[i], time[i], time[i] + period[i], scale);
    else addPoint(row[i], time[i], period[i] * scale);
  }
  return { heat: grid.settle(), isEstimate: threshold > 0 };
}

/** Whether samples were lost in a selection's part of the map. @param {Choice} choice */
function hasLoss({ span, rows }) {
  const { columns, columnNs } = description;
  const [{ from, until }, { first, last }] = [span ?? ALL_TIME, rows ?? ALL_ROWS];
  for (let at = first * columns; at <= last * columns; at += columns)
    if (isLost.subarray(at + Math.floor(from / columnNs), at + Math.ceil(until / columnNs)).includes(1)) return true;
  return false;
}

/** The total of a selection whose samples are thinned, if the sums tell it. @param {Choice} choice */
function exactTotal(choice) {
  const { event, span, rows, task } = choice;
  const { hasSums, hasThreadSums } = description.events[event];
  const isOnColumns = !span || !(span.from % description.columnNs || span.until % description.columnNs);
  if (task ? span || rows || !hasThreadSums : !hasSums || !isOnColumns) return null;
  const total = { samples: 0, period: 0 };
  const table = task ? threads : sums;
  const { columns, columnNs } = description;
  const [{ from, until }, { first, last }] = [span ?? ALL_TIME, rows ?? ALL_ROWS];
  const [firstPlace, endPlace] = [first, last + 1].map((row) => event * cellCount + row * columns);
  for (let i = 0; i < table.count; i++) {
    if (task) {
      if (threads.event[i] !== event || !isOfTask(task, threads.pid[i], threads.tid[i])) continue;
    } else {
      const time = (sums.place[i] % columns) * columnNs;
      if (sums.place[i] < firstPlace || sums.place[i] >= endPlace || time < from || time >= until) continue;
    }
    total.samples += table.samples[i];
    total.period += table.period[i];
  }
  return total;
}

/** Each node's total weight, from its own. @param {Float64Array} selfSamples @param {Float64Array} selfPeriod */
function growTree(selfSamples, selfPeriod) {
  const [samples, period] = [selfSamples.slice(), selfPeriod.slice()];
  const { parent } = nodes;
  for (let i = nodes.count - 1; i >= 0; i--) {
    if (!samples[i] || parent[i] < 0) continue;
    samples[parent[i]] += samples[i];
    period[parent[i]] += period[i];
  }
  return { selfSamples, selfPeriod, samples, period };
}

/** @param {number} event @param {{samples: Float64Array, period: Float64Array}} own by node */
function weighWhole(event, own) {
  const ofEvent = (/** @type {Float64Array} */ column) =>
    column.map((value, i) => (tree.event[i] === event ? value : 0));
  const grown = growTree(ofEvent(own.samples), ofEvent(own.period));
  const root = tree.rootOf[event];
  return { ...grown, total: { samples: grown.samples[root] ?? 0, period: grown.period[root] ?? 0 } };
}

/**
 * The table's samples in a selection, by node: those that were sure to be kept, and those that were lucky and stand
 * for others too. An interval counts for its part inside. `variance` is that of the period's estimate.
 * @param {Choice} choice
 */
function collectSamples({ event, span, rows, task }) {
  const { isInterval, threshold } = description.events[event];
  const { count, time, row, thread, node, period } = keptSamples[event];
  const [{ from, until }, { first, last }] = [span ?? ALL_TIME, rows ?? ALL_ROWS];
  const [sure, lucky] = [0, 0].map(() => ({
    samples: new Float64Array(nodes.count),
    period: new Float64Array(nodes.count),
  }));
  const isChosen = threadsIn(task);
  let seen = 0;
  let variance = 0;
  for (let i = 0; i < count && time[i] < until; i++) {
    const end = isInterval ? time[i] + period[i] : time[i];
    if ((time[i] < from && end <= from) || row[i] < first || row[i] > last || !isChosen[thread[i]]) continue;
    const chance = chanceOf(period[i], threshold);
    const weight = (isInterval ? Math.min(end, until) - Math.max(time[i], from) : period[i]) / chance;
    const group = chance < 1 ? lucky : sure;
    group.samples[node[i]] += 1 / chance;
    group.period[node[i]] += weight;
    variance += (1 - chance) * weight * weight;
    seen++;
  }
  return { sure, lucky, seen, variance };
}

/** A selection's weights. The margins are two standard deviations, as parts of the total. @param {Choice} choice */
function weighPart(choice) {
  const { threshold } = description.events[choice.event];
  const { sure, lucky, seen, variance } = collectSamples(choice);
  const exact = threshold ? exactTotal(choice) : null;
  /** Makes the lucky ones add up to what the exact total leaves for them. @param {"samples" | "period"} key */
  function settle(key) {
    const [certain, guessed] = [sumOf(sure[key]), sumOf(lucky[key])];
    const total = exact?.[key] ?? certain + guessed;
    const scale = guessed ? (total - certain) / guessed : 0;
    const [sum, more] = [sure[key], lucky[key]];
    for (let i = 0; guessed && i < sum.length; i++) sum[i] += more[i] * scale;
    return { total, doubtful: total ? (total - certain) / total : 1 };
  }
  const [samples, period] = [settle("samples"), settle("period")];
  const spread = (2 * Math.sqrt(variance + threshold * threshold)) / (period.total || 1);
  return {
    ...growTree(sure.samples, sure.period),
    total: { samples: samples.total, period: period.total },
    estimate:
      threshold && exact?.samples !== seen
        ? {
            seen,
            totalMargin: exact ? 0 : spread,
            shareMargin: Math.min(exact ? period.doubtful : 1, spread * Math.max(0.5, 1 - period.doubtful)),
          }
        : null,
  };
}

/**
 * Whether most new stacks begin with a command and a function with which an old one does.
 * @param {TreeWeights & {total: Weight}} now @param {TreeWeights} old @param {number} event
 */
function stacksAreAlike(now, old, event) {
  let period = 0;
  for (let i = 0; i < nodes.count; i++)
    if (nodes.parent[nodes.parent[i]] === tree.rootOf[event] && old.samples[i]) period += now.period[i];
  return 2 * period >= now.total.period;
}

/** Only whole recordings are compared, as the old one has other times and threads. @param {Choice} choice */
function weigh(choice) {
  const { event, span, rows, task } = choice;
  if (span || rows || task) return { event, ...weighPart(choice), old: null };
  const now = weighWhole(event, nodes);
  const old = description.events[event].isCompared ? weighWhole(event, nodes.old) : null;
  return { event, ...now, estimate: null, old: old && { ...old, hasLikeStacks: stacksAreAlike(now, old, event) } };
}

/**
 * As compare_costs() in comparison.c: in percent, and whether it is within three standard deviations of sampling.
 * @param {Weights} weights @param {Weight} old @param {Weight} now
 */
function changeOf(weights, old, now, normalizes = description.normalizes) {
  const oldTotal = weights.old?.total ?? weights.total;
  const oldScale = oldTotal.period ? 100 / oldTotal.period : 0;
  const newScale = normalizes ? 100 / (weights.total.period || Infinity) : oldScale;
  /** @param {Weight} weight @param {Weight} total */
  const varianceOf = (weight, total) =>
    weight.samples ? weight.period ** 2 / weight.samples : (total.period / (total.samples || 1)) ** 2;
  const percent = now.period * newScale - old.period * oldScale;
  const variance = varianceOf(old, oldTotal) * oldScale ** 2 + varianceOf(now, weights.total) * newScale ** 2;
  const noise = description.events[weights.event].isExhaustive ? 0 : 3 * Math.sqrt(variance);
  return { percent, isNoise: Math.abs(percent) <= noise + 1e-9 };
}

/** By function. As in a report, the samples of inlined code are those of the function that holds it. @param {TreeWeights} weights */
function weighFunctions(weights) {
  const [self, samples, total, totalSamples] = [0, 0, 0, 0].map(() => new Float64Array(functions.count));
  for (let i = 0; i < nodes.count; i++) {
    if (!weights.samples[i] || nodes.parent[i] < 0) continue;
    if (tree.isOutermost[i]) {
      total[tree.functionOf[i]] += weights.period[i];
      totalSamples[tree.functionOf[i]] += weights.samples[i];
    }
    let holder = i;
    while (labels.kind[nodes.label[holder]] === INLINED) holder = nodes.parent[holder];
    self[tree.functionOf[holder]] += weights.selfPeriod[i];
    samples[tree.functionOf[holder]] += weights.selfSamples[i];
  }
  return { self, samples, total, totalSamples };
}

/** Not a process's name, with which the stacks begin. @param {number} number */
const isFunction = (number) => number >= 0 && labels.kind[functions.label[number]] !== ROOT;

/**
 * The first level of report's trees, so each stack counts once in each list: the caller of the function's innermost
 * frame, and the callee of its outermost. `entries` are the callers of the outermost. -1 is the end of a stack.
 * @param {TreeWeights} weights @param {number} chosen
 */
function weighCalls(weights, chosen) {
  /** @type {Map<number, number>[]} */
  const [callers, callees, entries] = [new Map(), new Map(), new Map()];
  /** @param {Map<number, number>} calls @param {number} other @param {number} period */
  function add(calls, other, period) {
    const key = isFunction(other) ? other : -1;
    if (period) calls.set(key, (calls.get(key) ?? 0) + period);
  }
  const innermost = new Int32Array(nodes.count).fill(-1);
  const asInnermost = new Float64Array(nodes.count);
  /** @type {number[]} */
  const own = [];
  for (let i = 0; i < nodes.count; i++) {
    const parent = nodes.parent[i];
    if (parent < 0 || !weights.samples[i]) continue;
    innermost[i] = tree.functionOf[i] === chosen ? own.push(i) && i : innermost[parent];
    if (innermost[i] >= 0) asInnermost[innermost[i]] += weights.selfPeriod[i];
    if (tree.functionOf[parent] === chosen && tree.isOutermost[parent])
      add(callees, tree.functionOf[i], weights.period[i]);
  }
  for (const node of own) {
    add(callers, tree.functionOf[nodes.parent[node]], asInnermost[node]);
    if (tree.isOutermost[node]) add(entries, tree.functionOf[nodes.parent[node]], weights.period[node]);
  }
  if (own.every((node) => tree.isOutermost[node])) entries.clear();
  return { callers, callees, entries };
}

/** The period of the stacks that hold a matching label. @param {TreeWeights} weights @param {Uint8Array} matches */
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
