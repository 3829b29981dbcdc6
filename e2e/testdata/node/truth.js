// The main jobs by keyboard alone, and what the pages say about them.
// On PostgreSQL the browser's requests go to two nodes in turn.
import assert from "node:assert/strict";
import http from "node:http";
import { api, context, field, inspect, page, press, read, see, walk } from "./browser.js";
import { confirm, enter, tick, type } from "./keyboard.js";

const { SERVER, KEY, OTHER_NODE, JOBS } = process.env;
const ORG = `${SERVER}/console/orgs/1`;

let status = 200;
const arrivals = [];
const receiver = http.createServer((request, response) => {
  arrivals.push(request.headers["x-kb-event"]);
  response.writeHead(status, { connection: "close", "retry-after": "600" }).end();
});
receiver.listen(0, "127.0.0.1").unref();
const receiverURL = (path) => `http://127.0.0.1:${receiver.address().port}${path}`;

const publish = (type, more) => api("events", { type, data: {}, ...more });
const count = (text) => page.locator("main").getByText(text).count();
const onOtherNode = async (path) =>
  (await fetch(`${OTHER_NODE}/v1/${path}`, { headers: { authorization: `Bearer ${KEY}` } })).json();

async function addWebhookByKeyboard() {
  await page.goto(`${ORG}/webhooks`);
  await type("API key", KEY);
  await enter("Sign in");
  await enter("Add a webhook");
  await type("Endpoint URL", receiverURL("/old?token=one"));
  await enter("Add a webhook");
  await enter("I have saved it");
  await enter("Send a test");
  await see("Your server took the test event");
  return (await read("webhooks")).data[0];
}

async function checkEventNamesWhatHappened(webhook) {
  const regional = await api("webhooks", { url: receiverURL("/eu"), events: ["*"], channels: ["eu"] });
  const transform = { body: "{'a': data.no.such}" };
  const broken = await api("webhooks", { url: receiverURL("/broken"), events: ["order.*"], transform });
  const event = await publish("order.paid", { object: { type: "order", id: "1042" }, data: { name: "João" } });
  await page.goto(`${ORG}/events/${event.id}`);
  await see("Succeeded");
  await see("Transformation failed");
  await see("none of this webhook's channels");
  await api(`webhooks/${webhook.id}`, { url: receiverURL("/new?token=two") }, "PATCH");
  await page.reload();
  await see(`URL is now ${receiverURL("/new")}`);
  await see(receiverURL("/old"));
  await inspect("event-reasons");

  await page.goto(`${ORG}/webhooks/${regional.id}/edit`);
  await press("Try it on recent events");
  await see("none of this webhook's channels");
  for (const { id } of [regional, broken]) await api(`webhooks/${id}`, undefined, "DELETE");

  await page.goto(`${ORG}/webhooks/${webhook.id}`);
  await press("History of changes");
  await see("Query parameters that changed: token");
  await see(receiverURL("/new"));
}

// One node holds and cancels, and the other must agree. Only what was counted is cancelled.
async function runIncidentByKeyboard(webhookPage) {
  await api("hold", { reason: "its own" }, "PUT", "other");
  await page.goto(`${SERVER}/console/`);
  await type("Reason", "wrong prices");
  await confirm("Hold all sending");
  await see("Organisations with a hold of their own (1): other");
  assert.equal((await onOtherNode("hold")).held, true);
  await inspect("holds");

  for (const name of ["price.set", "price.set", "price.typo"]) await publish(name);
  await page.goto(webhookPage);
  await tick("Select delivery 4");
  await confirm("Cancel selected");
  await see("Deliveries cancelled: 1.");

  await page.goto(`${SERVER}/console/jobs/new`);
  await type("Type, such as order.*", "price.set");
  await enter("Count them");
  await see("would be cancelled: 2.");
  await publish("price.set", { id: "corrected" });
  await fetch(`${JOBS}/stall`);
  await enter("Start");
  await see("2 of 2");

  await confirm("End the hold on all");
  await see("A cancel or an erasure is still running");
  await inspect("release");
  const seenByOther = await onOtherNode("hold");
  assert.deepEqual([seenByOther.held, seenByOther.cancelling_jobs.length], [true, 1]);
  await fetch(`${JOBS}/unstall`);
  await see("No cancel or erasure is running now");
  await enter("End the hold now");
  await see("That hold has ended.");

  await page.goto(`${ORG}/events/corrected`);
  await see("Succeeded");
  assert.deepEqual(arrivals.filter((name) => name.startsWith("price.")), ["price.set"]);
}

