// What is selected and how it is looked at: one object, which is also spelt as the URL's fragment and as a command.

/**
 * @typedef {object} Look
 * @property {Span} shownSpan
 * @property {Rows} shownRows
 * @property {string} query
 * @property {number} chosen a function, or -1 for the table's first
 * @property {number} zoomed a node, or -1
 * @property {string} sort a column of the table, with "-" before it if reversed; or ""
 * @property {string} order of the tracks
 * @property {string} theme "light", "dark", or "" for the system's
 *
 * @typedef {Choice & Look} View
 */

const NO_SELECTION = { span: null, rows: null, task: null };
const NO_ZOOM = { shownSpan: ALL_TIME, shownRows: ALL_ROWS };
const LEAST_SHOWN_NS = Math.min(ALL_TIME.until, 32 * description.tickNs);
const FIRST_EVENT = Math.max(
  0,
  description.events.findIndex(({ samples, isCompared }) => (description.old ? isCompared : samples)),
);

/** Whatever is absent or makes no sense gets its default. @param {string} fragment @returns {View} */
function viewOf(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  /** @param {string} key */
  const numbers = (key) =>
    /^-?\d+(_\d+)?$/.test(fields.get(key) ?? "") ? `${fields.get(key)}`.split("_").map(Number) : [];
  /** @param {string} key */
  function span(key) {
    const [from, until] = numbers(key).map((ticks) => ticks * description.tickNs);
    return from >= 0 && from < until && until <= ALL_TIME.until ? { from, until } : null;
  }
  /** @param {string} key */
  function rows(key) {
    const [first, last] = numbers(key);
    return first >= 0 && first <= last && last <= ALL_ROWS.last ? { first, last } : null;
  }
  const named = findEvent(fields.get("event") ?? "");
  const event = named < 0 ? FIRST_EVENT : named;
  const [[pid], [tid = null], [zoomed]] = ["pid", "tid", "zoom"].map(numbers);
  return {
    event,
    span: span("time"),
    rows: rows("rows"),
    task: pid === undefined ? null : { pid, tid },
    shownSpan: span("shown-time") ?? ALL_TIME,
    shownRows: rows("shown-rows") ?? ALL_ROWS,
    query: fields.get("search") ?? "",
    chosen: findFunction(fields.get("function"), fields.get("object")),
    zoomed: tree.event[zoomed] === event ? zoomed : -1,
    sort: fields.get("sort") ?? "",
    order: fields.get("order") === "start" ? "start" : "",
    theme: ["light", "dark"].find((theme) => theme === fields.get("theme")) ?? "",
  };
}

const view = viewOf(location.hash);

const isTimeZoomed = () => view.shownSpan.until - view.shownSpan.from < ALL_TIME.until;
const areRowsZoomed = () => view.shownRows.last - view.shownRows.first < ALL_ROWS.last;

