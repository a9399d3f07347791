// A stand-in for Pinniped's Concierge: its TokenCredentialRequest API, and its impersonation proxy.

import type http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { json } from "node:stream/consumers";
import type tls from "node:tls";
import type { Cluster } from "../cluster.ts";
import { listen } from "../programs.ts";
import { Authority } from "./authority.ts";
import type { Provider } from "./provider.ts";

interface Exchange {
  apiVersion: string;
  kind: string;
  spec: { token: string; authenticator: { apiGroup: string; kind: string; name: string } };
}

export class Concierge {
  port = 0;
  /** The CA of its own certificate, in PEM. */
  ca = "";
  /** The life of the certificates that it issues, in seconds. */
  life = 300;
  /** The token of each exchange so far. */
  readonly exchanges: string[] = [];
  /** The opaque tokens that the WebhookAuthenticator "hook" takes, and their users. */
  readonly webhook = new Map<string, string>();
  /** The API server that it is a proxy for, and the token that it impersonates with. */
  behind: { cluster: Cluster; token: string } | undefined;
  readonly #server = https.createServer({ requestCert: true, rejectUnauthorized: false });

  private constructor(
    /** Signs users' certificates. */
    private readonly signer: Authority,
    /** Whose tokens the JWTAuthenticator "company" takes. */
    private readonly provider: Provider,
    private readonly suffix: string,
  ) {}

  static async start(signer: Authority, provider: Provider, suffix = "pinniped.dev"): Promise<Concierge> {
    const [own, serving] = [new Concierge(signer, provider, suffix), await Authority.create("concierge")];
    own.#server.setSecureContext({ ...(await serving.issue()), ca: signer.pem });
    own.#server.on("request", (request, response) => void own.#answer(request, response));
    own.#server.on("upgrade", (request, socket) => own.#upgrade(request, socket));
    [own.port, own.ca] = [await listen(own.#server), serving.pem];
    return own;
  }

  get group(): string {
    return `login.concierge.${this.suffix}`;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const reply = (status: number, body: object): unknown =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const groupVersion = `${this.group}/v1alpha1`;
    const path = request.url?.split("?")[0];
    if (path === `/apis/${groupVersion}`)
      return void reply(200, { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources: [] });
    if (path === `/apis/${groupVersion}/tokencredentialrequests` && request.method === "POST") {
      const { apiVersion, kind, spec } = (await json(request)) as Exchange;
      if (apiVersion !== groupVersion || kind !== "TokenCredentialRequest")
        return void reply(400, { kind: "Status", message: "not a TokenCredentialRequest" });
      return void reply(201, { apiVersion, kind, status: await this.#exchange(spec) });
    }
    const onward = this.#onward(request);
    if (!onward) return void reply(this.behind ? 401 : 404, { kind: "Status", message: "Unauthorized" });
    onward.on("response", (far) => far.pipe(response.writeHead(far.statusCode ?? 502, far.headers)));
    onward.on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  }

  async #exchange({ token, authenticator: { apiGroup, kind, name } }: Exchange["spec"]): Promise<object> {
    this.exchanges.push(token);
    const hooked = this.webhook.get(token);
    const users: Record<string, { email: string; groups: string[] } | undefined> = {
      "JWTAuthenticator company": this.provider.judge(token),
      "WebhookAuthenticator hook": hooked ? { email: hooked, groups: ["developers"] } : undefined,
    };
    const user = apiGroup === `authentication.concierge.${this.suffix}` && users[`${kind} ${name}`];
    if (!user) return { message: "authentication failed" };
    const { cert, key } = await this.signer.issue(
      `pinniped:${user.email}`,
      user.groups.map((group) => `sso:${group}`),
      this.life,
    );
    const expirationTimestamp = new Date(Date.now() + this.life * 1000).toISOString().replace(/\.\d+/, "");
    return { credential: { expirationTimestamp, clientCertificateData: cert, clientKeyData: key } };
  }

  /** The request to the API server, for a caller with a current certificate. A bare token gets none. */
  #onward({ socket, method, url, headers }: http.IncomingMessage): http.ClientRequest | undefined {
    const { subject, valid_to } = (socket as tls.TLSSocket).getPeerCertificate();
    if (!this.behind || !(socket as tls.TLSSocket).authorized || !subject || Date.parse(valid_to) < Date.now())
      return undefined;
    const { cluster, token } = this.behind;
    const identity = {
      authorization: `Bearer ${token}`,
      "impersonate-user": subject.CN,
      "impersonate-group": subject.O,
    };
    const host = new URL(cluster.server).host;
    return https.request(`${cluster.server}${url}`, {
      method,
      ca: cluster.ca,
      agent: false,
      headers: { ...headers, host, ...identity },
    });
  }

  #upgrade(request: http.IncomingMessage, near: Duplex): void {
    const head = ({ statusCode, rawHeaders }: http.IncomingMessage): string =>
      `HTTP/1.1 ${statusCode} -\r\n${rawHeaders.map((text, index) => text + (index % 2 ? "\r\n" : ": ")).join("")}\r\n`;
    near.on("error", () => undefined);
    const onward = this.#onward(request);
    if (!onward) return void near.end("HTTP/1.1 401 Unauthorized\r\n\r\n");
    onward.on("error", () => near.destroy());
    onward.on(
      "response",
      (reply) => (near.write(`HTTP/1.1 ${reply.statusCode} -\r\nconnection: close\r\n\r\n`), reply.pipe(near)),
    );
    onward.on("upgrade", (reply, far, first) => {
      near.write(Buffer.concat([Buffer.from(head(reply)), first]));
      far.on("error", () => near.destroy());
      near.pipe(far).pipe(near);
    });
    onward.end();
  }
}