async function checkSecretsDeadlines(webhook, webhookPage) {
  await api(`webhooks/${webhook.id}/rotate-secret`, { overlap_hours: 168 });
  await page.goto(webhookPage);
  await field("Signature").selectOption("ed25519");
  await field("The present secret keeps signing for").selectOption("1");
  await confirm("Rotate secret");
  await see("A key pair cannot sign X-KB-Signature. Tick the box");
  await page.getByLabel("My receiver does not need").check();
  await inspect("rotate");
  await confirm("Rotate secret");

  const hoursUntil = async (text) => {
    const time = await page.getByText(text).locator("time").getAttribute("datetime");
    return Math.round((new Date(time) - Date.now()) / 3_600_000);
  };
  assert.deepEqual([await hoursUntil("last replaced"), await hoursUntil("An older secret")], [1, 168]);
  assert.equal(await hoursUntil("that header is sent only until"), 168);
}

async function checkDeliveriesExplainThemselves(webhook) {
  status = 429;
  await publish("stuck");
  await publish("behind");
  await page.goto((await api("portal-links", {})).url + `?webhook_id=${webhook.id}`);
  const webhookPage = page.url();
  await see("is failing");
  await press("behind");
  await see("Retry-After asked for nothing to be sent until");
  await inspect("waiting");
  await press("It waits behind delivery #6, which must go first.");
  await see("Next try: not before");

  await page.goto(`${webhookPage}?type=PRICE.SET&status=cancelled`);
  await press("price.set");
  await see("Cancelled by a bulk action");
  await see("By Operator key");
}

async function checkEachTabKeepsItsSession(webhook) {
  await api("keys", { name: "The operator's", role: "member", scopes: ["events:publish"] });
  await press("API keys");
  await see("Managed by Arauto");
  assert.equal(await count("Revoke"), 0);
  await press("Alerts");
  await field("Mail addresses").fill("ana@example.com");

  const reader = await context.newPage();
  await reader.goto((await api("portal-links", { read_only: true })).url);
  await press("Save");
  await see("nobody is mailed");
  await page.goto((await api("portal-links", {})).url + `?webhook_id=${webhook.id}`);
  await reader.reload();
  assert.equal(await reader.getByText("Add a webhook").count(), 0);
  await reader.close();
}

async function checkSearchKeepsLooking(webhook) {
  await api(`webhooks/${webhook.id}`, undefined, "DELETE");
  // One request of a search reads about 40 MiB.
  const data = "x".repeat(1_000_000);
  for (let i = 0; i < 52; i++) await publish("large", { data });
  await press("Events");
  await type("Text in the data", "joao");
  const further = page.waitForRequest(/from=/);
  await enter("Filter");
  await further;
  await see("order 1042");
}

await walk(async () => {
  const webhook = await addWebhookByKeyboard();
  const webhookPage = `${ORG}/webhooks/${webhook.id}`;
  await checkEventNamesWhatHappened(webhook);
  await runIncidentByKeyboard(webhookPage);
  await checkSecretsDeadlines(webhook, webhookPage);
  await checkDeliveriesExplainThemselves(webhook);
  await checkEachTabKeepsItsSession(webhook);
  await checkSearchKeepsLooking(webhook);
});
