// Reads [{code, secret, headers, body}], and prints what each snippet says of its request and of a forged one.
import { json } from "node:stream/consumers";

for (const { code, secret, headers, body } of await json(process.stdin)) {
  const { verify } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
  console.log(verify(secret, headers, Buffer.from(body)), verify(secret, headers, Buffer.from(body + " ")));
}
