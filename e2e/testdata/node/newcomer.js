// From the demo to a first customer and a verified delivery, with no terminal.
import { context, field, page, press, see, walk } from "./browser.js";

await walk(async () => {
  await page.goto(process.env.SERVER);
  await field("API key").fill(process.env.KEY);
  await press("Sign in");
  await press("Organisations");
  await field("Name").fill("My first");
  await press("Create an organisation");
  await press("Add a webhook");
  await field("Endpoint URL").fill(await page.locator("#practice").textContent());
  await press("Add a webhook");
  const secret = await page.locator("#secret").textContent();
  const [practice] = await Promise.all([context.waitForEvent("page"), press("Give it to the demo's receiver")]);
  await press("I have saved it");
  for (const [given, answer] of [["whsec_d3Jvbmc=", "Not verified"], [secret, "The signature is verified."]]) {
    await field("Signing secret", practice).fill(given);
    await Promise.all([practice.waitForEvent("load"), press("Save", practice)]);
    await press("Send a test");
    await see(answer);
  }

  await page.goto(`${process.env.SERVER}/console/catalog/edit?type=order.paid`);
  await field("Example of its data").fill("");
  await field("JSON Schema").fill("false");
  await page.getByLabel("Reject an event").check();
  await press("Save");
  await see("Enforced");
});
