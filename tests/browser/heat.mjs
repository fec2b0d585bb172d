// Pointing at the page's heat map and tracks.
import { boxOf, reveal } from "./browser.mjs";

/** Scrolls to a strip, and gives a point from shares of its width, without the lanes' names, and of its height. */
export async function pointIn(page, selector, [across, down]) {
  await reveal(page, selector);
  const box = await boxOf(page, selector);
  const gutter = await page.evaluate("gutterWidth()");
  return [box.x + gutter + across * (box.width - gutter - 1), box.y + down * (box.height - 2)].map(Math.ceil);
}

export async function drag(page, from, to, selector = "#heat") {
  await page.mouse.move(...(await pointIn(page, selector, from)));
  await page.mouse.down();
  await page.mouse.move(...(await pointIn(page, selector, to)), { steps: 3 });
  await page.mouse.up();
}
