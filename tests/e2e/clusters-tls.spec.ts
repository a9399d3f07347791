// kubectl and Porthole get the same kubeconfigs, and must agree.

import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { expect, test } from "../support/fixtures.ts";
import { entry } from "../support/http.ts";
import { kubeconfig, scratch } from "../support/network.ts";
import { listen, provided, run } from "../support/programs.ts";
import { now } from "../support/tokens.ts";

const NAMED = "subjectAltName=IP:127.0.0.1";
const AUTHORITY = "basicConstraints=critical,CA:TRUE";
const curve = (name: string): string => `ec -pkeyopt ec_paramgen_curve:${name}`;

interface Pair {
  cert: string;
  key: string;
}

/** A certificate from `signer`, or else its own. With no extensions, it has version 1. */
async function issue(extensions: string[], signer?: Pair, kind = curve("P-256")): Promise<Pair> {
  const cwd = scratch();
  fs.writeFileSync(`${cwd}/ext`, extensions.join("\n"));
  const request = `req -new -newkey ${kind} -nodes -keyout key -subj /CN=${path.basename(cwd)} -out csr`.split(" ");
  const by = signer ? ["-CA", signer.cert, "-CAkey", signer.key] : ["-signkey", "key"];
  const signing = [..."x509 -req -in csr -set_serial 7 -out cert".split(" "), ...by];
  for (const args of [request, extensions.length ? [...signing, "-extfile", "ext"] : signing]) {
    const { code, stderr } = await run("openssl", args, { cwd });
    expect(code, stderr).toBe(0);
  }
  return { cert: `${cwd}/cert`, key: `${cwd}/key` };
}

const read = ({ cert, key }: Pair) => ({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) });

test("whatever certificates kubectl takes, Porthole takes, and no others", async ({ defer }) => {
  const [root, big] = [await issue([AUTHORITY]), await issue([AUTHORITY], undefined, curve("P-521"))];
  const [plain, own] = [await issue([NAMED], root), await issue([NAMED, AUTHORITY], undefined, "rsa:2048")];
  const misnamed = await issue(["subjectAltName=DNS:other.test", AUTHORITY]);
  const cases: Record<string, [good: boolean, server: Pair, authority: Pair, client?: Pair]> = {
    "its own authority": [true, own, own],
    "pinned without its issuer": [true, plain, plain],
    "marked as an authority": [true, await issue([NAMED, AUTHORITY], root), root],
    "for any usage": [true, await issue([NAMED, "extendedKeyUsage=anyExtendedKeyUsage"], root), root],
    "with critical policies": [true, await issue([NAMED, "certificatePolicies=critical,1.2.3"], root), root],
    "on P-521": [true, await issue([NAMED], big, curve("P-521")), big, await issue([], root, curve("P-521"))],
    "a client of version 1": [true, plain, root, await issue([], root, "rsa:2048")],
    "an Ed25519 client": [true, plain, root, await issue([], root, "ed25519")],
    "its own authority, untrusted": [false, own, root],
    "its own authority, for another name": [false, misnamed, misnamed],
    "only for clients": [false, await issue([NAMED, "extendedKeyUsage=clientAuth"], root), root],
    "from a server": [false, await issue([NAMED, AUTHORITY], plain), plain],
  };
  for (const [index, [name, [good, pair, authority, client]]] of Object.entries(cases).entries()) {
    for (const maxVersion of index === 0 ? (["TLSv1.2", "TLSv1.3"] as const) : [undefined]) {
      const came = new Set<string>();
      const options = { ...read(pair), maxVersion, ca: read(root).cert, requestCert: Boolean(client) };
      const server = https.createServer(options, (request, response) => {
        came.add(request.headers["user-agent"]?.split("/")[0] ?? "");
        response.writeHead(404).end();
      });
      defer(() => server.close().closeAllConnections());
      const cluster = { server: `https://127.0.0.1:${await listen(server)}`, "certificate-authority": authority.cert };
      const user = client ? { "client-certificate": client.cert, "client-key": client.key } : { token: "any" };
      const flags = ["--kubeconfig", kubeconfig({ c: cluster }, user)];
      await Promise.all([
        run(provided("PORTHOLE_TEST_KUBECTL"), [...flags, "get", "--raw", "/version"]),
        run(provided("PORTHOLE_BIN"), ["doctor", ...flags, "pod"]),
      ]);
      expect([...came].sort(), name).toEqual(good ? ["kubectl", "porthole"] : []);
    }
  }
});

test("local mode renews an auth-provider's token, saves it, and shows a plugin's error", async ({
  ui,
  page,
  serve,
  cluster,
  token,
  defer,
}) => {
  const [own, asked] = [await issue([NAMED, AUTHORITY]), [] as string[]];
  const provider = https.createServer(read(own), async (request, response) => {
    if (request.method === "GET") return void response.end(JSON.stringify({ token_endpoint: `${issuer}/token` }));
    asked.push(`${await request.toArray()}`);
    response.end(JSON.stringify({ id_token: token, refresh_token: "second-refresh" }));
  });
  const issuer = `https://127.0.0.1:${await listen(provider)}`;
  defer(() => provider.close().closeAllConnections());
  const part = (json: object): string => Buffer.from(JSON.stringify(json)).toString("base64url");
  const config = {
    "idp-issuer-url": issuer,
    "idp-certificate-authority": own.cert,
    "client-id": "kubectl",
    "id-token": `${part({ alg: "RS256" })}.${part({ exp: now() - 60 })}.c2ln`,
    "refresh-token": "first-refresh",
  };
  const open = async (file: string): Promise<void> => {
    const gateway = await serve(["--local", "--kubeconfig", file], { BROWSER: "true" });
    await expect.poll(() => gateway.process.stdout).toContain("#launch=");
    await page.goto(/http\S+#launch=\S+/.exec(gateway.process.stdout)?.[0] ?? "");
  };
  const arn = "arn:aws:eks:eu-west-1:0:cluster/prod";
  const file = kubeconfig({ [arn]: entry(cluster) }, { "auth-provider": { name: "oidc", config } });
  const before = fs.readFileSync(file, "utf8");
  await open(file);
  await expect(page.locator(".identity strong")).toHaveText("test-ns/test-sa");
  expect(asked).toEqual(["grant_type=refresh_token&refresh_token=first-refresh&client_id=kubectl"]);
  expect(fs.readFileSync(file, "utf8")).toBe(
    before.replace(config["id-token"], token).replace("first-refresh", "second-refresh"),
  );
  await page.goto(`${page.url().split("#")[0]}#/${arn}/test-ns/test-pod`);
  await ui.prompt();

  const args = ["-c", "echo Your SSO session has expired: Bearer Made0Up0Secret >&2; exit 1"];
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sh", args };
  await open(kubeconfig({ c: entry(cluster) }, { exec }));
  await expect(ui.diagnosis).toContainText("Your SSO session has expired: Bearer <token>");
});
