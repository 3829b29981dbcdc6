// A customer's developer, from a portal link on.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import http from "node:http";
import { promisify } from "node:util";
import { api, context, control, field, hostile, inspect, page, pasted, press, see, walk } from "./browser.js";

const { SERVER } = process.env;
let status = 200;
const arrivals = [];
const receiver = http.createServer(async (request, response) => {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  arrivals.push({ headers: request.headers, body: Buffer.concat(chunks) });
  response.writeHead(status, { connection: "close" }).end(hostile);
}).listen(0, "127.0.0.1").unref();

async function expectSnippetsToVerify(secret, snippets) {
  const { headers, body } = arrivals.at(-1);
  for (const code of snippets) {
    const { verify } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
    assert.deepEqual([verify(secret, headers, body), verify(secret, headers, Buffer.from("{}"))], [true, false]);
  }
}

await walk(async () => {
  await api("event-types/order.paid", { description: "An order was paid.", example: { total: 59.9 } }, "PUT");
  await page.goto((await api("portal-links", {})).url);
  await see("No webhooks yet");
  await inspect("empty");

  await press("Add a webhook");
  await page.getByLabel("Endpoint URL").fill("not-a-url");
  assert.equal(await page.locator("form.card :is(input, textarea):not([type=checkbox]):visible").count(), 2);
  await page.getByText("Your own note").click();
  await page.getByLabel("Description").fill(hostile);
  await field("Other types or patterns").fill("a");
  assert.equal(await page.getByLabel("All events").isChecked(), false);
  await field("Other types or patterns").fill("");
  await page.getByLabel("order.paid").check();
  await page.getByLabel("Endpoint URL").press("Enter");
  await see("starting with https://");
  assert.equal(await page.getByLabel("Description").inputValue(), hostile);
  assert.equal(await page.getByLabel("All events").isChecked(), false);
  await inspect("form");
  await page.getByLabel("Endpoint URL").fill(`http://127.0.0.1:${receiver.address().port}/hooks`);
  await api("events", { type: "order.paid", data: { total: 5 } });
  await page.getByText("Filter and channels").click();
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
  const secret = await pasted();
  const snippets = await page.locator("pre").allTextContents();
  assert.equal(snippets.length, 2);

  await page.reload();
  assert(!(await page.content()).includes(secret));
  await press("Back");
  await control("Send a test").dblclick();
  await see("Your server took the test event");
  await page.reload();
  assert.deepEqual([arrivals.length, await page.getByText("Your server took").count()], [1, 0]);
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
  await control("Redeliver").dblclick();
  await see("Attempt 3");
  await see("onerror");
  await inspect("delivery");
  await press("Attempt 3");
  await inspect("attempt");
  const sent = arrivals.at(-1);
  await press("Copy the exact body");
  await see("Copied");
  assert.equal(await pasted(), sent.body.toString());
  await press("Copy as curl");
  await page.getByText("Copied").nth(1).waitFor();
  await promisify(execFile)("sh", ["-c", await pasted()]);
  assert.notEqual(arrivals.at(-1), sent);
  assert.deepEqual([arrivals.at(-1).body, arrivals.at(-1).headers["webhook-signature"]], [sent.body, sent.headers["webhook-signature"]]);
  await press("Delivery");

  await press("Deliveries");
  await press("Rotate secret");
  await press("Yes, go on");
  await see("The secret that was last replaced also signs until");
  await inspect("rotated");
  const rotated = await page.locator("#secret").textContent();
  assert.notEqual(rotated, secret);
  await press("I have saved it");
  await press("Revoke earlier secrets");
  await press("Yes, go on");
  await see("Revoked.");
  await press("Recover deliveries");
  await see("would be put back: 0.");
  await inspect("recover");
  await press("Back");
  await press("Send a test");
  await see("Your server took the test event");
  await expectSnippetsToVerify(rotated, snippets);

  await press("API keys");
  await page.getByLabel("Name").fill("ERP");
  await press("Create a key");
  await see("arauto_org_");
  await inspect("keys");
  for (const name of ["Webhooks", "Event catalog", "Alerts", "Audit log", "API reference", "Events"]) {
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

  // Each tab stays in its org.
  const second = await context.newPage();
  await second.goto((await api("portal-links", { expires_in: 1 }, "POST", "other")).url);
  await press("API keys");
  await field("Name").fill("first tab");
  await press("Create a key");
  await see("arauto_org_");
  assert.deepEqual((await api("keys", undefined, "GET", "other")).data, []);

  // A session that has ended, and a link that has been used, lead back to the same page.
  const where = `${SERVER}/console/orgs/2/events?type=order.*`;
  while ((await second.goto(where)).status() !== 403);
  const { url } = await api("portal-links", {}, "POST", "other");
  await second.goto(url);
  assert.equal(second.url().replace(/\/tab\/\w+/, ""), where);
  await second.goto(url);
  await see("has been used", second);

  // The second of two edits is told.
  await press("Webhooks");
  await page.locator("#webhooks a").click();
  await press("Edit");
  await second.goto(page.url());
  await field("Description", second).fill("two\nlines");
  await control("Save", second).dblclick();
  await see("Saved.", second);
  await second.close();
  await press("Save");
  await see("Someone changed this");
  await inspect("conflict");
  await press("Cancel");
  await press("Edit");

  await field("Other types or patterns").fill("refund.*");
  await page.getByText("Transformation", { exact: true }).click();
  await field("Expression").fill(`{"mine": type}`);
  await press("Start from Slack");
  await see("The starter replaced your expression");
  await press("Start from Discord");
  await press("Put mine back");
  await page.getByText("The starter replaced").waitFor({ state: "hidden" });
  assert.equal(await field("Expression").inputValue(), `{"mine": type}`);
  await page.locator("#transformed pre").first().waitFor();
  await field("Expression").fill(`{"said": "live " + type}`);
  await see('"said": "live order.paid"');
  await page.getByText("Order, batches, version and limits").click();
  await field("Events in a batch").fill("10");
  await field("Pinned API version").fill("2");
  await field("Deliver to").selectOption("kafka");
  await field("Topic").waitFor();
  await inspect("shaping");
  await field("Deliver to").selectOption("");
  await press("Save");
  await see("Saved.");
  const [saved] = (await api("webhooks", undefined, "GET")).data;
  assert.deepEqual([saved.description, saved.events, saved.batch.max_events, saved.api_version], ["two\nlines", ["order.paid", "refund.*"], 10, "2"]);

  // A live page holds still under the pointer, and says when it is stale.
  await page.locator("#deliveries tbody tr").first().hover();
  await api("events", { type: "refund.made", object: { type: "order", id: "1042" }, created_at: "2019-03-04T05:06:07Z", data: "x".repeat(70_000).split("") });
  await see("There are updates");
  assert.equal(await page.getByText("refund.made").count(), 0);
  await page.mouse.move(0, 0);
  await see("refund.made");
  assert.doesNotMatch(await page.locator("svg title").first().textContent(), /UTC/);
  const flip = () => context.request.get(new URL("/switch", SERVER).href);
  await flip();
  await see("cannot be brought up to date");
  await flip();
  await page.locator("#stale").waitFor({ state: "hidden" });

  await page.getByRole("searchbox").fill("1042");
  await press("Search");
  await see("Events about this object");
  assert.equal(await page.getByText("2019").count(), 0, "a list shows when an event was accepted");
  await inspect("search");
  await press("refund.made");
  await see("Mar 4, 2019, 2:06:07 AM");
  assert((await page.locator("#data").textContent()).split("\n").length > 70_000);
  await press("Events");
  await field("From").fill("2020-01-02T03:04");
  await press("Filter");
  await page.waitForURL(/since=2020-01-02T06%3A04%3A00/);
  await page.waitForLoadState();
  assert.equal(await field("From").inputValue(), "2020-01-02T03:04");

  await page.goto(`${SERVER}/console/orgs/1/webhooks/${saved.id}/edit?lang=pt-BR`);
  await page.setViewportSize({ width: 375, height: 800 });
  await field("Filtro").fill("data.total >");
  await press("Salvar");
  await see("A expressão tem um erro na linha 1");
  await inspect("expression-error");
  await press("Cancelar");
  await page.locator("#deliveries").getByText("order 1042").waitFor();
  await page.locator("#deliveries").getByText("evt_").first().waitFor();
  await press("Excluir o webhook");
  await press("Sim, continuar");
  await see("Ainda não há webhooks");
  await context.clearCookies({ name: "arauto_lang" });
  await page.goto(`${SERVER}/console/orgs/1/nothing`);
  await inspect("problem");
  await press("Go to the start");
  await press("Sign out");
  await see("You are signed out.");
  await inspect("sign-in");
  await page.goto(`${SERVER}/console/orgs/1/webhooks`);
  await see("This session has ended");
  await inspect("ended");
});
