// Drives the calls of an older npm client that the current one no longer has.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import older from "svix-1.24";

const [serverUrl, token, url] = process.argv.slice(2);
const { application, endpoint, message, messageAttempt } = new older.Svix(token, { serverUrl });

const app = (await application.create({ name: "Acme" })).id;
const first = await endpoint.create(app, { url, uid: "first" });
await endpoint.create(app, { url });
const sent = await message.create(app, { eventType: "order.paid", payload: { total: 5 } });
while ((await messageAttempt.list(app, sent.id)).data.length < 2) await sleep(10);

const attempts = await messageAttempt.listAttemptsForEndpoint(app, sent.id, "first", { limit: 5, eventTypes: ["order.paid"] });
assert.deepEqual(attempts.data.map((attempt) => [attempt.endpointId, attempt.msgId, attempt.responseStatusCode]), [[first.id, sent.id, 204]]);
const failed = await messageAttempt.listAttemptsForEndpoint(app, sent.id, first.id, { status: 2 });
assert.deepEqual(failed.data, []);
console.log("passed");
