// Each way in which a token becomes a credential, up to the real API server.

import { createHmac, createPublicKey } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import { NAMESPACE, unique } from "../support/cluster.ts";
import { bearer, entry, send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { kubeconfig } from "../support/network.ts";
import { listed } from "../support/owners.ts";
import { freePort, listen, provided, run } from "../support/programs.ts";
import { address, expect, mapping, role, shellAs, test, whoami, write } from "../support/sign-in/fixtures.ts";
import { newKey, part } from "../support/sign-in/provider.ts";
import { now } from "../support/tokens.ts";

test("one sign-in opens a shell in every mode, as the expected user @sandbox", async ({
  ui: base,
  page,
  fleet,
  entries,
  own,
  provider,
}) => {
  const direct = { signIn: "sso", ...address(own.cluster) };
  const clusters = {
    passthrough: [direct, "ann@example.test"],
    concierge: [{ ...direct, mode: "pinniped", pinniped: { authenticator: "company" } }, "pinniped:ann@example.test"],
    proxy: [entries.viaProxy, "pinniped:ann@example.test"],
    impersonate: [entries.impersonate, "sso:ann@example.test"],
  } as const;
  const gateway = await fleet(Object.entries(clusters).map(([name, [cluster]]) => ({ ...cluster, name })));
  await shellAs(base.at(gateway.url, "passthrough"), "ann");
  for (const [name, [, user]] of Object.entries(clusters)) {
    const ui = base.at(gateway.url, name);
    await page.goto(ui.url + ui.link("test-pod"));
    await expect(page.locator(".tab.current")).toContainText(name === "passthrough" ? "test-pod" : name);
    await expect(page.locator(".identity strong")).toHaveText(user);
    await ui.prompt();
    expect(await ui.run("echo $((6 * 7))")).toBe("42");
  }

  // Users at once, on connections that are being reused.
  const tokens = ["bo", "cy", "di"].map((name) => [name, provider.mint(name)] as const);
  for (const [cluster, [, user]] of Object.entries(clusters)) {
    const asking = Array.from({ length: 4 }, () => tokens)
      .flat()
      .map(async ([name, token]) => {
        for (let round = 0; round < 3; round++)
          expect(await whoami(gateway, token, cluster)).toBe(user.replace("ann", name));
      });
    await Promise.all(asking);
  }
  for (const [, token] of tokens) expect(own.concierge.exchanges.filter((each) => each === token)).toHaveLength(1);
});

test("a shell outlives its certificate, and locks when the token is revoked", async ({
  ui: base,
  page,
  fleet,
  entries,
  managed: { proxy },
  defer,
}) => {
  const token = unique("opaque-token");
  proxy.webhook.set(token, "hooked");
  proxy.life = 4;
  defer(() => (proxy.life = 300));
  const pinniped = { authenticator: "hook", authenticatorType: "webhook", apiGroupSuffix: "suffix.example.test" };
  const gateway = await fleet(
    [
      { ...entries.viaProxy, pinniped },
      { ...entries.viaProxy, name: "bare", mode: null, pinniped: null },
    ],
    {},
    "--session-recheck=500ms",
  );
  expect(await whoami(gateway, token, "bare")).toBe("401 cluster");

  const ui = base.at(gateway.url, "c");
  await ui.shell(token);
  await ui.run("kept=yes");
  await expect.poll(() => proxy.exchanges.filter((each) => each === token).length).toBeGreaterThan(2);
  expect(await ui.run("echo $kept")).toBe("yes");

  proxy.webhook.delete(token);
  await expect(ui.status).toHaveText("Locked");
  proxy.webhook.set(`${token}-2`, "hooked");
  await ui.button("Paste a new token").click();
  await expect(page.getByRole("dialog")).toBeVisible();
  await inspect(page, "renewal, with a provider");
  await ui.submitToken(`${token}-2`);
  await expect(ui.status).toHaveText("Connected");
  await page.locator(".widget").click();
  expect(await ui.run("echo $kept")).toBe("yes");
  expect(gateway.log).not.toMatch(/opaque-token|PRIVATE KEY/);
});

test("impersonation refuses every token that is not plainly good", async ({
  fleet,
  entries,
  provider,
  managed,
  token,
}) => {
  const unprefixed = { ...mapping(write(managed.token)), usernamePrefix: "", groupsPrefix: "" };
  const gateway = await fleet([{ ...entries.impersonate, impersonate: unprefixed }]);
  const good = provider.mint("ann");
  const [header, claims, signature] = good.split(".");
  const hmac = `${part({ alg: "HS256", kid: provider.key.kid })}.${claims}`;
  const publicKey = createPublicKey(provider.key.secret).export({ type: "spki", format: "pem" });
  const bad = {
    "another key": provider.mint("ann", {}, { ...newKey(), kid: provider.key.kid }),
    "changed claims": `${header}.${provider.mint("root").split(".")[1]}.${signature}`,
    "alg none": `${part({ alg: "none" })}.${claims}.`,
    "the public key as an HMAC's": `${hmac}.${createHmac("sha256", publicKey).update(hmac).digest("base64url")}`,
    expired: provider.mint("ann", { exp: now() - 1 }),
    "no expiry": provider.mint("ann", { exp: undefined }),
    "not yet valid": provider.mint("ann", { nbf: now() + 600 }),
    "another issuer": provider.mint("ann", { iss: `${provider.issuer}/` }),
    "an unverified address": provider.mint("ann", { email_verified: false }),
    "no user": provider.mint("ann", { email: undefined }),
    "a system user": provider.mint("ann", { email: "system:admin" }),
    "a system group": provider.mint("ann", { groups: ["developers", "system:masters"] }),
    "the cluster's own token": token,
  };
  expect(await whoami(gateway, good)).toBe("ann@example.test");
  for (const [name, text] of Object.entries(bad)) expect(await whoami(gateway, text), name).toBe("401 token-refused");
  expect(await whoami(gateway, provider.mint("ann", { aud: ["other"] }))).toBe("401 wrong-audience");
  expect(await whoami(gateway, good, "c", { "impersonate-group": "system:masters" })).toBe("403 impersonation");
});

test("nothing runs as the gateway behind a proxy that drops impersonation", async ({
  fleet,
  entries,
  provider,
  cluster,
  defer,
}) => {
  const paths: unknown[] = [];
  let way = { drops: true, review: "" };
  const between = http.createServer((request, response) => {
    paths.push(request.url);
    const dropped = way.drops ? /^(impersonate-|host$)/ : /^host$/;
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !dropped.test(name)));
    const options = { method: request.method, headers, ca: cluster.ca, agent: false };
    const review = request.url?.endsWith("/selfsubjectreviews") ? way.review : "";
    if (review === "missing") return void response.writeHead(404).end();
    const path = review === "forbidden" ? "/apis/authentication.k8s.io/v1/tokenreviews" : request.url;
    request.pipe(
      https.request(cluster.server + path, options, (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502))),
    );
  });
  defer(() => between.close().closeAllConnections());
  const server = `http://127.0.0.1:${await listen(between)}`;
  const ways = ["answered", "forbidden", "missing"].flatMap((review) =>
    [true, false].map((drops) => ({ drops, review, name: `${review}-${drops}` })),
  );
  const gateway = await fleet(ways.map(({ name }) => ({ ...entries.impersonate, name, server })));
  for (const each of ways) {
    [way, paths.length] = [each, 0];
    const reply = await send(gateway, `/clusters/${each.name}/version`, bearer(provider.mint("ann")));
    expect([reply.status, reply.headers["x-porthole-source"], paths.includes("/version")], each.name).toEqual(
      each.drops ? [403, "cannot-impersonate", false] : [200, "cluster", true],
    );
  }
});

