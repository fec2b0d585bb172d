// Uses the HTML page as a person would, and asserts on what it shows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { boxOf, fill, press, runScenarios, textOf, textsOf, withText } from "./browser.mjs";
import { drag } from "./heat.mjs";

const rowsOf = (page, body) =>
  page.$$eval(`${body} tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const functionsOf = async (page) => (await rowsOf(page, "#functions tbody")).map((row) => `${row[3]} ${row[1]}`);

async function hover(page, id, x, y) {
  const box = await boxOf(page, id);
  await page.mouse.move(box.x + x, box.y + y);
  return textOf(page, "#tooltip");
}

const scenarios = {
  async dragging(page) {
    assert.equal(await textOf(page, "#selected"), "10,000 samples");
    await drag(page, [0, 0.3], [0.5, 0.6]);
    assert.equal(await textOf(page, "#selected"), "2,500 samples");
    assert.match(await textOf(page, "#scope"), /^625 ms, 25.00% of all . CPU 1-2 . --time 0.9\d+,2.[45]\d+$/);
    assert.deepEqual(await functionsOf(page), ["function2 1,500", "function1 1,000"]);
    assert.match(await hover(page, "#graph", 1200, 45), /^function2\n1,500 samples, 375 ms, 60.00%\nkernel/);
    await page.select("#tasks", "11");
    assert.deepEqual(await functionsOf(page), ["function1 1,000"]);
    await page.click("#clear");
    await fill(page, "#task-filter", "worker3");
    assert.deepEqual(await textsOf(page, "#tasks option"), ["All", "40.00% worker3 (13)"]);
    await page.select("#tasks", "13");
    assert.deepEqual(await functionsOf(page), ["function3 2,000", "function7 2,000"]);
    assert.match(await hover(page, "#heat", 500, 110), /^CPU 3, .*samples were lost here$/s);
    assert.doesNotMatch(await hover(page, "#heat", 500, 80), /lost/);
    assert.doesNotMatch(await hover(page, "#heat", 150, 110), /lost/);
  },

  async keyboard(page) {
    await page.focus("#heat");
    await press(page, "ArrowDown", "Shift+End");
    assert.equal(await textOf(page, "#selected"), "2,000 samples");
    await page.keyboard.press("Escape");
    await page.focus("#graph");
    await press(page, "ArrowDown", "ArrowLeft", "Enter", "ArrowDown");
    assert.equal(await textOf(page, "#chosen"), "worker2");
    assert.match(await textOf(page, "#tooltip"), /^function2\n1,500 samples/);
    await page.keyboard.press("/");
    await page.keyboard.type("n[04]$");
    assert.equal(await textOf(page, "#matched"), "Matched: 10.00%");
    await (await withText(page, "#functions button", "Function")).focus();
    await press(page, "Enter", "Enter");
    assert.deepEqual(await functionsOf(page), ["function4 500", "function0 500"]);
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.click("#theme");
    assert.notEqual(await paper(), light);
  },

  async report(page, path) {
    const { period, rows } = JSON.parse(readFileSync(path)).events[0];
    const share = (part) => `${((100 * part) / period).toFixed(2)}%`;
    const shown = await rowsOf(page, "#functions tbody");
    for (const name of ["main", "descend", "bottom"]) {
      const row = rows.find(({ symbol }) => symbol === name);
      assert.deepEqual(shown.find((cells) => cells[3] === name).slice(0, 3), [
        share(row.period),
        `${row.samples}`,
        share(row.children_period),
      ]);
    }
    await (await withText(page, "#functions td", "descend")).click();
    const namesIn = async (body) =>
      (await rowsOf(page, body))
        .filter(([part]) => parseFloat(part) > 80 && parseFloat(part) <= 100)
        .map((row) => row[1])
        .sort();
    assert.deepEqual(await namesIn("#callers"), ["descend", "main"]);
    assert.deepEqual(await namesIn("#callees"), ["bottom", "descend"]);
  },

  async names(page) {
    const names = (await functionsOf(page)).sort();
    assert.deepEqual(names.slice(1, 3), ["</script><script>alert(1)</script> 100", "=1+1 100"]);
    assert.equal(await textOf(page, "#title"), "hostile on <b>host</b>");
    assert.deepEqual(await textsOf(page, "img, b"), []);
  },

  async empty(page) {
    assert.equal(await textOf(page, "#selected"), "0 samples");
    assert.match(await textOf(page, "#warnings"), /passes the filters/);
    await drag(page, [0, 0], [1, 1]);
    assert.deepEqual(await functionsOf(page), []);
  },

  async coarse(page, path) {
    const totals = JSON.parse(readFileSync(path));
    assert.match(await textOf(page, "#notes"), /Coarsened: .* 1 sample in/);
    assert.match(await textOf(page, "#scale"), /busiest of 8 neighbouring CPUs. Blue marks lost/);
    await drag(page, [0, 0], [1, 1]);
    assert.equal(await textOf(page, "#selected"), `${totals.samples.toLocaleString("en-US")} samples`);
    await drag(page, [0, 0], [1, 0]);
    const cpus = /CPU ([\d,-]+)/
      .exec(await textOf(page, "#scope"))[1]
      .split(",")
      .map((run) => run.split("-").map(Number));
    const wanted = cpus.reduce(
      (sum, [first, last]) =>
        sum +
        Object.values(totals.cpu)
          .slice(first, last + 1)
          .reduce((a, b) => a + b),
      0,
    );
    assert.equal(await textOf(page, "#selected"), `${wanted.toLocaleString("en-US")} samples`);
    assert.match(await textOf(page, "#scope"), /shares are estimated from/);
  },
};

await runScenarios(scenarios);
