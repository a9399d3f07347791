// The iframe form: its messages, and who may send them.

import fs from "node:fs";
import path from "node:path";
import type { Page } from "@playwright/test";
import type * as Package from "porthole-elements";
import { NAMESPACE } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { nginx } from "../support/network.ts";
import { Embedded, Site, occupy, test } from "../support/portal.ts";
import { ROOT, provided } from "../support/programs.ts";

declare let frame: Package.PortholeFrame;
declare const drive: (iframe: HTMLIFrameElement) => Package.PortholeFrame;
/** The page's events from its frame, as `[type, detail]`. */
declare const heard: [string, unknown][];

const attributes = { namespace: NAMESPACE, pod: "test-pod" };

/** Shows a page whose `frame` is the npm package's end of its first iframe. */
async function showFrame(page: Page, site: Site, gateway: string, more = "", scheme = "dark"): Promise<void> {
  site.files.set("/package.js", fs.readFileSync(path.join(ROOT, "web/package/index.js"), "utf8"));
  const script = `import { PortholeFrame } from "./package.js";
    window.heard = [];
    window.drive = (iframe) => new PortholeFrame(iframe, { gateway: "${gateway}", tokenProvider: (cluster, why) => askPortal(cluster, why.reason) });
    window.frame = drive(document.querySelector("iframe"));
    for (const type of ["ready", "exit", "error", "refused"]) frame.addEventListener(type, ({ detail }) => heard.push([type, detail]));
    frame.open({ element: "terminal", attributes: ${JSON.stringify(attributes)}, style: { "color-scheme": "${scheme}" } });`;
  site.files.set(
    "/index.html",
    `<!doctype html><html lang="en"><title>Portal</title><main><h1>Portal</h1>
    <iframe title="Shell" width="100%" height="400"></iframe>${more}</main><script type="module">${script}</script>`,
  );
  await page.goto(site.origin);
}