test("the provider's keys and the gateway's token rotate without a restart", async ({
  fleet,
  entries,
  provider,
  managed,
  defer,
}) => {
  const file = write("not-a-token-of-this-cluster");
  const gateway = await fleet([{ ...entries.impersonate, impersonate: mapping(file) }]);
  const old = provider.mint("ann");
  expect(await whoami(gateway, old)).toBe("502 gateway-credential");
  fs.writeFileSync(file, managed.token);
  await expect.poll(() => whoami(gateway, old)).toBe("sso:ann@example.test");

  provider.keys = ["ES256", "ES384", "EdDSA", "PS256", "RS512"].map(newKey);
  defer(() => (provider.keys = [provider.key]));
  for (const key of provider.keys)
    await expect.poll(() => whoami(gateway, provider.mint("bo", {}, key)), key.alg).toBe("sso:bo@example.test");
  expect(await whoami(gateway, old)).toBe("401 token-refused");

  provider.down = true;
  defer(() => (provider.down = false));
  expect(await whoami(gateway, provider.mint("cy", {}, provider.keys[0]))).toBe("sso:cy@example.test");
});

test("strangers cannot flood the provider or the Concierge, nor lock users out", async ({
  fleet,
  entries,
  provider,
  managed: { proxy },
}) => {
  const gateway = await fleet([entries.viaProxy, { ...entries.impersonate, name: "i" }]);
  const forged = provider.mint("eve", {}, newKey("ES256"));
  const counts = (): number[] => [proxy.exchanges.length, provider.count("/token"), provider.count("/jwks")];
  const [before, began] = [counts(), Date.now()];
  const refresh = async (): Promise<number> =>
    (await send(gateway, "/api/sign-in/sso/refresh", {}, JSON.stringify({ refresh: unique("made-up") }))).status;
  const replies = new Set<string | number>();
  for (let round = 0; round < 8; round++) {
    const batch = Array.from({ length: 25 }, () => [
      whoami(gateway, unique("made-up")),
      refresh(),
      whoami(gateway, forged, "i"),
    ]);
    for (const reply of await Promise.all(batch.flat())) replies.add(reply);
  }
  const seconds = (Date.now() - began) / 1000;
  const [exchanges, refreshes, keyReads] = counts().map((count, index) => count - (before[index] ?? 0));
  expect(replies).toEqual(new Set([401, 429, "401 exchange-refused", "429 sign-in-busy", "401 token-refused"]));
  expect(exchanges).toBeLessThanOrEqual(31 + 5 * seconds);
  expect(refreshes).toBeLessThanOrEqual(31 + 5 * seconds);
  expect(keyReads).toBeLessThanOrEqual(1 + seconds / 3);
  const users = Array.from({ length: 5 }, () => whoami(gateway, provider.mint("ann")));
  expect(new Set(await Promise.all(users))).toEqual(new Set(["pinniped:ann@example.test"]));
});

