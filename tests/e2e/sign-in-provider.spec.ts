// Signing in at a real provider, or behind the real oauth2-proxy.

import type { Page } from "@playwright/test";
import { bearer, send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { HOST, UPGRADE, nginx } from "../support/network.ts";
import { listed, resumeListed } from "../support/owners.ts";
import { Process, freePort, provided } from "../support/programs.ts";
import { address, chooseAccount, expect, shellAs, test, whoami } from "../support/sign-in/fixtures.ts";
import { CLIENT, SECRET } from "../support/sign-in/provider.ts";

async function grant(page: Page): Promise<{ token: string; refresh: string }> {
  return JSON.parse(
    await page.evaluate(() => Object.entries(sessionStorage).find(([key]) => key.endsWith(":grants"))?.[1] ?? "[]"),
  )[0];
}

test("a deep link survives the sign-in, a shell the refreshes, and nothing the sign-out", async ({
  ui: base,
  page,
  fleet,
  entries,
  provider,
}) => {
  const gateway = await fleet([entries.impersonate], {}, "--base-path=/tools/porthole");
  const ui = base.at(gateway.url, "c");
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url()));
  await shellAs(ui, "brief");
  expect(page.url()).toBe(`${ui.url}${ui.link("test-pod")}/test-container`);
  const asked = new URL(urls.find((url) => url.includes("/auth?")) ?? "").searchParams;
  expect(asked.get("code_challenge_method")).toBe("S256");
  for (const name of ["state", "nonce", "code_challenge"]) expect(asked.get(name)).toMatch(/^[\w-]{43}$/);

  await ui.run("kept=yes");
  const first = await grant(page);
  const expiry = JSON.parse(Buffer.from(first.token.split(".")[1] ?? "", "base64url").toString()).exp * 1000;
  await expect.poll(() => Date.now()).toBeGreaterThan(expiry + 500);
  expect(await ui.run("echo $kept")).toBe("yes");
  await expect(page.locator("header .banner.warn")).toHaveCount(0);
  await page.reload();
  await ui.prompt();
  expect(await ui.run("echo $kept")).toBe("yes");

  const last = await grant(page);
  expect(last.refresh).not.toBe(first.refresh);
  const exposed = JSON.stringify([urls, provider.requests, gateway.log, await page.context().storageState()]);
  for (const secret of [first.token, first.refresh, last.token, last.refresh, SECRET])
    expect(exposed).not.toContain(secret);

  const revoked = page.waitForResponse(/revoke$/);
  await ui.button("Sign out").click();
  const { refresh } = (await revoked).request().postDataJSON();
  await expect(ui.button("Sign in with Example SSO")).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(/eyJ|refresh|secret/);
  const again = await send(gateway, "/tools/porthole/api/sign-in/sso/refresh", {}, JSON.stringify({ refresh }));
  expect(again.text).toContain("invalid_grant");
});

test("a provider's long token opens a shell behind nginx", async ({ ui, page, fleet, entries, defer }) => {
  const gateway = await fleet([entries.impersonate]);
  const port = await nginx(`location / { proxy_pass ${gateway.url}; ${UPGRADE} ${HOST} }`, defer);
  await shellAs(ui.at(`http://127.0.0.1:${port}/`, "c"), "busy");
  expect((await grant(page)).token.length).toBeGreaterThan(9000);
});

test("a new token is used only once the cluster has named its user", async ({ ui: base, page, fleet, entries }) => {
  await shellAs(base.at((await fleet([entries.impersonate])).url, "c"), "brief");
  const inUse = (): Promise<string> =>
    page.evaluate(
      () => JSON.parse(Object.entries(sessionStorage).find(([key]) => key.endsWith(":accounts"))?.[1])[0].token,
    );
  await page.route(/selfsubjectreviews$/, (route) => route.abort());
  await page.waitForEvent("requestfailed", { timeout: 30_000 });
  const old = await inUse();
  expect(old).not.toBe((await grant(page)).token);
  await page.unrouteAll();
  await expect.poll(inUse).not.toBe(old);
});

test("a repeated refresh counts down to the same moment", async ({ ui: base, page, fleet, entries }) => {
  const gateway = await fleet([entries.impersonate]);
  await shellAs(base.at(gateway.url, "c"), "ann");
  const body = JSON.stringify({ refresh: (await grant(page)).refresh });
  const refresh = async (): Promise<{ refresh: string; renewIn: number }> =>
    JSON.parse((await send(gateway, "/api/sign-in/sso/refresh", {}, body)).text);
  const first = await refresh();
  await expect.poll(async () => (await refresh()).renewIn).toBeLessThan(first.renewIn);
  expect((await refresh()).refresh).toBe(first.refresh);
});

