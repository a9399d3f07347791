// The custom elements, in a page of another site under a strict policy.

import fs from "node:fs";
import type { Page } from "@playwright/test";
import { BUSYBOX, NAMESPACE, SHELL_RULES, unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, handshakes, send, subprotocol } from "../support/http.ts";
import { occupy, terminal, test } from "../support/portal.ts";

/** Has the page count what can outlive an element, and gives the function that reads the counts. */
async function countLeftovers(page: Page): Promise<() => Promise<object>> {
  await page.addInitScript(() => {
    const [timers, contexts] = [new Set<unknown>(), new Set<WebGL2RenderingContext>()];
    const { setInterval, setTimeout, clearTimeout } = window;
    const clear = (id?: number): void => (timers.delete(id), clearTimeout(id));
    const keep = <T>(id: T): T => (timers.add(id), id);
    Object.assign(window, {
      setInterval: (act: () => void, ms: number) => keep(setInterval(act, ms)),
      setTimeout: (act: () => void, ms: number) => {
        const id: unknown = keep(setTimeout(() => (timers.delete(id), act()), ms));
        return id;
      },
      clearInterval: clear,
      clearTimeout: clear,
      leftovers: () => ({ timers: timers.size, contexts: [...contexts].filter((it) => !it.isContextLost()).length }),
    });
    HTMLCanvasElement.prototype.getContext = new Proxy(HTMLCanvasElement.prototype.getContext, {
      apply(original, canvas, parameters) {
        const context = Reflect.apply(original, canvas, parameters);
        if (context instanceof WebGL2RenderingContext) contexts.add(context);
        return context;
      },
    });
  });
  const devtools = await page.context().newCDPSession(page);
  // xterm.js adds one message listener as it loads, for all terminals.
  const listeners = `[window, document].flatMap((it) => Object.values(getEventListeners(it)).flat()).map(({ type }) => type)`;
  const expression = `({ ...leftovers(), listeners: ${listeners}.filter((type) => type !== "message").sort() })`;
  return async () =>
    (await devtools.send("Runtime.evaluate", { expression, includeCommandLineAPI: true, returnByValue: true })).result
      .value;
}

test("a terminal leaves its page alone, and keeps its shell through a move and a reload @main", async ({
  portal,
  page,
  cluster,
  token,
}) => {
  await portal.show(`<input autofocus aria-label="Search"><main>${terminal()}</main><aside></aside>`);
  const shell = portal.find();
  await shell.prompt();
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod", container: expect.any(String) };
  expect(await shell.events("ready")).toEqual([{ target, resumed: false }]);
  expect(portal.asks).toEqual([`${cluster.name} start`]);
  await expect(page.getByLabel("Search")).toBeFocused();

  await page.evaluate(() => addEventListener("keydown", ({ key }) => (document.title += key)));
  await shell.act((element) => element.focus());
  // xterm.js draws such a colour with an inline style.
  await shell.run("kept=yes; printf '\\033[48;2;255;250;205mmarked\\033[m\\n'");
  const marked = shell.pane.locator(".xterm-rows span", { hasText: /^marked$/ });
  await expect(marked).toHaveCSS("background-color", "rgb(255, 250, 205)");
  await page.keyboard.press("Control+Shift+E");
  await page.keyboard.press("Control+Shift+L");
  await expect(shell.button("Find")).toBeFocused();
  await expect(shell.element.locator(".pane")).toHaveCount(1);
  const own = () => [document.title, location.href, document.styleSheets.length + document.adoptedStyleSheets.length];
  expect(await page.evaluate(own)).toEqual(["Portal", `${portal.site.origin}/`, 0]);

  await shell.act((element) => document.querySelector("aside")?.append(element));
  await shell.enterShell();
  expect(await shell.run("echo $kept")).toBe("yes");
  expect((await shell.events("state")).slice(0, 2)).toEqual([{ state: "connecting" }, { state: "connected" }]);
  expect(await shell.events("ready")).toHaveLength(1);
  expect(await portal.stored()).toContain("workspace");
  expect(await portal.stored()).not.toContain(token.split(".")[2]);

  await page.reload();
  await shell.enterShell();
  expect(await shell.run("echo $kept")).toBe("yes");
  expect(await shell.events("ready")).toEqual([{ target, resumed: true }]);
  await shell.enter("exit 7");
  await expect.poll(() => shell.events("exit")).toEqual([{ target, code: 7 }]);
  expect(await shell.act((element) => [element.state, element.send("x")])).toEqual(["exited", false]);
  await shell.button("Close").click();
  await shell.reaches("closed");
});

