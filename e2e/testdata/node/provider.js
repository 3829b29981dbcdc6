// Runs oidc-provider, a certified OpenID Connect provider, with a sign-in page that asks only for a name.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const ACCOUNTS = {
  bia: { name: "Bia", email: "bia@example.com", email_verified: true, groups: ["support-team"] },
  // The settings make this address an owner, but the provider has not verified it.
  caio: { name: "Caio", email: "ana@example.com", email_verified: false, groups: ["sales"] },
};

const SIGN_IN_PAGE = `<!doctype html><link rel="icon" href="data:,">
<form><label>Account <input name="account"></label><button>Next</button></form>`;

export async function startProvider(issuer, clientSecret, redirectURIs) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    clients: [{ client_id: "arauto", client_secret: clientSecret, redirect_uris: redirectURIs }],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    pkce: { required: () => true },
    // By default this provider puts these claims only into the userinfo response.
    claims: { email: ["email", "email_verified"], profile: ["name", "groups"] },
    features: { devInteractions: { enabled: false } },
    // The default error page loads a font from another host.
    renderError: (context, problem) => (context.body = problem),
    findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...ACCOUNTS[id] }) }),
  });

  async function interact(request, response) {
    const accountId = new URL(request.url, issuer).searchParams.get("account");
    if (!accountId) {
      response.writeHead(200, { "content-type": "text/html" }).end(SIGN_IN_PAGE);
      return;
    }
    const grant = new provider.Grant({ accountId, clientId: "arauto" });
    grant.addOIDCScope("openid email profile");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }

  const serveProtocol = provider.callback();
  const server = createServer((request, response) => {
    const handle = request.url.startsWith("/interaction/") ? interact : serveProtocol;
    handle(request, response);
  });
  const { hostname, port } = new URL(issuer);
  await once(server.listen(port, hostname), "listening");
  server.unref();
}
