// Uses the HTML page as a person would, and compares what it shows with report, fold, diff and annotate.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";

import { boxOf, fill, painted, press, runScenarios, textOf, textsOf, withText } from "./browser.mjs";
import { drag, pointIn } from "./heat.mjs";

/** The recordings do not change, and both browsers ask much the same. */
const outputs = new Map();
function shell(command) {
  if (!outputs.has(command))
    outputs.set(command, execSync(command, { encoding: "utf8", maxBuffer: 2 ** 28, stdio: "pipe" }));
  return outputs.get(command);
}

const shareOf = (part, whole) => `${((100 * part) / whole).toFixed(2)}%`;
const numberIn = (text) => Number(/[\d,.]+/.exec(text)[0].replaceAll(",", ""));
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** A name that was shortened is whole in its cell's title. */
const rowsOf = (page, body) =>
  page.$$eval(`${body} tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.title || cell.textContent)));
const functionsOf = async (page) => (await rowsOf(page, "#rows")).map((row) => `${row[3]} ${row[1]}`);
const isShown = (page, selector) => page.$eval(selector, (element) => !!element.offsetParent);
const pixelsOf = (page, selector) => page.$eval(selector, (canvas) => canvas.toDataURL());

async function hover(page, selector, point) {
  await page.mouse.move(...(await pointIn(page, selector, point)));
  return textOf(page, "#tooltip");
}

async function showEvent(page, name) {
  await page.select("#event", await (await withText(page, "#event option", name)).evaluate(({ value }) => value));
}

/** Runs the line that the page offers. */
async function reportOf(page) {
  const command = (await textOf(page, "#command")).replace(/ #.*/, "");
  return (
    JSON.parse(shell(`${command} --json --children -s dso,symbol`)).events[0] ?? { samples: 0, period: 0, rows: [] }
  );
}

async function totalsAgree(page) {
  const report = await reportOf(page);
  assert.equal(numberIn(await textOf(page, "#selected")), report.samples);
  assert.equal(Math.round(await page.$eval("#selected", ({ dataset }) => dataset.period)), report.period);
  return report;
}

async function tableAgrees(page) {
  const { period, rows } = await totalsAgree(page);
  const shown = await rowsOf(page, "#rows");
  assert.equal(shown.length, Math.min(30, rows.length));
  for (const [self, samples, total, name, object] of shown) {
    // An object may have several functions of one name.
    const namesakes = rows
      .filter(({ symbol, dso }) => symbol === name.replace(" (inlined)", "") && dso === object)
      .map((row) => `${shareOf(row.period, period)} ${row.samples} ${shareOf(row.children_period, period)}`);
    const figures = `${self} ${numberIn(samples)} ${total}`;
    assert.ok(namesakes.includes(figures), `${name} in ${object} has ${figures}, and in report [${namesakes}]`);
  }
}

const scenarios = {
  async dragging(page) {
    assert.deepEqual(await textsOf(page, ".card .name"), [
      "function3",
      "function7",
      "function2",
      "function6",
      "function1",
    ]);
    await tableAgrees(page);
    await drag(page, [0, 0.3], [0.5, 0.6]);
    assert.match(await textOf(page, "#scope"), /^625 ms, 25.00% of all . CPU 1-2 . 0.00 s to 1.[45]\d s$/);
    assert.deepEqual(await functionsOf(page), ["function2 1,500", "function1 1,000"]);
    await tableAgrees(page);
    assert.match(await hover(page, "#graph", [0.9, 0.9]), /^function2\n1,500 samples, 375 ms, 60.00%\nkernel/);
    assert.deepEqual(await rowsOf(page, "#callers"), [["60.00%", "the stack ends here"]]);
    await page.select("#tasks", "11");
    assert.deepEqual(await functionsOf(page), ["function1 1,000"]);
    await tableAgrees(page);
    await page.select("#tasks", "10");
    assert.match(await textOf(page, "#empty"), /^No sample of cpu-clock fell here/);
    await page.click("#clear");
    await fill(page, "#task-filter", "worker3");
    assert.deepEqual(await textsOf(page, "#tasks option"), ["All", "40.00% worker3 (13)"]);
    assert.match(await hover(page, "#heat", [0.5, 0.9]), /^CPU 3, .*samples were lost here$/s);
    assert.doesNotMatch(await hover(page, "#heat", [0.5, 0.6]), /lost/);
    assert.doesNotMatch(await hover(page, "#heat", [0.1, 0.9]), /lost/);
    await drag(page, [0.45, 0.9], [0.55, 0.9]);
    assert.match(await textOf(page, "#empty"), /^Samples were lost here/);
  },

  async zooming(page) {
    const zoomGraph = async () => page.mouse.click(...(await pointIn(page, "#graph", [0.9, 0.9])));
    await drag(page, [0.1, 0.3], [0.2, 0.6]);
    await page.click("#zoom-in");
    assert.match(await textOf(page, "#shown"), /^Zoomed to 0.[23]\d+ s to 0.[56]\d+ s, CPU 1-2/);
    await drag(page, [0.31, 0.9], [0.32, 0.9]);
    assert.ok(numberIn(await textOf(page, "#selected")) < 20);
    await tableAgrees(page);
    await zoomGraph();
    assert.equal(await textOf(page, "#zoomed-name"), "Zoomed to function2.");
    await fill(page, "#search", "function2");
    await page.click("#theme");
    await page.waitForFunction(() => location.hash.includes("theme"));
    const look = () =>
      Promise.all(["#command", "#shown", "#zoomed-name", "#matched", "#chosen"].map((id) => textOf(page, id)));
    const before = await look();
    await page.reload();
    assert.deepEqual(await look(), before);
    await drag(page, [0.1, 0], [0.9, 1]);
    assert.ok(!(await isShown(page, "#zoomed")));
    await zoomGraph();
    await page.click("#clear");
    assert.ok(!(await isShown(page, "#zoomed")) && !(await isShown(page, "#zoom-out")));
    await page.evaluate(() => (location.hash = "#time=9_2&rows=1_99&zoom=999&event=x&shown-time=0_0&pid=13"));
    await page.waitForFunction(() => document.getElementById("selected").textContent === "4,000 samples");
  },

  /** The page was written with --time, --cpu and --comms. */
  async filtered(page) {
    await tableAgrees(page);
    await drag(page, [0, 1], [0.9, 1]);
    await tableAgrees(page);
  },

  async keyboard(page) {
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.click("#theme");
    assert.notEqual(await paper(), light);
    const bare = await pixelsOf(page, "#heat");
    await page.focus("#heat");
    await press(page, "ArrowDown");
    assert.notEqual(await pixelsOf(page, "#heat"), bare);
    await press(page, "Shift+End");
    assert.equal(await textOf(page, "#selected"), "2,000 samples");
    await press(page, "Escape");
    await page.setViewport({ width: 1280, height: 300 });
    await page.waitForFunction(() => innerHeight === 300);
    await painted(page);
    await page.focus("#graph");
    await press(page, "ArrowDown", "ArrowLeft", "Enter", "ArrowDown");
    assert.match(await textOf(page, "#tooltip"), /^function2\n1,500 samples/);
    assert.ok((await boxOf(page, "#graph")).bottom <= 300);
    await press(page, "/");
    await page.keyboard.type("n[04]$");
    assert.equal(await textOf(page, "#matched"), "Matched: 10.00%");
    await page.focus("th.function button");
    await press(page, "Enter", "Enter");
    assert.deepEqual(await functionsOf(page), ["function4 500", "function0 500"]);
  },

  async searching(page) {
    const answers = {
      "[blocked]": /: 10.00%/,
      "operator()": /: 20.00%/,
      all: /: 0.00%/,
      "malloc|(free": /^Invalid/,
      "(\\w+_?)+alloc": /: 0.00%/,
    };
    for (const [query, answer] of Object.entries(answers)) {
      await fill(page, "#search", query);
      assert.match(await textOf(page, "#matched"), answer);
    }
  },

  async narrow(page) {
    await page.evaluate(() => {
      const { fillText } = CanvasRenderingContext2D.prototype;
      window.drawn = new Map();
      CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (this.canvas.id === "graph" && text === "all") window.drawn.clear();
        if (this.canvas.id === "graph" && y > 36) window.drawn.set(text, [x, x + this.measureText(text).width]);
        fillText.call(this, text, x, y);
      };
    });
    await page.setViewport({ width: 420, height: 800 });
    await page.waitForFunction(() => window.drawn.size && document.getElementById("graph").width <= 420);
    const labels = await page.evaluate(() => [...window.drawn]);
    assert.ok(labels.some(([text]) => text.includes("VisitOp")));
    for (const [i, [, [left]]] of labels.entries()) assert.ok(!i || left > labels[i - 1][1][1]);
    assert.ok((await textsOf(page, "#rows .name")).some((text) => text.endsWith("::VisitBlock")));
    assert.ok(await page.$$eval(".name", (all) => all.every((name) => name.scrollWidth <= name.clientWidth)));
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  },

  async names(page) {
    const names = (await functionsOf(page)).sort();
    assert.deepEqual(names.slice(1, 3), ["</script><script>alert(1)</script> 100", "=1+1 100"]);
    assert.equal(await textOf(page, "#title"), "hostile on <b>host</b>");
    assert.deepEqual(await textsOf(page, "img, b"), []);
  },

  async empty(page) {
    assert.equal(await textOf(page, "#selected"), "0 samples");
    assert.match(await textOf(page, "#empty"), /passed the command's filters/);
    await drag(page, [0, 0], [1, 1]);
    assert.deepEqual(await functionsOf(page), []);
  },

  async heavy(page) {
    assert.match(await textOf(page, "#notes"), /^Coarsened/);
    await page.select("#tasks", "8");
    const { period, rows } = await totalsAgree(page);
    const [self, samples, , name] = (await rowsOf(page, "#rows"))[0];
    assert.deepEqual([self, samples, name], [shareOf(rows[0].period, period), "1", "function5"]);
    await page.select("#tasks", "7");
    await drag(page, [0.2, 0], [0.7, 1]);
    const margin = Number(/\u00b1 ([\d.]+)%/.exec(await textOf(page, "#scope"))[1]);
    const estimate = await page.$eval("#selected", ({ dataset }) => dataset.period);
    assert.ok(margin < 1 && Math.abs(estimate / (await reportOf(page)).period - 1) < (2 * margin) / 100);
  },

  async coarse(page) {
    assert.match(await textOf(page, "#scale"), /busiest of 8 neighbouring CPUs. Blue marks lost/);
    assert.match(await textOf(page, "#task-count"), /^\d+ of [\d,]+ listed/);
    await page.click("#more-rows");
    assert.match(await textOf(page, "#listed"), /^120 of /);
    await drag(page, [0.2, 0.1], [0.6, 0.3]);
    await totalsAgree(page);
    assert.match(await textOf(page, "#scope"), /shares are estimated from [\d,]+ of them, to within [\d.]+ points/);
    await page.click("#clear");
    await page.click("#busiest");
    const { rows } = JSON.parse(shell("dotperf report -i wide --json --no-children -s cpu")).events[0];
    const cpu = Number(/^Busiest: CPU (\d+),/.exec(await textOf(page, "#busiest"))[1]);
    assert.equal(rows.find((row) => row.cpu === cpu).period, rows[0].period);
    assert.equal((await totalsAgree(page)).period, rows[0].period);
    await page.focus("#heat");
    await press(page, "PageUp");
    const first = await textOf(page, "#tooltip");
    await press(page, "Control+ArrowDown");
    assert.notEqual(await textOf(page, "#tooltip"), first);
    await press(page, ...Array(10).fill("ArrowUp"));
    assert.equal(await textOf(page, "#tooltip"), first);
  },

  async comparison(page, ...options) {
    const change = (row) =>
      `${row.change_percent < 0 ? "" : "+"}${row.change_percent.toFixed(2)}%${row.within_noise ? " ~" : ""}`;
    const [event] = JSON.parse(shell(`dotperf diff before after --json ${options.join(" ")}`)).events;
    assert.equal(await textOf(page, ".figure"), change(event));
    assert.deepEqual(
      (await rowsOf(page, "#rows")).map((cells) => [cells[0], cells.at(-2)]),
      event.rows.map((row) => [change(row), row.symbol]),
    );
    assert.match(await textOf(page, "#legend"), options.length ? /^larger share/ : /^larger cost/);
    await drag(page, [0, 0], [0.5, 1]);
    assert.match(await textOf(page, "#scope"), /only whole recordings are compared/);
    await totalsAgree(page);
  },

  async recursion(page) {
    await tableAgrees(page);
    const stacks = shell("dotperf fold -i recurse")
      .trim()
      .split("\n")
      .map((line) => [line.replace(/ \d+$/, "").split(";"), Number(line.split(" ").at(-1))]);
    const shareWhere = (test) =>
      shareOf(
        sum(stacks.map(([frames, period]) => (test(frames) ? period : 0))),
        sum(stacks.map(([, period]) => period)),
      );
    await fill(page, "#search", "descend");
    assert.equal(await textOf(page, "#matched"), `Matched: ${shareWhere((frames) => frames.includes("descend"))}`);
    const relatives = {
      "#callers": (frames) => frames[frames.lastIndexOf("descend") - 1],
      "#callees": (frames) => frames[frames.indexOf("descend") + 1],
      "#entries": (frames) => frames[frames.indexOf("descend") - 1],
    };
    for (const [list, relativeIn] of Object.entries(relatives)) {
      const [share, name] = (await rowsOf(page, list))[0];
      assert.equal(name, list === "#entries" ? "main" : "descend");
      assert.equal(
        share,
        shareWhere((frames) => frames.includes("descend") && relativeIn(frames) === name),
      );
    }
    await fill(page, "#search", "");
    const listing = shell(`dotperf annotate -i recurse '${await textOf(page, "#chosen")}'`);
    assert.equal((await textsOf(page, "#source div")).join("\n").trim(), listing.trim());
  },

  /** The main thread of tests/programs/waits.c sleeps from near the start until near the end. */
  async sleeping(page) {
    assert.match(await textOf(page, "#track-notes"), /^--off-cpu does not record wake-ups/);
    assert.match(await textOf(page, ".card h2"), /elapsedrunning while any thread runs$/);
    assert.ok((await textsOf(page, ".card div.line")).some((line) => /blocked, ([3-9]\d\d ms|[\d.]+ s)$/.test(line)));
    for (const event of ["off-cpu", "wall"]) {
      await showEvent(page, event);
      await tableAgrees(page);
      await drag(page, [0.4, 0], [0.6, 1], "#tracks");
      assert.match(await textOf(page, "#command"), / --clip$/);
      await tableAgrees(page);
      await drag(page, [0, 0], [0.5, 0], "#tracks");
      await tableAgrees(page);
      await page.click("#clear");
    }
    await showEvent(page, "off-cpu");
    const [tickNs, pid, middle] = await page.evaluate(`(() => {
      const { first, end, pid } = threadTracks.find(({ pid, tid }) => pid === tid);
      const nap = segments.inState[2].findIndex((ns, i) => i >= first && i < end && ns > 5e8);
      return [description.tickNs, pid, (segments.from[nap] + segments.until[nap]) / 2];
    })()`);
    const tick = Math.round(middle / tickNs);
    await page.evaluate(
      (fragment) => (location.hash = fragment),
      `#event=off-cpu&pid=${pid}&tid=${pid}&time=${tick}_${tick + 1000}`,
    );
    await page.waitForFunction(() => document.getElementById("selected").textContent === "1 interval");
    assert.equal((await totalsAgree(page)).period, 1000 * tickNs);
  },

  /** Several events have the same stacks, and --focus must keep them apart. */
  async focused(page) {
    for (const event of ["off-cpu", "wall"]) {
      await showEvent(page, event);
      await drag(page, [0.02, 0], [1, 1], "#tracks");
      await tableAgrees(page);
      assert.equal(await textOf(page, "#empty"), "");
    }
  },

  /** tests/programs/relay.c has a known critical path. */
  async relay(page) {
    const { rows, period } = JSON.parse(shell("dotperf report -e critical-path --json --no-children -s state"))
      .events[0];
    const inStates = (...states) =>
      shareOf(sum(rows.filter(({ state }) => states.includes(state)).map((row) => row.period)), period);
    assert.deepEqual((await textsOf(page, ".card div.line > :first-child")).slice(0, 3), [
      inStates("running"),
      inStates("runnable", "preempted"),
      inStates("blocked", "already waiting"),
    ]);
    // A thread that starts late does not have to wait, so take the longest of the three handovers.
    const [{ name, waker, share }] = await page.evaluate(`(() => {
      const named = (wanted) => threadTracks.find(({ name }) => name === wanted);
      const { from, until, inState, wakerTid } = segments;
      const waits = [];
      for (const [name, by] of [["rester", "relay"], ["carrier", "rester"], ["relay", "carrier"]]) {
        const [{ first, end }, { tid }] = [named(name), named(by)];
        for (let i = first; i < end; i++)
          if (wakerTid[i] === tid && inState[2][i] && !inState[0][i])
            waits.push({ name, waker: [by, tid], ns: inState[2][i], share: (from[i] + until[i]) / 2 / ALL_TIME.until });
      }
      return waits.sort((a, b) => b.ns - a.ns);
    })()`);
    await fill(page, "#task-filter", name);
    assert.match(
      await hover(page, "#tracks", [share, 0.75]),
      new RegExp(`^${name}, .*blocked .*Woken by ${waker[0]} \\(${waker[1]}\\)$`, "s"),
    );
    await page.mouse.click(...(await pointIn(page, "#tracks", [share, 0.75])));
    assert.match(await textOf(page, "#command"), /--event=wall --tid=\d+ --time=/);
    await tableAgrees(page);
    await page.click(".card:last-child .name");
    assert.match(await textOf(page, "#command"), /--event=critical-path$/);
    await drag(page, [0.2, 0], [0.7, 0], "#tracks");
    await tableAgrees(page);
  },
};

await runScenarios(scenarios);