test("a sign-in that the provider has ended asks for another, and keeps the shell", async ({
  ui: base,
  page,
  fleet,
  entries,
}) => {
  const gateway = await fleet([entries.impersonate]);
  const ui = base.at(gateway.url, "c");
  await shellAs(ui, "brief");
  await ui.run("kept=yes");
  await send(gateway, "/api/sign-in/sso/revoke", {}, JSON.stringify({ refresh: (await grant(page)).refresh }));
  await expect(ui.status).toHaveText("Locked");
  await inspect(page, "a lapsed sign-in");
  await ui.button("Sign in again").click();
  await chooseAccount(page, "brief");
  await expect(page.locator(".identity")).toContainText("through Example SSO");
  await expect(ui.status).toHaveText("Connected");
  await ui.prompt();
  expect(await ui.run("echo $kept")).toBe("yes");
});

test("an answer that this tab did not ask for signs nobody in", async ({ ui: base, page, fleet, entries }) => {
  const ui = base.at((await fleet([entries.impersonate])).url, "c");
  const attempt = async (name: string): Promise<void> => {
    await ui.button("Sign in with Example SSO").click();
    await chooseAccount(page, name);
  };
  /** Has the browser ask the provider with one parameter changed. */
  const changing = (name: string): Promise<unknown> =>
    page.route(
      /\/start$/,
      async (route) => {
        const response = await route.fetch();
        const json = await response.json();
        await route.fulfill({ response, json: { ...json, url: json.url.replace(`&${name}=`, `&${name}=x`) } });
      },
      { times: 1 },
    );
  await page.goto(ui.url);
  await attempt("");
  await expect(page.getByRole("alert")).toContainText("no account was chosen");
  await changing("nonce");
  await attempt("ann");
  await expect(ui.diagnosis).toContainText("nonce differs");
  await inspect(page, "a provider's refusal");
  await changing("state");
  await attempt("ann");
  await expect(page.getByRole("alert")).toContainText("not started in this browser tab");
  await inspect(page, "a provider's sign-in, with a notice");
  expect(page.url()).toBe(ui.url);
  await expect(ui.button("Sign out")).toBeHidden();
});

