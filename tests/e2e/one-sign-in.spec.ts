// One sign-in for all of a browser's tabs, and shells that follow their owner.

import { SHELL_RULES } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { bearer, send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { enterCode, expectNoShells, listed, resumeListed, showCode } from "../support/owners.ts";
import { freePort } from "../support/programs.ts";
import { chooseAccount, expect, shellAs, signInAs, test } from "../support/sign-in/fixtures.ts";

/** Signs out, whatever runs. */
async function signOut(ui: Console): Promise<void> {
  await ui.button("Sign out").click();
  const [agree, done] = [
    ui.question.getByRole("button", { name: /^End/ }),
    ui.page.getByRole("heading", { name: /^Sign in to/ }),
  ];
  // On a slow machine the question may come, and go again when the shells turn out to be idle.
  await expect(async () => {
    if (await agree.isVisible()) await agree.click({ timeout: 1000 });
    expect(await done.isVisible()).toBe(true);
  }).toPass({ intervals: [50] });
}

test("a link and a Ctrl-click are signed in, and see the same shells", async ({ ui, page, context, token }) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  const tab = await ui.newTab();
  await expect(listed(tab)).toHaveCount(1);
  const [opened] = await Promise.all([
    context.waitForEvent("page"),
    tab.page.getByRole("link", { name: "bash-pod", exact: true }).click({ modifiers: ["Control"] }),
  ]);
  await opened.bringToFront();
  await new Console(opened, ui.url, ui.cluster).prompt();

  // The tab that was given the token is needed no more.
  await page.close();
  const last = await ui.newTab();
  await listed(last).filter({ hasText: "test-pod" }).getByRole("button").first().click();
  await last.prompt();
  expect(await last.run("echo $$")).toBe(pid);
  expect(JSON.stringify(await context.storageState())).not.toContain(token);
});

test("after the browser was closed, a new token finds the shells", async ({ ui, context, browser, cluster, defer }) => {
  await ui.shell(await cluster.token("test-sa"));
  const pid = await ui.run("echo $$");
  const storageState = await context.storageState();
  await ui.page.close();
  const restarted = await browser.newContext({ storageState });
  defer(() => restarted.close());
  const again = new Console(await restarted.newPage(), ui.url, ui.cluster);
  await again.signIn(await cluster.token("test-sa", "--duration=2h"));
  await resumeListed(again);
  expect(await again.run("echo $$")).toBe(pid);
});

test("a colleague on the same account gets no shell, and a one-time code brings them over", async ({
  ui,
  colleague,
  browser,
  token,
  cluster,
  gateway,
  defer,
}) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await colleague.signIn(token);
  await expectNoShells(colleague);
  const code = await showCode(ui);
  await inspect(ui.page, "a one-time code");

  const redeem = async (caller: string): Promise<unknown> => {
    const call = JSON.stringify({ cluster: cluster.name, action: { redeem: code } });
    return JSON.parse((await send(gateway, "/api/ownership", bearer(caller), call)).text);
  };
  expect(await redeem((await cluster.user(SHELL_RULES)).token)).toEqual({ text: null });

  const laptop = new Console(await browser.newPage(), ui.url, ui.cluster);
  defer(() => laptop.page.close());
  await laptop.signIn(await cluster.token("test-sa"));
  await enterCode(laptop, "0000-0000-0000");
  await expect(laptop.page.getByRole("alert")).toContainText("mistyped");
  await inspect(laptop.page, "a wrong code");
  await laptop.page.keyboard.press("Escape");
  await enterCode(laptop, code.toLowerCase());
  await resumeListed(laptop);
  expect(await redeem(token)).toEqual({ text: null });
  expect(gateway.log).not.toContain(code);

  await signOut(colleague);
  expect(await laptop.run("echo $$")).toBe(pid);
});

test("a sign-out ends every tab, and a closed tab's shell and share link", async ({
  ui,
  colleague,
  token,
  cluster,
}) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await ui.button("Share").click();
  await ui.button("Make a link").click();
  const link = await ui.page.getByRole("dialog").locator("pre").innerText();
  await colleague.signIn(token, new URL(link).hash);
  await colleague.prompt();
  const [one, other, away] = [await ui.newTab(), await ui.newTab(), await ui.newTab()];
  for (const tab of [one, other, away]) await expect(listed(tab)).toHaveCount(1);
  await ui.page.close();
  // This one keeps its sessionStorage, and hears nothing.
  await away.page.goto("about:blank");

  await signOut(one);
  await expect(other.page.getByLabel("Token", { exact: true })).toBeVisible();
  await expect(colleague.status).toHaveText("Disconnected");
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
  await away.page.goto(ui.url);
  await expect(away.page.getByLabel("Token", { exact: true })).toBeVisible();
  for (const { page } of [one, other, away]) {
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    await expect.poll(() => page.evaluate(() => JSON.stringify(localStorage))).not.toContain("secret");
  }
});

test("an offline sign-out names the pod, and ends the shell when it can", async ({
  ui: base,
  page,
  gateway,
  token,
  cluster,
  defer,
}) => {
  const wire = await Wire.to(gateway.port, defer);
  const ui = base.at(wire.url);
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  wire.down();
  await signOut(ui);
  const banner = page.locator("header").getByRole("alert");
  await expect(banner).toContainText("test-ns/test-pod", { timeout: 4000 });
  await inspect(page, "an unfinished sign-out");
  wire.restore();
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
  await expect(banner).toHaveCount(0);
});

