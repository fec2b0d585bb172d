// Uses an SVG flame graph as a person would, and asserts on what it shows.
import assert from "node:assert/strict";

import { runScenarios, textOf, withText } from "./browser.mjs";

const frame = (page, name) => withText(page, "#frames g", `${name} (`);
const widthOf = async (page, name) =>
  Math.round(await (await frame(page, name)).$eval("rect", (rect) => rect.getBoundingClientRect().width));

await runScenarios({
  async zooming(page) {
    assert.equal(await widthOf(page, "function7"), 236);
    await (await frame(page, "worker3")).click();
    assert.match(await textOf(page, "#details"), /^worker3 \(4000 samples, 40.00%\)/);
    assert.equal(await widthOf(page, "function7"), 590);
    await page.click("#reset");
    assert.equal(await widthOf(page, "function0"), 59);
  },
});
