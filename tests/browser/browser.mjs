// Opens a file in headless Chromium, with no network, and fails on any error or dialog in it.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const { chromium } = createRequire(new URL("../../build/node/", import.meta.url))("playwright-core");

export async function withPage(file, use, options = {}) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 1000 }, offline: true, ...options });
    const url = pathToFileURL(resolve(file)).href;
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("request", (request) => request.url() === url || faults.push(`fetched ${request.url()}`));
    page.on("dialog", (dialog) => dialog.type() === "prompt" || (faults.push("a dialog") && dialog.dismiss()));
    await page.goto(url);
    assert.deepEqual(faults, []);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

// Drags between two points of the heat map, each given as shares of its width and height.
export async function drag(page, from, to) {
  const box = await page.locator("#heat").boundingBox();
  const point = ([across, down]) => [box.x + 64 + across * (box.width - 65), box.y + down * (box.height - 21)];
  await page.mouse.move(...point(from));
  await page.mouse.down();
  await page.mouse.move(...point(to), { steps: 3 });
  await page.mouse.up();
}
