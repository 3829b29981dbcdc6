// A receiver for Node 20.10 or later, with no packages. Files stand in for your database.
// An older Node ignores `flush`, and would answer before the event is on disk.
import { createHmac, timingSafeEqual } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const { SECRETS, SERVER, KEY, WEBHOOK, PORT } = process.env;
const keys = SECRETS.trim().split(/\s+/).map((secret) => Buffer.from(secret.replace("whsec_", ""), "base64"));
if (keys.some((key) => key.length === 0)) throw new Error("SECRETS is empty, and anyone can sign with an empty key");
if (SECRETS.includes(",")) throw new Error('SECRETS has a comma: leave out any "v1,", and put spaces between secrets');

// Each record starts a line of its own, so one that a crash cut short spoils no other.
const append = (file, record) => fs.appendFileSync(file, "\n" + JSON.stringify(record), { flush: true });
const read = (file) =>
  fs.readFileSync(file, { encoding: "utf8", flag: "a+" }).split("\n").flatMap((line) => {
    try { return [JSON.parse(line)]; } catch { return []; }
  });
const inbox = new Map(read("inbox.jsonl").map((event) => [event.id, event]));
const done = new Set(read("done.jsonl"));

function handle(event) {
  console.log("handled", event.type, event.id);
}

function verify(headers, body) {
  const timestamp = headers["webhook-timestamp"];
  if (!(Math.abs(Date.now() / 1000 - timestamp) <= 300)) return false;
  const given = (headers["webhook-signature"] ?? "").split(" ").map((text) => Buffer.from(text));
  return keys.some((key) => {
    const sum = createHmac("sha256", key).update(`${headers["webhook-id"]}.${timestamp}.`).update(body);
    const expected = Buffer.from("v1," + sum.digest("base64"));
    return given.some((one) => one.length === expected.length && timingSafeEqual(one, expected));
  });
}

function storeOnce(event) {
  if (inbox.has(event.id)) return;
  append("inbox.jsonl", event);
  inbox.set(event.id, event);
}

// created_at has whole seconds. On a tie with an event from the feed, which has no
// sequence, the order is unknown: read the object afresh from the sender's API.
const isStale = (event) =>
  event.object &&
  [...done].map((id) => inbox.get(id)).some((seen) =>
    seen.object?.type === event.object.type && seen.object.id === event.object.id &&
    (seen.created_at > event.created_at || (seen.created_at === event.created_at && seen.sequence > event.sequence)));

function work() {
  for (const event of inbox.values()) {
    if (done.has(event.id)) continue;
    if (event.type.startsWith("order.") && !isStale(event)) handle(event);
    append("done.jsonl", event.id);
    done.add(event.id);
  }
}

// The org's whole feed also has events that this webhook must not get, such as filtered and cancelled ones.
const whose = WEBHOOK ? `webhook_id=${encodeURIComponent(WEBHOOK)}` : "only_webhook=true";

async function reconcile() {
  for (let cursor = read("cursor.jsonl").at(-1) ?? "", more = true; more; ) {
    const url = `${SERVER}/v1/webhook-events?${whose}&type=order.*&limit=200&cursor=${cursor}`;
    const response = await fetch(url, { headers: { authorization: `Bearer ${KEY}` } });
    const page = await response.json();
    if (response.status === 429) await sleep(1000 * response.headers.get("retry-after"));
    else if (response.status === 410) cursor = "";
    else if (!response.ok) throw new Error(page.detail);
    else {
      page.data.forEach(storeOnce);
      append("cursor.jsonl", (cursor = page.next_cursor));
      more = page.has_more;
    }
  }
}

async function repeat(task, pause) {
  for (;; await sleep(pause)) await (async () => task())().catch(console.error);
}

http.createServer(async (request, response) => {
  let event;
  try {
    const chunks = [];
    let size = 0;
    for await (const chunk of request) if ((size += chunk.length) <= 2 ** 21) chunks.push(chunk);
    const body = Buffer.concat(chunks); // the raw bytes, before any parsing
    if (verify(request.headers, body)) event = JSON.parse(body);
  } catch {} // a body that broke off, or is not JSON
  if (typeof event?.id !== "string" || typeof event.type !== "string") return response.writeHead(400).end();
  try {
    storeOnce(event);
    response.writeHead(204).end(); // only now that it is on disk
  } catch (error) {
    console.error(error);
    response.writeHead(503, { "retry-after": "10" }).end();
  }
}).listen(PORT, "127.0.0.1");

repeat(work, 100);
repeat(reconcile, 3600_000);
