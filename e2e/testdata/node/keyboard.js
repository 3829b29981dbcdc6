// Drives the console with Tab, Enter, Space and typing alone.
import assert from "node:assert/strict";
import { control, field, page } from "./browser.js";

const MAX_TABS = 120;

// Presses Tab until an element has the focus, and checks that the focus can be seen.
async function tabTo(locator) {
  await page.waitForLoadState();
  await locator.waitFor();
  // The distance is only an estimate, which spares a call to the page after each key.
  const stepsAway = () =>
    locator.evaluate((target) => {
      if (target === document.activeElement) return 0;
      const stops = [...document.querySelectorAll("a[href], button, input, select, textarea, summary, [tabindex]")].filter(
        (stop) => stop.tabIndex >= 0 && stop.checkVisibility(),
      );
      return stops.indexOf(target) - stops.indexOf(document.activeElement) || 1;
    });

  for (let presses = 0, steps = await stepsAway(); steps !== 0; steps = await stepsAway()) {
    for (let i = 0; i < Math.abs(steps); i++) await page.keyboard.press(steps > 0 ? "Tab" : "Shift+Tab");
    presses += Math.abs(steps);
    assert(presses < MAX_TABS, `Tab does not reach ${locator}`);
  }
  const isSeen = await locator.evaluate((target) => {
    const box = target.getClientRects()[0];
    const onTop = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
    return target.contains(onTop) && getComputedStyle(target).outlineStyle !== "none";
  });
  assert(isSeen, `the focus on ${locator} cannot be seen`);
}

// Presses a button or a link that leads to another page.
export async function enter(name) {
  await tabTo(typeof name === "string" ? control(name) : name);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

// Presses a button that asks a question, and agrees.
export async function confirm(name) {
  await tabTo(control(name));
  await page.keyboard.press("Enter");
  await enter("Yes, go on");
}

export async function type(label, text) {
  await tabTo(field(label));
  await page.keyboard.insertText(text);
}

export async function tick(label) {
  await tabTo(field(label));
  await page.keyboard.press("Space");
}
