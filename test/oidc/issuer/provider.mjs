// Runs oidc-provider for a test: node provider.mjs TOOLS SETTINGS.json. The settings' users are read again at each use.
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const [tools, path] = process.argv.slice(2);
const { Provider } = await import(createRequire(tools + "/").resolve("oidc-provider"));
const read = () => JSON.parse(readFileSync(path, "utf8"));
const settings = read();
const claimsOf = (name) => {
  const groups = read().users[name];
  return groups && { preferred_username: name, groups, realm_access: { roles: groups } };
};

const provider = new Provider(settings.issuer, {
  jwks: { keys: settings.keys },
  cookies: { keys: ["only for tests"] },
  clients: [
    { client_id: "console", client_secret: "console secret", redirect_uris: settings.consoles, grant_types: ["authorization_code", "refresh_token"] },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: settings.consoles },
    // Each user is also a service, which gets tokens by its client credentials.
    ...Object.keys(settings.users).map((name) => ({ client_id: name, client_secret: "secret", grant_types: ["client_credentials"], response_types: [], redirect_uris: [] })),
  ],
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, id) => claimsOf(id) && { accountId: id, claims: () => ({ sub: id, ...claimsOf(id) }) },
  extraTokenClaims: (_, token) => claimsOf(token.clientId),
  pkce: { required: () => true },
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  rotateRefreshToken: true,
  ttl: { IdToken: () => read().lifetime, ClientCredentials: () => read().lifetime, AccessToken: 3600, RefreshToken: 3600, Session: 3600, Grant: 3600, Interaction: 3600 },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, resource) => ({ scope: "", audience: resource.replace("urn:", ""), accessTokenFormat: "jwt" }) },
  },
});

// The login page asks only for a name. A name that is no user's is refused.
async function logIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<h1>The company's login</h1><form method="post"><label>Name <input name="name"></label></form>`);
  }
  const accountId = new URLSearchParams(await text(request)).get("name");
  if (!claimsOf(accountId)) return provider.interactionFinished(request, response, { error: "access_denied", error_description: "no such employee" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serveProvider = provider.callback();
const serve = (request, response) => (request.url.startsWith("/interaction/") ? logIn : serveProvider)(request, response);
const { hostname, port } = new URL(settings.issuer);
const server = settings.certificate
  ? https.createServer({ cert: readFileSync(settings.certificate), key: readFileSync(settings.key) }, serve)
  : http.createServer(serve);
server.listen(Number(port), hostname);
process.stdin.on("end", () => process.exit()).resume(); // It ends with the test.
