// Walks the console in Chromium, from a portal link on. It fails on a browser error, a
// request to another host, a page wider than a phone, or anything that axe finds serious.
import assert from "node:assert/strict";
import http from "node:http";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { CHROMIUM, SERVER, KEY, SHOTS } = process.env;
const api = async (path, body, method = "POST") => {
  const response = await fetch(`${SERVER}/v1/${path}`, { method, headers: { authorization: `Bearer ${KEY}`, "arauto-org": "acme" }, body: JSON.stringify(body) });
  assert(response.ok, `${path}: ${response.status}`);
  return response.json();
};
const hostile = `<img src=x onerror="console.error('ran')">`;
let status = 200;
const arrivals = [];
const receiver = http.createServer(async (request, response) => {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  arrivals.push({ headers: request.headers, body: Buffer.concat(chunks) });
  response.writeHead(status).end(hostile);
}).listen(0, "127.0.0.1");

const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"] });
const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-US", permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
page.setDefaultTimeout(20_000);
const faults = [];
page.on("console", (message) => message.type() === "error" && !message.text().includes("status of 422") && faults.push(message.text()));
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => request.url().startsWith(SERVER) || faults.push(`requested ${request.url()}`));

const press = (name) => page.getByRole("button", { name, exact: true }).or(page.getByRole("link", { name, exact: true })).first().click();
const see = (text) => page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
async function inspect(name) {
  await page.waitForLoadState();
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [["dark", 375], ["light", 1280]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate(() => axe.run({ preload: false }));
    for (const { id, impact, nodes } of violations) if (["serious", "critical"].includes(impact)) faults.push(`${name}, ${colorScheme}: ${id}: ${nodes[0].html}`);
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${name} is wider than ${width}px`);
    if (SHOTS) await page.screenshot({ path: `${SHOTS}/${name}-${colorScheme}.png`, fullPage: true });
  }
}
async function expectSnippetsToVerify(secret, snippets) {
  const { headers, body } = arrivals.at(-1);
  for (const code of snippets) {
    const { verify } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
    assert.deepEqual([verify(secret, headers, body), verify(secret, headers, Buffer.from("{}"))], [true, false]);
  }
}

try {
  await api("event-types/order.paid", { description: "An order was paid.", example: { total: 59.9 } }, "PUT");
  await page.goto((await api("portal-links", {})).url);
  await see("No webhooks yet");
  await inspect("empty");

  await press("Add a webhook");
  await page.getByLabel("Endpoint URL").fill("not-a-url");
  await page.getByLabel("Description").fill(hostile);
  await page.getByLabel("order.paid").check();
  await page.getByLabel("Endpoint URL").press("Enter");
  await see("starting with https://");
  assert.equal(await page.getByLabel("Description").inputValue(), hostile);
  assert.equal(await page.getByLabel("All events").isChecked(), false);
  await inspect("form");
  await page.getByLabel("Endpoint URL").fill(`http://127.0.0.1:${receiver.address().port}/hooks`);
  await api("events", { type: "order.paid", data: { total: 5 } });
  await page.getByLabel("Filter").fill("type(data) != map || data.total > 100");
  await press("Try it on recent events");
  await see("Would be skipped");
  await page.getByText("Headers, OAuth2 and mutual TLS").click();
  await page.getByLabel("Headers").fill("X-Token: abc");
  await inspect("preview");
  await press("Add a webhook");
  await see("shown only this once");
  await inspect("secret");
  await press("Copy");
  await see("Copied");
  const secret = await page.evaluate(() => navigator.clipboard.readText());
  const snippets = await page.locator("pre").allTextContents();
  assert.equal(snippets.length, 2);

  await press("I have saved it");
  await press("Send a test");
  await see("Your server took the test event");
  await expectSnippetsToVerify(secret, snippets);
  assert.equal(arrivals[0].headers["x-token"], "abc");

  status = 500;
  for (const data of [hostile, 2]) await api("events", { type: "order.paid", data });
  await see("is failing, and all later ones wait behind it"); // with no reload
  await see("Deliveries waiting: 2.");
  await inspect("stuck");
  await press("Pause");
  await see("Someone paused this webhook");
  status = 200;
  await press("Resume");
  await page.locator("#deliveries .succeeded").nth(1).waitFor();

  await page.locator("#deliveries a").last().click();
  await press("Redeliver");
  await see("Attempt 3");
  await see("onerror");
  await inspect("delivery");

  await press("Deliveries");
  await press("Rotate secret");
  await press("Yes, go on");
  await see("Earlier secrets also sign until");
  const rotated = await page.locator("#secret").textContent();
  assert.notEqual(rotated, secret);
  await press("I have saved it");
  await press("Revoke earlier secrets");
  await press("Yes, go on");
  await see("Revoked.");
  await press("Recover");
  await press("Yes, go on");
  await see("Deliveries put in line: 0.");
  await press("Send a test");
  await see("Your server took the test event");
  await expectSnippetsToVerify(rotated, snippets);

  await press("API keys");
  await page.getByLabel("Name").fill("ERP");
  await press("Create a key");
  await see("arauto_org_");
  await inspect("keys");
  for (const name of ["Webhooks", "Event catalog", "Alerts", "API reference", "Events"]) {
    await press(name);
    await page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
    await inspect(name.toLowerCase().replace(" ", "-"));
  }
  await press("order.paid");
  await see("API version");
  await inspect("event");
  await press("Erase the data");
  await press("Yes, go on");
  await see("The data has been erased.");

  await press("Sign out");
  await see("You are signed out.");
  await inspect("sign-in");
  await page.getByLabel("API key").fill(KEY);
  await press("Sign in");
  await see("No webhook is failing.");
  await inspect("overview");
  await press("Event catalog");
  await press("Add an event type");
  await page.getByLabel("Event type").fill("order.shipped");
  await inspect("catalog-form");
  await press("Save");
  await see("order.shipped");
  await press("Organisations");
  await page.getByLabel("Name or ID").fill("ACM");
  await press("Search");
  await inspect("orgs");
  await press("acme");
  await press("Networks");
  await page.getByLabel("Private networks").fill("10.20.0.0/16");
  await press("Save");
  await see("Saved.");
  await inspect("networks");
  await press("Webhooks");
  await press("Português");
  await page.locator("#webhooks a").click();
  await press("Excluir o webhook");
  await press("Cancelar");
  await inspect("webhook-pt");
  await press("Excluir o webhook");
  await press("Sim, continuar");
  await see("Ainda não há webhooks");
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
  receiver.close();
  receiver.closeAllConnections();
}
