// Prints whether Shopify's own library accepts the delivery in HEADERS and BODY under SECRET.
import "@shopify/shopify-api/adapters/node";
import { ApiVersion, LogSeverity, shopifyApi } from "@shopify/shopify-api";

const { SECRET, HEADERS, BODY } = process.env;
const shopify = shopifyApi({
  apiKey: "unused",
  apiSecretKey: SECRET,
  hostName: "localhost",
  apiVersion: ApiVersion.Unstable,
  isEmbeddedApp: false,
  logger: { level: LogSeverity.Error },
});
const rawRequest = { method: "POST", url: "/", headers: JSON.parse(HEADERS) };
const { valid } = await shopify.webhooks.validate({ rawBody: BODY, rawRequest });
console.log(valid);
