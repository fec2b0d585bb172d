// Pointing at the page's heat map.
import { boxOf } from "./browser.mjs";

/** Drags between two points, each given as shares of the map's width and height. */
export async function drag(page, from, to) {
  const box = await boxOf(page, "#heat");
  const point = ([across, down]) =>
    [box.x + 64 + across * (box.width - 65), box.y + down * (box.height - 21)].map(Math.ceil);
  await page.mouse.move(...point(from));
  await page.mouse.down();
  await page.mouse.move(...point(to), { steps: 3 });
  await page.mouse.up();
}
