import assert from "node:assert/strict";

const { API, KEY } = process.env;

// Calls /v1 with the operator's key. With an org of null, the request names no org.
export async function api(path, body, method = "POST", org = "acme") {
  const headers = { authorization: `Bearer ${KEY}`, ...(org && { "arauto-org": org }) };
  const response = await fetch(`${API}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert(response.ok, `${path}: ${response.status} ${text}`);
  return text && JSON.parse(text);
}

export const read = (path, org) => api(path, undefined, "GET", org);
