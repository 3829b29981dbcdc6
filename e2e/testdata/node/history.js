// After Back and Forward, every form does what it shows.
import assert from "node:assert/strict";
import { api, read } from "./api.js";
import { back, click, follow, forward, open, see, textOf, valueOf } from "./drive.js";

const { SERVER, KEY } = process.env;
const ROOT = `${SERVER}/console`;
const ORG = `${ROOT}/orgs/1`;
const YES = "dialog [value=yes]";

const publish = (type) => api("events", { type, data: {} });

// This runs in the page. It changes every control that holds no secret, as a visitor would.
function editEveryForm() {
  for (const control of document.querySelectorAll("main :is(input, textarea, select):not([type=hidden], [data-secret])")) {
    if (control.options) {
      control.selectedIndex = (control.selectedIndex + 1) % control.options.length;
    } else if (control.type === "checkbox" || control.type === "radio") {
      control.checked = !control.checked;
    } else {
      control.value = control.type === "datetime-local" ? "2020-01-02T03:04" : `typed in ${control.name}`;
    }
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

// This runs in the page. It returns what the forms with one method would send.
function readForms(method) {
  const forms = [...document.forms].filter((form) => form.method === method);
  // These differ in every response, because a count is made again.
  const fresh = ["once", "count_token", ...(method === "post" ? ["until"] : [])];
  return forms.map((form) => [...new FormData(form)].filter(([name]) => !fresh.includes(name)).join(" "));
}

// A posted form keeps what was typed. Any other form shows the values that the page is the result of.
async function checkEveryForm(page, webhookPage) {
  const addresses = [
    ...["/", "/orgs", "/rejected", "/audit", "/catalog", "/jobs/new"].map((path) => ROOT + path),
    ...["", "?type=order.paid", "?type=order.paid&of="].map((query) => `${ROOT}/catalog/edit${query}`),
    ...["/new-webhook", "/publish", "/keys", "/alerts", "/settings", "/search?q=a"].map((path) => ORG + path),
    `${ORG}/events?since=2019-01-01T00:00`,
    `${ORG}/jobs/new?job=cancel&type=*&count=`,
    ...["", "/edit", "/recover"].map((path) => webhookPage + path),
  ];
  const expected = new Map();
  for (const address of addresses) {
    await open(page, address);
    const get = await page.evaluate(readForms, "get");
    await page.evaluate(editEveryForm);
    expected.set(address, { get, post: await page.evaluate(readForms, "post") });
  }
  await open(page, `${ORG}/webhooks`);

  const check = async (address) => {
    const shown = { get: await page.evaluate(readForms, "get"), post: await page.evaluate(readForms, "post") };
    assert.deepEqual({ address, ...shown }, { address, ...expected.get(address) });
  };
  for (const address of addresses.toReversed()) {
    await back(page);
    await check(address);
  }
  for (const address of addresses.slice(1)) {
    await forward(page);
    await check(address);
  }
}

async function checkTickStaysOnItsDelivery(page, webhook, webhookPage) {
  await open(page, webhookPage);
  await click(page, "[name=chosen]");
  await follow(page, "#deliveries a");
  await publish("later");
  await publish("later");
  await back(page);

  await click(page, "[value=cancel]");
  assert.equal((await textOf(page, "dialog ul")).trim(), "#2 wanted");
  await follow(page, YES);
  const cancelled = await read(`webhooks/${webhook.id}/deliveries?status=cancelled`);
  assert.deepEqual(cancelled.data.map((delivery) => delivery.event_type), ["wanted"]);
}

async function checkStartDoesWhatTheFormShows(page) {
  await open(page, `${ORG}/jobs/new?job=erase&type=later&count=`);
  await page.select("#job", "replay");
  await follow(page, "[name=count]");
  await see(page, "would be sent again");
  await back(page);

  assert.equal(await valueOf(page, "#job"), "erase");
  await click(page, "#counted button");
  assert.match(await textOf(page, "dialog"), /Erase the data of the events that were counted \(2\)/);
  assert.deepEqual((await read("jobs")).data, []);
  await follow(page, YES);
  await see(page, "2 of 2");
}

async function checkStaleEditIsRejected(page, webhook, webhookPage) {
  await open(page, `${webhookPage}/edit`);
  await page.type("#events", "mine");
  const typed = await valueOf(page, "#events");
  await follow(page, "nav a[href$=events]");
  await api(`webhooks/${webhook.id}`, { description: "from the other tab" }, "PATCH");
  await back(page);

  const save = () => follow(page, ".actions .primary");
  await save();
  await see(page, "Someone changed this");
  await see(page, "from the other tab");
  assert.equal((await read(`webhooks/${webhook.id}`)).description, "from the other tab");

  // The page that rejected the form was the response to a post. Back returns to it without posting again.
  await follow(page, "nav a[href$=events]");
  await back(page);
  assert.equal(await valueOf(page, "#events"), typed);
  await save();
  await see(page, "Someone changed this");
}

async function checkSavedFormIsNotRestored(page) {
  await open(page, `${ORG}/publish`);
  await page.type("#name", "by.hand");
  await follow(page, "form.card .primary");
  await see(page, "Published.");
  await open(page, `${ORG}/publish`);
  assert.equal(await valueOf(page, "#name"), "");
}

async function checkStarterCanBeUndoneAfterBack(page) {
  const mine = "{'mine': type}";
  await open(page, `${ORG}/new-webhook`);
  await click(page, "details:has(#transform_body) > summary");
  await page.type("#transform_body", mine);
  await follow(page, "details:has(#transform_body) .actions button");
  await back(page);

  await see(page, mine);
  await follow(page, "[value=undo]");
  assert.equal(await valueOf(page, "#transform_body"), mine);
}

async function checkLeftOutPasswordIsReported(page, webhookPage) {
  await open(page, `${webhookPage}/edit`);
  await page.$eval("#url", (input) => {
    input.value = "http://user:typed-password@127.0.0.1:1/new";
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  await follow(page, "nav a[href$=events]");
  await back(page);

  await see(page, "Type any new password");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /typed-password/);
}

export async function checkHistory(page) {
  await api("event-types/order.paid", { example: {} }, "PUT");
  const webhook = await api("webhooks", { url: "http://127.0.0.1:1/hook", events: ["*"] });
  const webhookPage = `${ORG}/webhooks/${webhook.id}`;
  await api(`webhooks/${webhook.id}/pause`);
  await publish("earlier");
  await publish("wanted");

  await page.goto(`${ROOT}/sign-in`);
  await page.type("#key", KEY);
  await follow(page, ".primary");

  await checkEveryForm(page, webhookPage);
  await checkTickStaysOnItsDelivery(page, webhook, webhookPage);
  await checkStartDoesWhatTheFormShows(page);
  await checkStaleEditIsRejected(page, webhook, webhookPage);
  await checkSavedFormIsNotRestored(page);
  await checkStarterCanBeUndoneAfterBack(page);
  await checkLeftOutPasswordIsReported(page, webhookPage);
  await page.close();
}
