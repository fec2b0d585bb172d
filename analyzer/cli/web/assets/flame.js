// Zoom and search in an SVG flame graph. All that it knows, it reads from the picture.
"use strict";

(() => {
  const MARGIN = 10;
  const GRAPH_WIDTH = 1180;
  const CHARACTER_WIDTH = 7.3;
  const ROUNDING = 0.002;

  const root = document.documentElement;
  /** @param {string} id */
  const byId = (id) => /** @type {Element} */ (document.getElementById(id));

  const frames = [...byId("frames").children].map((group) => {
    const [title, rect] = group.children;
    const tooltip = title.textContent ?? "";
    const firstLine = tooltip.split("\n")[0];
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    return { group, rect, tooltip, name: firstLine.slice(0, firstLine.lastIndexOf(" (")), x, y, width };
  });
  /** @typedef {typeof frames[0]} Frame */
  const frameOf = new Map(frames.map((frame) => [frame.group, frame]));
  let pattern = "";

  /** @param {Frame} frame @param {number} x @param {number} width */
  function place(frame, x, width) {
    frame.rect.setAttribute("x", String(x));
    frame.rect.setAttribute("width", String(width));
    const room = Math.floor((width - 6) / CHARACTER_WIDTH);
    frame.group.querySelector("text")?.remove();
    if (room < 3) return;
    const text = frame.group.appendChild(document.createElementNS(root.namespaceURI, "text"));
    const characters = [...frame.name];
    text.setAttribute("x", String(x + 3));
    text.setAttribute("y", String(frame.y + 12));
    text.textContent = characters.length <= room ? frame.name : characters.slice(0, room - 1).join("") + "\u2026";
  }

  /** @param {Frame} inner @param {Frame} outer */
  const liesOver = (inner, outer) =>
    inner.x >= outer.x - ROUNDING && inner.x + inner.width <= outer.x + outer.width + ROUNDING;

  /** @param {Frame} target */
  function zoom(target) {
    const scale = GRAPH_WIDTH / target.width;
    for (const frame of frames) {
      const isOuter = frame.y > target.y;
      const isShown = isOuter ? liesOver(target, frame) : liesOver(frame, target);
      frame.group.classList.toggle("hidden", !isShown);
      frame.group.classList.toggle("outer", isOuter);
      if (isShown && isOuter) place(frame, MARGIN, GRAPH_WIDTH);
      else if (isShown) place(frame, MARGIN + (frame.x - target.x) * scale, frame.width * scale);
    }
    root.classList.toggle("zoomed", target !== frames[0]);
  }

  /** A frame matches if it holds the text, or else matches it as a regular expression. @param {string} text */
  function search(text) {
    pattern = text;
    let expression = /$^/;
    try {
      expression = new RegExp(text, "i");
    } catch {
      // "operator[" is only text.
    }
    const matches = frames.filter((frame) =>
      frame.group.classList.toggle("match", text !== "" && (frame.name.includes(text) || expression.test(frame.name))),
    );
    let covered = 0;
    let end = 0;
    for (const frame of matches.sort((a, b) => a.x - b.x)) {
      covered += Math.max(0, frame.x + frame.width - Math.max(end, frame.x));
      end = Math.max(end, frame.x + frame.width);
    }
    byId("matched").textContent = text && `Matched: ${((100 * covered) / GRAPH_WIDTH).toFixed(1)}%`;
  }

  const ask = () => search(prompt("Search for text or a regular expression:", pattern) ?? pattern);
  /** @param {Event} event */
  const frameAt = (event) => frameOf.get(/** @type {Element} */ (event.target).closest("g") ?? root);

  byId("frames").addEventListener("click", (event) => zoom(frameAt(event) ?? frames[0]));
  root.addEventListener("mouseover", (event) => {
    byId("details").textContent = frameAt(event)?.tooltip.replaceAll("\n", "; ") ?? "";
  });
  byId("reset").addEventListener("click", () => zoom(frames[0]));
  byId("search").addEventListener("click", ask);
  window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      search("");
      zoom(frames[0]);
    } else if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      ask();
    }
  });
  root.classList.add("live");
  // A few deep stacks can make the picture much taller than what matters in it.
  window.addEventListener("load", () => frames[0].rect.scrollIntoView({ block: "center" }));
})();
