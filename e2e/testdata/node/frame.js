// The console in another site's frame.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { api } from "./api.js";
import { click, follow, see, textOf, until, valueOf } from "./drive.js";

const { API, KEY, PRODUCT, DOWNLOADS } = process.env;

// Loads the product's page with a new portal link, as a product does on every load.
async function openProduct(page, linkOptions) {
  const link = await api("portal-links", linkOptions);
  await page.goto(`${PRODUCT}/product?link=${encodeURIComponent(link.url)}`);
  const frame = await (await page.waitForSelector("iframe")).contentFrame();
  await see(frame, "Webhooks");
  return frame;
}

async function checkCopy(page, frame) {
  await follow(frame, "nav a[href$=keys]");
  await frame.type("#key_name", "framed");
  await follow(frame, "form.card .primary");
  await click(frame, "[data-copy]");
  const key = await textOf(frame, "#secret");

  await click(page, "textarea");
  await page.keyboard.down("Control");
  await page.keyboard.press("v");
  await page.keyboard.up("Control");
  await until("the key is pasted", async () => (await valueOf(page, "textarea")) === key);
}

async function checkSave(frame, section, content) {
  await follow(frame, `nav a[href$=${section}]`);
  await click(frame, "[data-save]");
  const hasContent = (name) => readFileSync(`${DOWNLOADS}/${name}`, "utf8").includes(content);
  await until(`the file of the ${section} is saved`, () => readdirSync(DOWNLOADS).some(hasContent));
  await see(frame, "Audit log");
}

// The product's page sets the frame's height as Svix's <AppPortal fullSize> does.
async function checkFrameFitsPage(page, frame) {
  const fits = async () => {
    const height = await page.$eval("iframe", (element) => element.clientHeight);
    const contentHeight = await frame.evaluate(() => Math.ceil(document.body.getBoundingClientRect().bottom));
    return height === contentHeight && height;
  };
  const longPage = await until("the frame grows", fits);
  await follow(frame, "nav a[href$=jobs]");
  const shortPage = await until("the frame shrinks", fits);
  assert(shortPage < longPage / 2, `${shortPage} and ${longPage}`);
}

async function checkEndedSessionKeepsWhatWasTyped(page, frame) {
  await follow(frame, "nav a[href$=keys]");
  await frame.type("#key_name", "typed before the end");
  const headers = { authorization: `Bearer ${KEY}` };
  assert((await fetch(`${API}/api/v1/auth/app/acme/expire-all`, { method: "POST", headers, body: "{}" })).ok);
  await follow(frame, "form.card .primary");
  await see(frame, "This session has ended");
  assert.doesNotMatch(await textOf(frame, "main"), /key/i);

  const reloaded = await openProduct(page, {});
  assert.equal(await valueOf(reloaded, "#key_name"), "typed before the end");
}

export async function checkFrame(page) {
  const frame = await openProduct(page, {});
  await checkCopy(page, frame);
  await checkSave(frame, "catalog", "order.paid");
  await checkSave(frame, "reference", "listWebhooks");
  await checkFrameFitsPage(page, frame);
  await checkEndedSessionKeepsWhatWasTyped(page, frame);
}
