// The table of functions, and the callers and callees of the one that is chosen.

class FunctionTable {
  static MAX_ROWS = 100;

  constructor() {
    /** @type {Weights | null} */
    this.weights = null;
    this.sums = { self: new Float64Array(), samples: new Float64Array(), total: new Float64Array() };
    /** @type {Uint8Array | null} by label */
    this.matches = null;
    this.key = "self";
    this.isReversed = false;
    this.chosen = -1;
    this.headings = [...byId("functions").querySelectorAll("th")];
    for (const heading of this.headings) {
      heading.addEventListener("click", () => {
        this.isReversed = heading.dataset.key === this.key && !this.isReversed;
        this.key = heading.dataset.key ?? "";
        this.draw();
      });
    }
  }

  /** @param {number} number */
  static nameOf(number) {
    const label = functions.label[number];
    return labels.name[label] + (labels.kind[label] === INLINED ? " (inlined)" : "");
  }

  /** @param {number} number */
  static objectOf(number) {
    return objectNames[labels.object[functions.label[number]]];
  }

  /** @param {Weights} weights */
  load(weights) {
    this.weights = weights;
    this.sums = weighFunctions(weights);
    this.draw();
  }

  /** @param {number} number @param {string[]} figures @param {string[]} more */
  makeRow(number, figures, more) {
    const row = document.createElement("tr");
    for (const figure of figures) Object.assign(row.insertCell(), { className: "number", textContent: figure });
    const name = FunctionTable.nameOf(number);
    Object.assign(row.insertCell(), { className: "name", textContent: name, title: name });
    for (const text of more) row.insertCell().textContent = text;
    row.dataset.function = String(number);
    row.tabIndex = -1;
    row.addEventListener("click", () => this.choose(number));
    row.addEventListener("keydown", (event) => {
      const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
      if (event.key === "Enter") this.choose(number);
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.focus();
    });
    return row;
  }

  /** @param {Element} body @param {HTMLElement[]} rows */
  static fill(body, rows) {
    if (rows.length) rows[0].tabIndex = 0;
    body.replaceChildren(...rows);
  }

  /** @returns {(a: number, b: number) => number} */
  order() {
    const { self, samples, total } = this.sums;
    const figures = { self, samples, total }[this.key];
    const textOf = this.key === "name" ? FunctionTable.nameOf : FunctionTable.objectOf;
    const sign = this.isReversed ? -1 : 1;
    return (a, b) =>
      sign * (figures ? figures[b] - figures[a] : +(textOf(a) > textOf(b)) - +(textOf(a) < textOf(b))) ||
      total[b] - total[a] ||
      a - b;
  }

  draw() {
    const { self, samples, total } = this.sums;
    const whole = this.weights?.total.period ?? 0;
    const listed = [...functions.label.keys()].filter((number) => {
      const label = functions.label[number];
      return total[number] && labels.kind[label] !== ROOT && (this.matches?.[label] ?? true);
    });
    const shown = listed.sort(this.order()).slice(0, FunctionTable.MAX_ROWS);
    const rows = shown.map((number) =>
      this.makeRow(
        number,
        [formatShare(self[number], whole), counts.format(samples[number]), formatShare(total[number], whole)],
        [FunctionTable.objectOf(number)],
      ),
    );
    FunctionTable.fill(/** @type {HTMLTableElement} */ (byId("functions")).tBodies[0], rows);
    byId("listed").textContent =
      shown.length < listed.length ? `${shown.length} of ${counts.format(listed.length)}; search for others` : "";
    const isDescending = ["name", "object"].includes(this.key) === this.isReversed;
    for (const heading of this.headings)
      heading.setAttribute(
        "aria-sort",
        heading.dataset.key !== this.key ? "none" : isDescending ? "descending" : "ascending",
      );
    this.choose(total[this.chosen] ? this.chosen : (shown[0] ?? -1));
  }

  /** @param {number} number of a function, or -1 */
  choose(number) {
    const { weights } = this;
    if (!weights) return;
    const hadFocus = byId("relatives").contains(document.activeElement);
    this.chosen = number;
    for (const row of byId("functions").querySelectorAll("tr"))
      row.classList.toggle("chosen", row.dataset.function === String(number));
    byId("chosen").textContent = number < 0 ? "" : FunctionTable.nameOf(number);
    for (const [id, calls] of Object.entries(weighCalls(weights, number))) {
      const heaviest = [...calls].sort((a, b) => b[1] - a[1]).slice(0, FunctionTable.MAX_ROWS / 2);
      FunctionTable.fill(
        byId(id),
        heaviest.map(([other, period]) => this.makeRow(other, [formatShare(period, weights.total.period)], [])),
      );
    }
    if (hadFocus) byId("relatives").querySelector("tr")?.focus();
  }
}
