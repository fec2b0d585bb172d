// Fitting a function's name into a box, in the page and in the SVG.
//
//   context.font = LABEL_FONT;
//   context.fillText(fitLabel(name, box.width - 6), box.x + 3, y);
//
// fitLabel(name, pixels) returns text that is no wider than `pixels` in LABEL_FONT, or "" if too
// little would fit. For another font, pass a third argument that measures a text.
//
// What tells functions apart is the end of their name. So arguments go first, then the scopes from
// the outermost in, and only then is the method's name cut. label.c does the same without a browser.
"use strict";

const LABEL_FONT = '12px "DejaVu Sans Mono", Menlo, Consolas, monospace';

const fitLabel = (() => {
  const ELLIPSIS = "\u2026";
  const MIN_CHARACTERS = 3;
  /** After a dot, these belong to the name before it. */
  const SUFFIX = /^(so|cold|isra|constprop|part|lto_priv|llvm|localalias|func\d+)(?![a-z_])/i;

  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
  context.font = LABEL_FONT;
  const characterWidth = context.measureText("m".repeat(100)).width / 100;
  /** @param {string} text */
  const measureLabel = (text) =>
    /^[ -~\u2026]*$/.test(text) ? text.length * characterWidth : context.measureText(text).width;

  /** The name with what is in brackets left out, and where each of its inner scopes starts. @param {string} name */
  function outline(name) {
    const hasDottedScopes = !/[: ]|^\[/.test(name.split("(")[0]);
    const starts = [];
    let text = "";
    for (let i = 0, depth = 0; i < name.length; i++) {
      const character = name[i];
      if (!depth && name.startsWith("operator", i) && !/\w/.test(name[i - 1] ?? "")) {
        text += name.slice(i);
        break;
      }
      if (character === "<" || character === "(") {
        if (!depth++) text += character + (">)".includes(name[i + 1]) ? "" : ELLIPSIS);
      } else if (depth) {
        if ((character === ")" || (character === ">" && name[i - 1] !== "-")) && !--depth) text += character;
      } else {
        text += character;
        const rest = name.slice(i + 1, i + 16);
        const isDot = hasDottedScopes && character === "." && /^[a-z_]/i.test(rest) && !SUFFIX.test(rest);
        if (isDot || (rest && character === ":" && name[i - 1] === ":")) starts.push(text.length);
      }
    }
    return { text, starts };
  }

  /** @param {string} name @param {number} pixels @param {(text: string) => number} [measure] */
  return (name, pixels, measure = measureLabel) => {
    if (pixels < measure("m") * Math.min(MIN_CHARACTERS, name.length)) return "";
    if (measure(name) <= pixels) return name;
    const { text, starts } = outline(name);
    const method = text.slice(starts.at(-1) ?? 0);
    const shorter = [text, ...starts.slice(-8).map((start) => ELLIPSIS + text.slice(start)), method];
    const fitting = shorter.find((candidate) => measure(candidate) <= pixels);
    if (fitting) return fitting;
    const characters = [...method];
    const cut = (/** @type {number} */ count) => characters.slice(0, count).join("") + ELLIPSIS;
    let count = 0;
    for (let step = 512; step; step >>= 1)
      if (count + step < characters.length && measure(cut(count + step)) <= pixels) count += step;
    return count ? cut(count).replace(ELLIPSIS + ELLIPSIS, ELLIPSIS) : "";
  };
})();
