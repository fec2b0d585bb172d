// The table of functions, and the callers, callees and source of the one that is chosen.

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {(number: number) => number | string} value to sort by: figures from the largest, texts from A
 * @property {(number: number) => HTMLElement} cell
 */

/** The columns for a selection, and which functions they have anything for. @param {Weights} weights */
function columnsOf(weights) {
  const now = weighFunctions(weights);
  const whole = weights.total.period;
  /** @param {string} key @param {string} heading @param {Float64Array} values @param {(value: number) => string} format @returns {Column} */
  const figures = (key, heading, values, format, hasBar = false) => ({
    key,
    heading,
    value: (number) => values[number],
    cell: (number) => withBar(makeElement("td", key, format(values[number])), hasBar ? values[number] / whole : 0),
  });
  /** @type {Column[]} */
  const names = [
    {
      key: "function",
      heading: "Function",
      value: nameOfFunction,
      cell: (number) => makeName("td", nameOfFunction(number)),
    },
    {
      key: "object",
      heading: "Object",
      value: objectOfFunction,
      cell: (number) => makeElement("td", "object", objectOfFunction(number)),
    },
  ];
  if (!weights.old) {
    const share = (/** @type {number} */ period) => formatShare(period, whole);
    const columns = [
      figures("self", "Self", now.self, share, true),
      figures("samples", "Samples", now.samples, counts.format),
      figures("total", "Total", now.total, share, true),
      ...names,
    ];
    return { columns, isPresent: (/** @type {number} */ number) => now.totalSamples[number] > 0, ties: now.total };
  }
  const old = weighFunctions(weights.old);
  /** @param {string} key @param {string} heading @param {"samples" | "totalSamples"} samples @param {"self" | "total"} period @returns {Column} */
  function changes(key, heading, samples, period) {
    const at = (/** @type {number} */ number) =>
      changeOf(
        weights,
        { samples: old[samples][number], period: old[period][number] },
        { samples: now[samples][number], period: now[period][number] },
      );
    const sizes = now.self.map((_, number) => Math.abs(at(number).percent));
    return {
      key,
      heading,
      value: (number) => sizes[number],
      cell: (number) => makeElement("td", `${key} ${toneOf(at(number))}`, formatChange(at(number))),
    };
  }
  const cost = (/** @type {number} */ total) => (/** @type {number} */ period) =>
    description.normalizes
      ? formatShare(period, total)
      : description.events[weights.event].isTime
        ? formatTime(period)
        : counts.format(period);
  const columns = [
    changes("change", "Change", "samples", "self"),
    figures("old", "Old", old.self, cost(weights.old.total.period)),
    figures("new", "New", now.self, cost(whole)),
    ...(weights.old.hasLikeStacks ? [changes("total-change", "With callees", "totalSamples", "total")] : []),
    ...names,
  ];
  return {
    columns,
    isPresent: (/** @type {number} */ number) => now.totalSamples[number] + old.totalSamples[number] > 0,
    ties: now.total,
  };
}

class FunctionTable {
  static FIRST_ROWS = 30;
  static MAX_CALLS = 30;

  constructor() {
    /** @type {Weights | null} */
    this.weights = null;
    /** @type {ReturnType<typeof columnsOf> | null} */
    this.contents = null;
    /** The first that is shown, which stands in until one is chosen. */
    this.first = -1;
    this.listed = NaN;
    /** Rows are most of the cost of drawing, so more come only when they are asked for. */
    this.limit = FunctionTable.FIRST_ROWS;
  }

  /** @param {number} number of a function, or -1 for a remark @param {HTMLElement[]} cells */
  static makeRow(number, cells) {
    const row = makeElement("tr", number < 0 ? "remark" : "", ...cells);
    if (number < 0) return row;
    row.dataset.function = String(number);
    row.tabIndex = -1;
    row.addEventListener("click", () => changeView({ chosen: number }));
    row.addEventListener("keydown", (event) => {
      const step = ({ ArrowUp: -1, ArrowDown: 1 }[event.key] ?? 0) * (event.ctrlKey ? 10 : 1);
      const rows = /** @type {HTMLElement[]} */ ([...(row.parentElement?.querySelectorAll("[data-function]") ?? [])]);
      if (event.key === "Enter") changeView({ chosen: number });
      if (!step) return;
      event.preventDefault();
      rows[clampTo(rows.indexOf(row) + step, 0, rows.length - 1)].focus();
    });
    return row;
  }

  /** @param {Element} body @param {HTMLElement[]} rows */
  static fill(body, rows) {
    rows.find((row) => row.dataset.function)?.setAttribute("tabindex", "0");
    body.replaceChildren(...rows);
  }

  /** @param {Column[]} columns @param {Column} sorted @param {boolean} isReversed */
  static showHeadings(columns, sorted, isReversed) {
    const row = byId("headings");
    const hadFocus = row.contains(document.activeElement);
    row.replaceChildren(
      ...columns.map(({ key, heading }) => {
        const sort = key === sorted.key && !isReversed ? `-${key}` : key;
        const cell = makeElement(
          "th",
          key,
          makeButton(heading, () => changeView({ sort }), ""),
        );
        const isDescending = ["function", "object"].includes(key) === isReversed;
        if (key === sorted.key) cell.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
        return cell;
      }),
    );
    if (hadFocus) /** @type {HTMLElement} */ (row.querySelector("[aria-sort] button")).focus();
  }

