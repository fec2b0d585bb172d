// page.mjs FILE [SCREENSHOT]: prints the milliseconds to open a page, and the slowest of some redraws.
import { drag, withPage } from "../../tests/browser/browser.mjs";

await withPage(process.argv[2], async (page) => {
  const painted = () =>
    page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))));
  const open = await painted();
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
    await painted();
  }
  if (process.argv[3]) await page.screenshot({ path: process.argv[3], fullPage: true });
  await page.selectOption("#tasks", { index: 1 });
  await painted();
  console.log(JSON.stringify({ open, redraws: await page.evaluate(() => window.redraws) }));
});
