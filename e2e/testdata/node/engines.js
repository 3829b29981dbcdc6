// What depends on the browser's engine: frames, and Back and Forward. BROWSER is "chrome" or "firefox".
import puppeteer from "puppeteer-core";
import { checkFrame } from "./frame.js";
import { checkHistory } from "./history.js";

const { API, BROWSER, CHROMIUM, FIREFOX, DOWNLOADS } = process.env;
const server = new URL(API);

// Whatever a browser would ask of another host goes to the server under test, which is no proxy.
const options = {
  chrome: {
    executablePath: CHROMIUM,
    args: ["--no-sandbox", `--proxy-server=${API}`],
    downloadBehavior: { policy: "allow", downloadPath: DOWNLOADS },
  },
  firefox: {
    executablePath: FIREFOX,
    extraPrefsFirefox: {
      "network.proxy.type": 1,
      "network.proxy.http": server.hostname,
      "network.proxy.http_port": Number(server.port),
      "network.proxy.ssl": server.hostname,
      "network.proxy.ssl_port": Number(server.port),
      "network.proxy.failover_direct": false,
      "network.proxy.allow_bypass": false,
      "browser.download.folderList": 2,
      "browser.download.dir": DOWNLOADS,
      // Firefox would otherwise drop some of the navigations that the checks make in quick succession.
      "dom.navigation.navigationRateLimit.count": 0,
    },
  },
};

const browser = await puppeteer.launch({
  browser: BROWSER,
  acceptInsecureCerts: true,
  defaultViewport: { width: 1100, height: 900 },
  ...options[BROWSER],
});
try {
  await checkHistory(await browser.newPage());
  await checkFrame(await browser.newPage());
} finally {
  await browser.close();
}