test("only a used element loads anything, and a removed one leaves only its shell", async ({
  portal,
  page,
  cluster,
}) => {
  const [loaded, sockets, leftovers] = [[] as string[], await handshakes(page), await countLeftovers(page)];
  page.on("request", (request) => loaded.push(new URL(request.url()).pathname));
  await portal.ui.prefer({ renderer: "webgl" });
  await portal.show("<main></main>");
  // This makes Playwright add its own listeners.
  await page.locator("main").evaluate(() => undefined);
  expect(loaded.filter((name) => /wasm|instance/.test(name))).toEqual([]);
  const before = await leftovers();

  await page.evaluate((namespace) => {
    for (const id of ["one", "two"]) {
      const element = Object.assign(document.createElement("porthole-terminal"), { id, namespace, pod: "test-pod" });
      document.body.append(element);
      element.send(`me=${id}; echo early $me\r`);
    }
  }, NAMESPACE);
  const [one, two] = [portal.find("#one"), portal.find("#two")];
  await one.shows(/^early one$/m);
  await two.shows(/^early two$/m);
  await expect.poll(leftovers).toMatchObject({ contexts: 2 });
  expect(loaded.filter((name) => /porthole_web.*wasm/.test(name))).toHaveLength(1);

  const [oneJob, twoJob] = [await occupy(one, cluster), await occupy(two, cluster)];
  // It resolves by itself after longer than this waits.
  await one.act((element) => void element.close().then(() => (document.title = "closed")));
  await expect(page).toHaveTitle("closed");
  expect(await oneJob.runs()).toBe(false);
  await one.reaches("closed");
  await two.reaches("connected");
  await page.evaluate(() => document.body.replaceChildren());
  await expect.poll(leftovers).toEqual(before);
  await expect.poll(() => new Set(sockets.map(({ closed }) => closed))).toEqual(new Set([true]));
  expect(await page.evaluate(() => Object.keys(sessionStorage))).toEqual([expect.stringContaining('"two"')]);
  expect(await twoJob.runs()).toBe(true);
});

test("attributes retarget a terminal, and a selector finds its pod and its logs", async ({ portal, page, cluster }) => {
  const label = unique("app");
  const container = (name: string): object => ({
    name,
    image: BUSYBOX,
    command: ["sh", "-c", `echo log of ${name}; exec sleep 86400`],
  });
  const pod = await cluster.pod([], { labels: { [label]: "yes" } }, { containers: ["app", "side"].map(container) });
  const { token } = await cluster.userWith("shell", "logs", "pods-live");
  portal.provide = () => token;
  await portal.show(`${terminal()}<porthole-logs namespace="${NAMESPACE}" selector="${label}" container="side">`);
  const [shell, logs] = [portal.find(), portal.find("porthole-logs")];
  await shell.prompt();

  const command = `sh -c 'read word; echo "got $word"; exit 3'`;
  await shell.act((element, changes) => (Object.assign(element, changes), element.send("this\r")), {
    pod: undefined,
    selector: `${label}=yes`,
    container: "side",
    command,
  });
  await shell.shows(/got this/);
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod, container: "side" };
  await expect.poll(() => shell.events("exit")).toEqual([{ target, code: 3 }]);
  await expect(shell.button(/Run again|New shell/)).toHaveText(["Run again"]);

  await expect(logs.element.locator(".log-line")).toContainText(["log of side"]);
  await logs.reaches("connected");
  expect(await logs.events("ready")).toHaveLength(1);
  // A link would have made the page ask whether to leave.
  await page.evaluate(() => addEventListener("beforeunload", () => (document.title = "left")));
  const [download] = await Promise.all([page.waitForEvent("download"), logs.button("Download the log").click()]);
  expect(fs.readFileSync(await download.path(), "utf8")).toContain("log of side");
  expect(await page.title()).toBe("Portal");

  await portal.show(terminal(`selector="${label}"`));
  await shell.prompt();
  await page.reload();
  await expect.poll(() => shell.events("ready")).toMatchObject([{ target: { pod }, resumed: true }]);
});

test("a token is asked for again before it expires and when it is refused", async ({ portal, page, cluster }) => {
  const { name, token: lasting } = await cluster.user(SHELL_RULES);
  await cluster.kubectl(["create", "secret", "generic", name]);
  const brief = await cluster.token(name, "--duration=10m");
  const revocable = await cluster.token(name, "--bound-object-kind=Secret", `--bound-object-name=${name}`);
  const answers = ["stale-token", brief, revocable];
  portal.provide = () => answers.shift() ?? lasting;
  await page.clock.install();
  await portal.show(terminal());
  const shell = portal.find();
  await shell.enterShell();
  await shell.run("kept=yes");
  const reasons = (): string[] => portal.asks.map((ask) => ask.replace(`${cluster.name} `, ""));
  expect(reasons()).toEqual(["start", "rejected"]);

  const sockets = await handshakes(page);
  const uses = async (token: string): Promise<void> => {
    await expect.poll(() => sockets.at(-1)?.request["sec-websocket-protocol"]).toContain(subprotocol(token));
    await shell.reaches("connected");
  };
  await page.clock.fastForward("09:30");
  await uses(revocable);
  expect(reasons()).toEqual(["start", "rejected", "expiring"]);
  await cluster.kubectl(["delete", "secret", name]);
  await uses(lasting);
  expect(reasons()[3]).toBe("rejected");
  expect(await shell.run("echo $kept")).toBe("yes");
  expect(await shell.events("error")).toEqual([]);
  expect(await shell.events("ready")).toHaveLength(1);
});

