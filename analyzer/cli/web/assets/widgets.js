// Figures as text, and the small pieces that all the views are made of.

const counts = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
/** @param {number} count @param {string} noun */
const formatCount = (count, noun) => `${counts.format(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
/** @param {number} part @param {number} whole */
const formatShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
/** @param {number} ns */
function formatTime(ns) {
  if (ns >= 1e9) return `${(ns / 1e9).toFixed(2)} s`;
  return ns && ns < 1e6 ? `${Number((ns / 1e3).toPrecision(3))} \u00b5s` : `${Number((ns / 1e6).toPrecision(3))} ms`;
}
/** Seconds since the first sample, with the decimals that tell `stepNs` apart. @param {number} ns @param {number} stepNs */
function formatMoment(ns, stepNs) {
  const decimals = Math.max(0, Math.min(9, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));
  return `${(Math.max(0, ns - description.firstNs) / 1e9).toFixed(decimals)} s`;
}
/** @param {Span} span */
const formatSpan = ({ from, until }) => [from, until].map((ns) => formatMoment(ns, (until - from) / 50)).join(" to ");
/** @param {number} event @param {number} period */
const formatPeriod = (event, period) =>
  description.events[event].isTime ? formatTime(period) : formatCount(period, "event");
/** @param {{percent: number, isNoise: boolean}} change */
const formatChange = ({ percent, isNoise }) => `${percent < 0 ? "" : "+"}${percent.toFixed(2)}%${isNoise ? " ~" : ""}`;
/** The class that gives it its colour. @param {{percent: number, isNoise: boolean}} change */
const toneOf = ({ percent, isNoise }) => (isNoise ? "same" : percent > 0 ? "more" : "less");

/** As --cpu takes them; "" if they were not recorded. @param {Rows} rows */
function listCpus({ first, last }) {
  const cpus = description.cpus
    .slice(first, last + 1)
    .map(([cpu]) => cpu)
    .filter((cpu) => cpu >= 0)
    .sort((a, b) => a - b);
  const ends = cpus.filter((cpu, i) => cpus[i + 1] !== cpu + 1);
  return cpus
    .filter((cpu, i) => cpus[i - 1] !== cpu - 1)
    .map((cpu, i) => (cpu === ends[i] ? cpu : `${cpu}-${ends[i]}`))
    .join(",");
}

/** @param {Rows} rows */
function formatCpus(rows) {
  const list = listCpus(rows);
  return !list ? "any CPU" : list.length > 32 ? formatCount(rows.last - rows.first + 1, "CPU") : `CPU ${list}`;
}

/** @param {number} number */
function nameOfFunction(number) {
  const label = functions.label[number];
  return labels.name[label] + (labels.kind[label] === INLINED ? " (inlined)" : "");
}
/** @param {number} number */
const objectOfFunction = (number) => objectNames[labels.object[functions.label[number]]];
/** Or -1. @param {string | null} name @param {string | null} [object] */
const findFunction = (name, object) =>
  functions.label.findIndex(
    (label, number) =>
      labels.name[label] === name && isFunction(number) && (!object || objectOfFunction(number) === object),
  );

/** @param {number} value @param {number} least @param {number} most */
const clampTo = (value, least, most) => Math.max(least, Math.min(most, value));

/** @param {string} tag @param {string} className @param {(string | Node)[]} children */
function makeElement(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} text @param {() => void} act */
function makeButton(text, act, className = "link") {
  const button = makeElement("button", className, text);
  button.addEventListener("click", act);
  return button;
}

/** An element for a function's name, which fitNames() shortens to its width. @param {string} tag @param {string} name */
const makeName = (tag, name) => Object.assign(makeElement(tag, "name", name), { title: name });

/** @param {Element} within */
function fitNames(within) {
  const elements = /** @type {HTMLElement[]} */ ([...within.querySelectorAll(".name")]);
  const widths = elements.map((element) => element.clientWidth - 14);
  for (const [i, element] of elements.entries()) {
    const text = fitLabel(element.title, widths[i]) || element.title;
    if (text !== element.textContent) element.textContent = text;
  }
}

/** Draws a share as a bar behind an element's text. @param {HTMLElement} element @param {number} part from 0 to 1 */
function withBar(element, part) {
  if (!(part >= 0.01)) return element;
  element.classList.add("bar");
  element.style.setProperty("--part", `${100 * Math.min(part, 1)}%`);
  return element;
}

/** Sizes a canvas for the screen's density, and returns its context. @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  const density = Math.min(devicePixelRatio, 16000 / height);
  canvas.width = Math.round(canvas.clientWidth * density);
  canvas.height = Math.round(height * density);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(density, density);
  context.font = LABEL_FONT;
  context.textBaseline = "middle";
  return context;
}

/** As #rrggbb. @param {string} name */
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
/** @param {string} name */
const themeChannels = (name) => [1, 3, 5].map((at) => parseInt(themeColor(name).slice(at, at + 2), 16));

/** Two rings, one of which shows on any colour. @param {CanvasRenderingContext2D} context @param {number[]} box */
function drawCursor(context, [x, y, width, height]) {
  for (const [color, lineWidth] of Object.entries({ paper: 4, ink: 2 })) {
    Object.assign(context, { strokeStyle: themeColor(color), lineWidth });
    context.strokeRect(x + 1, y + 1, Math.max(2, width - 2), Math.max(2, height - 2));
  }
}

/** Scrolls a frame, and then the window, to a part of its contents. @param {HTMLElement} frame @param {number} y @param {number} height */
function scrollToPart(frame, y, height) {
  frame.scrollTop = clampTo(frame.scrollTop, y + height - frame.clientHeight, y);
  const top = frame.getBoundingClientRect().top + y - frame.scrollTop;
  scrollBy(0, clampTo(0, top + height + 8 - innerHeight, top - 8));
}

/** Shows text beside a point of the window, or with no text hides it. @param {string} text */
function showTooltip(text, x = 0, y = 0) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  tooltip.textContent = text;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${y + tooltip.offsetHeight + 24 > innerHeight ? y - tooltip.offsetHeight - 24 : y + 16}px`;
}
