// Direct mode: the static site on nginx, and no gateway.

import { SHELL_RULES, unique } from "../support/cluster.ts";
import { test } from "../support/direct.ts";
import { expect } from "../support/fixtures.ts";
import { handshakes } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { Wire, nginx } from "../support/network.ts";
import { expectTokenOnlyInSubprotocol } from "../support/tokens.ts";

test("a typed address, a token and a pod open a shell straight on the API server", async ({
  ui,
  page,
  site,
  cluster,
  token,
}) => {
  const direct = ui.at(await site(), "direct");
  const sockets = await handshakes(page);
  const authorized: string[] = [];
  page.on("request", (request) => request.headers().authorization && authorized.push(request.url()));
  await page.goto(direct.url);
  await page.getByLabel("API server").fill(cluster.server.replace("https", "http"));
  await direct.submitToken(token);
  await expect(page.getByRole("alert")).toContainText("must start with https://");
  await inspect(page, "direct sign-in");
  await page.getByLabel("API server").fill(` ${cluster.server.replace("https://", "")}/ `);
  await direct.submitToken(token);
  await page.getByLabel("Pod", { exact: true }).fill("test-pod");
  await inspect(page, "direct pods");
  await page.keyboard.press("Enter");
  await direct.prompt();
  expect(await direct.run("hostname")).toBe("test-pod");
  await direct.enter("exit 4");
  await expect(direct.status).toHaveText("Exited with code 4");

  expect(sockets.map((socket) => new URL(socket.url).host)).toEqual([new URL(cluster.server).host]);
  expectTokenOnlyInSubprotocol(sockets[0], token, "v5.channel.k8s.io");
  expect(authorized).toEqual([]);
});

test("the site's own config names the address, and a token is not sent to another", async ({
  ui,
  page,
  site,
  cluster,
  token,
}) => {
  const direct = ui.at(await site({ clusters: [{ name: "prod", server: cluster.server }] }), "prod");
  await direct.shell(token);
  expect(await direct.run("hostname")).toBe("test-pod");
  await direct.enter("exit");
  await expect(direct.status).toHaveText("Exited with code 0");
  await page.route("**/config.json", (route) =>
    route.fulfill({ json: { clusters: [{ name: "prod", server: "https://127.0.0.1:1" }] } }),
  );
  await page.reload();
  await expect(page.getByRole("heading", { name: "Sign in to prod" })).toBeVisible();
});

test("a socket that does not open lists the possible causes", async ({ ui, page, site, cluster }) => {
  const direct = ui.at(await site({ clusters: [{ name: "prod", server: cluster.server }] }), "prod");
  await direct.signIn("not-the-token", direct.link("test-pod"));
  await expect(direct.diagnosis).toContainText(/certificate[^]*token|token[^]*certificate/);
  await expect(direct.diagnosis).toContainText("pods/exec");
  await inspect(page, "direct diagnosis");
  await page.getByRole("link", { name: "Access" }).click();
  await expect(page.getByText("kubectl auth can-i --list")).toBeVisible();
  await inspect(page, "direct access");
});

test("an image with no shell says so", async ({ ui, token }) => {
  await ui.signIn(token, ui.link("no-shell-pod"));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "no-shell");
  await expect(ui.diagnosis.locator(".hops .broken")).toContainText("Container");
  await expect(ui.diagnosis).toContainText("kubectl debug");
});

// The wire leads to loopback, where only the sandbox's API server is sure to be.
test("a shell whose socket was lost is hung up for the next @sandbox", async ({ ui, site, token, cluster, defer }) => {
  const wire = await Wire.to(Number(new URL(cluster.server).port), defer);
  const server = wire.url.replace("http", "https");
  await ui.at(await site({ clusters: [{ name: cluster.name, server }] })).shell(token);
  const pid = await ui.run("echo $$");
  wire.cut();
  await expect(ui.status).toHaveText("Disconnected");
  await ui.button("New shell").click();
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
});

test("an element of the static site opens a shell straight on the API server", async ({ ui, site, cluster, token }) => {
  const url = await site({ clusters: [{ name: "prod", server: cluster.server }] });
  await ui.page.goto(`${url}frame.html`);
  await ui.page.evaluate((token) => {
    const settings = { namespace: "test-ns", pod: "test-pod", tokenProvider: () => token };
    document.body.append(Object.assign(document.createElement("porthole-terminal"), settings));
  }, token);
  await ui.prompt();
  await ui.pane.click();
  expect(await ui.run("echo direct")).toBe("direct");
});

test("a reload says what it left running, and can hang it up", async ({ ui, page, token, cluster }) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await ui.enter("sleep 424242");
  await expect.poll(() => cluster.exec("ps")).toContain("sleep 424242");
  await ui.reload();
  const banner = page.locator(".banner");
  await expect(banner).toContainText("“sleep 424242” was left running in test-ns/test-pod.");
  await ui.prompt();
  await ui.reload();
  await expect(banner).toContainText(["sleep 424242", "1 idle shell"]);
  await inspect(page, "direct leftovers");
  expect(await cluster.hasProcess(pid)).toBe(true);
  await ui.button("Hang up").first().click();
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
  await ui.button("Leave running").click();
  await expect(banner).toHaveCount(0);
});

test("a close asks before it ends a job", async ({ ui, page, token, cluster }) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await ui.enter("sleep 414141");
  await expect.poll(() => cluster.exec("ps")).toContain("sleep 414141");
  await page.keyboard.press("Control+Shift+X");
  await expect(ui.question).toContainText("sleep 414141");
  await ui.endWork();
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
});

test("another user's token is not taken over a live shell", async ({ ui, page, token, cluster }) => {
  await ui.shell(token);
  await page.locator(".identity").click();
  await ui.submitToken((await cluster.user(SHELL_RULES)).token);
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("may be another user’s");
  await ui.submitToken(await cluster.token("test-sa", "--duration=2h"));
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(page.locator(".identity")).toContainText("test-sa");
  await expect(ui.status).toHaveText("Connected");
});

test("an element's command outlives its element, and is not run again", async ({ ui, page, cluster, token }) => {
  const file = `/tmp/${unique("runs")}`;
  const settings = { namespace: "test-ns", pod: "test-pod", command: `echo ran | tee -a ${file}; sleep 434343` };
  const render = (): Promise<void> =>
    page.evaluate(
      ([settings, token]) => {
        const element = Object.assign(document.createElement("porthole-terminal"), settings);
        document.body.replaceChildren(Object.assign(element, { tokenProvider: () => token }));
      },
      [settings, token] as const,
    );
  await page.goto(`${ui.url}frame.html`);
  await render();
  await ui.shows(/ran/);
  await render();
  await expect(page.locator(".banner")).toContainText("sleep 434343");
  await expect(ui.button("Run again")).toBeVisible();
  expect(await cluster.exec(`cat ${file}`)).toBe("ran\n");
  await page.evaluate(() => document.querySelector("porthole-terminal")?.close());
  expect(await cluster.exec("ps")).not.toContain("sleep 434343");
});

test("the static site does not run inside a frame", async ({ page, site, defer }) => {
  const port = await nginx(`default_type text/html; return 200 '<iframe src="${await site()}"></iframe>';`, defer);
  await page.goto(`http://127.0.0.1:${port}/`);
  await expect(page.frameLocator("iframe").getByRole("status")).toContainText("does not run inside a frame");
});
