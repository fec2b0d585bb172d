// The answer in brief, for the whole recording: where the time went, the hottest functions, and the longest waits.

const showOverview = (() => {
  const LINES = 5;
  const LEAST_WAIT_SHARE = 0.005;
  const waits = description.waits.filter(
    ({ event, period }) => period >= LEAST_WAIT_SHARE * description.events[event].period,
  );

  /** @param {string} heading @param {string} remark @param {(string | Node)[]} contents */
  const makeCard = (heading, remark, ...contents) =>
    makeElement("section", "card", makeElement("h2", "", heading, makeElement("small", "", remark)), ...contents);

  /** @param {HTMLElement} figure @param {string} name @param {number} part @param {Partial<View>} shows */
  function makeLine(figure, name, part, shows) {
    const button = makeButton(
      "",
      () => {
        changeView({ ...NO_SELECTION, query: "", ...shows });
        byId("list").scrollIntoView({ block: "nearest" });
      },
      "line",
    );
    button.append(figure, withBar(makeName("span", name), part));
    return button;
  }

  /** @param {Weights} weights */
  function timeCard(weights) {
    const { name, samples, period, isTime, isInterval } = description.events[weights.event];
    const lengthNs = description.lastNs - description.firstNs;
    const cost = `${formatPeriod(weights.event, period)} of ${name}`;
    if (weights.old) {
      const change = changeOf(weights, weights.old.total, weights.total, false);
      const costs = [weights.old.total.period, period].map((each) => formatPeriod(weights.event, each));
      return makeCard(
        "Since",
        `${description.old}`,
        makeElement("p", `figure ${toneOf(change)}`, formatChange(change)),
        makeElement("p", "", `${name} went from ${costs.join(" to ")}.`),
        makeElement("p", "remark", "~ marks a change within sampling noise."),
      );
    }
    if (!threadTracks.length) {
      const busy = isTime && !isInterval && lengthNs ? `, which is ${(period / lengthNs).toFixed(1)} CPUs` : "";
      return makeCard(
        "Recorded",
        "",
        makeElement("p", "figure", cost),
        makeElement(
          "p",
          "",
          `${formatCount(samples, "sample")}${description.hasTimes ? ` over ${formatTime(lengthNs)}${busy}` : ""}.`,
        ),
        makeElement("p", "remark", "To see each thread's waits, record with --sched or --off-cpu."),
      );
    }
    const isSum = !pathTracks.length && !description.elapsed.length;
    const times = pathTracks.length ? totalsOf(pathTracks) : isSum ? totalsOf(threadTracks) : [...description.elapsed];
    // What no step covers is in the event, as lost.
    const pathNs = description.isFiltered ? 0 : (description.events[findEvent("critical-path")]?.period ?? 0);
    times[STATES.indexOf("lost")] += Math.max(0, pathNs - sumOf(times));
    const total = sumOf(times);
    const present = [...STATES.keys()].filter((n) => times[n] >= total / 1000 || STATES[n] !== "lost");
    const manyThreads = isSum
      ? `the time of ${counts.format(threadTracks.length)} threads, added up`
      : "running while any thread runs";
    const words = ["running", "waiting for a CPU", "blocked", "lost"];
    const pieces = present.map((n) => {
      const piece = makeElement("span", STATES[n]);
      piece.style.flexGrow = `${times[n] / total}`;
      return piece;
    });
    const lines = present.map((n) =>
      makeElement(
        "div",
        "line",
        makeElement("span", "", formatShare(times[n], total)),
        makeElement("span", `key ${STATES[n]}`, `${words[n]}, ${formatTime(times[n])}`),
      ),
    );
    return makeCard(
      `${formatTime(isSum ? lengthNs : total)} elapsed`,
      pathTracks.length ? "along the critical path" : threadTracks.length > 1 ? manyThreads : "",
      makeElement("div", "split", ...pieces),
      ...lines,
    );
  }

  /** The first lines of the table of functions. @param {Weights} weights */
  function functionCard(weights) {
    const [{ value, cell }] = columnsOf(weights).columns;
    const size = (/** @type {number} */ number) => Number(value(number));
    const lines = [...functions.label.keys()]
      .filter((number) => isFunction(number) && size(number))
      .sort((a, b) => size(b) - size(a))
      .slice(0, LINES)
      .map((chosen) => {
        const { textContent, classList } = cell(chosen);
        const figure = makeElement("span", weights.old ? classList[1] : "", textContent ?? "");
        return makeLine(figure, nameOfFunction(chosen), size(chosen) / (weights.old ? 100 : weights.total.period), {
          event: weights.event,
          chosen,
        });
      });
    const { name } = description.events[weights.event];
    return makeCard(weights.old ? "Largest changes" : "Hottest functions", `self share of ${name}`, ...lines);
  }

  /** What a function had called when it was blocked for longest, or "". @param {number} event @param {string} name */
  function blockingCall(event, name) {
    /** @type {Map<string, number>} */
    const calls = new Map();
    const nameAt = (/** @type {number} */ node) => labels.name[nodes.label[node]];
    for (let leaf = 0; leaf < nodes.count; leaf++) {
      if (tree.event[leaf] !== event || !nodes.period[leaf] || nameAt(leaf) !== "[blocked]") continue;
      let [node, call] = [nodes.parent[leaf], ""];
      for (; node !== tree.rootOf[event] && nameAt(node) !== name; node = nodes.parent[node])
        if (KINDS[labels.kind[nodes.label[node]]] === "user") call = nameAt(node);
      if (node !== tree.rootOf[event]) calls.set(call, (calls.get(call) ?? 0) + nodes.period[leaf]);
    }
    return [...calls].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
  }

  function waitCard() {
    const { name: eventName, period: whole } = description.events[waits[0].event];
    const lines = waits.map(({ event, name, period }) => {
      const shows = { event, chosen: findFunction(name || "[blocked]") };
      const line = makeLine(
        makeElement("span", "", formatTime(period)),
        name || "[no caller known]",
        period / whole,
        shows,
      );
      const call = blockingCall(event, name);
      if (call) line.append(makeElement("span", "call remark", `in ${call}`));
      return line;
    });
    return makeCard(
      "Longest blocked",
      eventName === "wall" ? "by caller, in any thread" : "by caller, on the critical path",
      ...lines,
    );
  }

  return (/** @type {Weights} */ weights) => {
    if (!weights.total.samples) return;
    byId("overview").replaceChildren(timeCard(weights), functionCard(weights), ...(waits.length ? [waitCard()] : []));
  };
})();
