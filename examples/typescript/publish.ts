import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { paths } from "./arauto.js";

type NewEvent = paths["/v1/events"]["post"]["requestBody"]["content"]["application/json"];

const arauto = createClient<paths>({
  baseUrl: process.env.SERVER,
  headers: { Authorization: `Bearer ${process.env.KEY}` },
});

// Every try has the same Idempotency-Key, so the event is stored once even if a response was lost.
async function publish(org: string, body: NewEvent) {
  const params = { header: { "Arauto-Org": org, "Idempotency-Key": randomUUID() } };
  for (let backoffMs = 250; ; backoffMs *= 2) {
    const { data, error, response } = await arauto
      .POST("/v1/events", { params, body, signal: AbortSignal.timeout(30_000) })
      .catch((error: Error) => ({ data: undefined, error, response: undefined }));
    if (data) return data;

    const isTemporary = !response || [429, 502, 503, 504].includes(response.status);
    if (!isTemporary || backoffMs > 30_000) throw new Error("The event was not published", { cause: error });

    const retryAfterMs = 1000 * Number(response?.headers.get("Retry-After") ?? 0);
    await sleep(Math.max(backoffMs, retryAfterMs));
  }
}

const receipt = await publish("acme", { type: "order.paid", data: { order: 1042 } });
console.log(receipt.id);
