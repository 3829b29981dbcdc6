// What the walks through the console share. A walk fails on a browser error, a request to
// another host, a page wider than a phone, or anything that axe finds serious.
import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { CHROMIUM, SERVER, ARAUTO_TEST_SCREENSHOTS: SHOTS } = process.env;
export const hostile = `<img src=x onerror="console.error('ran')">`;

export { api, read } from "./api.js";

const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"] });
export const context = await browser.newContext({
  viewport: { width: 1280, height: 800 }, locale: "en-US", timezoneId: "America/Sao_Paulo", ignoreHTTPSErrors: true, permissions: ["clipboard-read", "clipboard-write"],
});
context.setDefaultTimeout(30_000);
const faults = [];
context.on("console", (message) => message.type() === "error" && !/status of 4|net::ERR_/.test(message.text()) && faults.push(message.text()));
context.on("weberror", (error) => faults.push(error.error().message));
context.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(`requested ${request.url()}`));
context.on("response", (response) => response.status() === 404 && !response.url().includes("favicon") && !response.url().startsWith(`${SERVER}/console/`) && faults.push(`left the path: ${response.url()}`));
export const page = await context.newPage();

export const control = (name, on = page) => on.getByRole("button", { name, exact: true }).or(on.getByRole("link", { name, exact: true })).first();
export const field = (label, on = page) => on.getByLabel(label, { exact: true }).filter({ visible: true }).last();
export const see = (text, on = page) => on.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
export const pasted = () => page.evaluate(() => navigator.clipboard.readText());

export async function press(name, on = page) {
  await control(name, on).click();
  await on.mouse.move(0, 0); // off whatever list comes next, which would wait for it
}

async function look(on, name, colorScheme, width) {
  await on.emulateMedia({ colorScheme });
  await on.setViewportSize({ width, height: 800 });
  if (!(await on.evaluate(() => "axe" in window))) await on.evaluate(axe.source);
  const { violations } = await on.evaluate(() => axe.run({ preload: false, resultTypes: ["violations"] }));
  for (const { id, impact, nodes } of violations) if (["serious", "critical"].includes(impact)) faults.push(`${name}, ${colorScheme}: ${id}: ${nodes[0].html}`);
  if (await on.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${name} is wider than ${width}px`);
  if (/\bconsole\.\w+\.\w/.test(await on.locator("body").textContent())) faults.push(`${name} shows a message's id`);
  if (SHOTS) await on.screenshot({ path: `${SHOTS}/${name}-${width}.png`, fullPage: true });
}

// inspect sees the page as it stands, and for the pictures also in Portuguese.
export async function inspect(name) {
  await page.waitForLoadState();
  await look(page, name, "dark", 375);
  await look(page, name, "light", 1280);
  if (!SHOTS) return;
  const other = await context.newPage();
  await other.route("**", (route) => route.continue({ headers: { ...route.request().headers(), "accept-language": "pt-BR" } }));
  await other.goto(page.url());
  await look(other, `${name}-pt`, "light", 375);
  await look(other, `${name}-pt`, "dark", 1280);
  await other.close();
}

export async function walk(steps) {
  try {
    await steps();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, page.url(), await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