test("a frame takes its token and its orders by message, and needs no cookie", async ({
  portal,
  page,
  cluster,
  token,
}) => {
  await showFrame(page, portal.site, portal.ui.url);
  const shell = new Embedded(portal.ui, page.frameLocator("iframe").locator("porthole-terminal"));
  await page.evaluate(() => frame.send("kept=yes\r"));
  await shell.shows(/kept=yes\n[^]*[#$]$/);
  expect(await shell.terminal(({ options }) => options.theme?.background)).toBe("#0d1419");
  expect(portal.asks).toEqual([`${cluster.name} start`]);
  await expect.poll(() => portal.stored()).toMatch(/session\\+":\\+"/);
  expect(await portal.stored()).not.toContain(token.split(".")[2]);

  await page.reload();
  await shell.prompt();
  await page.evaluate(() => frame.focus());
  await expect(shell.pane.locator("textarea")).toBeFocused();
  expect(await shell.run("echo $kept")).toBe("yes");
  await page.evaluate(
    ([attributes, origin]) => {
      frame.open({ element: "terminal", attributes: { ...attributes, command: "id" } as object });
      frame.open({ element: "terminal", attributes, style: { background: "red" } });
      frames[0]?.postMessage({ porthole: 2, type: "close" }, origin);
      frame.send("exit 4\r");
    },
    [attributes, new URL(portal.ui.url).origin] as const,
  );
  await expect
    .poll(() => page.evaluate(() => heard))
    .toMatchObject([
      ["ready", { resumed: true }],
      ["refused", { message: "a frame takes no attribute “command”" }],
      ["refused", { message: "a frame takes no style “background”" }],
      ["refused", { message: "this frame speaks version 1" }],
      ["exit", { code: 4 }],
    ]);
  await page.evaluate(() => frame.close());
  await shell.reaches("closed");
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  expect(await page.context().cookies()).toEqual([]);
});

test("a frame that is put back or replaced resumes its own shell, until close()", async ({ portal, page, cluster }) => {
  await showFrame(page, portal.site, portal.ui.url);
  const shell = new Embedded(portal.ui, page.frameLocator("iframe").locator("porthole-terminal"));
  await shell.prompt();
  const job = await occupy(shell, cluster);
  const isBack = async (): Promise<void> => {
    await expect.poll(() => page.evaluate(() => heard.at(-1))).toMatchObject(["ready", { resumed: true }]);
    await shell.shows(new RegExp(job.command));
    await page.evaluate(() => (heard.length = 0));
  };
  const replace = (attributes: Package.Attributes): Promise<void> =>
    page.evaluate((attributes) => {
      const iframe = Object.assign(document.createElement("iframe"), { width: "600", height: "400" });
      document.querySelector("iframe")?.replaceWith(iframe);
      frame = drive(iframe);
      frame.addEventListener("ready", ({ detail }) => heard.push(["ready", detail]));
      frame.open({ element: "terminal", attributes });
    }, attributes);

  await page.locator("iframe").evaluate((iframe) => (iframe.remove(), document.body.append(iframe)));
  await isBack();
  const other = { ...attributes, cluster: cluster.name };
  await replace(other);
  await expect.poll(() => page.evaluate(() => heard)).toMatchObject([["ready", { resumed: false }]]);
  await page.evaluate((attributes) => frame.open({ element: "terminal", attributes }), attributes);
  await isBack();
  await replace(attributes);
  await isBack();
  await page.reload();
  await isBack();
  expect(await job.runs()).toBe(true);

  await page.locator("iframe").evaluate((iframe) => (iframe.remove(), frame.close()));
  expect(await job.runs()).toBe(false);
  await expect(page.locator("iframe")).toHaveCount(0);
});

test("a frame that cannot load tells its page", async ({ portal, page }) => {
  await page.route("**/frame.html", (route) => route.fulfill({ status: 502, body: "Bad Gateway" }));
  await showFrame(page, portal.site, portal.ui.url);
  await expect.poll(() => page.evaluate(() => heard)).toMatchObject([["error", { diagnosis: { code: "embed-load" } }]]);
});

test("a frame passes axe and fits", async ({ portal, page }) => {
  await showFrame(page, portal.site, portal.ui.url, `<meta name="color-scheme" content="light dark">`, "light dark");
  const inside = page.frameLocator("iframe");
  await new Embedded(portal.ui, inside.locator("porthole-terminal")).prompt();
  await inspect(page, "frame", inside);
});

test("neither end listens to another window", async ({ portal, page, defer }) => {
  const other = await Site.start(defer);
  other.files.set("/index.html", "<p>Another widget</p>");
  await showFrame(page, portal.site, portal.ui.url, `<iframe id="other" src="${other.origin}"></iframe>`);
  const shell = new Embedded(portal.ui, page.frameLocator("iframe:not(#other)").locator("porthole-terminal"));
  await shell.prompt();
  const arrival = () => void addEventListener("message", ({ data }) => data === "last" && (document.title = data));
  await Promise.all([page.evaluate(arrival), shell.act(arrival)]);
  await page
    .frameLocator("#other")
    .locator("p")
    .evaluate(() => {
      parent.postMessage({ porthole: 1, type: "token-request", id: 1, cluster: "other", reason: "start" }, "*");
      parent.frames[0]?.postMessage({ porthole: 1, type: "close" }, "*");
      for (const window of [parent, parent.frames[0]]) window?.postMessage("last", "*");
    });
  await expect(page).toHaveTitle("last");
  await expect.poll(() => shell.act(() => document.title)).toBe("last");
  await shell.reaches("connected");
  expect(portal.asks).toHaveLength(1);
});

test("only allowed origins may frame it, and none may frame the console's own page", async ({
  page,
  site,
  allowing,
  gateway,
}) => {
  const [framed, own] = [await send(allowing, "/frame.html"), await send(allowing, "/")];
  expect(framed.headers["content-security-policy"]).toMatch(new RegExp(`frame-ancestors 'self' ${site.origin}$`));
  expect(framed.headers["x-frame-options"]).toBeUndefined();
  expect(own.headers["content-security-policy"]).toContain("frame-ancestors 'none'");
  expect(own.headers["x-frame-options"]).toBe("DENY");

  site.files.set("/index.html", `<iframe src="${gateway.url}frame.html"></iframe>`);
  const blocked = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await Promise.all([page.goto(site.origin), blocked]);
});

test("where no header stops the framing, the frame still ignores an origin that it does not allow", async ({
  page,
  site,
  defer,
}) => {
  const port = await nginx(`root ${provided("PORTHOLE_TEST_SITE")};`, defer);
  site.files.set("/index.html", `<iframe src="http://127.0.0.1:${port}/frame.html"></iframe>`);
  await page.goto(site.origin);
  const body = page.frameLocator("iframe").locator("body");
  await body.evaluate(() => addEventListener("message", () => (document.body.id = "arrived")));
  await page.evaluate(() => frames[0]?.postMessage({ porthole: 1, type: "open", element: "console" }, "*"));
  await expect(body).toHaveId("arrived");
  expect(
    await body.evaluate(() => [Boolean(customElements.get("porthole-console")), document.body.children.length]),
  ).toEqual([true, 0]);
});
