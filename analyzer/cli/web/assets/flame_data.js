// Every frame of the SVG flame graph, drawn or not. flame_data.c writes it, as zlib in base64:
//
//   labels   a line each, of name, class, colour, origin and total between tabs; then a NUL
//   frames   their count, and then each column whole
//
// A frame comes before its callees, and those come from right to left. Numbers are LEB128. In a
// column, 0 repeats the value before, and anything else is one more than its value.
//
// A file that would be too large leaves out the rarest frames. Only then may labels have a total,
// which is the size of all the stacks that hold them.
"use strict";

/** @typedef {Awaited<ReturnType<typeof readFlameTree>>} FlameTree */

/** @param {SVGElement} element */
async function readFlameTree(element) {
  const { size: sizeName, unit, against } = element.dataset;
  const text = atob(element.textContent ?? "");
  const packed = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  let at = bytes.indexOf(0);
  const lines = new TextDecoder()
    .decode(bytes.subarray(0, at++))
    // As in the still picture, since XML has no such characters.
    .replaceAll("\ufffe", "\\xef\\xbf\\xbe")
    .replaceAll("\uffff", "\\xef\\xbf\\xbf")
    .split("\n")
    .slice(0, -1);
  const labels = lines
    .map((line) => line.split("\t"))
    .map(([name, kind, colour, origin, total]) => ({ name, kind, colour, origin, total: Number(total) }));
  const names = labels.map((label) => label.name);

  function readNumber() {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      number += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) return number;
    }
  }
  const count = readNumber();
  function readColumn() {
    const column = new Float64Array(at < bytes.length ? count : 0);
    for (let i = 0, value = 0; i < column.length; i++) column[i] = value = (readNumber() || value + 1) - 1;
    return column;
  }
  // `descent` counts the rows from the one over the frame before. The last four are a comparison's.
  const [descent, label, samples, period, self, oldSamples, verdict, change, colour] = Array.from(
    { length: 9 },
    readColumn,
  );
  const [NOISE, NOT_COMPARED] = [2, 3];
  const size = sizeName === "samples" ? samples : period;

  const [parent, depth, firstChild, nextSibling] = [0, 0, 0, 0].map(() => new Int32Array(count).fill(-1));
  /** What is neither a frame's own nor in a callee that the file has. */
  const unknown = size.map((whole, frame) => whole - self[frame]);
  depth[0] = 0;
  /** By label, how much of its total is in frames that the file leaves out. */
  const unlisted = Float64Array.from(labels, ({ total }) => total || Infinity);
  const timesInPath = new Int32Array(labels.length);
  for (let frame = 1, path = [0]; frame < count; frame++) {
    depth[frame] = depth[frame - 1] + 1 - descent[frame];
    while (path.length > depth[frame]) timesInPath[label[path.pop() ?? 0]]--;
    const caller = (parent[frame] = path[path.length - 1]);
    nextSibling[frame] = firstChild[caller];
    firstChild[caller] = frame;
    unknown[caller] -= size[frame];
    if (!timesInPath[label[frame]]++) unlisted[label[frame]] -= size[frame];
    path.push(frame);
  }
  const hasTotals = labels.some(({ total }) => total);

  /** @param {number} part @param {number} [whole] */
  const share = (part, whole = size[0]) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

  /** @param {number} frame */
  function describeChange(frame) {
    if (verdict[frame] === NOT_COMPARED) return "not compared";
    const percent = `${change[frame] % 2 ? "-" : "+"}${(Math.floor(change[frame] / 2) / 100).toFixed(2)}%`;
    const doubt = verdict[frame] === NOISE ? ", within noise" : "";
    return `${percent} of the ${against}, from ${oldSamples[frame]} samples${doubt}`;
  }

  return {
    ...{ label, size, self, parent, depth, firstChild, nextSibling, share },
    /** @param {number} frame */
    labelOf: (frame) => labels[label[frame]],
    /** @param {number} frame */
    colourOf: (frame) => `#${against ? colour[frame].toString(16).padStart(6, "0") : labels[label[frame]].colour}`,

    /** As the still picture's titles. @param {number} frame */
    describe(frame) {
      const { name, origin } = labels[label[frame]];
      const cost = unit ? `${period[frame]} ${unit}` : `${(period[frame] / 1e6).toFixed(3)} ms`;
      const head = `${name} (${samples[frame]} samples, ${share(size[frame])})\n${cost}${origin}`;
      return against ? `${head}\n${describeChange(frame)}` : head;
    },

    /**
     * `found` has, for each frame, the size of the stacks that match at it or over it. `rangeOf`
     * gives the least and the most that it can be, which differ only if the file leaves frames out.
     * @param {string} query
     */
    search(query) {
      const { matches, problem } = searchNames(query, names, (index) => index === label[0]);
      if (!matches) return { problem, result: null };
      const [found, doubt] = [new Float64Array(count), unknown.slice()];
      for (let frame = count - 1; frame > 0; frame--) {
        if (matches[label[frame]]) [found[frame], doubt[frame]] = [size[frame], 0];
        found[parent[frame]] += found[frame];
        doubt[parent[frame]] += doubt[frame];
      }
      let [largest, missed] = [0, hasTotals ? 0 : Infinity];
      labels.forEach(({ total }, index) => {
        if (matches[index]) [largest, missed] = [Math.max(largest, total), missed + unlisted[index]];
      });
      /** @param {number} frame */
      const rangeOf = (frame) => [
        Math.max(found[frame], frame ? 0 : largest),
        found[frame] + Math.min(doubt[frame], missed),
      ];
      return { problem, result: { matches, found, rangeOf } };
    },
  };
}
