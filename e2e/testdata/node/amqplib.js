// Publishes CloudEvents whose org header is in each form that amqplib sends. The data names the form.
import amqp from "amqplib";

const [url, queue] = process.argv.slice(2);
const orgs = {
  int8: 7,
  int16: 300,
  int32: 70000,
  bytes: Buffer.from("7"),
  double: { "!": "double", value: 7 },
  uint8: { "!": "unsignedbyte", value: 7 },
  uint16: { "!": "unsignedshort", value: 7 },
  uint32: { "!": "unsignedint", value: 7 },
  int64: { "!": "int64", value: 7 },
  explicit: "id:7",
  external: "external:42",
  // These are rejected.
  ambiguous: 42,
  fraction: 7.5,
  boolean: true,
  void: null,
  empty: "",
  table: { id: 7 },
  list: [7],
  // amqplib leaves this header out.
  absent: undefined,
};

const connection = await amqp.connect(url);
const channel = await connection.createConfirmChannel();
for (const [form, org] of Object.entries(orgs)) {
  const headers = {
    cloudEvents_specversion: "1.0",
    cloudEvents_id: form,
    cloudEvents_source: "/shop",
    cloudEvents_type: "a",
    cloudEvents_org: org,
  };
  channel.sendToQueue(queue, Buffer.from(JSON.stringify(form)), { contentType: "application/json", headers });
}
await channel.waitForConfirms();
await connection.close();
