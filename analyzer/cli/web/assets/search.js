// What a search means, in the page and in the SVG.
//
//   const { matches, problem } = searchNames(query, names, (index) => isRoot(index));
//
// `matches` has a 1 for each of `names` that is found. It is null if the query is empty or cannot be
// used, and then `problem` is "" or a sentence to show in place of a share. The third argument is
// optional, and says which names are the root ("all", or the event), which never matches.
//
// Case is ignored. A query, or one of its alternatives between `|`, is plain text if some name holds
// it, or if it can only be meant as a name: `[blocked]`, `operator()`. The rest are regular
// expressions. The browser's own engine backtracks, and can take years, so they run on an automaton
// here, which reads each character once, and whose construction has a budget.
"use strict";

const searchNames = (() => {
  const MAX_STATES = 2000;
  const MAX_STEPS = 3e6;
  const ONLY_A_NAME = /^\[[^[\]]+\]$|^[\w:]*operator ?(\(\)|\[\]|[-+*/%^&|<>=!~]+)$|^[\w:]+\(\)$/;
  const TOKEN = /\\x[\da-f]{2}|\\u[\da-f]{4}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?::|<\w+>)|\(\?|\{\d+(?:,\d*)?\}|./gisu;
  const REPEAT = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})$/;
  const END = -1;

  class Unusable extends Error {}

  /**
   * @typedef {object} State
   * @property {number[]} next the states that follow; state 0 accepts
   * @property {RegExp} [character] which it consumes
   * @property {string} [anchor] which must hold: ^, $, \b or \B
   */
  /** @typedef {(next: number) => number} Piece adds states that lead to `next`, and returns the first */

  /** Thompson's construction. @param {string} source */
  function compile(source) {
    const tokens = [...(source.match(TOKEN) ?? [])];
    if (tokens.length > MAX_STATES / 2) throw new Unusable("it is too long");
    /** @type {State[]} */
    const states = [{ next: [] }];
    /** @param {State} state */
    function add(state) {
      if (states.length >= MAX_STATES) throw new Unusable("it repeats too much");
      return states.push(state) - 1;
    }

    /** @returns {Piece} */
    function atom() {
      const token = tokens.shift() ?? "";
      if (token === "(?" || /^\\[1-9k]$/.test(token))
        throw new Unusable("looking around and referring back are not supported");
      if (token[0] === "(") {
        const inner = alternatives();
        if (tokens.shift() !== ")") throw new Unusable("a ( is not closed");
        return inner;
      }
      if (token === "[") throw new Unusable("a [ is not closed");
      if (REPEAT.test(token)) throw new Unusable(`${token} has nothing to repeat`);
      if (["^", "$", "\\b", "\\B"].includes(token)) return (next) => add({ anchor: token, next: [next] });
      try {
        const character = new RegExp(token, "i");
        return (next) => add({ character, next: [next] });
      } catch {
        throw new Unusable(`${token} is not a character or a set of them`);
      }
    }

    /** @returns {Piece} */
    function repetition() {
      const piece = atom();
      const [sign, from, comma, to] = REPEAT.exec(tokens[0] ?? "") ?? [];
      if (!sign) return piece;
      tokens.splice(0, tokens[1] === "?" ? 2 : 1);
      const least = Number(from ?? sign === "+");
      const most = sign === "?" ? 1 : from && !comma ? least : Number(to || Infinity);
      if (most < least) throw new Unusable(`${sign} is out of order`);
      return (next) => {
        let first = next;
        if (most === Infinity) states[(first = add({ next: [next] }))].next.push(piece(first));
        else for (let i = least; i < most; i++) first = add({ next: [next, piece(first)] });
        for (let i = 0; i < least; i++) first = piece(first);
        return first;
      };
    }

    /** @returns {Piece} */
    function alternatives() {
      /** @type {Piece[][]} */
      const choices = [[]];
      while (tokens.length && tokens[0] !== ")") {
        if (tokens[0] !== "|") choices[0].push(repetition());
        else if (tokens.shift()) choices.unshift([]);
      }
      return (next) => add({ next: choices.map((pieces) => pieces.reduceRight((then, piece) => piece(then), next)) });
    }

    const whole = alternatives();
    if (tokens.length) throw new Unusable("a ) was not opened");
    return { states, start: whole(0) };
  }

  /** Makes the automaton deterministic, as far as the names need it. @param {string} source */
  function matcherOf(source) {
    const { states, start } = compile(source);
    /** @typedef {{ live: number[], before: string, after: Map<number, Place> }} Place */
    /** @type {Map<string, Place>} */
    const places = new Map();
    /** @param {number[]} live @param {string} before "start", "word" or "other" */
    function placeOf(live, before) {
      const key = `${before} ${live}`;
      const place = places.get(key) ?? { live, before, after: new Map() };
      places.set(key, place);
      return place;
    }
    const [first, found] = [placeOf([], "start"), placeOf([0], "found")];
    let steps = 0;

    /** @param {Place} place @param {number} code */
    function advance(place, code) {
      const text = code === END ? "" : String.fromCodePoint(code);
      const isWord = /\w/.test(text);
      const isEdge = isWord !== (place.before === "word");
      /** @type {Record<string, boolean>} */
      const holds = { "^": place.before === "start", $: code === END, "\\b": isEdge, "\\B": !isEdge };
      const reached = new Set([start, ...place.live]);
      const live = [];
      for (const number of reached) {
        const { character, anchor, next } = states[number];
        if (character?.test(text)) live.push(next[0]);
        else if (!character && (!anchor || holds[anchor])) next.forEach((state) => reached.add(state));
      }
      steps += reached.size + 20;
      if (steps > MAX_STEPS) throw new Unusable("it would take too long");
      const after = reached.has(0) ? found : placeOf([...new Set(live)].sort(), isWord ? "word" : "other");
      place.after.set(code, after);
      return after;
    }

    return (/** @type {string} */ name) => {
      let place = first;
      for (let i = 0; i <= name.length && place !== found; i++) {
        const code = name.codePointAt(i) ?? END;
        if (code > 0xffff) i++;
        place = place.after.get(code) ?? advance(place, code);
      }
      return place === found;
    };
  }

  /** The alternatives that are outside all parentheses. @param {string} query */
  function alternativesOf(query) {
    const parts = [""];
    let depth = 0;
    for (const token of query.match(TOKEN) ?? []) {
      depth += Number(token[0] === "(") - Number(token === ")");
      if (token === "|" && !depth) parts.push("");
      else parts[parts.length - 1] += token;
    }
    return parts.map((part) => part.trim()).filter(Boolean);
  }

  /**
   * @param {string} query
   * @param {readonly string[]} names
   * @param {(index: number) => boolean} [isRoot]
   * @returns {{ matches: Uint8Array | null, problem: string }}
   */
  return (query, names, isRoot) => {
    const whole = query.trim();
    if (!whole) return { matches: null, problem: "" };
    const lowered = names.map((name, index) => (isRoot?.(index) ? "" : name.toLowerCase()));
    const matches = new Uint8Array(names.length);
    /** Marks the names that hold `text`, and says whether it is plain text. @param {string} text */
    function findText(text) {
      const wanted = text.toLowerCase();
      let isText = ONLY_A_NAME.test(text) || !/[\\^$.*+?()[\]{}|]/.test(text);
      lowered.forEach((name, index) => {
        if (!name.includes(wanted)) return;
        matches[index] = 1;
        isText = true;
      });
      return isText;
    }
    try {
      if (findText(whole)) return { matches, problem: "" };
      const parts = whole.length <= MAX_STATES ? alternativesOf(whole) : null;
      if (!parts || parts.length > 50) throw new Unusable("it is too long");
      const expressions = parts.filter((part) => !findText(part));
      const isMatch = expressions.length ? matcherOf(expressions.join("|")) : null;
      lowered.forEach((name, index) => (matches[index] ||= Number(name !== "" && !!isMatch?.(name))));
      return { matches, problem: "" };
    } catch (error) {
      if (error instanceof Unusable) return { matches: null, problem: `Invalid expression: ${error.message}` };
      throw error;
    }
  };
})();