test("doctor and the page name the sign-in hop that fails", async ({
  ui: base,
  page,
  serve,
  cluster,
  entries,
  provider,
  managed,
}) => {
  const limited = await cluster.user([]);
  const onlyUsers = { apiGroups: [""], resources: ["users"], verbs: ["impersonate"] };
  await cluster.apply(
    ...role("ClusterRole", [onlyUsers], { kind: "ServiceAccount", name: limited.name, namespace: NAMESPACE }),
  );
  const away = `https://127.0.0.1:${await freePort()}`;
  const pinniped = { authenticator: "misspelt", apiGroupSuffix: "suffix.example.test" };
  const good = provider.mint("ann");
  const cases = {
    "provider-unreachable": [{ ...entries.impersonate, signIn: "away" }, provider.mint("ann", { iss: away })],
    "token-wrong-audience": [entries.impersonate, provider.mint("ann", { aud: "other" })],
    "token-expired": [entries.impersonate, provider.mint("ann", { exp: now() - 60 })],
    "concierge-missing": [{ signIn: "sso", ...address(cluster), mode: "pinniped", pinniped }, good],
    "exchange-refused": [{ ...entries.viaProxy, pinniped }, good],
    "cannot-impersonate": [{ ...entries.impersonate, impersonate: mapping(write(limited.token)) }, good],
  } as const;
  const config = write({
    signIns: [entries.signIn, { ...entries.signIn, name: "away", issuer: away }],
    clusters: [entries.viaProxy, ...Object.entries(cases).map(([name, [entry]]) => ({ ...entry, name }))],
  });
  const doctor = async (
    name: string,
    token: string,
  ): Promise<{ ok: boolean; checks: { name: string; detail: string }[] }> => {
    const flags = ["--config", config, "--context", name, "--token-file", "-", "--json", "test-pod"];
    return JSON.parse((await run(provided("PORTHOLE_BIN"), ["doctor", ...flags], { input: token })).stdout);
  };
  expect((await doctor("c", good)).ok).toBe(true);
  expect(managed.proxy.exchanges).toContain(good);

  const ui = base.at((await serve(["--config", config])).url);
  for (const [code, [, token]] of Object.entries(cases)) {
    expect((await doctor(code, token)).checks[1]).toMatchObject({
      name: "authenticate",
      detail: expect.stringMatching(`^${code}: `),
    });
    await page.goto(`${ui.url}#/${code}`);
    await expect(page.getByRole("heading", { name: `Sign in to ${code}` })).toBeVisible();
    await ui.submitToken(token);
    await expect(ui.diagnosis).toContainText(code);
  }
});

