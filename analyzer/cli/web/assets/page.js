// The controls, the line that describes the selection, and how the views follow it.

(() => {
  const SHOWN_WARNINGS = 2;
  const events = /** @type {HTMLSelectElement} */ (byId("event"));
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (view.theme ? view.theme === "dark" : prefersDark.matches);
  const isSelected = () => !!(view.span || view.rows || view.task);
  const isMapZoomed = () => isTimeZoomed() || areRowsZoomed();

  const whole = weigh({ event: FIRST_EVENT, ...NO_SELECTION });
  let weights = whole;
  /** @type {Uint8Array | null} by label */
  let matches = null;
  let problem = "";

  /** @returns {(string | Node)[]} */
  function explainEmptiness() {
    const { name, samples, isInterval, threshold } = description.events[view.event];
    const wall = findEvent("wall");
    if (!samples)
      return [description.isFiltered ? "No sample passed the command's filters." : "The recording has no samples."];
    if (threshold && weights.estimate)
      return ["The page keeps only some of the samples, and none of these. Select more, or run the command."];
    if (
      view.task &&
      !threads.event.some((event, i) => event === view.event && isOfTask(view.task, threads.pid[i], threads.tid[i]))
    )
      return [`This task has no sample of ${name} at any time. `, ...offerWaits(wall)];
    if (hasLoss(view)) return ["Samples were lost here, and none is left."];
    return isInterval
      ? [`No interval of ${name} reaches into this selection.`]
      : [
          `No sample of ${name} fell here: nothing that was recorded ran, or too briefly to be sampled. `,
          ...offerWaits(wall),
        ];
  }

  /** @param {number} wall that event, or -1 */
  function offerWaits(wall) {
    return wall < 0 || wall === view.event
      ? []
      : [makeButton("Show waiting time too", () => changeView({ event: wall }))];
  }

  function describeSelection() {
    const { event, span, rows, task } = view;
    const { total, estimate, samples } = weights;
    const { period, isInterval, isCompared } = description.events[event];
    const percent = (/** @type {number} */ part) => Number(Math.max(0.01, 100 * part).toPrecision(2));
    const margin = estimate?.totalMargin && total.period ? ` \u00b1 ${percent(estimate.totalMargin)}%` : "";
    const parts = [
      `${formatPeriod(event, total.period)}${margin}, ${formatShare(total.period, period)} of all`,
      task && formatTask(task),
      rows && formatCpus(rows),
      span && (description.hasTimes ? formatSpan(span) : "in the order of the file"),
      estimate?.seen &&
        `shares are estimated from ${counts.format(estimate.seen)} of them, to within ${percent(estimate.shareMargin)} points`,
      description.threadsLeftOut &&
        task?.tid === null &&
        task.pid === threads.pid.at(-1) &&
        "without any threads that cannot be picked",
      description.old &&
        !weights.old &&
        (isCompared ? "only whole recordings are compared" : "this event is not compared"),
    ];
    byId("selected").textContent =
      `${estimate?.totalMargin ? "About " : ""}${formatCount(total.samples, isInterval ? "interval" : "sample")}`;
    byId("selected").dataset.period = `${total.period}`;
    byId("scope").textContent = parts.filter(Boolean).join(" \u00b7 ");
    byId("command").textContent = commandOfSelection();
    byId("empty").replaceChildren(...(samples[tree.rootOf[event]] ? [] : explainEmptiness()));
  }

  function showButtons() {
    byId("clear").hidden = !isSelected() && !isMapZoomed() && view.zoomed < 0;
    byId("zoom-in").hidden = !view.span && !view.rows;
    byId("zoom-out").hidden = !isMapZoomed();
    const shown = [isTimeZoomed() && formatSpan(view.shownSpan), areRowsZoomed() && formatCpus(view.shownRows)];
    byId("shown").textContent = isMapZoomed()
      ? `Zoomed to ${shown.filter(Boolean).join(", ")}.`
      : isSelected()
        ? ""
        : "Drag to select; Ctrl and the wheel zoom.";
  }

  /** @param {string} id @param {(string | false)[]} lines */
  function showLines(id, lines) {
    for (const line of lines) if (line) byId(id).append(makeElement("li", "", line));
  }

  function showTrust() {
    const { rareSamples, leastSamples, threadsLeftOut, tracksLeftOut, trackBinNs } = description;
    const warnings = description.warnings.map((warning) => `Warning: ${warning}`);
    const all = sumOf(description.events.map(({ samples }) => samples));
    const thinned = description.events.filter(({ threshold }) => threshold).map(({ name }) => name);
    byId("title").textContent = document.title;
    byId("summary").textContent = description.summary;
    showLines("warnings", warnings.slice(0, SHOWN_WARNINGS));
    showLines("more-warnings", warnings.slice(SHOWN_WARNINGS));
    const hidden = warnings.length - SHOWN_WARNINGS;
    byId("verdict").textContent =
      `${hidden > 0 ? `${formatCount(hidden, "more warning")}. ` : warnings.length ? "" : "No warnings. "}` +
      "What was recorded, and how far to trust it";
    showLines("notes", [
      description.isFiltered && "Only the samples that passed the command's filters are here.",
      whole.old?.hasLikeStacks === false &&
        "Most stacks begin as no old one does, so only the functions' own costs are compared. Record the same command with the same --call-graph.",
      thinned.length > 0 &&
        `Coarsened: the whole is exact, but a selection of ${thinned.join(", ")} is estimated from the heaviest samples and some of the others.`,
      rareSamples > 0 &&
        `Coarsened: call paths worth under ${counts.format(leastSamples)} samples are cut to [rare calls]. They hold ${formatShare(rareSamples, all)} of all.`,
      threadsLeftOut > 0 &&
        `Coarsened: ${counts.format(threadsLeftOut)} threads of the least busy processes are counted, but cannot be picked.`,
    ]);
    if (!threadTracks.length) return;
    showLines("track-notes", [
      !description.hasWakeUps &&
        "--off-cpu does not record wake-ups, so there is no critical path, and a woken thread counts as blocked until it runs. Record with --sched, as root, for those.",
      description.hasWakeUps &&
        !pathTracks.length &&
        "For a critical path, give dotperf html -e critical-path, and --tid for the thread at its end.",
      trackBinNs > 0 &&
        `Coarsened: changes of state within ${formatTime(trackBinNs)} are drawn together. For more detail, give dotperf html a --time.`,
      tracksLeftOut > 0 &&
        `The last ${formatCount(tracksLeftOut, "thread")} have no track, and are missing from the elapsed time's split.`,
    ]);
  }

  watchView(["theme"], () => document.documentElement.classList.toggle("dark", isDark()));
  new HeatMap();
  if (threadTracks.length) new TrackList();
  new TaskList();
  const graph = new FlameGraph();
  const table = new FunctionTable();
  watchView(["shownSpan", "theme"], drawTimeAxis);
  watchView(["theme"], () => fitNames(byId("overview")));
  watchView(SELECTION, () => {
    events.value = `${view.event}`;
    weights = view.event === FIRST_EVENT && !isSelected() ? whole : weigh(view);
    describeSelection();
  });
  watchView(["query"], () => {
    if (search.value !== view.query) search.value = view.query;
    ({ matches, problem } = searchNames(view.query, labels.name));
    search.setAttribute("aria-invalid", `${!!problem}`);
  });
  watchView([...SELECTION, "query"], () => {
    const share = matches && formatShare(weighMatches(weights, matches), weights.total.period);
    byId("matched").textContent = share ? `Matched: ${weights.estimate ? "about " : ""}${share}` : problem;
  });
  watchView([...SELECTION, "query", "zoomed", "theme"], () => graph.show(weights, matches));
  watchView([...SELECTION, "query", "sort", "theme"], () => table.show(weights, matches));
  watchView([...SELECTION, "query", "sort", "theme", "chosen"], () => table.showChosen());
  watchView([...SELECTION, "shownSpan", "shownRows", "zoomed"], showButtons);

  const clear = () => changeView({ ...NO_SELECTION, ...(isMapZoomed() ? NO_ZOOM : {}) });
  // Whatever draws follows the theme, so this draws all again.
  const repaint = () => changeView({ theme: view.theme });
  for (const [number, { name, samples }] of description.events.entries())
    if (samples || number === FIRST_EVENT) events.add(new Option(name, `${number}`));
  events.addEventListener("change", () => changeView({ event: Number(events.value) }));
  search.addEventListener("input", () => changeView({ query: search.value }));
  byId("command").addEventListener("click", () => getSelection()?.selectAllChildren(byId("command")));
  byId("more-rows").addEventListener("click", () => {
    table.limit *= 4;
    changeView({ sort: view.sort });
  });
  byId("clear").addEventListener("click", clear);
  byId("zoom-in").addEventListener("click", zoomToSelection);
  byId("zoom-out").addEventListener("click", () => changeView(NO_ZOOM));
  byId("theme").addEventListener("click", () => changeView({ theme: isDark() ? "light" : "dark" }));
  prefersDark.addEventListener("change", repaint);
  window.addEventListener("resize", repaint);
  // By the time of the event, rememberView() may have put the old view back into the address.
  window.addEventListener("hashchange", ({ newURL }) => changeView(viewOf(new URL(newURL).hash)));
  window.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") {
      event.preventDefault();
      search.focus();
    } else if (event.key === "z") {
      zoomToSelection();
    } else if (event.key === "Escape" && view.zoomed >= 0) {
      changeView({ zoomed: -1 });
    } else if (event.key === "Escape") {
      clear();
    }
  });

  // Folded stacks have nothing to select by.
  if (!description.cpus.length && !description.hasTimes)
    for (const id of ["timeline", "shown"]) byId(id).style.display = "none";
  showTrust();
  showOverview(whole);
  for (const { act } of watchers) act();
})();
