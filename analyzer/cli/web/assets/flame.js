// Puts a live flame graph, which fills the window, in the place of the SVG's still picture.
"use strict";

(async () => {
  const root = document.documentElement;
  // Pasted into a page, the picture has no window of its own.
  if (!(root instanceof SVGSVGElement)) return;
  /** @param {string} id */
  const find = (id) => /** @type {HTMLElement & SVGElement} */ (document.getElementById(id));
  const tree = await readFlameTree(find("tree"));
  const graph = new LiveFlame(tree, find);
  const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
  const { scroller } = graph;

  function takeOver() {
    find("name").textContent = find("name").title = find("heading").textContent ?? "";
    find("summary").textContent = find("totals").textContent;
    for (const title of root.querySelectorAll(".warning title"))
      LiveFlame.add(find("warnings"), "li", {}, title.textContent ?? "");
    for (const dot of find("legend").querySelectorAll("circle")) {
      const style = `--swatch: ${dot.getAttribute("fill")}`;
      LiveFlame.add(find("key"), "span", { style }, dot.nextElementSibling?.textContent ?? "");
    }
    LiveFlame.add(find("key"), "span", {}, "too thin to draw");
    for (const still of root.querySelectorAll(":scope > :not(style, #live)")) still.remove();
    root.removeAttribute("viewBox");
    // An object element takes its size from this, and the controls need more room than the heading did.
    root.setAttribute("height", String(Number(root.getAttribute("height")) + 130));
    find("live").removeAttribute("display");
    root.classList.add("live");
  }

  /** @param {number} frame */
  const explain = (frame) => (find("details").textContent = tree.describe(frame).replace(/\n(.*)\n/, "\n$1; "));

  function describeMatches() {
    const { result, zoomed } = graph;
    if (!result) return;
    const sharesOf = (/** @type {number} */ frame) =>
      [...new Set(result.rangeOf(frame).map((part) => tree.share(part, tree.size[frame])))].join(" to ");
    const text = `Matched: ${sharesOf(0)}${zoomed ? ` of all, ${sharesOf(zoomed)} of the zoom` : ""}`;
    find("matched").textContent = text.includes(" to ")
      ? `${text}. The file leaves out the rarest frames; dotperf fold has them all`
      : text + (result.matches.includes(1) ? "" : ". No name matches");
  }

  function findMatches() {
    const { result, problem } = tree.search(search.value);
    graph.result = result;
    find("matched").textContent = problem;
    find("matched").classList.toggle("invalid", problem !== "");
    search.ariaInvalid = String(problem !== "");
    describeMatches();
    graph.mark();
  }

  /** @param {number} frame */
  function zoom(frame) {
    root.classList.toggle("zoomed", frame !== 0);
    find("zoomed").textContent = frame
      ? `Zoomed to ${tree.share(tree.size[frame])} of all: ${tree.labelOf(frame).name}`
      : "Click to zoom, or use the arrows and Enter.";
    graph.zoom(frame);
    if (!frame && scroller.scrollTop) find("zoomed").append(" Scroll up for deeper frames.");
    describeMatches();
    explain(frame);
  }

  /** @param {KeyboardEvent} event */
  function handleKey(event) {
    const { key, target } = event;
    const isBig = event.ctrlKey || event.metaKey;
    if (event.altKey) return false;
    if ((key === "/" && target !== search) || (key === "f" && isBig)) {
      search.focus();
      search.select();
    } else if (key === "Escape") {
      if (target !== search) zoom(0);
      search.value = "";
      findMatches();
      scroller.focus();
    } else if (target === search && key === "Enter") {
      scroller.focus();
    } else if (target === scroller && key === "Enter") {
      zoom(graph.cursor);
    } else if (target === scroller && graph.step(key)) {
      for (let i = 1; isBig && i < 10; i++) graph.step(key);
      explain(graph.cursor);
    } else {
      return false;
    }
    return true;
  }

  /** @param {Event} event @param {(frame: number) => void} use */
  function withFrameAt(event, use) {
    const box = graph.boxOf.get(/** @type {Element} */ (event.target).closest("g") ?? root);
    if (box) use(box.frame);
  }

  takeOver();
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  root.classList.toggle("dark", darkness.matches);
  darkness.addEventListener("change", () => root.classList.toggle("dark", darkness.matches));
  find("theme").addEventListener("click", () => root.classList.toggle("dark"));
  find("boxes").addEventListener("click", (event) => withFrameAt(event, zoom));
  // Not mouseover, which also comes when the keyboard scrolls frames under a resting pointer.
  find("boxes").addEventListener("mousemove", (event) => withFrameAt(event, explain));
  find("reset").addEventListener("click", () => {
    zoom(0);
    scroller.focus();
  });
  search.addEventListener("input", findMatches);
  addEventListener("pointerdown", () => root.classList.remove("keyboard"));
  addEventListener("keydown", (event) => {
    root.classList.add("keyboard");
    if (handleKey(event)) event.preventDefault();
  });
  zoom(0);
  // When the lines over it grow, or the window shrinks, the base of the graph stays in view.
  let height = scroller.clientHeight;
  new ResizeObserver(() => {
    if (scroller.clientWidth !== graph.width) requestAnimationFrame(() => zoom(graph.zoomed));
    else scroller.scrollTop += Math.max(0, height - scroller.clientHeight);
    height = scroller.clientHeight;
  }).observe(scroller);
  if (window === top) scroller.focus();
})();
