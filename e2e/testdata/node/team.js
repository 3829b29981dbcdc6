// An owner creates a key for the help desk and off-boards a colleague. The help desk then redelivers a failed event.
import assert from "node:assert/strict";
import { control, field, hostile, inspect, page, press, see, walk } from "./browser.js";

const { SERVER, KEY, EVENT } = process.env;

async function signIn(key) {
  await page.goto(`${SERVER}/console`);
  await field("API key").fill(key);
  await press("Sign in");
}

await walk(async () => {
  await signIn(KEY);
  await press("Operator keys");
  await field("Name").fill(`Help desk ${hostile}`);
  await field("Expires (optional)").fill("2090-01-02T03:04");
  assert(!(await page.getByLabel("Erase data").isVisible()));
  await field("Role").selectOption("Own scopes");
  await page.getByLabel("See organisations").check();
  await page.getByLabel("Test, pause").check();
  await inspect("operator-key-form");
  await press("Create a key");
  await see("Copy this key now");
  const supportKey = await page.locator("#secret").textContent();
  // The time was typed in São Paulo's zone.
  await page.locator('time[datetime="2090-01-02T06:04:00Z"]').waitFor();
  await inspect("operator-keys");

  await press("Staff");
  await press("Off-board…");
  await see("Made by Ana");
  await inspect("offboard");
  await press("Off-board");
  await press("Yes, go on");
  await see("Keys revoked: 1.");
  await inspect("staff");
  await press("Restore");
  await see("can sign in again");

  await page.goto(`${SERVER}/console/orgs/1/search?q=marker`);
  await page.goto(`${SERVER}/console/orgs/1/events/${EVENT}`);
  await page.goto(`${SERVER}/console/audit`);
  await see("Searched the text of payloads");
  await inspect("audit-reads");
  await press("Sign out");

  await signIn(supportKey);
  await see("Overview");
  assert.equal(await control("Staff").count(), 0);
  await page.goto(`${SERVER}/console/orgs/1/search?q=${EVENT}`);
  await see("data was not searched");
  await inspect("support-search");
  await press("order.failed");
  await see("Hidden: needs the payloads permission.");
  await page.getByRole("row").filter({ hasText: "500" }).getByRole("link").click();
  await see("HTTP 500");
  await inspect("support-delivery");
  await page.locator("main button.primary").click();
  await see("asked for by hand");
});
