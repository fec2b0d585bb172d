// page.mjs FILE [SCREENSHOT]: prints the milliseconds to open a page, and the slowest of some redraws.
import { painted, withBrowser, withPage } from "../../tests/browser/browser.mjs";
import { drag } from "../../tests/browser/heat.mjs";

async function measure(page) {
  const open = await painted(page);
  await page.evaluate(() => {
    window.redraws = [];
    for (const type of ["pointerup", "change"]) {
      let start = 0;
      addEventListener(type, () => (start = performance.now()), true);
      addEventListener(type, () =>
        requestAnimationFrame(() => setTimeout(() => window.redraws.push(performance.now() - start))),
      );
    }
  });
  for (const reach of [1, 0.2, 0.8, 0.4, 0.6]) {
    await drag(page, [0.1, 0], [reach, reach]);
    await painted(page);
  }
  if (process.argv[3]) await page.screenshot({ path: process.argv[3], fullPage: true });
  await page.select("#tasks", await page.$eval("#tasks", (tasks) => tasks.options[1].value));
  await painted(page);
  console.log(JSON.stringify({ open, redraws: await page.evaluate(() => window.redraws) }));
}

await withBrowser("chromium", (browser) => withPage(browser, process.argv[2], measure));