test("another user's token does not run a command again", async ({ portal, page, cluster, token }) => {
  const { name } = await cluster.user(SHELL_RULES);
  const answers = [await cluster.token(name, "--duration=10m")];
  portal.provide = () => answers.shift() ?? token;
  await page.clock.install();
  await portal.show(terminal(`pod="test-pod" command="echo ran >> /tmp/${name}"`));
  await portal.find().reaches("exited");
  await page.clock.fastForward("09:30");
  await portal.find().reaches("closed");
  expect(await cluster.exec(`cat /tmp/${name}`)).toBe("ran\n");
});

test("a shell and a log that were refused their token start again with the next", async ({
  portal,
  serve,
  cluster,
}) => {
  const gateway = await serve(["--allow-origin", portal.site.origin]);
  const { name, token: lasting } = await cluster.userWith("shell", "logs");
  await cluster.kubectl(["create", "secret", "generic", name]);
  // It was to last longer than the next, so the gateway has to give up the token that it prefers.
  const bound = ["--bound-object-kind=Secret", `--bound-object-name=${name}`];
  const revocable = await cluster.token(name, "--duration=2h", ...bound);
  portal.provide = (reason) => (reason === "start" ? revocable : lasting);
  await portal.show(`${terminal()}<porthole-logs namespace="${NAMESPACE}" pod="test-pod">`, gateway.url);
  const [shell, logs] = [portal.find(), portal.find("porthole-logs")];
  await shell.enterShell();
  await shell.enter("exit");
  await Promise.all([shell.reaches("exited"), logs.reaches("connected")]);
  await cluster.kubectl(["delete", "secret", name]);
  const status = async () => (await send(gateway, `/clusters/${cluster.name}/api`, bearer(revocable))).status;
  await expect.poll(status).toBe(401);

  await shell.button("New shell").click();
  await logs.element.getByLabel("Readable JSON").click();
  await expect.poll(() => shell.events("ready")).toHaveLength(2);
  await expect.poll(() => portal.asks.filter((ask) => ask.endsWith("rejected")).length).toBeGreaterThan(1);
  await logs.reaches("connected");
  expect([await shell.events("error"), await logs.events("error")]).toEqual([[], []]);
});

test("a failure is shown, and is an event with its diagnosis", async ({ portal, cluster, gateway }) => {
  const shell = portal.find();
  const fails = async (diagnosis: Record<string, unknown>, words: string): Promise<void> => {
    await expect.poll(async () => (await shell.events("error")).at(-1)?.diagnosis).toMatchObject(diagnosis);
    await shell.reaches("failed");
    await expect(shell.element.getByRole("alert")).toContainText(words);
  };
  await portal.show(terminal(), gateway.url);
  await fails({ code: "embed-gateway", hop: "browser" }, `--allow-origin ${portal.site.origin}`);
  await portal.show(terminal('pod="../<b>"'));
  await fails({ code: "embed-attributes" }, "“../<b>”, which is not a name");
  await shell.act((element) => (element.cluster = "elsewhere"));
  await fails({ summary: expect.stringContaining("unknown cluster") }, cluster.name);
  expect(portal.asks).toEqual([]);

  portal.provide = () => Promise.reject(new Error("signed out"));
  await shell.act((element) => void Object.assign(element, { cluster: undefined, pod: "test-pod" }));
  await fails({ code: "embed-token", serverSaid: "signed out" }, "signed out");
  portal.provide = () => "stale-token";
  await fails({ hop: "authentication", tokenRejected: true }, "token");
  const reader = await cluster.user([{ resources: ["pods"], verbs: ["get"] }]);
  portal.provide = () => reader.token;
  await shell.button("Try again").click();
  await fails({ hop: "authorization", grant: { yaml: expect.stringContaining("pods/exec") } }, "is denied");
  expect(await shell.events("error")).toHaveLength(5);
});

test("a tokenProvider that fails for a while is asked again", async ({ portal, token }) => {
  let failures = 2;
  portal.provide = () => (failures-- > 0 ? Promise.reject(new Error("offline")) : token);
  await portal.show(terminal());
  const shell = portal.find();
  await shell.reaches("connected");
  expect(await shell.events("error")).toHaveLength(1);
  await expect(shell.element.getByRole("alert")).toHaveCount(0);
});

