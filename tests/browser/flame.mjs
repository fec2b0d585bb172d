// Uses an SVG flame graph as a person would, and asserts on what it shows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { boxOf, fill, painted, press, runScenarios, textOf, textsOf, withText } from "./browser.mjs";

const ready = (page) => page.waitForSelector("#boxes g");
const cursorName = async (page) => (await textOf(page, "#details")).split(" (")[0];

async function clickFrame(page, name) {
  const group = await withText(page, "#boxes g", `${name} (`);
  const { x, y } = await group.evaluate((element) => element.getBoundingClientRect().toJSON());
  await page.mouse.click(Math.round(x + 5), Math.round(y + 8));
}

async function search(page, query) {
  await fill(page, "#search", query);
  return textOf(page, "#matched");
}

/** Returns a function for the share of fold's stacks that have a matching frame. */
function sharesIn(path) {
  const lines = readFileSync(path, "utf8").trimEnd().split("\n");
  const stacks = lines.map((line) => /^(.*) (\d+)$/.exec(line).slice(1));
  const sum = (some) => some.reduce((total, [, weight]) => total + Number(weight), 0);
  return (pattern) => `${((100 * sum(stacks.filter(([frames]) => pattern.test(frames)))) / sum(stacks)).toFixed(2)}%`;
}

async function assertInView(page, selector, within = "#window") {
  const [inner, outer] = [await boxOf(page, selector), await boxOf(page, within)];
  const slack = 3;
  assert.ok(inner.width > 0 && inner.height > 0, `${selector} is not shown`);
  assert.ok(inner.top >= outer.top - slack && inner.bottom <= outer.bottom + slack, `${selector} is above or below`);
  assert.ok(inner.left >= outer.left - slack && inner.right <= outer.right + slack, `${selector} is to a side`);
}

async function resize(page, width, height) {
  await page.setViewport({ width, height });
  await page.waitForFunction(
    (wanted) => innerWidth === wanted && document.querySelector("#boxes rect").getBoundingClientRect().right < wanted,
    {},
    width,
  );
  await painted(page);
}

const overflowingLabels = (page) =>
  page.$$eval("#boxes text", (labels) =>
    labels
      .filter((label) => label.getBoundingClientRect().right > label.previousSibling.getBoundingClientRect().right + 1)
      .map((label) => label.textContent),
  );