test("local mode lends the kubeconfig's credentials to the holder of the link @sandbox", async ({
  ui: base,
  colleague,
  page,
  serve,
  cluster,
  token,
}) => {
  const script = (text: string): string => {
    const file = write(`#!/bin/sh\n${text}\n`);
    fs.chmodSync(file, 0o700);
    return file;
  };
  const [runs, opened] = [write(""), write("")];
  const credential = JSON.stringify({
    kind: "ExecCredential",
    status: { token, expirationTimestamp: "2999-01-01T00:00:00+02:00" },
  });
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: script(`echo run >>${runs}; echo '${credential}'`),
  };
  const certificate = {
    "client-certificate": `${cluster.folder}/pki/admin.crt`,
    "client-key": `${cluster.folder}/pki/admin.key`,
  };
  const plugin = kubeconfig({ plugin: entry(cluster) }, { exec });
  fs.writeFileSync(
    plugin,
    fs
      .readFileSync(plugin, "utf8")
      .replace(/"user":"user"/, `"user":"p"`)
      .replace(/"name":"user"/, `"name":"p"`),
  );
  const KUBECONFIG = `${kubeconfig({ c: entry(cluster) }, certificate)}:${plugin}`;
  const gateway = await serve(["--local"], {
    PORTHOLE_KUBECONFIG: undefined,
    KUBECONFIG,
    BROWSER: script(`echo "$@" >${opened}`),
  });
  const links = (): string[] => gateway.process.stdout.match(/http\S+#launch=\S+/g) ?? [];

  await expect.poll(() => fs.readFileSync(opened, "utf8")).toMatch(/^\/\S+\.html\n$/);
  const file = fs.readFileSync(opened, "utf8").trim();
  expect(fs.statSync(file).mode & 0o077).toBe(0);
  await page.goto(`file://${file}`, { waitUntil: "commit" });
  await expect(page.locator(".identity strong")).toHaveText("admin");
  expect(page.url()).not.toContain("launch");
  expect(fs.existsSync(file)).toBe(false);
  expect(fs.readFileSync(runs, "utf8")).toBe("");
  for (const [name, user] of [
    ["c", "admin"],
    ["plugin", "test-ns/test-sa"],
  ] as const) {
    const ui = base.at(gateway.url, name);
    await page.goto(ui.url + ui.link("test-pod"));
    await expect(page.locator(".identity strong")).toHaveText(user);
    await ui.prompt();
  }
  expect(fs.readFileSync(runs, "utf8")).toBe("run\n");
  expect(await page.context().cookies()).toEqual([]);
  expect(await whoami(gateway, token)).toBe("401 token-refused");

  await colleague.page.goto(links()[0] ?? "");
  await expect(colleague.diagnosis).toContainText("this link has been used");
  await inspect(colleague.page, "local mode");
  await colleague.page.goto(links()[1] ?? "");
  await expect(colleague.page.locator(".identity strong")).toHaveText("admin");

  // With no tab left, a new one needs no link, until that browser signs out.
  const local = base.at(gateway.url, "c");
  const launchToken = await page.evaluate(
    (url) => JSON.parse(sessionStorage[`porthole:${url}:grants`])[0].token,
    local.url,
  );
  await page.close();
  const reopened = await local.newTab();
  await expect(listed(reopened)).toHaveCount(2);
  const kept = await reopened.page.evaluate(() => ({ ...localStorage }));
  expect(JSON.stringify(kept)).not.toContain(launchToken);
  const revoked = reopened.page.waitForResponse(/revoke$/);
  await reopened.button("Sign out").click();
  await revoked;
  const pass = `{"refresh":${kept[`porthole:${local.url}:pass`]}}`;
  expect((await send(gateway, "/api/sign-in/local/refresh", {}, pass)).text).toContain("has signed out");
  await expect((await local.newTab()).page.getByText("Open the last link")).toBeVisible();

  const wide = await run(provided("PORTHOLE_BIN"), [
    "config",
    "check",
    "--local",
    "--listen=0.0.0.0:0",
    "--kubeconfig",
    cluster.kubeconfig,
  ]);
  expect(wide).toMatchObject({ code: 1, stderr: expect.stringContaining("only on loopback") });
});