  /** @param {Weights} weights @param {Uint8Array | null} matches by label */
  show(weights, matches) {
    if (weights !== this.weights || !this.contents) [this.weights, this.contents] = [weights, columnsOf(weights)];
    const { columns, isPresent, ties } = this.contents;
    const sorted = columns.find(({ key }) => key === view.sort.replace(/^-/, "")) ?? columns[0];
    const sign = view.sort === `-${sorted.key}` ? -1 : 1;
    const listed = [...functions.label.keys()].filter(
      (number) => isPresent(number) && isFunction(number) && (matches?.[functions.label[number]] ?? true),
    );
    const values = new Array(functions.count);
    for (const number of listed) values[number] = sorted.value(number);
    const direction = typeof values[listed[0]] === "string" ? -sign : sign;
    listed.sort(
      (a, b) => direction * (+(values[a] < values[b]) - +(values[a] > values[b])) || ties[b] - ties[a] || a - b,
    );
    const shown = listed.slice(0, this.limit);
    this.first = shown[0] ?? -1;
    FunctionTable.showHeadings(columns, sorted, sign < 0);
    FunctionTable.fill(
      byId("rows"),
      shown.map((number) =>
        FunctionTable.makeRow(
          number,
          columns.map(({ cell }) => cell(number)),
        ),
      ),
    );
    byId("listed").textContent =
      shown.length < listed.length
        ? `${shown.length} of ${counts.format(listed.length)}`
        : matches && !shown.length
          ? "none matches the search"
          : "";
    byId("more-rows").hidden = shown.length === listed.length;
    fitNames(byId("rows"));
  }

  showChosen() {
    const { weights } = this;
    const number = this.contents?.isPresent(view.chosen) ? view.chosen : this.first;
    const panel = byId("relatives");
    panel.hidden = number < 0;
    if (!weights || number < 0) return;
    const hadFocus = panel.contains(document.activeElement);
    for (const row of byId("rows").querySelectorAll("tr"))
      row.classList.toggle("chosen", row.dataset.function === String(number));
    byId("chosen").textContent = nameOfFunction(number);
    for (const [id, calls] of Object.entries(weighCalls(weights, number)))
      FunctionTable.showCalls(id, calls, weights.total.period);
    if (number !== this.listed) showListing(number);
    this.listed = number;
    fitNames(panel);
    if (hadFocus) /** @type {HTMLElement | null} */ (panel.querySelector("[data-function]"))?.focus();
  }

  /** @param {string} id @param {Map<number, number>} calls @param {number} whole */
  static showCalls(id, calls, whole) {
    /** @param {number} number @param {number} period @param {HTMLElement} name */
    const row = (number, period, name) =>
      FunctionTable.makeRow(number, [
        withBar(makeElement("td", "total", formatShare(period, whole)), period / whole),
        name,
      ]);
    const heaviest = [...calls].sort((a, b) => b[1] - a[1]);
    const rest = heaviest.splice(FunctionTable.MAX_CALLS);
    const rows = heaviest.map(([other, period]) =>
      row(
        other,
        period,
        other < 0 ? makeElement("td", "", "the stack ends here") : makeName("td", nameOfFunction(other)),
      ),
    );
    if (rest.length)
      rows.push(
        row(-1, sumOf(rest.map(([, period]) => period)), makeElement("td", "", `${counts.format(rest.length)} more`)),
      );
    byId(`${id}-part`).hidden = !rows.length;
    FunctionTable.fill(byId(id), rows);
  }
}

/** The lines are annotate's, where a sampled one begins with its share. @param {number} number of a function */
function showListing(number) {
  const [name, object] = [labels.name[functions.label[number]], objectOfFunction(number)];
  const listing = description.listings.find((each) => each.name === name && each.object === object);
  const lines = (listing?.lines ?? []).map((line) => {
    if (typeof line === "number")
      return makeElement("div", "remark", `${" ".repeat(20)}\u2026 ${formatCount(line, "line")} left out`);
    const share = Number(/^ *([\d.]+)%/.exec(line)?.[1] ?? 0);
    const element = makeElement("div", line.startsWith("#") ? "remark" : /^ {20}\S/.test(line) ? "code" : "", line);
    return share ? withBar(element, share / 100) : element;
  });
  const frame = byId("source");
  frame.hidden = !listing;
  frame.replaceChildren(...lines);
  // Without source there is no list of the hottest lines to begin with.
  const shares = lines.map(({ textContent }) => parseFloat(/^ *[\d.]+%/.exec(textContent ?? "")?.[0] ?? "0"));
  const hottest = listing?.lines.includes("# Hottest lines") ? null : lines[shares.indexOf(Math.max(...shares))];
  frame.scrollTop = hottest ? hottest.offsetTop - frame.offsetTop - frame.clientHeight / 2 : 0;
  const where = "dotperf annotate shows any function's.";
  byId("source-note").textContent = listing
    ? "(of the whole recording)"
    : description.listings.length
      ? `are here only for the hottest functions whose code is in a file; ${where}`
      : `are not in this page; ${where}`;
}
