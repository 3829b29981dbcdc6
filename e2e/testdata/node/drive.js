// Helpers for a Puppeteer page or frame. They poll, because the engines report a return to a page in different ways.
import { setTimeout } from "node:timers/promises";

const TIMEOUT_MS = 30_000;

// Waits until a function returns something true, and returns that. An error counts as "not yet".
export async function until(what, check) {
  let lastError;
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await setTimeout(25)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      lastError = error;
    }
  }
  throw new Error(`timed out waiting until ${what}`, { cause: lastError });
}

export async function see(page, text) {
  let shown;
  const hasText = async () => {
    shown = await page.evaluate(() => (document.readyState === "complete" ? document.body.innerText : ""));
    return shown.includes(text);
  };
  await until(`the page shows "${text}"`, hasText).catch((error) => {
    throw new Error(`${error.message}. It shows:\n${shown}`);
  });
}

// Runs a step that leaves the page, and waits until another page is ready.
export async function navigate(page, step) {
  const identify = () => page.evaluate(() => document.readyState === "complete" && performance.timeOrigin);
  const before = await until("the page is ready", identify);
  await step();
  await until("another page is ready", async () => ![false, before].includes(await identify()));
}

// At the edge of the window, a sticky bar could cover the element.
export async function click(page, selector) {
  await page.$eval(selector, (element) => element.scrollIntoView({ block: "center" }));
  await page.click(selector);
}

// The timer lets the call return before its page is gone.
const travel = (page, steps) => navigate(page, () => page.evaluate((n) => void setTimeout(() => history.go(n)), steps));
export const back = (page) => travel(page, -1);
export const forward = (page) => travel(page, 1);
export const open = (page, url) =>
  navigate(page, () => page.evaluate((to) => void setTimeout(() => location.assign(to)), url));
export const follow = (page, selector) => navigate(page, () => click(page, selector));
export const valueOf = (page, selector) => page.$eval(selector, (control) => control.value);
export const textOf = (page, selector) => page.$eval(selector, (element) => element.innerText);
