// The certified OpenID provider `oidc-provider`, with made-up accounts and a sign-in form that takes any name.

import { type KeyObject, constants, createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";
import type http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import OidcProvider, { type Configuration } from "oidc-provider";
import { unique } from "../cluster.ts";
import { listen } from "../programs.ts";
import { now } from "../tokens.ts";
import type { Authority } from "./authority.ts";

export const CLIENT = "porthole";
/** It has characters that HTTP Basic must encode. */
export const SECRET = "a secret: 100% +made/up";

export interface Key {
  kid: string;
  alg: string;
  secret: KeyObject;
}

export function newKey(alg = "RS256"): Key {
  const { privateKey } = alg.startsWith("ES")
    ? generateKeyPairSync("ec", { namedCurve: `P-${alg.slice(2)}` })
    : alg === "EdDSA"
      ? generateKeyPairSync("ed25519")
      : generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { kid: unique("key"), alg, secret: privateKey };
}

export function part(json: object): string {
  return Buffer.from(JSON.stringify(json)).toString("base64url");
}

function claimsOf(name: string): { sub: string; email: string; email_verified: boolean; groups: string[] } {
  // An account whose name starts with "busy" is in so many groups that its tokens have over 9,000 characters.
  const more = Array.from({ length: name.startsWith("busy") ? 100 : 0 }, (_, index) =>
    `${index}`.padStart(70, "team-"),
  );
  return { sub: name, email: `${name}@example.test`, email_verified: true, groups: ["developers", ...more] };
}

export class Provider {
  issuer = "";
  /** The path and query of every request so far. */
  readonly requests: string[] = [];
  readonly key = newKey();
  /** The keys that it publishes. */
  keys = [this.key];
  /** Whether it answers 503 to everything. */
  down = false;

  private constructor(private readonly server: https.Server) {}

  static async start(authority: Authority): Promise<Provider> {
    const own = new Provider(https.createServer(await authority.issue()));
    own.issuer = `https://127.0.0.1:${await listen(own.server)}`;
    const provider = new OidcProvider(own.issuer, own.#configuration());
    const serve = provider.callback();
    own.server.on("request", (request, response) => {
      own.requests.push(request.url ?? "");
      if (own.down) response.writeHead(503).end();
      else if (request.url === "/jwks") response.end(JSON.stringify({ keys: own.keys.map(published) }));
      else if (request.url?.startsWith("/interaction/")) void interact(provider, request, response);
      else void serve(request, response);
    });
    return own;
  }

  #configuration(): Configuration {
    // The tokens of an account whose name starts with "brief" last seconds.
    const life = (ctx: { oidc: { account?: { accountId: string } } }): number =>
      ctx.oidc.account?.accountId.startsWith("brief") ? 12 : 3600;
    return {
      clients: [
        {
          client_id: CLIENT,
          client_secret: SECRET,
          // So that the redirect may go to any loopback port.
          application_type: "native",
          redirect_uris: ["/", "/tools/porthole/", "/oauth2/callback"].map((path) => `http://127.0.0.1${path}`),
          grant_types: ["authorization_code", "refresh_token"],
        },
      ],
      jwks: { keys: [{ ...this.key.secret.export({ format: "jwk" }), kid: this.key.kid }] },
      cookies: { keys: [unique("cookie")] },
      claims: { openid: ["sub", "groups"], email: ["email", "email_verified"] },
      conformIdTokenClaims: false,
      findAccount: (_, name) => ({ accountId: name, claims: () => claimsOf(name) }),
      features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
      pkce: { required: () => true },
      rotateRefreshToken: true,
      ttl: { IdToken: life, AccessToken: life, Grant: 3600, Interaction: 600, RefreshToken: 3600, Session: 3600 },
      renderError: (ctx, error) => void (ctx.body = error),
    };
  }

  /** A token as it would issue to `name`, with some claims changed. */
  mint(name: string, changes: object = {}, key = this.key): string {
    const claims = {
      ...claimsOf(name),
      iss: this.issuer,
      aud: CLIENT,
      exp: now() + 3600,
      jti: unique("id"),
      ...changes,
    };
    const signed = `${part({ alg: key.alg, kid: key.kid })}.${part(claims)}`;
    const padding = key.alg.startsWith("PS")
      ? { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_DIGEST }
      : {};
    const hash = key.alg === "EdDSA" ? null : `sha${key.alg.slice(2)}`;
    return `${signed}.${sign(hash, Buffer.from(signed), { key: key.secret, dsaEncoding: "ieee-p1363", ...padding }).toString("base64url")}`;
  }

  /** The claims of a current token that its first key signed for the client. */
  judge(token: string): { email: string; groups: string[] } | undefined {
    const [header = "", payload = "", signature = ""] = token.split(".");
    if (!verify("sha256", Buffer.from(`${header}.${payload}`), this.key.secret, Buffer.from(signature, "base64url")))
      return undefined;
    const claims = JSON.parse(Buffer.from(payload, "base64url").toString());
    return claims.exp > now() && claims.aud === CLIENT ? claims : undefined;
  }

  count(path: string): number {
    return this.requests.filter((each) => each === path).length;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}

function published({ secret, kid, alg }: Key): object {
  return { ...createPublicKey(secret).export({ format: "jwk" }), kid, alg, use: "sig" };
}

/** Asks for a name, and consents to whatever the client wants. */
async function interact(
  provider: OidcProvider,
  request: http.IncomingMessage,
  response: http.ServerResponse,
): Promise<void> {
  if (request.method === "GET") {
    const form = `<form method="post"><label>Account <input name="name"></label><button>Continue</button></form>`;
    return void response.writeHead(200, { "content-type": "text/html" }).end(form);
  }
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("name");
  if (!accountId)
    return provider.interactionFinished(request, response, {
      error: "access_denied",
      error_description: "no account was chosen",
    });
  const grant = new provider.Grant({ accountId, clientId: CLIENT });
  grant.addOIDCScope(String(params.scope));
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}
