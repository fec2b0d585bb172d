// The controls, and the selection that all the views share.

(() => {
  const MAX_TASKS = 200;
  const events = /** @type {HTMLSelectElement} */ (byId("event"));
  const tasks = /** @type {HTMLSelectElement} */ (byId("tasks"));
  const taskFilter = /** @type {HTMLInputElement} */ (byId("task-filter"));
  const search = /** @type {HTMLInputElement} */ (byId("search"));

  /** @type {Choice} */
  const choice = {
    event: Math.max(
      0,
      description.events.findIndex(({ samples }) => samples),
    ),
    area: null,
    task: null,
  };
  const table = new FunctionTable();
  const graph = new FlameGraph((chosen) => table.choose(chosen));
  const heat = new HeatMap((area) => {
    choice.area = area;
    redraw();
  });

  /** @param {Weights} weights */
  function describeSelection({ total, isEstimate, hasExactTotal, seen }) {
    const { area, task, event } = choice;
    const parts = [
      `${formatPeriod(event, total.period)}, ${formatShare(total.period, description.events[event].period)} of all`,
    ];
    if (task) parts.push(task.tid === null ? `--pid ${task.pid}` : `--tid ${task.tid}`);
    if (area) parts.push(describeCpus(area.firstRow, area.lastRow), describeTimes(area.firstColumn, area.lastColumn));
    if (isEstimate) parts.push(`shares are estimated from ${counts.format(seen)} of them`);
    byId("selected").textContent = `${hasExactTotal ? "" : "About "}${counts.format(total.samples)} samples`;
    byId("scope").textContent = parts.join(" \u00b7 ");
    byId("clear").hidden = !area && !task;
  }

  function describeMatches() {
    const { weights, matches } = graph;
    byId("matched").textContent =
      weights && matches ? `Matched: ${formatShare(weighMatches(weights, matches), weights.total.period)}` : "";
  }

  function redraw() {
    const start = performance.now();
    const weights = weigh(choice);
    graph.load(weights);
    table.load(weights);
    describeSelection(weights);
    describeMatches();
    performance.measure("redraw", { start });
  }

  /** The processes, the busiest first, each followed by its threads if it has several. */
  function listTasks() {
    /** @typedef {{name: string, period: number}} Entry */
    /** @type {Map<number, Entry & {threads: Map<number, Entry>}>} */
    const processes = new Map();
    const wanted = taskFilter.value.trim().toLowerCase();
    const isWanted = threadNames.map((name) => name.toLowerCase().includes(wanted));
    /** @type {Set<number>} */
    const found = new Set();
    for (let i = 0; i < threads.count; i++) {
      if (threads.event[i] !== choice.event) continue;
      const [pid, tid, name] = [threads.pid[i], threads.tid[i], threadNames[threads.name[i]]];
      const process = processes.get(pid) ?? { name, period: 0, threads: new Map() };
      const thread = process.threads.get(tid) ?? { name, period: 0 };
      processes.set(pid, process);
      process.threads.set(tid, thread);
      process.period += threads.period[i];
      thread.period += threads.period[i];
      if (tid === pid) process.name = thread.name;
      if (isWanted[threads.name[i]] || `${pid}` === wanted || `${tid}` === wanted) found.add(pid);
    }
    /** @param {[number, Entry]} a @param {[number, Entry]} b */
    const busiestFirst = (a, b) => b[1].period - a[1].period;
    // With a filter on functions, the threads' sums are of all their samples, and so say nothing.
    const whole = [...processes.values()].reduce((sum, { period }) => sum + period, 0);
    const share = (/** @type {number} */ period) =>
      whole > description.events[choice.event].period
        ? ""
        : formatShare(period, description.events[choice.event].period);
    const options = [new Option("All", "")];
    for (const [pid, process] of [...processes].filter(([pid]) => found.has(pid)).sort(busiestFirst)) {
      if (options.length >= MAX_TASKS) break;
      options.push(new Option(`${share(process.period)} ${process.name} (${pid})`, `${pid}`));
      const own = [...process.threads].filter(
        ([tid, { name }]) =>
          `${pid}` === wanted || `${tid}` === wanted || `${process.name} ${name}`.toLowerCase().includes(wanted),
      );
      for (const [tid, { name, period }] of process.threads.size > 1
        ? own.sort(busiestFirst).slice(0, MAX_TASKS / 4)
        : [])
        options.push(new Option(`\u2003${share(period)} ${name} (${tid})`, `${pid} ${tid}`));
    }
    tasks.replaceChildren(...options);
    tasks.value = choice.task ? `${choice.task.pid} ${choice.task.tid ?? ""}`.trim() : "";
  }

  function reload() {
    heat.load(choice);
    redraw();
  }

  function clear() {
    choice.area = choice.task = heat.anchor = null;
    tasks.value = "";
    reload();
  }

  /** A name matches if it holds the text, or else matches it as a regular expression. */
  function findMatches() {
    const text = search.value;
    let expression = /$^/;
    try {
      expression = new RegExp(text, "i");
    } catch {
      // "operator[" is only text.
    }
    graph.matches = table.matches = text
      ? Uint8Array.from(labels.name, (name) => +(name.includes(text) || expression.test(name)))
      : null;
    graph.draw();
    table.draw();
    describeMatches();
  }

  /** @param {string} id @param {(string | false)[]} lines */
  function showLines(id, lines) {
    for (const line of lines) if (line) byId(id).appendChild(document.createElement("li")).textContent = line;
  }

  function showTrust() {
    const { warnings, oneIn, rareSamples, leastSamples, threadsLeftOut } = description;
    const all = description.events.reduce((sum, { samples }) => sum + samples, 0);
    byId("title").textContent = document.title;
    byId("summary").textContent = description.summary;
    byId("verdict").textContent = `${warnings.length ? "" : "No warnings. "}What was recorded, and how far to trust it`;
    showLines(
      "warnings",
      warnings.map((warning) => `Warning: ${warning}`),
    );
    showLines("notes", [
      description.isFiltered && "Only the samples that passed the command's filters are here.",
      oneIn > 1 &&
        `Coarsened: the whole is exact, but the stacks of a selection are estimated from 1 sample in ${oneIn}. ` +
          "For an exact one, give dotperf html its --time, --cpu or --pid.",
      rareSamples > 0 &&
        `Coarsened: call paths with under ${counts.format(leastSamples)} samples are cut to [rare calls]. ` +
          `They hold ${formatShare(rareSamples, all)} of all.`,
      threadsLeftOut > 0 &&
        `Coarsened: the ${counts.format(threadsLeftOut)} least busy threads are counted, but cannot be picked.`,
    ]);
  }

  for (const [number, { name, samples }] of description.events.entries())
    if (samples || number === choice.event) events.add(new Option(name, `${number}`));
  events.addEventListener("change", () => {
    choice.event = Number(events.value);
    listTasks();
    reload();
  });
  tasks.addEventListener("change", () => {
    const [pid, tid = null] = tasks.value.split(" ").map(Number);
    choice.task = tasks.value ? { pid, tid } : null;
    reload();
  });
  taskFilter.addEventListener("input", listTasks);
  search.addEventListener("input", findMatches);
  byId("clear").addEventListener("click", clear);
  byId("theme").addEventListener("click", () => {
    document.documentElement.classList.toggle("dark");
    heat.paint();
    graph.draw();
  });
  window.addEventListener("resize", () => {
    heat.draw();
    graph.zoom(graph.zoomed);
  });
  window.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement) return;
    if (event.key === "/") {
      event.preventDefault();
      search.focus();
    } else if (event.key === "Escape" && graph.zoomed >= 0) {
      graph.zoom(-1);
    } else if (event.key === "Escape") {
      clear();
    }
  });

  document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  showTrust();
  listTasks();
  reload();
})();