function fragmentOfView() {
  const span = (/** @type {Span} */ { from, until }) => `${from / description.tickNs}_${until / description.tickNs}`;
  const rows = (/** @type {Rows} */ { first, last }) => `${first}_${last}`;
  const fields = {
    event: view.event !== FIRST_EVENT && description.events[view.event].name,
    time: view.span && span(view.span),
    rows: view.rows && rows(view.rows),
    pid: view.task?.pid,
    tid: view.task?.tid,
    "shown-time": isTimeZoomed() && span(view.shownSpan),
    "shown-rows": areRowsZoomed() && rows(view.shownRows),
    search: view.query,
    function: view.chosen >= 0 && labels.name[functions.label[view.chosen]],
    object: view.chosen >= 0 && objectOfFunction(view.chosen),
    zoom: view.zoomed >= 0 && view.zoomed,
    sort: view.sort,
    order: view.order,
    theme: view.theme,
  };
  const given = Object.entries(fields).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(given.map(([key, value]) => [key, `${value}`]))}`;
}

/** @type {{keys: (keyof View)[], act: () => void}[]} */
const watchers = [];

/**
 * Calls `act` when any of these changes. Watchers take turns in the order in which they came.
 * @param {(keyof View)[]} keys @param {() => void} act
 */
const watchView = (keys, act) => watchers.push({ keys, act });

/** @type {(keyof View)[]} */
const SELECTION = ["event", "span", "rows", "task"];

/** Browsers refuse to rewrite the address very often, as a wheel would have them do. */
const rememberView = (() => {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(null, "", fragmentOfView()), 150);
  };
})();

/** A new selection has other stacks, so it ends the flame graph's zoom. @param {Partial<View>} changes */
function changeView(changes) {
  const all = SELECTION.some((key) => key in changes) ? { zoomed: -1, ...changes } : changes;
  Object.assign(view, all);
  for (const { keys, act } of watchers) if (keys.some((key) => key in all)) act();
  rememberView();
}

/** The nearest that can be shown to a span that begins at `from`. @param {number} from @param {number} length */
function fitSpan(from, length) {
  const onTicks = (/** @type {number} */ ns) => Math.round(ns / description.tickNs) * description.tickNs;
  const fitted = onTicks(clampTo(length, LEAST_SHOWN_NS, ALL_TIME.until));
  const start = onTicks(clampTo(from, 0, ALL_TIME.until - fitted));
  return { from: start, until: start + fitted };
}

/** @param {number} first @param {number} count */
function fitRows(first, count) {
  const fitted = Math.min(Math.max(1, Math.round(count)), ALL_ROWS.last + 1);
  const start = clampTo(Math.round(first), 0, ALL_ROWS.last + 1 - fitted);
  return { first: start, last: start + fitted - 1 };
}

function zoomToSelection() {
  const { span, rows } = view;
  changeView({
    shownSpan: span ? fitSpan(span.from, span.until - span.from) : view.shownSpan,
    shownRows: rows ?? view.shownRows,
  });
}

/** The value of --time: the selected span, within the ranges that the page was written with. */
function timeOption() {
  const [start, second] = [BigInt(description.startNs), 1000000000n];
  const seconds = (/** @type {bigint} */ ns) => `${ns / second}.${`${ns % second}`.padStart(9, "0")}`;
  let ranges = description.times.map((range) => range.map(BigInt));
  if (view.span) {
    const [from, to] = [start + BigInt(view.span.from), start + BigInt(view.span.until) - 1n];
    const inside = ranges.map(([a, b]) => [a > from ? a : from, b < to ? b : to]).filter(([a, b]) => a <= b);
    ranges = inside.length ? inside : [[from, to]];
  }
  return ranges.map(([from, to]) => `${seconds(from)},${to < 2n ** 63n ? seconds(to) : ""}`).join(" ");
}

/** The command that gives the selection's totals, or else why there is none. */
function commandOfSelection() {
  const { span, rows, task } = view;
  const { name, isInterval } = description.events[view.event];
  if (span && !description.hasTimes) return "# This recording has no times, so report cannot select a part of it.";
  if (rows && description.cpus[rows.first][0] < 0) return "# report cannot select the samples that have no CPU.";
  // For the critical path, --tid would choose another end.
  const isThreadOnPath = name === "critical-path" && task && task.tid !== null;
  const time = timeOption();
  const own = Object.entries({
    event: !name.includes(",") && name,
    pid: task && (task.tid === null || isThreadOnPath) && `${task.pid}`,
    tid: task && task.tid !== null && !isThreadOnPath && `${task.tid}`,
    cpu: rows && listCpus(rows),
    time,
  }).filter(([, value]) => value);
  const words = description.arguments
    .filter((argument) => argument !== "--clip" && !own.some(([option]) => argument.startsWith(`--${option}=`)))
    .concat(own.map(([option, value]) => `--${option}=${value}`))
    .concat(time && isInterval ? ["--clip"] : [], isThreadOnPath ? ["--sort=tid"] : []);
  const quoted = words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return `dotperf report ${quoted.join(" ")}${isThreadOnPath ? ` # the row of ${task.tid}` : ""}`;
}
