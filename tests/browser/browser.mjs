// Drives pages in headless Chromium and Firefox. Neither can reach the network, and an error, a
// request or a dialog in a page fails the scenario. A `page` is Puppeteer's.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const puppeteer = createRequire(new URL("../../build/node/", import.meta.url))("puppeteer-core");
const PATIENCE_MS = 600_000;

const LAUNCHES = {
  chromium: {
    browser: "chrome",
    executablePath: process.env.CHROMIUM,
    pipe: true,
    args: ["--no-sandbox", "--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ^NOTFOUND"],
  },
  firefox: {
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
      "network.connectivity-service.enabled": false,
      // Nothing here needs more than one process for content, and each takes time to start.
      "dom.ipc.processPrelaunch.enabled": false,
      "dom.ipc.keepProcessesAlive.file": 1,
      "browser.newtab.preload": false,
      // On a busy machine, any script may look like one that hangs.
      "dom.max_script_run_time": 0,
    },
  },
};

/** `name` is "chromium" or "firefox", whose path is in $CHROMIUM or $FIREFOX. */
export async function withBrowser(name, use) {
  const browser = await puppeteer.launch({ ...LAUNCHES[name], timeout: PATIENCE_MS, protocolTimeout: PATIENCE_MS });
  try {
    await use(browser);
  } finally {
    await browser.close();
  }
}

export async function withPage(browser, file, use, viewport = { width: 1280, height: 1000 }) {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.setViewport(viewport);
  const url = pathToFileURL(resolve(file)).href;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => /^(http|ws)/.test(request.url()) && faults.push(`fetched ${request.url()}`));
  page.on("dialog", (dialog) => faults.push("a dialog") && dialog.dismiss());
  try {
    await page.goto(url);
    assert.deepEqual(faults, []);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}

/**
 * The main function of a file of scenarios. Each argument is "SCENARIO FILE [ARGUMENT...]", and calls
 * scenarios[SCENARIO](page, ...ARGUMENTS) in a new tab. Each browser starts once for them all.
 * BROWSERS=firefox picks one.
 */
export async function runScenarios(scenarios) {
  const runs = process.argv.slice(2).map((words) => words.split(" "));
  const runAllIn = (name) =>
    withBrowser(name, async (browser) => {
      for (const [scenario, file, ...rest] of runs) {
        await withPage(browser, file, (page) => scenarios[scenario](page, ...rest)).catch((error) => {
          console.error(`${scenario} failed in ${name}:`, error);
          process.exitCode = 1;
        });
      }
    });
  await Promise.all((process.env.BROWSERS?.split(" ") ?? Object.keys(LAUNCHES)).map(runAllIn));
}

export const textOf = (page, selector) => page.$eval(selector, (element) => element.textContent);
export const textsOf = (page, selector) => page.$$eval(selector, (all) => all.map((element) => element.textContent));
/** Its place in the window: x, y, width, height, top, right, bottom and left. */
export const boxOf = (page, selector) => page.$eval(selector, (element) => element.getBoundingClientRect().toJSON());

/** The first of the selector's elements whose text starts with `text`. */
export async function withText(page, selector, text) {
  const index = (await textsOf(page, selector)).findIndex((each) => each.startsWith(text));
  assert.ok(index >= 0, `no ${selector} starts with ${text}`);
  return page.evaluateHandle((all, nth) => document.querySelectorAll(all)[nth], selector, index);
}

/** Presses each in turn: "Enter", "Shift+End". */
export async function press(page, ...chords) {
  for (const keys of chords.map((chord) => chord.split(/\+(?=.)/))) {
    for (const key of keys) await page.keyboard.down(key);
    for (const key of keys.reverse()) await page.keyboard.up(key);
  }
}

/** Replaces the text of an input, as pasting would. */
export const fill = (page, selector, text) =>
  page.$eval(
    selector,
    (input, value) => Object.assign(input, { value }).dispatchEvent(new Event("input", { bubbles: true })),
    text,
  );

/** Resolves, with the page's clock, once it has been drawn and its scroll and resize events have run. */
export const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))));

/**
 * Where an element is depends on the warnings above it and on earlier clicks, so call this before pointing at it.
 * After a page's own scrollIntoView(), Firefox may undo a scrollTo() or a scrollBy(), but not another scrollIntoView().
 */
export async function reveal(page, selector) {
  const scrollIfOutside = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    const isOutside = top < 0 || bottom > innerHeight;
    if (isOutside) element.scrollIntoView({ block: "center" });
    return isOutside;
  };
  for (let tries = 0; tries < 20; tries++) {
    await painted(page);
    if (!(await page.$eval(selector, scrollIfOutside))) return;
  }
  assert.fail(`${selector} does not stay in view`);
}