test("a sign-out with a revoked token is finished with a new one @sandbox", async ({
  ui: base,
  page,
  serve,
  cluster,
}) => {
  const [user, other] = await Promise.all([cluster.user(SHELL_RULES), cluster.user(SHELL_RULES)]);
  await cluster.kubectl(["create", "secret", "generic", user.name]);
  const bound = await cluster.token(user.name, "--bound-object-kind=Secret", `--bound-object-name=${user.name}`);
  const ui = base.at((await serve(["--session-recheck=500ms"])).url);
  await ui.shell(bound);
  const pid = await ui.run("echo $$");
  await cluster.kubectl(["delete", "secret", user.name]);
  await expect(ui.status).toHaveText("Locked", { timeout: 60_000 });
  await signOut(ui);
  await expect(page.locator("header").getByRole("alert")).toContainText("test-ns/test-pod");
  await expect(page.getByLabel("Notices")).toContainText("could not be hung up", { timeout: 60_000 });
  expect(await cluster.hasProcess(pid)).toBe(true);

  await page.reload();
  await ui.button("Finish signing out").click();
  await ui.submitToken(other.token);
  await expect(page.getByRole("dialog")).toContainText("do not belong to");
  await inspect(page, "finishing a sign-out");
  await ui.submitToken(user.token);
  await expect(page.getByRole("alert")).toHaveText("Those shells are ended, and you are signed out.");
  expect(await cluster.hasProcess(pid)).toBe(false);
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("a visit to the provider finishes a sign-out, and signs nobody in", async ({
  ui: base,
  page,
  fleet,
  entries,
  cluster,
}) => {
  const ui = base.at((await fleet([entries.impersonate])).url, "c");
  let isCut = false;
  const sockets: { close: () => Promise<void> }[] = [];
  await page.routeWebSocket(/sessions$/, (socket) =>
    isCut ? socket.close() : void sockets.push(socket.connectToServer()),
  );
  await shellAs(ui, "ann");
  const pid = await ui.run("echo $$");
  isCut = true;
  for (const socket of sockets) await socket.close();
  await signOut(ui);
  await ui.button("Finish signing out").click();
  await ui.button("Sign in with Example SSO").click();
  await page.getByLabel("Account").waitFor();
  isCut = false;
  expect(await cluster.hasProcess(pid)).toBe(true);
  await chooseAccount(page, "ann");
  await expect(page.getByRole("alert")).toHaveText("Those shells are ended, and you are signed out.");
  expect(await cluster.hasProcess(pid)).toBe(false);
  await expect(ui.button("Sign out")).toBeHidden();
});

test("one refresh serves all tabs, and one that comes back replays none", async ({
  ui: base,
  context,
  fleet,
  entries,
}) => {
  const ui = base.at((await fleet([entries.impersonate])).url, "c");
  const spent: string[] = [];
  context.on("request", (request) => /refresh$/.test(request.url()) && spent.push(request.postDataJSON().refresh));
  await shellAs(ui, "brief");
  const [other, away] = [await ui.newTab(), await ui.newTab()];
  for (const tab of [other, away]) await expect(listed(tab)).toHaveCount(1);
  await away.page.goto("about:blank");
  const refreshes = async (count: number): Promise<void> => {
    const goal = spent.length + count;
    await expect.poll(() => spent.length, { timeout: 45_000 }).toBeGreaterThanOrEqual(goal);
  };
  await refreshes(2);
  await away.page.goto(ui.url);
  await refreshes(2);
  expect(new Set(spent).size).toBe(spent.length);
  await resumeListed(away);
  for (const { page } of [ui, other, away]) await expect(page.locator("header .banner.warn")).toHaveCount(0);
});

test("a provider's user finds their shells on another machine, even after a restart, and their token alone does not", async ({
  ui: base,
  colleague,
  browser,
  fleet,
  entries,
  defer,
}) => {
  const listen = `--listen=127.0.0.1:${await freePort()}`;
  const first = await fleet([entries.impersonate], {}, listen);
  const [desk, laptop] = [base.at(first.url, "c"), colleague.at(first.url, "c")];
  await signInAs(desk, "ann");
  await first.process.stop();
  const gateway = await fleet([entries.impersonate], {}, listen);
  await desk.pick("test-pod");
  await desk.prompt();
  const pid = await desk.run("echo $$");

  const grants = await desk.page.evaluate((url) => sessionStorage[`porthole:${url}:grants`], desk.url);
  const [{ token, refresh, secret }] = JSON.parse(grants);
  const thief = new Console(await browser.newPage(), desk.url, "c");
  defer(() => thief.page.close());
  await thief.signIn(token);
  await expectNoShells(thief);
  const renewed = await send(gateway, "/api/sign-in/sso/refresh", {}, JSON.stringify({ refresh }));
  expect([renewed.status, renewed.text.includes(secret), gateway.log.includes(secret)]).toEqual([200, false, false]);

  await signInAs(laptop, "bo");
  await expectNoShells(laptop);
  await signOut(laptop);
  await laptop.page.context().clearCookies();
  await signInAs(laptop, "ann");
  await resumeListed(laptop);
  expect(await laptop.run("echo $$")).toBe(pid);

  await signOut(laptop);
  await expect(desk.page.getByLabel("Notices")).toContainText("signed out in another browser");
  await desk.pick("test-pod");
  await desk.prompt();
});
