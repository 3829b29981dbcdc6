// Staff sign in through a real provider, in the console and on the command line, and are then off-boarded.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { context, control, field, inspect, page, press, see, walk } from "./browser.js";
import { until } from "./drive.js";
import { startProvider } from "./provider.js";

const { SITES, ISSUER, CLIENT_SECRET, KEY, ARAUTO, COMMAND_HOME } = process.env;
const sites = JSON.parse(SITES);
const SIGN_IN = "Sign in with single sign-on";

async function asOwner(node, method, path) {
  const response = await fetch(`${node}/v1/${path}`, { method, headers: { authorization: `Bearer ${KEY}` } });
  assert.equal(response.status, 200, `${method} ${path}`);
  return response.json();
}

// Starts a command that has no key. Its output grows while it runs.
function arauto(site, ...args) {
  const env = { HOME: COMMAND_HOME, ARAUTO_SERVER: site.publicURL };
  const child = spawn(ARAUTO, args, { env, timeout: 60_000 });
  const command = { output: "", status: once(child, "close").then(([status]) => status) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (command.output += text));
  return command;
}

async function expectCommand(command, status, pattern) {
  assert.equal(await command.status, status, command.output);
  assert.match(command.output, pattern);
}

async function signInAs(account) {
  await press(SIGN_IN);
  await field("Account").fill(account);
  await press("Next");
}

async function keysWorkWithoutTheProvider(site) {
  await page.goto(`${site.publicURL}/console/`);
  await see("Single sign-on is not available now");
  await see("cannot be reached");
  await inspect("sso-down");
  await page.locator("#key").fill(KEY);
  await press("Sign in");
  await control("Sign out").waitFor();
}

// A node remembers for a few seconds that the provider was down.
async function awaitProvider(site) {
  for (const node of site.nodes) {
    const start = () => fetch(`${node}/console/sso/start`, { redirect: "manual" });
    await until("the node reaches the provider", async () => (await start()).status === 303);
  }
}

async function someoneWithoutARoleIsRejected(site) {
  await context.clearCookies();
  await page.goto(`${site.publicURL}/console/sign-in`);
  await signInAs("caio");
  await see("You have no role here");
}

async function supportSignsIn(site) {
  await context.clearCookies();
  const wanted = `${site.publicURL}/console/orgs`;
  await page.goto(wanted);
  await signInAs("bia");
  await see("acme");
  assert.equal(page.url(), wanted);

  const { data } = await asOwner(site.nodes[0], "GET", "staff");
  assert.deepEqual(data.map((member) => [member.email, member.roles]), [["bia@example.com", ["support"]]]);
  return data[0].id;
}

async function theCommandLineSignsIn(site) {
  const login = arauto(site, "login", "--no-browser");
  const [, address, fingerprint] = await until("login prints its address", () =>
    login.output.match(/(http\S+)\s+The page must show the code (\S+)\./),
  );
  await page.goto(address);
  await see(fingerprint);
  if (site === sites[0]) await inspect("command-login");
  await press("I ran this command");
  await page.getByText("You are signed in").waitFor();

  await expectCommand(login, 0, /Signed in to/);
  await expectCommand(arauto(site, "org", "list"), 0, /acme/);
  await expectCommand(arauto(site, "org", "create", "Other"), 1, /your role lacks the scope manage/);
}

// Returns the status of a page on each node, for the browser's session.
async function statusOnEachNode(site) {
  const { value } = (await context.cookies()).find((cookie) => cookie.name === "arauto_session");
  const options = { headers: { cookie: `arauto_session=${value}` }, redirect: "manual" };
  return Promise.all(site.nodes.map(async (node) => (await fetch(`${node}/console/orgs`, options)).status));
}

// Every node must reject the session as soon as the bar is stored, without a retry. The request itself returns later,
// because it also waits until the nodes have dropped their cached keys.
async function offboardingEndsEverything(site, id) {
  assert.deepEqual(await statusOnEachNode(site), site.nodes.map(() => 200));
  const offboarding = asOwner(site.nodes[0], "DELETE", `staff/${id}`);
  await until("the bar is stored", async () => (await asOwner(site.nodes[0], "GET", `staff/${id}`)).barred_at);
  assert.deepEqual(await statusOnEachNode(site), site.nodes.map(() => 303));
  await offboarding;

  // The proxy gives each of these commands to another node.
  for (const _ of site.nodes) await expectCommand(arauto(site, "org", "list"), 1, /run arauto login/);
  await expectCommand(arauto(site, "logout"), 0, /Signed out/);

  await page.goto(`${site.publicURL}/console/orgs`);
  await press(SIGN_IN);
  await see("Your access has been removed");
}

await walk(async () => {
  await keysWorkWithoutTheProvider(sites[0]);
  await startProvider(ISSUER, CLIENT_SECRET, sites.map((site) => `${site.publicURL}/console/sso/callback`));

  for (const site of sites.toReversed()) {
    await awaitProvider(site);
    await someoneWithoutARoleIsRejected(site);
    const id = await supportSignsIn(site);
    await theCommandLineSignsIn(site);
    await offboardingEndsEverything(site, id);
  }
});
