// The list of processes, the busiest first, each followed by its threads if it has several.

/** @param {Task} task */
function formatTask({ pid, tid }) {
  const own = threads.tid.findIndex((each, i) => threads.pid[i] === pid && each === (tid ?? pid));
  const number = own < 0 && tid === null ? threads.pid.indexOf(pid) : own;
  const name = threadNames[threads.name[number]] ?? tracks.find((track) => track.tid === (tid ?? pid))?.name ?? "";
  return `${tid === null ? "process" : "thread"} ${name} (${tid ?? pid})`;
}

class TaskList {
  static MAX_PROCESSES = 200;
  static MAX_THREADS = 50;
  static MAX_LINES = 600;

  constructor() {
    this.list = /** @type {HTMLSelectElement} */ (byId("tasks"));
    this.filter = /** @type {HTMLInputElement} */ (byId("task-filter"));
    this.filter.addEventListener("input", () => this.load());
    this.list.addEventListener("change", () => {
      const [pid, tid = null] = this.list.value.split(" ").map(Number);
      changeView({ task: this.list.value ? { pid, tid } : null });
    });
    watchView(["event"], () => this.load());
    watchView(["task"], () => this.mark());
  }

  /** Of the shown event. A thread has the name under which it had the most samples. */
  static processes() {
    /** @typedef {{id: number, name: string, period: number}} Entry */
    /** @type {Map<number, Entry & {threads: Map<number, Entry>, names: string}>} */
    const processes = new Map();
    for (let i = 0; i < threads.count; i++) {
      if (threads.event[i] !== view.event) continue;
      const [pid, tid, name] = [threads.pid[i], threads.tid[i], threadNames[threads.name[i]]];
      const process = processes.get(pid) ?? { id: pid, name, period: 0, threads: new Map(), names: "" };
      const thread = process.threads.get(tid) ?? { id: tid, name, period: 0 };
      processes.set(pid, process);
      process.threads.set(tid, thread);
      process.period += threads.period[i];
      process.names += `${name}\n`;
      thread.period += threads.period[i];
      if (tid === pid) process.name = thread.name;
    }
    return [...processes.values()];
  }

  load() {
    const { MAX_PROCESSES, MAX_THREADS, MAX_LINES } = TaskList;
    const wanted = this.filter.value.trim().toLowerCase();
    const { period: whole, hasThreadSums } = description.events[view.event];
    /** @param {{id: number, name: string, period: number}} entry */
    const line = ({ id, name, period }) => `${hasThreadSums ? formatShare(period, whole) : ""} ${name} (${id})`;
    const isWanted = (/** @type {number} */ id, /** @type {string} */ names) =>
      `${id}` === wanted || names.toLowerCase().includes(wanted);
    const remark = (/** @type {string} */ text) => Object.assign(new Option(text, "more"), { disabled: true });
    const found = TaskList.processes()
      .filter((process) => isWanted(process.id, process.names) || process.threads.has(Number(wanted)))
      .sort((a, b) => b.period - a.period);
    const options = [new Option("All", "")];
    let listed = 0;
    for (; listed < Math.min(found.length, MAX_PROCESSES) && options.length < MAX_LINES; listed++) {
      const process = found[listed];
      options.push(new Option(line(process), `${process.id}`));
      if (process.threads.size < 2) continue;
      const own = [...process.threads.values()]
        .filter(({ id, name }) => isWanted(process.id, process.name) || isWanted(id, name))
        .sort((a, b) => b.period - a.period);
      for (const thread of own.slice(0, MAX_THREADS))
        options.push(new Option(`\u2003${line(thread)}`, `${process.id} ${thread.id}`));
      if (own.length > MAX_THREADS)
        options.push(remark(`\u2003and ${formatCount(own.length - MAX_THREADS, "more thread")}`));
    }
    byId("task-count").textContent =
      listed < found.length ? `${listed} of ${counts.format(found.length)} listed` : found.length ? "" : "none found";
    this.list.replaceChildren(...options);
    this.mark();
  }

  mark() {
    const { task } = view;
    this.list.value = task ? `${task.pid} ${task.tid ?? ""}`.trim() : "";
    if (task && this.list.selectedIndex < 0 && task.tid === task.pid) this.list.value = `${task.pid}`;
  }
}
