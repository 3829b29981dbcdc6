// The console in another site's frame, in two browsers: its session holds, and Copy and Export work.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import puppeteer from "puppeteer-core";

const { API, KEY, PRODUCT, CHROMIUM, FIREFOX, DOWNLOADS } = process.env;
const [, ownHost, ownPort] = API.match(/\/\/(.*):(\d+)/);

for (const name of ["chrome", "firefox"]) {
  const folder = `${DOWNLOADS}/${name}`;
  mkdirSync(folder);
  // Whatever a browser would ask of another host goes to the server under test, which is no proxy.
  const browser = await puppeteer.launch({ browser: name, acceptInsecureCerts: true, defaultViewport: { width: 1100, height: 900 }, ...{
    chrome: { executablePath: CHROMIUM, args: ["--no-sandbox", `--proxy-server=${API}`], downloadBehavior: { policy: "allow", downloadPath: folder } },
    firefox: { executablePath: FIREFOX, extraPrefsFirefox: {
      "network.proxy.type": 1, "network.proxy.http": ownHost, "network.proxy.http_port": +ownPort, "network.proxy.ssl": ownHost, "network.proxy.ssl_port": +ownPort,
      "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false, "browser.download.folderList": 2, "browser.download.dir": folder,
    } },
  }[name] });
  try {
    const link = await (await fetch(`${API}/v1/portal-links`, { method: "POST", headers: { authorization: `Bearer ${KEY}`, "arauto-org": "acme" } })).json();
    const page = await browser.newPage();
    await page.goto(`${PRODUCT}/product?link=${encodeURIComponent(link.url)}`);
    const frame = await (await page.waitForSelector("iframe")).contentFrame();
    const click = async (selector) => {
      await frame.waitForSelector(selector);
      await frame.waitForFunction(() => document.readyState === "complete");
      await frame.click(selector);
    };
    await click("nav a[href$=keys]");
    await (await frame.waitForSelector("#key_name")).type(name);
    await click("form.card .primary");
    await click("[data-copy]");
    const key = await frame.$eval("#secret", (shown) => shown.textContent);
    await page.click("textarea");
    await page.keyboard.down("Control");
    await page.keyboard.press("v");
    await page.keyboard.up("Control");
    await page.waitForFunction((key) => document.querySelector("textarea").value === key, {}, key);

    await click("nav a[href$=catalog]");
    await click("[data-save]");
    const saved = () => existsSync(`${folder}/openapi.json`) ? readFileSync(`${folder}/openapi.json`, "utf8") : "";
    for (let tries = 0; tries < 300 && !saved(); tries++) await setTimeout(100);
    assert.match(saved(), /order\.paid/, name);
  } finally {
    await browser.close();
  }
}