test("a shell that ended while the page was away says why, and waits to be replaced", async ({
  portal,
  page,
  serve,
  cluster,
}) => {
  const gateway = await serve(["--allow-origin", portal.site.origin, "--session-grace=1s"]);
  await portal.show(terminal(), gateway.url);
  const shell = portal.find();
  await shell.enterShell();
  const pid = await shell.run("echo $$");
  await page.goto("about:blank");
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
  await portal.show(terminal(), gateway.url);
  await expect(shell.element.getByRole("alert")).toContainText("was detached for 1s");
  expect(await shell.events("ready")).not.toContainEqual(expect.objectContaining({ resumed: false }));
  await shell.button("New shell").click();
  await expect.poll(async () => (await shell.events("ready")).at(-1)).toMatchObject({ resumed: false });
});

test("the whole console finds its way without the page's address, in the page's colours", async ({
  portal,
  page,
  cluster,
}) => {
  await portal.show(`<h1>Portal</h1><porthole-console namespace="${NAMESPACE}"></porthole-console>`);
  const all = portal.find("porthole-console");
  const history = await page.evaluate(() => window.history.length);
  await all.element.getByPlaceholder("Filter").fill("test-pod");
  await all.element.getByRole("link", { name: "test-pod", exact: true }).first().click();
  await all.prompt();
  await all.run("kept=yes");
  await expect(all.button("Sign out")).toHaveCount(0);
  await page.keyboard.press("Control+Shift+E");
  await expect(all.element.locator(".pane")).toHaveCount(2);
  await all.prompt();
  await page.keyboard.press("Control+Shift+X");
  await expect(all.element.locator(".pane")).toHaveCount(1);
  await page.getByRole("heading", { name: "Portal" }).click();
  await page.keyboard.press("Control+Shift+X");
  await all.element.getByRole("link", { name: "Access" }).click();
  await expect(all.element.locator(".tab.current")).toHaveText("Access");

  await page.reload();
  await expect(all.element.locator(".tab.current")).toHaveText("Access");
  await all.button("test-pod").click();
  await all.prompt();
  expect(await all.run("echo $kept")).toBe("yes");
  expect(await page.evaluate(() => [location.hash, document.title, window.history.length])).toEqual([
    "",
    "Portal",
    history,
  ]);

  const look = () => all.terminal(({ options }) => [options.theme?.background, options.fontSize]);
  await all.act(({ style }) => (style.colorScheme = "dark"));
  await expect.poll(look).toEqual(["#0d1419", 14]);
  await all.act(({ style }) => {
    style.setProperty("--porthole-terminal-background", "light-dark(white, navy)");
    style.setProperty("--porthole-terminal-font-size", "1.125rem");
    style.setProperty("--porthole-accent", "gold");
    style.width = "400px";
  });
  await expect.poll(look).toEqual(["rgb(0, 0, 128)", 18]);
  await expect(all.element.locator(".tab.current")).toHaveCSS("border-bottom-color", "rgb(255, 215, 0)");
  await expect(all.element.locator(".brand .wide")).toBeHidden();

  const [job, other] = [await occupy(all, cluster), await cluster.user(SHELL_RULES)];
  portal.provide = () => other.token;
  await all.element.locator(".identity").click();
  await expect(all.element.locator(".identity")).toContainText(other.name);
  await expect.poll(job.runs).toBe(false);
});

test("a link in the whole console keeps its query @sandbox", async ({ portal, cluster }) => {
  const token = await cluster.token("on-call");
  portal.provide = () => token;
  await portal.show(`<porthole-console namespace="${NAMESPACE}"></porthole-console>`);
  const { element } = portal.find("porthole-console");
  await element.getByPlaceholder("Filter").fill("billing");
  await element.getByRole("link", { name: /the Service billing/ }).click();
  await expect(element.getByLabel("Labels")).toHaveValue(/^app=/);
});

test("the module is small and revalidated, and the console's own page loads none of it", async ({ gateway }) => {
  const module = await send(gateway, "/porthole.js", { origin: "https://portal.example" });
  expect(module.headers).toMatchObject({ "cache-control": "no-cache", "access-control-allow-origin": "*" });
  expect(module.body.length).toBeLessThan(12_000);
  expect((await send(gateway, "/porthole.js", { "if-none-match": module.headers.etag })).status).toBe(304);
  const script = /assets\/[^"]+\.js/.exec((await send(gateway, "/")).text)?.[0];
  const own = await send(gateway, `/${script}`);
  expect([own.status, own.text.includes("tokenProvider"), module.text.includes("tokenProvider")]).toEqual([
    200,
    false,
    true,
  ]);
});