await runScenarios({
  async searching(page, folded) {
    const shareOf = sharesIn(folded);
    await ready(page);
    const queries = {
      page_fault: /page_fault/,
      all: /all/,
      SERVER: /server/,
      "[blocked]": /\[blocked\]/,
      "operator()": /operator\(\)/,
      "[blocked]|^free$|": /\[blocked\]|;free$/,
      "(\\w+_?)+alloc": /alloc/,
      "^thin\\d{2,3}$": /;thin\d{2,3};/,
      "\\bdo_(page|x)_f[a-c].*t$": /do_page_fault/,
      配置: /配置/,
    };
    for (const [query, pattern] of Object.entries(queries))
      assert.equal(await search(page, query), `Matched: ${shareOf(pattern)}`, query);
    for (const query of ["[truncated]", "^all$", "(a_?)*(a_?)*b$"])
      assert.equal(await search(page, query), "Matched: 0.00%. No name matches", query);
    assert.equal(await search(page, "malloc|(free"), "Invalid expression: a ( is not closed");
    for (const query of ["(?=a)b", "(a)\\1", "((a{99}){99}){99}", "[z-a]x", "*a"])
      assert.match(await search(page, query), /^Invalid expression: /, query);
    assert.equal(await search(page, ""), "");

    await search(page, "page_fault");
    assert.equal((await textsOf(page, "#boxes .match")).length, 1);
    assert.ok((await boxOf(page, "#matching-stubs")).width > 100);
    await clickFrame(page, "spread");
    assert.equal(await textOf(page, "#zoomed"), `Zoomed to ${shareOf(/spread/)} of all: spread`);
    assert.equal(await textOf(page, "#matched"), `Matched: ${shareOf(/page_fault/)} of all, 66.67% of the zoom`);
    assert.equal((await textsOf(page, "#boxes .match")).length, 2000);
    await page.click("#reset");
    assert.doesNotMatch(await textOf(page, "#zoomed"), /Zoomed/);
  },

  async using(page) {
    await ready(page);
    assert.ok((await boxOf(page, "#drawing")).height > 2000);
    await assertInView(page, "#boxes g", "#scroller");
    assert.ok((await textsOf(page, "#boxes text")).some((label) => /^….*Finalize$/.test(label)));
    assert.deepEqual(await overflowingLabels(page), []);

    await resize(page, 420, 600);
    assert.equal(Math.round((await boxOf(page, "#window")).height), 600);
    assert.deepEqual(await overflowingLabels(page), []);
    await press(page, "/");
    await page.keyboard.type("free");
    await painted(page);
    for (const part of ["#warnings li", "#search", "#matched", "#reset", "#key"]) await assertInView(page, part);
    await assertInView(page, "#boxes g", "#scroller");

    await press(page, "Enter", ...Array(8).fill("Control+ArrowUp"));
    assert.equal(await cursorName(page), "level77");
    await assertInView(page, "#cursor", "#scroller");
    await press(page, "Control+ArrowDown");
    assert.equal(await cursorName(page), "level67");
    await press(page, "Enter");
    assert.match(await textOf(page, "#zoomed"), /^Zoomed to .*level67$/);
    await assertInView(page, "#cursor", "#scroller");
    await press(page, "Escape", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight");
    assert.equal(`${await cursorName(page)}${await textOf(page, "#matched")}`, "spread");
    await assertInView(page, "#cursor", "#scroller");

    const paper = () => page.$eval("#window", (window) => getComputedStyle(window).backgroundColor);
    const before = await paper();
    await page.click("#theme");
    assert.deepEqual([before, await paper()].sort(), ["rgb(20, 23, 27)", "rgb(255, 255, 255)"]);
  },

  async huge(page, folded) {
    await ready(page);
    assert.equal(await search(page, "step1$|step22"), `Matched: ${sharesIn(folded)(/;step(1|22)(;|$)/)}`);
  },

  async thinned(page, folded) {
    const shareOf = sharesIn(folded);
    await ready(page);
    assert.equal(await search(page, "step7"), `Matched: ${shareOf(/step7/)}`);
    const [, least, most] = /^Matched: (\S+)% to (\S+)%\. .* fold has them all$/.exec(await search(page, "step[78]"));
    const truth = parseFloat(shareOf(/step[78]/));
    assert.ok(Number(least) <= truth && truth <= Number(most));
  },

  /** The picture without the script has the titles, colours and labels of the one with it. */
  async still(page, ...files) {
    for (const file of files) {
      if (file !== files[0]) await page.goto(pathToFileURL(resolve(file)).href);
      await ready(page);
      const [still, live, labels] = await page.evaluate(
        (text) => {
          const frames = [...new DOMParser().parseFromString(text, "image/svg+xml").querySelectorAll("#frames g")];
          const describe = ({ children: [title, rect] }) => `${title.textContent} ${rect.getAttribute("fill")}`;
          const columnsOf = (label) => label.length + (label.match(/[\u4e00-\u9fff]/g)?.length ?? 0);
          const labelsOf = ({ children: [title, rect, label] }) => {
            const name = title.textContent.replace(/ \(\d+ samples.*/s, "");
            return [label?.textContent ?? "", fitLabel(name, (rect.getAttribute("width") - 6) / 7.3, columnsOf)];
          };
          return [frames.map(describe), [...document.querySelectorAll("#boxes g")].map(describe), frames.map(labelsOf)];
        },
        readFileSync(file, "utf8"),
      );
      assert.deepEqual(live.sort(), still.sort(), file);
      for (const [drawn, wanted] of labels) assert.equal(drawn, wanted, file);
    }
  },
});