test("behind oauth2-proxy there is no login page, and a lost cookie keeps the shell", async ({
  ui: base,
  colleague,
  page,
  fleet,
  entries,
  provider,
  company,
  cluster,
  token,
  defer,
}) => {
  const trusted = { trustedProxy: { from: ["127.0.0.1"] }, signOutUrl: "/oauth2/sign_out" };
  const gateway = await fleet(
    [entries.impersonate, { name: "apart", ...address(cluster) }],
    trusted,
    "--allow-origin=https://portal.test",
  );
  const host = `127.0.0.1:${await freePort()}`;
  const flags = {
    "http-address": host,
    upstream: gateway.url,
    provider: "oidc",
    "oidc-issuer-url": provider.issuer,
    "provider-ca-file": company.file,
    "client-id": CLIENT,
    "client-secret": SECRET,
    "redirect-url": `http://${host}/oauth2/callback`,
    "code-challenge-method": "S256",
    "cookie-secret": "0123456789abcdef",
    "cookie-secure": false,
    "cookie-refresh": "4s",
    scope: "openid email offline_access",
    prompt: "consent",
    "email-domain": "*",
    "skip-provider-button": true,
    "pass-authorization-header": true,
    "api-route": "^/(api|clusters)/",
  };
  const proxy = new Process(
    provided("PORTHOLE_TEST_OAUTH2_PROXY"),
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
  );
  defer(() => proxy.stop());
  await proxy.until(() =>
    fetch(`http://${host}/ping`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );

  const ui = base.at(`http://${host}/`, "c");
  await page.goto(`${ui.url}?link=c/test-ns/test-pod`);
  await chooseAccount(page, "ann");
  await ui.prompt();
  await expect(page.locator(".identity strong")).toHaveText("sso:ann@example.test");
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("eyJ");
  await ui.run("kept=yes");

  await page.context().clearCookies({ name: /^_oauth2_proxy/ });
  await expect(page.getByRole("alert")).toContainText("Your sign-in has expired");
  expect(await ui.run("echo $kept")).toBe("yes");
  const popup = page.context().waitForEvent("page");
  await ui.button("Sign in again").click();
  await chooseAccount(await popup, "ann");
  await expect(page.getByRole("alert")).toHaveCount(0);
  await (await popup).close();
  await page.locator(".widget").click();
  expect(await ui.run("echo $kept")).toBe("yes");

  // Someone else signs in to the proxy in this browser, and inherits no shell.
  await page.context().clearCookies({ name: /^_oauth2_proxy/ });
  const second = await page.context().newPage();
  await second.goto(ui.url);
  await chooseAccount(second, "bo");
  await expect(page.locator(".identity strong")).toHaveText("sso:bo@example.test");
  await expect(page.locator(".notice")).toContainText("Those shells wait for that user");
  await expect(page.locator(".pane")).toHaveCount(0);
  await second.close();

  // Its owner finds it on another machine.
  const laptop = colleague.at(ui.url, "c");
  await laptop.page.goto(ui.url);
  await chooseAccount(laptop.page, "ann");
  await resumeListed(laptop);
  expect(await laptop.run("echo $kept")).toBe("yes");
  await expect(listed(ui)).toHaveCount(0);

  // The proxy overwrites Authorization, and another cluster still gets only its own token.
  await page.goto(`${ui.url}#/apart`);
  await ui.submitToken(token);
  await expect(page.locator(".identity strong")).toHaveText("test-ns/test-sa");
  await ui.button("Sign out").click();
  // The first user's shell was opened in this browser, and is out of its reach.
  await ui.button("Leave running").click();
  await expect(page.getByLabel("Account")).toBeVisible();
});

test("a proxy's token serves only the gateway's own pages, from the proxy, for its clusters", async ({
  fleet,
  entries,
  provider,
  cluster,
}) => {
  const start = (from: string): ReturnType<typeof fleet> =>
    fleet(
      [entries.impersonate, { name: "apart", ...address(cluster) }],
      { trustedProxy: { from: [from] } },
      "--allow-origin=https://portal.test",
    );
  const [gateway, elsewhere] = [await start("127.0.0.0/8"), await start("127.0.0.2")];
  const token = provider.mint("ann");
  const asks = { "x-porthole-authorization": bearer("porthole-proxy.").authorization };
  const missing = "401 proxy-token-missing";
  expect(await whoami(gateway, token, "c", { ...asks, origin: new URL(gateway.url).origin })).toBe(
    "sso:ann@example.test",
  );
  expect(await whoami(gateway, token, "c")).toBe("401 no-token");
  expect(await whoami(gateway, token, "c", { ...asks, origin: "https://other.test" })).toBe("403 origin-not-allowed");
  expect(await whoami(gateway, token, "c", { ...asks, origin: "https://portal.test" })).toBe(missing);
  expect(await whoami(gateway, token, "c", { ...asks, "sec-fetch-site": "same-site" })).toBe(missing);
  expect(await whoami(gateway, token, "apart", asks)).toBe(missing);
  expect(await whoami(elsewhere, token, "c", { ...asks, "x-porthole-supplied-token": token })).toBe(missing);

  // Only a person whom the proxy has signed in is given the secret that owns their shells.
  const find = async (headers: Record<string, string>): Promise<unknown> =>
    JSON.parse((await send(gateway, "/api/ownership", headers, JSON.stringify({ cluster: "c", action: "find" }))).text)
      .text;
  expect(await find({ ...bearer(token), ...asks })).toMatch(/^[0-9a-f]{64}$/);
  expect(await find({ "x-porthole-authorization": bearer(token).authorization })).toBeNull();

  const custom = await fleet([entries.impersonate], { trustedProxy: { from: ["127.0.0.1"], header: "x-token" } });
  expect(await whoami(custom, token, "c", { "x-token": token })).toBe("401 no-token");
  expect(await whoami(custom, token, "c", { ...asks, "x-token": token })).toBe("sso:ann@example.test");
});

test("without its proxy, the page says so and passes axe", async ({ ui: base, page, fleet, entries }) => {
  const ui = base.at((await fleet([entries.impersonate], { trustedProxy: { from: ["127.0.0.1"] } })).url, "c");
  await page.goto(ui.url);
  await expect(ui.diagnosis).toBeVisible();
  await expect(ui.button("Continue with Example SSO")).toBeVisible();
  await inspect(page, "a proxy's sign-in");
});
